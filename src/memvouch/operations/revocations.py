"""Keeping a restore from giving back access that the store which it replaces had taken away."""

from dataclasses import dataclass

from memvouch.engine import Engine
from memvouch.ledger.episode import Episode
from memvouch.ledger.head import holds
from memvouch.ledger.work import UnitOfWork
from memvouch.model.bodies import GrantBody
from memvouch.steward.access import members_of
from memvouch.steward.membership import change_grant
from memvouch.storage.database import Session
from memvouch.tokens.token_store import token_ids


@dataclass(frozen=True, slots=True)
class Access:
    tokens: set[str]
    grants: list[Episode]  # The newest for each member of each space.


def access_in(session: Session) -> Access:
    """It needs no key, and so is not authenticated. It is only ever used to take rights away."""
    rows = session.rows(
        "SELECT seq, header FROM mv_episodes WHERE tenant = :tenant AND kind = ? ORDER BY seq", GrantBody.kind
    )
    newest = {grant.header.subject: grant for grant in (Episode.parse(*row) for row in rows)}
    return Access(token_ids(session), list(newest.values()))


def revoke_again(engine: Engine, access: Access) -> int:
    """Returns how many tokens and members that took rights from."""
    revoked = [token.token_id for token in engine.tokens.live() if token.token_id not in access.tokens]
    for token_id in revoked:
        engine.tokens.revoke(token_id)
    return len(revoked) + engine.ledger.commit(lambda work: sum(_narrow(work, grant) for grant in access.grants))


def _narrow(work: UnitOfWork, grant: Episode) -> bool:
    role = grant.header.decision.get("role")
    if role not in (None, "read") or holds(work.session, work.head, grant.seq, grant.hash):  # The backup knows better.
        return False
    space = grant.header.space
    member = grant.header.subject.removeprefix(f"{space}/")
    if members_of(work, space).get(member) in (None, role):
        return False
    change_grant(work, space, member, role)
    return True
