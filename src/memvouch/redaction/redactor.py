"""Turns obligations into rules, and falls back on every detector when it cannot be sure of honouring them."""

import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from memvouch.redaction import detectors
from memvouch.redaction.detectors import Detector, Find, as_words
from memvouch.redaction.obligations import ACTIONS, BUILT_IN, DETAIL_SYNTAX, Action, kind_of, parse
from memvouch.redaction.plugins import Attempt, Plugin, find_names, presidio_model
from memvouch.redaction.rewriter import Markers, Rewriter, Rule
from memvouch.types.errors import InvalidInput

UNKNOWN_OBLIGATION = "unknown_obligation"  # A flag.


@dataclass(frozen=True, slots=True)
class Redacted:
    """A document after redaction."""

    document: dict[str, Any]
    """The caller's own document if nothing matched; it is never changed in place."""

    applied: tuple[str, ...] = ()
    """The labels of what matched."""

    flags: tuple[str, ...] = ()
    """Why a person should review the result. They hold no content."""


@dataclass(frozen=True, slots=True)
class _RuleSet:
    """What one list of obligations comes to, given the detectors that are known."""

    actions: dict[str, Action]
    labels: tuple[str, ...]
    rules: tuple[Rule, ...]
    plugins: tuple[Plugin, ...]
    markers: Markers
    flags: tuple[str, ...]


class Redactor:
    """Redacts documents, on any thread. Adding a detector swaps in a new catalogue, so `apply` takes no lock."""

    def __init__(self, hash_key: bytes) -> None:
        plugins = (Plugin("pii:names", find_names),) if presidio_model() else ()
        self._hash_key = hash_key
        self._catalogue = _Catalogue(hash_key, plugins)
        self._lock = threading.Lock()

    def add_detector(self, detail: str, find: Find | re.Pattern[str] | str) -> None:
        """Registers a pattern, or a function from a text to `(start, end)` spans, under `<category>:<detail>`."""
        if not isinstance(detail, str) or not DETAIL_SYNTAX.fullmatch(detail):
            raise InvalidInput(
                "invalid_detector",
                "A detector's name is <category>:<detail>, in lower-case letters, digits and underscores. "
                "Pass one such as custom:ticket_ids.",
            )
        plugin = Plugin(detail, _usable(find))
        with self._lock:
            self._catalogue = _Catalogue(self._hash_key, (*self._catalogue.plugins, plugin))

    def check(self, obligations: Iterable[str]) -> None:
        """Raises `InvalidInput` unless every obligation can be honoured as it is written."""
        known = self._catalogue.details
        for number, obligation in enumerate([obligations] if isinstance(obligations, str) else obligations, 1):
            parsed = parse(obligation)
            if parsed is None:
                raise InvalidInput(
                    "invalid_obligation",
                    f"Obligation {number} is malformed. Write <{'|'.join(ACTIONS)}>:<category>:<detail>, "
                    "such as mask:pii:email.",
                )
            if parsed[1] not in known:
                raise InvalidInput(
                    "unknown_obligation",
                    f"No detector is called {parsed[1]}. Add one with add_detector, or use {', '.join(known)}.",
                )

    def known(self, obligations: Iterable[str]) -> tuple[str, ...]:
        """Returns those of the obligations that can be honoured as they are written."""
        return tuple(each for each in obligations if (parsed := parse(each)) and parsed[1] in self._catalogue.details)

    def apply(self, document: dict[str, Any], obligations: Sequence[str], *, scope: str = "") -> Redacted:
        """Redacts every string of a JSON document but its top-level keys. Equal values hash alike within a `scope`.

        It fails closed: if an obligation is unknown or a plugin fails, it also masks all that any detector finds, and
        flags the result.
        """
        if not obligations:
            return Redacted(document)
        catalogue, asked = self._catalogue, tuple(obligations)
        attempts: dict[Plugin, Attempt] = {}
        result = _carry_out(catalogue.plan(asked, False), document, scope, attempts)
        if any(attempt.flag for attempt in attempts.values()):
            result = _carry_out(catalogue.plan(asked, True), document, scope, attempts)
        for attempt in attempts.values():
            attempt.finish()
        return result


class _Catalogue:
    """The detectors known at one moment, and the plans made from them."""

    def __init__(self, hash_key: bytes, plugins: tuple[Plugin, ...]) -> None:
        self.plugins = plugins
        self.details = tuple(dict.fromkeys([*BUILT_IN, *(plugin.detail for plugin in plugins)]))
        self.plan = lru_cache(maxsize=256)(self._plan)
        self._markers = Markers(hash_key, map(kind_of, self.details))

    def _plan(self, obligations: tuple[str, ...], conservative: bool) -> _RuleSet:
        known = [parsed for parsed in map(parse, obligations) if parsed and parsed[1] in self.details]
        flags = (UNKNOWN_OBLIGATION,) if len(known) < len(obligations) else ()
        if conservative or flags:
            known += [(Action.MASK, detail) for detail in self.details]
        actions = {detail: action for action, detail in sorted(known)}  # The strongest comes last, and stays.
        rules = tuple(
            Rule(actions[detail], kind, detectors.load(detail))
            for detail, kind in BUILT_IN.items()
            if detail in actions
        )
        plugins = tuple(plugin for plugin in self.plugins if plugin.detail in actions)
        labels = tuple(dict.fromkeys(kind_of(detail).label for _, detail in known))
        return _RuleSet(actions, labels, rules, plugins, self._markers, flags)


def _carry_out(plan: _RuleSet, document: dict[str, Any], scope: str, attempts: dict[Plugin, Attempt]) -> Redacted:
    everything = "\n\0".join(_strings(document.values(), [])).lower()
    rules = [rule for rule in plan.rules if rule.detector.may_match(everything)]
    for plugin in plan.plugins:
        attempt = attempts.setdefault(plugin, Attempt(plugin))
        normalise = detectors.load(plugin.detail).normalise if plugin.detail in BUILT_IN else str
        detector = Detector(attempt.find, bool, normalise=normalise)
        rules.append(Rule(plan.actions[plugin.detail], kind_of(plugin.detail), detector, reads_keys=False))
    if not rules:
        return Redacted(document, (), plan.flags)
    rewriter = Rewriter(rules, plan.markers, scope)
    rewritten = rewriter.rewrite(document)
    flags = {*plan.flags, *(attempt.flag for attempt in attempts.values() if attempt.flag)}
    applied = tuple(label for label in plan.labels if label in rewriter.applied)
    return Redacted(rewritten if applied else document, applied, tuple(sorted(flags)))


def _strings(values: Iterable[Any], found: list[str]) -> list[str]:
    for value in values:
        if isinstance(value, str):
            found.append(value)
        elif isinstance(value, dict):
            found += value
            found += map(as_words, filterfalse(str.islower, value))  # As the rules read them: `cardPin` names a PIN.
            _strings(value.values(), found)
        elif isinstance(value, list | tuple):
            _strings(value, found)
        elif value is not None:
            found.append(str(value))
    return found


def _usable(find: object) -> Find | re.Pattern[str]:
    if isinstance(find, str):
        try:
            return re.compile(find)
        except re.error as error:
            raise InvalidInput(
                "invalid_detector",
                f"The pattern is not a regular expression (see position {error.pos}). Correct it, or use re.escape.",
            ) from None
    if callable(find) or (isinstance(find, re.Pattern) and isinstance(find.pattern, str)):
        return find
    raise InvalidInput(
        "invalid_detector",
        "A detector must be a text pattern, or a function from a text to (start, end) spans. Pass one of those.",
    )
