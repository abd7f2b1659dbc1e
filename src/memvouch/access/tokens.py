"""A tenant's bearer tokens. Nothing is cached, so a revocation holds at once in every process."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

import msgspec
from msgspec.structs import asdict

from memvouch.ledger.ledger import Ledger
from memvouch.ledger.part import Erased, Jobs, Part
from memvouch.ledger.view import ACTOR, View
from memvouch.ledger.work import UnitOfWork
from memvouch.storage.database import Row, Session, is_shredded
from memvouch.types.access import InvalidToken, NewToken, Right, Token, new_secret, tenant_named_by
from memvouch.types.errors import IntegrityError, NotFound

_SELECT = "SELECT id, actor, sealed FROM mv_tokens WHERE tenant = :tenant"


class _TokenDetails(msgspec.Struct, frozen=True):
    rights: tuple[Right, ...]
    label: str | None
    created_at: datetime
    expires_at: datetime | None


class TokenStore(Part):
    """Keeps tokens under keyed hashes of their secrets. The ledger's register lists them, so tampering shows."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def create(self, actor: str, rights: tuple[Right, ...], label: str | None, ttl: timedelta | None) -> NewToken:
        """Makes a token. The result is the only place that has its secret."""
        tenant = self._ledger.tenant
        secret = new_secret(tenant.name)
        token_id = self._id_of(secret)

        def add(work: UnitOfWork) -> _TokenDetails:
            details = _TokenDetails(rights, label, work.now, work.now + ttl if ttl else None)
            bearer = work.intern(ACTOR, actor)
            sealed = tenant.cipher.seal(("token", token_id, bearer), msgspec.json.encode(details))
            work.session.insert("INSERT INTO mv_tokens VALUES (:tenant, ?, ?, ?)", token_id, bearer, sealed)
            work.register.add_token(token_id)
            work.announce("token.created", {"actor": bearer, "token_id": token_id, "rights": list(rights)})
            return details

        details = self._ledger.commit(add)
        return NewToken(token_id=token_id, tenant=tenant.name, actor=actor, secret=secret, **asdict(details))

    def authenticate(self, secret: str) -> Token:
        """Returns the token with this secret. Raises `InvalidToken` if it is unknown, revoked or expired."""
        if tenant_named_by(secret) == self._ledger.tenant.name:
            token = self._ledger.read(partial(_find, self._id_of(secret)))
            if token and self._is_live(token):
                return token
        raise InvalidToken.refusal()

    def live(self) -> list[Token]:
        """Returns the tokens that are neither revoked nor expired, oldest first."""
        with self._ledger.view() as view:
            tokens = _tokens(view)
            if changed := view.register.token_ids() ^ tokens.keys():
                raise _changed(min(changed))
        return sorted(filter(self._is_live, tokens.values()), key=lambda token: (token.created_at, token.token_id))

    def revoke(self, token_id: str) -> None:
        """Revokes a token. That is also how a row that was tampered with is cleared away."""

        def remove(work: UnitOfWork) -> None:
            row = work.session.row(f"{_SELECT} AND id = ?", token_id) if token_id.isalnum() else None
            if (row is None or is_shredded(row[2])) and token_id not in work.register.token_ids():
                raise NotFound("token_not_found", "There is no token with that id. List the tokens to see their ids.")
            _shred(work, [token_id])
            work.mark_revocation(token_id)
            work.announce("token.revoked", {"actor": row and row[1], "token_id": token_id})

        self._ledger.commit(remove)

    def follow_erasure(self, work: UnitOfWork, erased: Erased) -> None:
        if erased.names:
            _shred(work, [token_id for token_id, bearer, _ in _rows(work.session) if bearer in erased.names])

    def check(self, view: View) -> Iterator[IntegrityError]:
        listed = view.register.token_ids()
        sound = listed & _tokens(view).keys()
        return map(_changed, sorted((listed | token_ids(view.session)) - sound))

    def jobs(self) -> Jobs:
        return {"tokens_expired": lambda: self._ledger.commit(self._drop_expired)}

    def _drop_expired(self, work: UnitOfWork) -> int:
        expired = [token_id for token_id, token in _tokens(work).items() if not self._is_live(token)]
        _shred(work, expired)
        return len(expired)

    def _id_of(self, secret: str) -> str:
        return self._ledger.tenant.hasher.digest(("token", secret)).hex()

    def _is_live(self, token: Token) -> bool:
        return token.expires_at is None or self._ledger.clock() < token.expires_at


def token_ids(session: Session) -> set[str]:
    """Returns the ids of the tokens that have not been revoked. It needs no key."""
    return {row[0] for row in _rows(session)}


def _find(token_id: str, view: View) -> Token | None:
    row = view.session.row(f"{_SELECT} AND id = ?", token_id)
    token = _open(view, row) if row else None
    if (token is not None) != view.register.has_token(token_id):
        raise _changed(token_id)
    return token


def _rows(session: Session) -> list[Row]:
    return [row for row in session.rows(_SELECT) if not is_shredded(row[2])]


def _open(view: View, row: Row) -> Token | None:
    """Returns the row's token, or None unless this store sealed it as it stands, for someone whom it still knows."""
    token_id, bearer, sealed = row
    opened = view.tenant.cipher.open(("token", token_id, bearer), sealed)
    if opened is None or (actor := view.name_of(ACTOR, bearer)) is None:
        return None
    details = msgspec.json.decode(opened, type=_TokenDetails)
    return Token(token_id=token_id, tenant=view.tenant.name, actor=actor, **asdict(details))


def _tokens(view: View) -> dict[str, Token]:
    return {token.token_id: token for row in _rows(view.session) if (token := _open(view, row))}


def _shred(work: UnitOfWork, token_ids: list[str]) -> None:
    if token_ids:
        work.register.remove_tokens(token_ids)
        work.session.shred("mv_tokens", ["sealed"], "tenant = :tenant AND id IN (?*)", token_ids)


def _changed(token_id: str) -> IntegrityError:
    return IntegrityError(
        "token_changed",
        f"The token {token_id!r} was changed, forged, removed or put back, and grants nothing. Revoke it.",
    )
