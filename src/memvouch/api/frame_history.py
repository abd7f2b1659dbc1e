"""`actor.frames`: making frames, and reading them back."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any

from memvouch.api.handle import Handle
from memvouch.frames.history import Window, present_picks
from memvouch.frames.intake import parse_frame, strongest
from memvouch.frames.numbering import frame_not_found
from memvouch.frames.times import to_millis
from memvouch.model.checks import check_count, check_flag, check_string
from memvouch.model.frame_ids import LAST_MS, FrameKey, citizen_of
from memvouch.model.frames import Frame, Outcome, Selection
from memvouch.model.time import TimeLike, parse_optional_time


class Frames(Handle):
    """One actor's frames and outcomes. Every read includes what this process has queued."""

    def select(
        self,
        candidates: Mapping[str, float] | Iterable[Mapping[str, Any]],
        k: int = 7,
        *,
        stimulus_id: str | None = None,
        channel: str | None = None,
        tool: str | None = None,
        partner: str | None = None,
        mission_type: str | None = None,
        budget: float | None = None,
        nodes_activated: int | None = None,
        user: str | None = None,
        at: TimeLike | None = None,
    ) -> Selection:
        """Chooses the `k` candidates with the most energy, and records that as a frame.

        Candidates are energies by entity id, or dicts with `entity_id`, `energy` and perhaps `selection_score`.
        A frame with a `user` is erased with that person.
        """
        chosen = strongest(candidates, check_count(k, "k", least=1))
        metadata = {
            "avg_energy": fmean(entity["energy"] for entity in chosen) if chosen else None,
            "channel": channel,
            "tool": tool,
            "partner": partner,
            "mission_type": mission_type,
            "budget": budget,
            "nodes_activated": nodes_activated,
            "user": user,
        }
        at_ms = to_millis(parse_optional_time(at, "at", self._engine.zone) or self._engine.ledger.clock())
        payload = {"citizen_id": citizen_of(self.id), "timestamp_ms": at_ms, "stimulus_id": stimulus_id}
        _, draft = parse_frame({**payload, "selected_entities": chosen, "metadata": metadata})
        return Selection(present_picks(draft.picks), self._engine.frames.record(self.id, draft))

    def get(self, frame_id: str) -> Frame:
        """The frame, with its links to outcomes. Raises `NotFound` if this actor has none with that id."""
        key = self._key(frame_id)
        with self._engine.frames.history(self.id) as history:
            frame = history.frame(key)
        if frame is None:
            raise frame_not_found()
        return frame

    def history(
        self,
        *,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        limit: int | None = None,
        after: str | None = None,
        newest_first: bool = False,
    ) -> Iterator[Frame]:
        """Frames in order of time, from `since` to just before `until`. `after` is a frame's id, for paging."""
        return self._engine.frames.frames(
            self.id,
            self._between(since, until),
            None if limit is None else check_count(limit, "limit"),
            None if after is None else self._key(after),
            newest_first=check_flag(newest_first, "newest_first"),
        )

    def outcomes(self, *, since: TimeLike | None = None, until: TimeLike | None = None) -> list[Outcome]:
        """Outcomes with their links, oldest first."""
        window = self._between(since, until)
        with self._engine.frames.history(self.id) as history:
            return history.outcomes(window)

    def _key(self, frame_id: object) -> FrameKey:
        return self._engine.frames.issuer.key_of(self.id, check_string(frame_id, "frame_id"))

    def _between(self, since: object, until: object) -> Window:
        start = parse_optional_time(since, "since", self._engine.zone)
        end = parse_optional_time(until, "until", self._engine.zone)
        return Window(to_millis(start) if start else 0, to_millis(end) - 1 if end else LAST_MS)
