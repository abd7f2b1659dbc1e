"""Makes vectors late: after an import, for memories that were written without a model, and when the model changes.

What awaits the model is recorded nowhere: it is whatever has no row in `mv_vectors`. Each step commits by itself, so a
run may be killed at any moment, and any process can carry on. A step raises `Head.late_vectors`, at which each loaded
index takes in what it lacks.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from time import monotonic
from typing import NamedTuple, Self

from memvouch._util.batching import PAGE, weighed_pages
from memvouch.index import stored_vectors
from memvouch.index.digest import DIGEST_BYTES
from memvouch.index.stored_segments import Packer, StoredSegments
from memvouch.index.stored_vectors import CHARACTERS_PER_CALL, TEXTS_PER_CALL, Spoken, Vectorizer
from memvouch.ledger.episode import Episode, Record
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.work import UnitOfWork
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import InvalidInput, MemvouchError
from memvouch.types.reports import Progress

logger = logging.getLogger("memvouch")

QUICKLY_FILLED = 256  # A read stops to embed so many memories.

_MOST_UNPACKED = 2048  # After so many late vectors, the stored segments are given them too.
_QUIET_SECONDS = 2.0  # Longer than a step takes, and than a command that only recalls lives.
_EXIT_POLL_SECONDS = 0.05


class _Stopped(Exception):
    """Ends the background thread, because the store is closing or the program has ended."""


class _Waiting(NamedTuple):
    """A memory that lacks vectors. The greatest goes first: people's words before replies, and new before old."""

    is_persons: bool
    at: float
    seq: int
    size: int  # Roughly how many characters the model will read.

    @classmethod
    def of(cls, record: Record[MemoryBody]) -> Self:
        spoken = _spoken(record.body)
        size = min(len(spoken.text), DIGEST_BYTES) if spoken.is_reply else len(spoken.text)
        return cls(not spoken.is_reply, record.body.at.timestamp(), record.seq, size)


