"""The few things that import and export need of the engine, and that no handle offers."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from memvouch.api.store import Store
from memvouch.exchange.entry import Item
from memvouch.exchange.scratch import scratch
from memvouch.ledger.episode import SALT_SIZE, Episode, Record
from memvouch.ledger.receipts import stored_receipt
from memvouch.ledger.view import SPACE, View, pages
from memvouch.ledger.work import UnitOfWork
from memvouch.model.bodies import Body, MemoryBody, concerning, written_by
from memvouch.model.ids import check_actor_id, own_space
from memvouch.model.memories import Memory
from memvouch.model.proofs import Receipt
from memvouch.model.requests import parse_remember
from memvouch.model.spaces import Role
from memvouch.recall.presenting import as_memory
from memvouch.steward.access import roles_of
from memvouch.steward.eraser import Order
from memvouch.steward.idempotency import mark_used, used_ids
from memvouch.steward.lineage import Doomed
from memvouch.steward.selection import by_id
from memvouch.steward.timeline import Timeline

_RECORDS_AT_ONCE = 64  # A text may be a million characters long.


class Held(NamedTuple):
    """One episode of an actor's."""

    subject: str
    body: Body
    receipt: Receipt
    proof: dict[str, str]  # What the receipt's `content_hash` is a hash of.
    memory: Memory | None  # None for a record of any other kind.
    is_current: bool


def keyed_digest(store: Store, *parts: str) -> bytes:
    """Unlike a plain hash, it lets no reader test a guess at what redaction has masked."""
    return store._engine.ledger.tenant.hasher.digest(("import", *parts))


def is_erased(store: Store, seq: int) -> bool:
    with store._engine.ledger.view() as view:
        return bool(view.erased_among([seq]))


def used_marks(store: Store, actor: str, marks: Iterable[str]) -> dict[str, str | None]:
    """As `used_request_ids`, but one at a time, because two marks may stand for one episode."""
    with store._engine.ledger.view() as view:
        return {mark: found for each in marks for mark, found in used_ids(view, actor, [each]).items()}


def leave_marks(store: Store, actor: str, memory_ids: Mapping[str, str]) -> None:
    """Gives memories a second request id each, which outlasts them as the first does."""

    def job(work: UnitOfWork) -> None:
        for mark, memory_id in memory_ids.items():
            if not used_ids(work, actor, [mark]):
                mark_used(work, actor, mark, next(work.episodes_about(memory_id)).seq)

    if memory_ids:
        store._engine.ledger.commit(job)


def remember_with_envelope(store: Store, actor: str, item: Item, envelope: Mapping[str, Any]) -> None:
    engine = store._engine
    engine.writer.write([dataclasses.replace(parse_remember(actor, item, engine.zone), **envelope)])


def forget_all(store: Store, actor: str, memory_ids: Sequence[str]) -> None:
    """`forget` for each, in one transaction and with one purge."""

    def select(view: View, doomed: Doomed, now: datetime) -> None:
        for memory_id in memory_ids:
            one = Doomed(view)
            by_id(actor, memory_id, None)(view, one, now)
            doomed.absorb(one)

    store._engine.eraser.erase(Order(selection=select, reason="erase", actor=actor))


def memberships(store: Store, actor: str) -> dict[str, Role]:
    with store._engine.ledger.view() as view:
        return {view.name_of(SPACE, space) or space: role for space, role in roles_of(view, actor).items()}


def holdings(store: Store, actor: str) -> Iterator[list[Held]]:
    """The records of `export_actor`, in bounded memory: each memory's together, and then the others one by one."""
    held = _held(store, check_actor_id(actor))
    return (list(run) for _, run in groupby(held, lambda each: each.subject if each.memory else each.receipt.seq))


def _held(store: Store, actor: str) -> Iterator[Held]:
    ledger = store._engine.ledger
    with closing(scratch("held (seq INTEGER PRIMARY KEY, subject TEXT, is_other INTEGER)")) as plan:
        with ledger.view() as view:
            rows = ((e.seq, e.header.subject, e.header.kind != MemoryBody.kind) for e in _episodes_of(view, actor))
            plan.executemany("INSERT OR IGNORE INTO held VALUES (?, ?, ?)", rows)
        in_order = "SELECT seq FROM held ORDER BY is_other, min(seq) OVER (PARTITION BY subject), seq"
        for page in pages((seq for (seq,) in plan.execute(in_order)), _RECORDS_AT_ONCE):
            with ledger.view() as view:  # Closed before yielding, and what has been erased meanwhile is passed over.
                held = [_open(view, record, ledger.clock()) for record in view.records(Body, page)]
            yield from held


def _episodes_of(view: View, actor: str) -> Iterator[Episode]:
    if own := view.id_of(SPACE, own_space(actor)):
        for kind in view.tenant.decoders:
            yield from view.episodes_in(own, kind)
    for record in view.tagged(Body, concerning(actor)):
        yield from view.episodes_about(record.header.subject)
    yield from view.tagged(Body, written_by(actor))


def _open(view: View, record: Record[Body], now: datetime) -> Held:
    subject, body, receipt = record.header.subject, record.body, stored_receipt(view, record)
    [sealed] = view.session.column("SELECT sealed FROM mv_bodies WHERE tenant = :tenant AND seq = ?", record.seq)
    salted = view.salted_body(record, sealed)
    proof = {"salt": salted[:SALT_SIZE].hex(), "body": salted[SALT_SIZE:].decode()}
    if not isinstance(body, MemoryBody):
        return Held(subject, body, receipt, proof, None, False)
    timeline = Timeline.load(view, subject, now)
    memory = as_memory(view, Record(record.header, record.hash, body), None)
    return Held(subject, body, receipt, proof, memory, timeline is not None and timeline.shown.seq == record.seq)
