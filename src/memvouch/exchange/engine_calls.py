"""The few things that import and export need of the engine, and that no handle offers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from memvouch.api.actor import Actor
from memvouch.api.store import Store
from memvouch.engine import Engine
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.memories.erase.eraser import ErasureOrder
from memvouch.memories.erase.selection import by_id
from memvouch.memories.lineage import ErasureSet
from memvouch.memories.write.idempotency import mark_used, used_ids
from memvouch.memories.write.writer import ImportWrite
from memvouch.types.memories import Saved


def engine_of(store: Store) -> Engine:
    """Returns the store's engine. Exports are copied below the handles, which cannot keep an author or a time."""
    return store._engine


def keyed_digest(store: Store, *parts: str) -> bytes:
    """Returns a keyed hash. Unlike a plain one, it lets no reader test a guess at what redaction has masked."""
    return store._engine.ledger.tenant.hasher.digest(("import", *parts))


def store_batches(actor: Actor, batches: Iterable[Sequence[Mapping[str, Any]]]) -> Iterator[list[Saved]]:
    """Does `remember_batches`, but leaves the vectors of messages and documents to the backfill."""
    for batch in actor._engine.writer.write_in_order(ImportWrite(actor._parse(items)) for items in batches):
        yield [written.saved for written in batch]


def leave_marks(store: Store, actor: str, memory_ids: Mapping[str, str]) -> None:
    """Gives memories a second request id each, which outlasts them as the first does."""

    def job(work: UnitOfWork) -> None:
        for mark, memory_id in memory_ids.items():
            if not used_ids(work, actor, [mark]):
                mark_used(work, actor, mark, next(work.episodes_about(memory_id)).seq)

    if memory_ids:
        store._engine.ledger.commit(job)


def erase_passages(store: Store, actor: str, memory_ids: Sequence[str]) -> None:
    """Erases passages in one transaction, with what was derived from them.

    Unlike `forget`, it leaves the replies that quoted them, since to edit a file is not to ask for that.
    """

    def select(view: View, to_erase: ErasureSet, now: datetime) -> None:
        for memory_id in memory_ids:
            one = ErasureSet(view)
            by_id(actor, memory_id, None)(view, one, now)
            to_erase.absorb(one)

    order = ErasureOrder(selection=select, reason="erase_passage", actor=actor)
    store._engine.eraser.erase(order, dry_run=False)
