"""Ranking that learns from the holdout. Associations never steer it: they would punish the memories of hard cases."""

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec.structs import replace

from memvouch.frames.history import History
from memvouch.frames.table import Array
from memvouch.frames.trials import Trials
from memvouch.lift.arms import Arm, log_odds_of_difference
from memvouch.lift.holdout import happens
from memvouch.lift.observations import draws_in, experimental
from memvouch.lift.report import user_code
from memvouch.model.ids import Entropy
from memvouch.model.memories import Hit

SPARE_HITS = 16  # So many more than were asked for are ranked, to take the places of those that drop.

_PRIOR_LOG_ODDS = math.log(1 / 9)  # Before any outcome, one memory in ten is taken to matter.
_REPRIEVE = 0.05  # A memory that is never shown again could never clear its name.
_NO_USER = ""

_FRAMES, _WEIGHTS = 0, slice(1, None)


class Standing(NamedTuple):
    """Of a memory that more likely matters than not."""

    lift: float
    certainty: float  # The probability that it matters.


class Learning:
    def __init__(self, entropy: Entropy) -> None:
        self._entropy = entropy
        self._lock = threading.Lock()
        # An erasure ends a lineage, and what was learned from it goes too.
        self._tallies: WeakKeyDictionary[object, _Tally] = WeakKeyDictionary()

    def standings(self, history: History, user: str | None, memory_ids: Iterable[str]) -> dict[str, Standing]:
        """By the frames that have no user, and those of this one. No other user's outcomes count."""
        trials = history.trials()
        users = [trials.user_codes.get(_NO_USER, -1), *([user_code(history, trials, user)] if user else [])]
        with self._lock:
            tally = self._tally(trials)
            found = ((name, tally.standing(users, trials.entity_codes.get(name, -1))) for name in memory_ids)
            return {name: standing for name, standing in found if standing}

    def has_evidence(self, history: History) -> bool:
        trials = history.trials()
        with self._lock:
            return not self._tally(trials).is_empty

    def reranked(self, hits: Sequence[Hit], standings: Mapping[str, Standing]) -> list[Hit]:
        """Those whose scores stay the same keep their order."""
        rescored = [
            self._rescored(hit, standings[hit.memory_id]) if hit.memory_id in standings and not hit.pinned else hit
            for hit in hits
        ]
        return sorted(rescored, key=attrgetter("score"), reverse=True)

    def _rescored(self, hit: Hit, standing: Standing) -> Hit:
        """A helpful memory rises towards 1. A harmful one drops to 0, even while unsure: it is unlikely to help."""
        if standing.lift > 0:
            change = hit.score * (1 - hit.score) * standing.lift * standing.certainty
        else:
            change = 0 if happens(_REPRIEVE, self._entropy) else -hit.score
        return replace(hit, score=hit.score + change, why={**hit.why, "outcomes": change}) if change else hit

    def _tally(self, trials: Trials) -> "_Tally":
        tally = self._tallies.get(trials.lineage) or self._tallies.setdefault(trials.lineage, _Tally())
        tally.catch_up(trials)
        return tally


class _Tally:
    """Running sums over one owner's draws, so that a recall pays only for the outcomes since the last."""

    def __init__(self) -> None:
        self._seen = 0
        self._deciding: dict[int, int] = {}  # For each frame, the trial that is counted.
        # For each user and entity: a row for shown and one for withheld, of frames and then what `Arm.of` takes.
        self._sums: dict[tuple[int, int], Array] = {}

    @property
    def is_empty(self) -> bool:
        return not self._sums

    def catch_up(self, trials: Trials) -> None:
        if len(trials.frame) <= self._seen:
            return
        new = experimental(trials, np.arange(self._seen, len(trials.frame)))
        counted = [self._deciding[frame] for frame in trials.frame[new].tolist() if frame in self._deciding]
        if counted:
            self._add(trials, np.array(counted), -1)
            new = experimental(trials, np.append(new, counted))
        self._add(trials, new, 1)
        self._deciding.update(zip(trials.frame[new].tolist(), new.tolist(), strict=True))
        self._seen = len(trials.frame)

    def standing(self, users: Sequence[int], entity: int) -> Standing | None:
        found = [self._sums[user, entity] for user in users if (user, entity) in self._sums]
        arms = sum(found[1:], found[0]).tolist() if found else []
        if not (arms and all(arm[_FRAMES] and min(arm[1:3]) > 0 for arm in arms)):
            return None
        shown, withheld = (Arm.of(*arm[_WEIGHTS]) for arm in arms)
        log_odds = _PRIOR_LOG_ODDS + log_odds_of_difference(shown, withheld)
        return Standing(shown.rate - withheld.rate, 1 / (1 + math.exp(-log_odds))) if log_odds > 0 else None

    def _add(self, trials: Trials, positions: Array, sign: int) -> None:
        draws = draws_in(trials, positions)
        keys, row = np.unique(draws.user.astype(np.int64) << 32 | draws.entity, return_inverse=True)
        weight, cell = draws.weight, 2 * row + draws.withheld
        terms = (np.ones(len(weight)), weight, weight**2, weight * draws.success)
        sums = np.stack([np.bincount(cell, term, 2 * len(keys)) for term in terms], axis=1).reshape(-1, 2, len(terms))
        for key, more in zip(keys.tolist(), sign * sums, strict=True):
            pair = divmod(key, 1 << 32)
            self._sums[pair] = self._sums.get(pair, 0) + more
