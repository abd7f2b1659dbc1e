"""Finds the turn behind a message or a reply, and what it had in view, as that was at the time."""

from collections.abc import Iterator
from datetime import datetime

from memvouch.access.permissions import readable
from memvouch.agents.turns.context import shown_again
from memvouch.agents.turns.records import Progress, TurnBody
from memvouch.ledger.view import View
from memvouch.memories.reader import as_memory
from memvouch.memories.timeline import live_versions
from memvouch.memories.versions import Version, current_at, ranked
from memvouch.types.bodies import made_from
from memvouch.types.errors import NotFound
from memvouch.types.ids import bare
from memvouch.types.turns import InView


def in_view(view: View, reader: str, memory_id: str, now: datetime) -> InView:
    """Returns what the turn had in view. Only its user and its agent may ask, and each sees what they may read."""
    turn = next(
        (each for each in _turns_of(view, memory_id) if reader in (each.opening.user, each.opening.agent)), None
    )
    if turn is None:
        raise NotFound("turn_not_found", "That is no message or reply of one of this actor's turns. Check the id.")
    opening, answer = turn.opening, turn.answer
    for_user = reader == opening.user
    spaces = set(readable(view, opening.user, None, None if for_user else opening.agent))
    context = shown_again(view, turn, now, for_user=for_user)
    seen = dict.fromkeys((*context.memory_ids, *turn.seen.memory_ids, *(answer.saw if answer else ())))
    seen.pop(opening.message_id, None)
    versions = filter(None, (_version_then(view, each, turn, now) for each in seen))
    memories = tuple(as_memory(view, each, opening.user) for each in versions if each.header.space in spaces)
    return InView(
        context_id=opening.context_id,
        agent=bare(opening.agent),
        user=opening.user,
        message_id=opening.message_id,
        reply_id=answer.reply_id if answer else None,
        context=context,
        memories=memories,
        missing=len(seen) - len(memories),
    )


def _turns_of(view: View, memory_id: str) -> Iterator[Progress]:
    for stage in view.tagged(TurnBody, made_from(memory_id)):
        turn = Progress.find(view, stage.body.agent, stage.body.context_id)
        # An answer can outlive its turn, whose id may then have been used again.
        if turn and memory_id in (turn.opening.message_id, turn.answer and turn.answer.reply_id):
            yield turn


def _version_then(view: View, memory_id: str, turn: Progress, now: datetime) -> Version | None:
    """Returns the version that the context showed or, for a memory that was read otherwise, the one that was current.

    Returns None if that version has been erased or has expired, since no other may pass for it.
    """
    live = live_versions(view, memory_id, now)
    if shown := {each.seq for each in turn.seen.context}.intersection(view.seqs_about([memory_id])):
        return next((each for each in live if each.seq in shown), None)
    last = max(turn.seqs)
    return current_at((each for each in ranked(live) if each.seq < last), turn.touched_at)
