"""Reads `everyday.toml` as trials of recall."""

import tomllib
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.locomo import Question, Trial

_CASES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_START = datetime(2025, 1, 1, tzinfo=UTC)

UNRELATED: list[str] = _CASES["unrelated"]


def trials() -> list[Trial]:
    facts = {name: [(row, {}) for row in rows] for name, rows in _CASES["facts"].items()}
    chats = {
        name: [
            (row, {"thread": f"{name}-{number}", "speaker": ("user", "assistant")[turn % 2]})
            for number, thread in enumerate(threads)
            for turn, row in enumerate(thread)
        ]
        for name, threads in _CASES["chats"].items()
    }
    return [_trial(name, rows) for name, rows in (facts | chats).items()]


def _trial(name: str, rows: Iterable[tuple[list[str], dict[str, Any]]]) -> Trial:
    memories, questions = [], []
    for number, ((text, *asked), fields) in enumerate(rows):
        at = (_START + timedelta(hours=number)).isoformat()
        memories.append({"text": text, "at": at, "metadata": {"refs": [str(number)]}, **fields})
        questions += [Question(question, frozenset({str(number)})) for question in asked]
    return Trial(name, "everyday", memories, questions)
