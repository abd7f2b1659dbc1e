"""Finds names with Presidio and spaCy, where the `names` extra and an English model are installed."""

import threading
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from memvouch.redaction.detectors import Span

_MODELS = ("en_core_web_lg", "en_core_web_md", "en_core_web_sm")
_CHUNK, _OVERLAP = 20_000, 200  # spaCy needs about a gigabyte for 100,000 characters at once.


def installed_model() -> str | None:
    """Presidio would download a missing model, so it is only ever given one that is here."""
    return next(filter(find_spec, _MODELS), None) if find_spec("presidio_analyzer") else None


class PresidioNames:
    def __init__(self, model: str) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._parts: tuple[Any, Any] | None = None

    def __call__(self, text: str) -> Iterator[Span]:
        engine, recognizer = self._load()
        for offset in range(0, len(text), _CHUNK):
            chunk = text[offset : offset + _CHUNK + _OVERLAP]
            for found in recognizer.analyze(chunk, ["PERSON"], engine.process_text(chunk, "en")):
                yield offset + found.start, offset + found.end

    def _load(self) -> tuple[Any, Any]:
        with self._lock:
            if self._parts is None:
                from presidio_analyzer.nlp_engine import SpacyNlpEngine
                from presidio_analyzer.predefined_recognizers import SpacyRecognizer

                engine = SpacyNlpEngine(models=[{"lang_code": "en", "model_name": self._model}])
                engine.load()
                self._parts = engine, SpacyRecognizer(supported_entities=["PERSON"])
            return self._parts
