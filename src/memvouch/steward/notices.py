"""Events about what did not happen. Each has its own transaction, since the one it speaks of was rolled back."""

import logging
from typing import Any

from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import ACTOR, SPACE
from memvouch.ledger.work import UnitOfWork
from memvouch.model.errors import MemvouchError

logger = logging.getLogger("memvouch")


def record_notice(ledger: Ledger, topic: str, actor: str, space_name: str | None, details: dict[str, Any]) -> None:
    """Never raises, so that it cannot hide the error that it is about."""

    def announce(work: UnitOfWork) -> None:
        space = space_name and work.id_of(SPACE, space_name)
        work.announce(topic, {"actor": work.intern(ACTOR, actor), "space": space, **details})

    try:
        ledger.commit(announce)
    except MemvouchError as error:
        logger.warning("The event %s could not be recorded. %s", topic, error)
