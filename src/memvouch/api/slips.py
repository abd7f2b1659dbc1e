"""Warnings about calls that are valid, and yet almost surely not what was meant. Like all logs, they name nobody."""

import logging
from collections.abc import Iterable

from memvouch.engine import Engine
from memvouch.ledger.view import ACTOR
from memvouch.model.errors import InvalidInput, NotFound
from memvouch.model.filters import Filters
from memvouch.model.ids import AGENT

logger = logging.getLogger("memvouch")


def warn_of_doubled_prefix(agent_name: str) -> None:
    if agent_name.startswith(AGENT):
        logger.warning(
            'store.agent() puts "agent:" before the name, so this is the agent "agent:agent:...". '
            "Leave the prefix off, or pass the whole id to store.handle()."
        )


def warn_of_missing_prefix(engine: Engine, actors: Iterable[str]) -> None:
    """For ids that name no known person, but would name a known agent."""
    with engine.ledger.view() as view:
        if any(view.id_of(ACTOR, AGENT + actor) and not view.id_of(ACTOR, actor) for actor in actors):
            logger.warning(
                "That id is taken for a person whom the store does not know, but an agent has the same name. "
                'For the agent, write "agent:NAME".'
            )


def warn_of_matches_elsewhere(engine: Engine, actor: str, key: str | None, filters: Filters) -> None:
    """After an erasure that found nothing in the actor's own space, since reads cover their other spaces too."""
    if (
        _has_key(engine, actor, key)
        if key
        else any(engine.reader.memories(actor, filters, 1, None, newest_first=False))
    ):
        logger.warning(
            "Nothing was erased: forget looks only in the actor's own space, and what matches is in another. "
            "Name that one with space= or --space."
        )


def _has_key(engine: Engine, actor: str, key: str) -> bool:
    try:
        engine.reader.get_by_key(actor, key, None)
    except NotFound:
        return False
    except InvalidInput:  # Several spaces have it.
        pass
    return True
