"""Makes the vectors of each memory episode, and keeps them sealed in `mv_vectors`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from memvouch._util.batching import PAGE, pages, weighed_pages
from memvouch.embedding import Encoding, Model
from memvouch.index.digest import digest
from memvouch.index.vectors import pack, passages
from memvouch.ledger.episode import DamagedEpisode, Episode, damaged
from memvouch.ledger.head import Head
from memvouch.ledger.lookups import unerased_entry
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.storage.database import is_shredded
from memvouch.storage.sealing import Identity
from memvouch.types.adapter_fields import DOCUMENT, PASSAGE, by_assistant
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import Unavailable
from memvouch.types.requests import WriteRequest

logger = logging.getLogger("memvouch")

TEXTS_PER_CALL, CHARACTERS_PER_CALL = 256, 32_000
_FAILURES_TO_GIVE_UP = 3
_UNEMBEDDED = (
    "FROM mv_episodes e WHERE e.tenant = :tenant AND e.kind = 'memory' "
    "AND NOT EXISTS (SELECT 1 FROM mv_vectors v WHERE v.tenant = e.tenant AND v.seq = e.seq) "
    "AND NOT EXISTS (SELECT 1 FROM mv_tombstones t WHERE t.tenant = e.tenant AND t.seq = e.seq)"
)


class Spoken(NamedTuple):
    """A text to embed."""

    text: str
    speaker: str | None = None
    is_reply: bool = False

    @classmethod
    def of(cls, memory: MemoryBody | WriteRequest, author: str) -> Self:
        """Takes a memory and the actor whose words it has. A document is no reply, whoever put it into the chat."""
        speaker, thread, metadata = memory.speaker, memory.thread, memory.metadata
        is_document = PASSAGE in metadata or (speaker or "").removesuffix(")").endswith(DOCUMENT)
        is_reply = thread is not None and not is_document and by_assistant(author, speaker, None, thread, metadata)
        return cls(memory.text, speaker, is_reply)

    def passages(self) -> list[str]:
        """Returns what the model reads of the text."""
        return digest(self.text, self.speaker) if self.is_reply else passages(self.text, self.speaker)


class Vectorizer:
    """Embeds texts, and degrades if the model fails: such a text gets no vector, and is found by its words."""

    def __init__(self, model: Model | None) -> None:
        self.model = model
        self._said: set[str] = set()

    def matches(self, head: Head) -> bool:
        """Whether this model's vectors may stand beside the stored ones."""
        return self.model is not None and head.model in (None, self.model.name)

    def degradation(self, head: Head) -> tuple[str, ...]:
        """Returns what a result reports when it has no vector. Asking for no model is no degradation."""
        if self.model is None:
            return ()
        return ("embedding",) if self.matches(head) else ("model_changed",)

    def encode_query(self, head: Head, text: str) -> Encoding | None:
        """Returns the query's encoding, or None if there is no model that suits the store and answers."""
        if (model := self._model_for(head)) is None:
            return None
        try:
            return model.encode([text], query=True)[0]
        except Unavailable as error:
            self._report(error)
            return None

    def embed(self, head: Head, texts: Sequence[Spoken]) -> list[bytes | None]:
        """Returns the packed vectors of each text, or None for one that the model could not take."""
        if (model := self._model_for(head)) is None:
            return [None] * len(texts)
        return [packed for page in pages(texts, TEXTS_PER_CALL) for packed in self._embed_page(model, page)]

    def _embed_page(self, model: Model, texts: list[Spoken]) -> Sequence[bytes | None]:
        try:
            return _packed(model, texts)
        except Unavailable as error:
            self._report(error)
        # One bad text must not cost the others their vectors, nor a dead model a timeout for each.
        packed: list[bytes | None] = [None] * len(texts)
        if len(texts) == 1:
            return packed
        failures = 0
        for position, text in enumerate(texts):
            try:
                [packed[position]] = _packed(model, [text])
                failures = 0
            except Unavailable:
                failures += 1
                if failures == _FAILURES_TO_GIVE_UP:
                    break
        return packed

    def _model_for(self, head: Head) -> Model | None:
        if self.model is None or self.matches(head):
            return self.model
        self._say_once(
            "model_changed",
            f"This store's vectors are from {head.model}, not {self.model.name}, so it works on words alone. "
            "Open it with its own model, or switch with `memvouch reembed` or store.reembed().",
        )
        return None

    def _report(self, error: Unavailable) -> None:
        self._say_once(error.code, f"Working on words alone; vectors will be filled in later. {error.message}")

    def _say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            logger.warning("%s", message)