class Backfill:
    """Embeds the memories that lack vectors, while the caller waits or in the background."""

    def __init__(self, ledger: Ledger, stored: StoredSegments, packer: Packer, vectorizer: Vectorizer) -> None:
        self._ledger = ledger
        self._stored = stored
        self._packer = packer
        self._vectorizer = vectorizer
        self._refused: set[int] = set()  # Only `fill_all` offers these to the model again.
        self._closing = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    def count(self, after: int = 0) -> int:
        """Returns how many memories past this seq await this handle's model."""
        with self._ledger.view() as view:
            is_due = self._vectorizer.matches(view.head) and not view.head.all_embedded
            return stored_vectors.count_unembedded(view, max(after, view.head.embedded_through)) if is_due else 0

    def is_quick(self, seqs: Sequence[int]) -> bool:
        """Whether a read should stop to fill these in: they are few, and not all have been refused before."""
        return len(seqs) <= QUICKLY_FILLED and not self._refused.issuperset(seqs)

    def fill(self, seqs: Sequence[int]) -> None:
        """Embeds these few memories."""
        self._pack(self._step(seqs))

    def fill_all(self, progress: Progress | None = None, *, after: int = 0) -> int:
        """Embeds all that lack vectors past this seq, and returns how many got them."""
        self._refused.clear()
        total, filled = self.count(after), 0
        for count in self._run(after):
            filled += count
            if progress is not None and count:
                progress(min(filled, total), total)
        return filled

    def carry_on(self, missing: Sequence[int] | None = None) -> None:
        """Starts to embed in the background, if there is anything to do. A caller may know some that are `missing`.

        The thread is no daemon, since the model's runtime must not be cut off in mid-call. It ends with its step when
        the store closes or the main thread ends.
        """
        is_due = self.count() if missing is None else not self._refused.issuperset(missing)
        if not is_due:
            return
        with self._starting:
            if not (self._is_ending() or (self._thread and self._thread.is_alive())):
                self._thread = threading.Thread(target=self._in_background, name="memvouch-vectors", daemon=False)
                self._thread.start()

    def close(self) -> None:
        with self._starting:
            self._closing.set()
        if self._thread is not None:
            self._thread.join()

    def switch_model(self) -> None:
        """Makes this handle's model the store's, and drops the vectors of any other."""
        model = self._vectorizer.model
        if model is None:
            raise InvalidInput("no_embedder", 'There is no model to embed with. Open the store with one, not "none".')
        model.encode(["A model that cannot answer must not cost the store its vectors."])

        def switch(work: UnitOfWork) -> None:
            if not self._vectorizer.matches(work.head):
                stored_vectors.drop_vectors(work)
                self._stored.drop_all(work)
                work.change_head(model=model.name, model_changes=work.head.model_changes + 1)
                work.revise_indexes()

        self._ledger.commit(switch)

    def _run(self, after: int) -> Iterator[int]:
        """Does the work a little at a time, and yields after each piece how many memories it has embedded."""
        with self._ledger.view() as view:
            if view.head.all_embedded:
                return
        waiting: list[_Waiting] = []
        for page in (
            self._waiting(max(after, view.head.embedded_through)) if self._vectorizer.matches(view.head) else ()
        ):
            waiting += page
            yield 0
        waiting.sort(reverse=True)
        unpacked: list[Episode] = []
        for step in weighed_pages(waiting, TEXTS_PER_CALL, lambda each: each.size, CHARACTERS_PER_CALL):
            filled = self._step([each.seq for each in step])
            yield len(filled)
            if len(unpacked := unpacked + filled) >= _MOST_UNPACKED:
                self._pack(unpacked)
                unpacked = []
            if not filled and step[0].seq in self._refused and not self._model_answers():
                break
        self._pack(unpacked)
        self._finish()

    def _waiting(self, after: int) -> Iterator[list[_Waiting]]:
        """Yields pages of the memories that lack vectors. Who said one, and when, is known only from its body."""
        while True:
            with self._ledger.view() as view:
                seqs = stored_vectors.unembedded(view, after, PAGE)
                records = list(view.records(MemoryBody, (seq for seq in seqs if seq not in self._refused)))
            if not seqs:
                return
            yield list(map(_Waiting.of, records))
            after = seqs[-1]

    def _step(self, seqs: Sequence[int]) -> list[Episode]:
        """Embeds outside the lock those of these memories that still lack vectors, and returns the ones it stored."""
        with self._ledger.view() as view:
            head, records = view.head, list(view.records(MemoryBody, stored_vectors.unembedded_among(view, seqs)))
        packed = self._vectorizer.embed(head, [_spoken(record.body) for record in records])
        made = {record.seq: vectors for record, vectors in zip(records, packed, strict=True) if vectors}
        self._refused.update(record.seq for record in records if record.seq not in made)
        return self._ledger.commit(partial(self._install, made)) if made else []

    def _install(self, made: dict[int, bytes], work: UnitOfWork) -> list[Episode]:
        model = self._vectorizer.model
        if model is None or not self._vectorizer.matches(work.head):
            return []
        # While the model ran, some may have been erased, or filled in by another process.
        wanted = list(work.episodes(stored_vectors.unembedded_among(work, list(made))))
        for episode in wanted:
            stored_vectors.store_vectors(work, model.name, episode, made[episode.seq])
        if wanted:
            work.change_head(late_vectors=work.head.late_vectors + 1)
        return wanted

    def _pack(self, filled: list[Episode]) -> None:
        by_space = defaultdict(list)
        for episode in filled:
            by_space[episode.header.space].append(episode.seq)
        for space, seqs in by_space.items():
            self._packer.add_late_vectors(space, sorted(seqs))

    def _finish(self) -> None:
        """Notes it if every memory has vectors now, and first packs those that a run which was killed has left."""
        with self._ledger.view() as view:
            after = view.head.embedded_through
            if stored_vectors.unembedded(view, after, limit=1):
                return
            spaces = stored_vectors.spaces_with_vectors(view, after) if view.head.late_vectors else []
        for space in spaces:
            self._packer.add_late_vectors(space, range(after + 1, view.head.seq + 1))
        self._ledger.commit(lambda work: stored_vectors.note_whether_all_embedded(work, work.head.embedded_through))

    def _model_answers(self) -> bool:
        """Tells a model that is down from one that refuses some texts."""
        return self._vectorizer.encode_query(self._ledger.seen, "ready") is not None

    def _in_background(self) -> None:
        try:
            expected = self._wait_for_turn(None)
            is_advancing = self._model_answers()
            while is_advancing:  # More may have been imported meanwhile.
                is_advancing = False
                for count in self._run(after=0):
                    is_advancing |= bool(count)
                    expected = self._wait_for_turn(expected + bool(count))
        except _Stopped:
            pass
        except MemvouchError as error:
            logger.warning("Vectors could not be filled in; a later recall or maintain will try again. %s", error)

    def _wait_for_turn(self, expected: int | None) -> int:
        """Returns `Head.late_vectors` at once if it is as expected, or else when nobody has raised it for a while.

        So the background gives way to a command that is embedding the same memories, and takes over if that is killed.
        """
        deadline = monotonic()
        while not self._is_ending():
            if monotonic() < deadline:
                self._closing.wait(_EXIT_POLL_SECONDS)
                continue
            with self._ledger.view() as view:
                if view.head.late_vectors == expected:
                    return view.head.late_vectors
            expected, deadline = view.head.late_vectors, monotonic() + _QUIET_SECONDS
        raise _Stopped

    def _is_ending(self) -> bool:
        return self._closing.is_set() or not threading.main_thread().is_alive()


def _spoken(body: MemoryBody) -> Spoken:
    return Spoken.of(body, body.text_author or body.author)
