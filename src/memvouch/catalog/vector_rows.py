"""The sealed vectors of each memory episode."""

from collections.abc import Iterable, Iterator, Sequence

from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.model.pages import PAGE, pages
from memvouch.storage.database import is_shredded
from memvouch.storage.sealing import Identity

_UNEMBEDDED = (
    "FROM mv_episodes e WHERE e.tenant = :tenant AND e.kind = 'memory' "
    "AND NOT EXISTS (SELECT 1 FROM mv_vectors v WHERE v.tenant = e.tenant AND v.seq = e.seq) "
    "AND NOT EXISTS (SELECT 1 FROM mv_tombstones t WHERE t.tenant = e.tenant AND t.seq = e.seq)"
)


def store_vectors(work: UnitOfWork, model: str, space: str, seq: int, packed: bytes) -> None:
    """The caller has checked, under this lock, that `model` matches the store's."""
    if work.head.model is None:
        work.change_head(model=model)
    epoch = work.key_epoch(space)
    sealed = work.cipher(space, epoch).seal(_identity(work, seq), packed)
    work.session.insert("INSERT INTO mv_vectors VALUES (:tenant, ?, ?, ?, ?)", seq, space, epoch, sealed)


def fetch_vectors(view: View, seqs: Iterable[int]) -> dict[int, bytes]:
    """Leaves out those that are missing or damaged: such a memory can still be found by its words."""
    return {seq: packed for page in pages(seqs) for seq, packed in _open(view, page) if packed is not None}


def shred_vectors(work: UnitOfWork, seqs: Iterable[int]) -> None:
    for page in pages(seqs):
        work.session.shred("mv_vectors", ["sealed"], "tenant = :tenant AND seq IN (?*)", page)


def drop_vectors(work: UnitOfWork, seqs: Sequence[int] | None = None) -> None:
    """Makes room for new ones: for these episodes, or for all."""
    if seqs is None:
        work.session.run("DELETE FROM mv_vectors WHERE tenant = :tenant")
    else:
        work.session.run("DELETE FROM mv_vectors WHERE tenant = :tenant AND seq IN (?*)", list(seqs))
    work.session.note_moved_rows()


def count_unembedded(view: View) -> int:
    return int(view.session.column(f"SELECT count(*) {_UNEMBEDDED}")[0])


def unembedded(view: View, after: int, limit: int) -> list[int]:
    return view.session.column(f"SELECT e.seq {_UNEMBEDDED} AND e.seq > ? ORDER BY e.seq LIMIT ?", after, limit)


def unembedded_among(view: View, seqs: list[int]) -> set[int]:
    return set(view.session.column(f"SELECT e.seq {_UNEMBEDDED} AND e.seq IN (?*)", seqs))


def damaged_vectors(view: View) -> Iterator[int]:
    """The episodes whose vectors do not open, or have outlived an erasure."""
    for page in pages(range(1, view.head.seq + 1), PAGE):
        erased = view.erased_among(page)
        yield from (seq for seq, packed in _open(view, page) if packed is None or seq in erased)


def _open(view: View, seqs: list[int]) -> Iterator[tuple[int, bytes | None]]:
    query = "SELECT seq, space, epoch, sealed FROM mv_vectors WHERE tenant = :tenant AND seq IN (?*)"
    for seq, space, epoch, sealed in view.session.rows(query, seqs):
        if not is_shredded(sealed):
            yield seq, view.try_open(space, epoch, _identity(view, seq), sealed)


def _identity(view: View, seq: int) -> Identity:
    return ("vectors", seq, view.head.model_changes)
