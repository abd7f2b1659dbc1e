"""Turning a turn's stages into requests for messages, and into records. Those that append run under the lock."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from memvouch.agents.turns.records import (
    ATMOSPHERE,
    INTENT,
    PHYSIO,
    AnswerBody,
    CommittedBody,
    OpeningBody,
    Progress,
    ReasoningBody,
    TurnKey,
)
from memvouch.agents.turns.stages import Answer, Opening, Reasoning
from memvouch.agents.writing import Appender
from memvouch.types.ids import bare
from memvouch.types.requests import Origin, WriteRequest


def message_request(key: TurnKey, opening: Opening) -> WriteRequest:
    """Returns the request that stores the user's message."""
    return WriteRequest(
        actor=opening.user,
        text=opening.text,
        speaker=opening.user,
        thread=key.thread(opening.thread),
        at=opening.at,
        metadata=opening.metadata,
        request_id=key.request_id(1) if opening.is_once_only else None,
    )


def reply_request(
    key: TurnKey, answer: Answer, user: str, thread: str, at: datetime | None, metadata: dict[str, Any]
) -> WriteRequest:
    """Returns the request that stores the reply. It has the message's metadata, so that a filter takes both."""
    return WriteRequest(
        actor=key.agent,
        acting_for=user,
        text=answer.response,
        speaker=bare(key.agent),
        thread=thread,
        at=at,
        metadata=metadata,
        origin=Origin(source="agent"),
    )


def append_opening(
    appender: Appender, key: TurnKey, opening: Opening, data: dict[str, Any], message_id: str, progress: Progress | None
) -> Progress:
    """Appends stage 1 to the turn, or starts a turn with it if `progress` is None. `data` has been redacted."""
    body = OpeningBody(
        agent=key.agent,
        context_id=key.turn_id,
        data=data,
        user=opening.user,
        message_id=message_id,
        thread=key.thread(opening.thread),
        is_threaded=opening.thread is not None,
        at=opening.at or (progress.opening.at if progress else None),
        spaces=opening.spaces,
        saw=opening.saw,
    )
    record = appender.append(body, op="stage", subject=progress.subject if progress else None, refs=1 + len(body.saw))
    progress = progress or Progress.start(record)
    progress.note(record)
    return progress


def append_reasoning(appender: Appender, progress: Progress, reasoning: Reasoning, data: dict[str, Any]) -> None:
    opening = progress.opening
    seen = reasoning.seen
    body = ReasoningBody(agent=opening.agent, context_id=opening.context_id, data=data, seen=seen.less(reasoning.cited))
    progress.note(appender.append(body, op="stage", subject=progress.subject, refs=len(seen.memory_ids)))
    progress.reasoning = replace(body, seen=seen)


def append_answer(appender: Appender, progress: Progress, answer: Answer, data: dict[str, Any], reply_id: str) -> None:
    opening = progress.opening
    body = AnswerBody(
        agent=opening.agent,
        context_id=opening.context_id,
        data=data,
        reply_id=reply_id,
        saw=tuple(dict.fromkeys((opening.message_id, *opening.saw, *progress.seen.memory_ids, *answer.saw))),
        emotion=answer.emotion,
    )
    progress.note(appender.append(body, op="stage", decision={"reply": reply_id}, refs=1 + len(body.saw)))


def append_commit(appender: Appender, progress: Progress) -> None:
    """Appends the turn's entry in the history."""
    opening, answer = progress.opening, progress.answer
    state = {name: value for name, value in progress.conclusions.items() if name in (ATMOSPHERE, INTENT)}
    if physio_states := [stage.data[PHYSIO] for stage in (opening, answer) if stage and PHYSIO in stage.data]:
        state[PHYSIO] = physio_states[-1]
    body = CommittedBody(
        agent=opening.agent,
        context_id=opening.context_id,
        data=state,
        user=opening.user,
        thread=opening.thread,
        message_id=opening.message_id,
        reply_id=answer.reply_id if answer else None,
        frame_id=progress.seen.frame_id,
        incomplete=not progress.is_complete,
        **progress.placing(appender.work),
    )
    progress.note(appender.append(body, op="commit", subject=progress.subject, refs=2 if answer else 1))
