"""The engine's handle on all indexes and vectors."""

from collections.abc import Iterator

from memvouch._util.batching import PAGE
from memvouch.embedding import Model
from memvouch.index import stored_vectors
from memvouch.index.backfill import Backfill
from memvouch.index.cache import IndexCache
from memvouch.index.stored_segments import Packer, StoredSegments
from memvouch.index.stored_vectors import Vectorizer
from memvouch.ledger.episode import damaged
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.part import Erased, Jobs, Part
from memvouch.ledger.view import SPACE, View
from memvouch.ledger.work import UnitOfWork
from memvouch.text.analyzer import Analyzer
from memvouch.types.errors import IntegrityError
from memvouch.types.reports import Progress


class Catalog(Part):
    """Holds the index cache, the vectorizer and the backfill, and keeps what they store true to the ledger."""

    def __init__(self, ledger: Ledger, analyzer: Analyzer, model: Model | None, cache_bytes: int) -> None:
        self._ledger = ledger
        self._stored = StoredSegments(analyzer)
        self._packer = Packer(ledger, self._stored)
        self.vectorizer = Vectorizer(model)
        self.read_early = self._stored.read_early
        self.indexes = IndexCache(ledger, self._stored, self._packer, cache_bytes)
        self.backfill = Backfill(ledger, self._stored, self._packer, self.vectorizer)

    def jobs(self) -> Jobs:
        return {"embedded": self.backfill.fill_all, "segments_packed": self.pack_all}

    def close(self) -> None:
        self.backfill.close()
        self.indexes.clear()

    def pack_all(self) -> int:
        """Packs the index of every space, and returns the number of segments written."""
        with self._ledger.view() as view:
            spaces = view.names(SPACE)
        return sum(map(self._packer.pack, spaces))

    def reembed(self, progress: Progress | None) -> int:
        """Switches the store to this handle's model, and returns the number of memories that it embedded."""
        self.backfill.switch_model()
        filled = self.backfill.fill_all(progress)
        self.pack_all()
        return filled

    def follow_erasure(self, work: UnitOfWork, erased: Erased) -> None:
        for space, seqs in erased.seqs.items():
            stored_vectors.shred_vectors(work, seqs)
            if space in erased.names:
                for span in self._stored.spans(work, space):
                    self._stored.drop(work, span)
            else:
                self._stored.remove_entries(work, space, seqs)

    def rebuild(self, work: UnitOfWork) -> None:
        """Drops every segment, and the vectors that are damaged. Sound ones stay, as only a model could remake them."""
        self._stored.drop_all(work)
        if seqs := list(stored_vectors.damaged_vectors(work)):
            stored_vectors.drop_vectors(work, seqs)
        stored_vectors.note_whether_all_embedded(work)
        work.revise_indexes()

    def check(self, view: View) -> Iterator[IntegrityError]:
        yield from map(stored_vectors.changed_vectors, stored_vectors.damaged_vectors(view))
        if view.head.all_embedded:
            yield from map(stored_vectors.changed_vectors, stored_vectors.unembedded(view, after=0, limit=PAGE))
        for span in self._stored.damaged(view):
            yield damaged("index_changed", span.last, "ends a segment that was changed, which rebuild replaces")
