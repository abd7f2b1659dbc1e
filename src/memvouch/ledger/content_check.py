"""Checking what hangs on the chain: bodies, receipts, and the rows derived from them."""

from base64 import b64decode
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Any

from memvouch.ledger.episode import ERASURE, Episode, Header, damaged
from memvouch.ledger.outbox import read_events
from memvouch.ledger.receipts import stored_receipt
from memvouch.ledger.view import ACTOR, SPACE, View
from memvouch.model.bodies import Body, GrantBody
from memvouch.model.errors import IntegrityError
from memvouch.model.time import to_micros
from memvouch.storage.database import is_shredded

_ROWS_THAT_NEED_AN_EPISODE = ("mv_bodies", "mv_requests", "mv_tags", "mv_expiries", "mv_tombstones", "mv_vectors")


def check_contents(
    view: View, episodes: list[Episode], erased: Container[int], requested: Container[int]
) -> Iterator[IntegrityError]:
    """`erased` holds the episodes whose bodies the chain says were erased, and `requested` those with a request id."""
    seqs = [episode.seq for episode in episodes]
    bodies, tombstones = _values(view, "mv_bodies", "sealed", seqs), _values(view, "mv_tombstones", "mac", seqs)
    tags, expiries = _values(view, "mv_tags", "tag", seqs), _values(view, "mv_expiries", "expires_us", seqs)
    for episode in episodes:
        seq = episode.seq
        sealed = next(iter(bodies[seq]), None)
        expected: tuple[set[Any], ...] = (set(), set(), set())
        try:
            if seq in erased:
                expected = ({view.tenant.tombstone(episode.hash)}, set(), set())
                if not is_shredded(sealed):
                    raise damaged("erased_body_restored", seq, "was erased, but has a body again")
            elif episode.header.body is not None or sealed is not None:
                body = view.open_body(episode, sealed)
                expected = (set(), *_derived_from_body(view, episode, body))
                if body.fingerprint is not None and seq not in requested:
                    yield damaged("request_changed", seq, "has lost its request id, so a retry would be stored again")
                _check_receipt(view, episode)
        except IntegrityError as error:
            yield error
            continue
        if (tombstones[seq], tags[seq], expiries[seq]) != expected:
            yield damaged("derived_row_changed", seq, "disagrees with the rows derived from it, which rebuild restores")


class NamesInChain:
    """Every actor and space that a header mentions must still have its name, unless an erasure took it."""

    def __init__(self) -> None:
        self._mentioned: set[str | None] = set()
        self._erased: set[str] = set()

    def note(self, header: Header) -> None:
        self._mentioned.update((header.space, header.actor))
        if header.kind == GrantBody.kind:
            self._mentioned.add(header.subject.removeprefix(f"{header.space}/"))
        elif header.kind == ERASURE and isinstance(names := header.decision.get("names"), list):
            self._erased.update(map(str, names))

    def check(self, view: View) -> Iterator[IntegrityError]:
        rows = view.session.stream("SELECT id, sealed FROM mv_names WHERE tenant = :tenant")
        present = {opaque_id for opaque_id, sealed in rows if not is_shredded(sealed)}
        for opaque_id in sorted(filter(None, self._mentioned - self._erased - present)):
            yield IntegrityError(
                "name_changed", f"The name {opaque_id!r} is gone, and no erasure accounts for that. Restore a backup."
            )


def check_strays(view: View) -> Iterator[IntegrityError]:
    for table in _ROWS_THAT_NEED_AN_EPISODE:
        query = f"SELECT DISTINCT seq FROM {table} WHERE tenant = :tenant AND (seq < 1 OR seq > ?) LIMIT 10"
        for seq in view.session.column(query, view.head.seq):
            yield damaged("episode_forged", seq, f"is not in the chain, but has a row in {table}")


def check_keys_names_and_events(view: View) -> Iterator[IntegrityError]:
    session, tenant = view.session, view.tenant
    try:
        for owner, epoch in tenant.keys.all(session):
            tenant.keys.get(session, owner, epoch)
        for kind in (ACTOR, SPACE):
            for opaque_id, name in tenant.names.all(session, kind).items():
                if view.id_of(kind, name) != opaque_id:
                    yield IntegrityError("name_changed", f"The name {opaque_id} cannot be looked up. Restore a backup.")
        for _ in read_events(view, after=0):
            pass
    except IntegrityError as error:
        yield error


def _derived_from_body(view: View, episode: Episode, body: Body) -> tuple[set[str], set[int]]:
    tags = {view.tenant.hash_tag(tag) for tag in body.tags(episode.header.space)}
    return tags, {to_micros(body.expires_at)} if body.expires_at else set()


def _check_receipt(view: View, episode: Episode) -> None:
    receipt = stored_receipt(view, episode)
    signature = b64decode(receipt.signature.removeprefix("ecdsa:"))
    signers = (view.signer(epoch) for epoch in range(view.head.signing_epoch, 0, -1))
    if not any(signer.key_id == receipt.key_id and signer.has_signed(receipt, signature) for signer in signers):
        raise damaged("receipt_changed", episode.seq, "has a receipt whose signature does not hold")


def _values(view: View, table: str, column: str, seqs: list[int]) -> defaultdict[int, set[Any]]:
    values: defaultdict[int, set[Any]] = defaultdict(set)
    query = f"SELECT seq, {column} FROM {table} WHERE tenant = :tenant AND seq IN (?*)"
    for seq, value in view.session.rows(query, seqs):
        values[seq].add(value)
    return values
