"""Puts a trial's memories into an index, with no store around it, so that weights can be tried quickly."""

import atexit
import pickle
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from benchmarks.locomo import READER, Question, Trial
from memvouch.embedding import Encoding, load_model
from memvouch.index import vectors
from memvouch.index.entry import IndexEntry
from memvouch.index.segment import Segment
from memvouch.index.space_index import SpaceIndex
from memvouch.index.stored_vectors import Spoken
from memvouch.search.ranking.query import Query
from memvouch.search.ranking.ranked import Ranked
from memvouch.search.ranking.ranker import Assessment, Ranker
from memvouch.search.ranking.subject import subject_of
from memvouch.search.ranking.weights import Mode
from memvouch.text.analyzer import Analyzer
from memvouch.types.filters import Filters

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ANALYZER = Analyzer()

_embedded: dict = {}  # A question's encoding by its text, and a memory's packed vectors by its text and speaker.


def keep_vectors(path: Path) -> None:
    """Reads the vectors that an earlier run left in the file, and writes this run's there when it ends."""
    if path.exists():
        _embedded.update(pickle.loads(path.read_bytes()))
    known = len(_embedded)
    atexit.register(lambda: len(_embedded) > known and path.write_bytes(pickle.dumps(_embedded)))


def encode(text: str) -> Encoding:
    if text not in _embedded:
        _embedded[text] = _model().encode([text], query=True)[0]
    return _embedded[text]


def packed(text: str, speaker: str | None) -> bytes:
    if (text, speaker) not in _embedded:
        passages = Spoken(text, speaker, is_reply=speaker == "assistant").passages()
        _embedded[text, speaker] = vectors.pack(passages, _model().encode(passages))
    return _embedded[text, speaker]


class Space:
    """A trial's memories in an index. An entry's seq is its position among them."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.refs = [memory["metadata"]["refs"] for memory in trial.memories]
        entries = [_entry(seq, memory) for seq, memory in enumerate(trial.memories)]
        self._stored = {entry.seq: entry.vectors for entry in entries}
        self._index = SpaceIndex()
        self._index.extend([Segment.build(entries, ANALYZER, default_model=True)])

    def assess(self, ranker: Ranker, question: Question, mode: Mode) -> Assessment | None:
        return ranker.assess(*self._arguments(question, mode), lambda _: self._stored)

    def rank(self, ranker: Ranker, question: Question, mode: Mode) -> list[Ranked]:
        return ranker.rank(*self._arguments(question, mode), limit=10, fetch_vectors=lambda _: self._stored)

    def _arguments(self, question: Question, mode: Mode) -> tuple[Query, list[SpaceIndex], Filters]:
        encoding = None if mode == "words" else encode(subject_of(question.text))
        if mode == "vectors":
            encoding = Encoding(encoding.vector)
        return Query(question.text, question.asker, NOW, encoding), [self._index], Filters()


@cache
def _model():
    return load_model("default")


def _entry(seq: int, memory: dict) -> IndexEntry:
    text, speaker, at = memory["text"], memory.get("speaker"), datetime.fromisoformat(memory["at"])
    role = {"role": memory["metadata"]["role"]} if "role" in memory["metadata"] else {}
    return IndexEntry(
        seq, seq, text, at, NOW, READER, role, speaker, memory.get("thread"), vectors=packed(text, speaker)
    )