def store_vectors(work: UnitOfWork, model: str, episode: Episode, packed: bytes) -> None:
    """Stores an episode's vectors. The caller has checked, under this lock, that `model` matches the store's."""
    if work.head.model is None:
        work.change_head(model=model)
    seq, space = episode.seq, episode.header.space
    epoch = work.key_epoch(space)
    sealed = work.cipher(space, epoch).seal(_identity(work, unerased_entry(episode)), packed)
    work.unembedded.discard(seq)
    work.session.insert("INSERT INTO mv_vectors VALUES (:tenant, ?, ?, ?, ?)", seq, space, epoch, sealed)


def fetch_vectors(view: View, seqs: Iterable[int]) -> dict[int, bytes]:
    """Returns packed vectors by seq, without the memories that the model has not seen yet.

    Raises `IntegrityError` for vectors that were changed or taken away.
    """
    found = {}
    for page in pages(seqs):
        opened = dict(_open(view, page))
        for seq in page if view.head.all_embedded else opened:
            if (packed := opened.get(seq)) is None:
                raise changed_vectors(seq)
            found[seq] = packed
    return found


def shred_vectors(work: UnitOfWork, seqs: Iterable[int]) -> None:
    """Destroys the vectors of episodes that are being erased."""
    for page in pages(seqs):
        work.session.shred("mv_vectors", ["sealed"], "tenant = :tenant AND seq IN (?*)", page)


def drop_vectors(work: UnitOfWork, seqs: Sequence[int] | None = None) -> None:
    """Deletes the vectors of these episodes, or of all, so that they are made again."""
    if seqs is None:
        work.session.run("DELETE FROM mv_vectors WHERE tenant = :tenant")
    else:
        work.session.run("DELETE FROM mv_vectors WHERE tenant = :tenant AND seq IN (?*)", list(seqs))
    work.session.note_moved_rows()
    work.change_head(all_embedded=False, embedded_through=0)


def note_whether_all_embedded(work: UnitOfWork, after: int = 0) -> None:
    """Records whether every memory past `after` has vectors. While all do, a missing row counts as damage."""
    first = unembedded(work, after, limit=1)
    work.change_head(all_embedded=not first, embedded_through=first[0] - 1 if first else 0)


def count_unembedded(view: View, after: int = 0) -> int:
    return int(view.session.column(f"SELECT count(*) {_UNEMBEDDED} AND e.seq > ?", after)[0])


def unembedded(view: View, after: int, limit: int) -> list[int]:
    """Returns the seqs of the first memories past `after` that have no vectors."""
    return view.session.column(f"SELECT e.seq {_UNEMBEDDED} AND e.seq > ? ORDER BY e.seq LIMIT ?", after, limit)


def unembedded_among(view: View, seqs: Sequence[int]) -> list[int]:
    return view.session.column(f"SELECT e.seq {_UNEMBEDDED} AND e.seq IN (?*) ORDER BY e.seq", list(seqs))


def spaces_with_vectors(view: View, after: int) -> list[str]:
    return view.session.column("SELECT DISTINCT space FROM mv_vectors WHERE tenant = :tenant AND seq > ?", after)


def damaged_vectors(view: View) -> Iterator[int]:
    """Yields the seqs of the episodes whose vectors do not open, or have outlived an erasure."""
    for page in pages(range(1, view.head.seq + 1), PAGE):
        yield from (seq for seq, packed in _open(view, page) if packed is None)


def changed_vectors(seq: int) -> DamagedEpisode:
    return damaged("index_changed", seq, "has vectors that were changed, removed or put back, which rebuild replaces")


def _open(view: View, seqs: list[int]) -> Iterator[tuple[int, bytes | None]]:
    query = "SELECT seq, space, epoch, sealed FROM mv_vectors WHERE tenant = :tenant AND seq IN (?*)"
    rows = [row for row in view.session.rows(query, seqs) if not is_shredded(row[3])]
    for (seq, space, epoch, sealed), entry in zip(rows, view.lookups.unerased([row[0] for row in rows]), strict=True):
        yield seq, entry and view.try_open(space, epoch, _identity(view, entry), sealed)


def _identity(view: View, episode_entry: bytes) -> Identity:
    """Returns what a row is sealed under. It has the episode's hash, since a restore may give the seq to another."""
    return ("vectors", episode_entry.hex(), view.head.model_changes)


def _packed(model: Model, texts: list[Spoken]) -> list[bytes]:
    split = [spoken.passages() for spoken in texts]
    everything = (passage for parts in split for passage in parts)
    # Lazily and a little at a time, because token vectors take several hundred bytes for each character.
    calls = weighed_pages(everything, TEXTS_PER_CALL, len, CHARACTERS_PER_CALL)
    encodings = (encoding for page in calls for encoding in model.encode(page))
    return [pack(parts, [next(encodings) for _ in parts]) for parts in split]
