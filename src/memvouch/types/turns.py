"""Contexts for a prompt, and turns as callers see them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from memvouch.types.memories import Memory
from memvouch.types.value import Value

NEUTRAL = "neutral"  # The atmosphere until one is reported.

CONTEXT_TOKENS = 1500  # The budget of a context, unless the caller gives another.


class Context(Value, frozen=True, kw_only=True):
    """Text for a prompt. `str(context)` is the text too.

    Attributes:
        text: The text. It is empty if there is nothing to say, or no room to say it.
        tokens: The number of tokens in the text.
        memory_ids: The ids of the memories in it: pinned ones, then recalled ones from the best, then recent messages.
        citations: The id of the memory behind each short id in the text, such as `m1`.
        frame_id: The id of the frame of the pinned and recalled memories, for an outcome to name, or none if no frame
            was made.
        degraded: What the call had to do without, such as `embedding` if the model did not answer. Normally it is
            empty.
        reasons: Why each short id's memory is there: `pinned`, `standing`, `profile`, `recent`, `match`, `successor`,
            `possible_change`, `preference` or `neighbour`. A turn from release 0.1 has `recalled` for the last five.
    """

    text: str
    tokens: int
    memory_ids: tuple[str, ...]
    citations: Mapping[str, str]
    frame_id: str | None
    degraded: tuple[str, ...] = ()
    reasons: Mapping[str, str] = {}

    def __str__(self) -> str:
        """Returns the text, so that a prompt built with an f-string stays within the budget."""
        return self.text


class PastTurn(Value, frozen=True, kw_only=True):
    """A committed turn.

    Attributes:
        context_id: The turn's id.
        agent: The name of the agent that took it, without `agent:`.
        user: The user's id.
        thread: The conversation.
        at: When it began.
        text: The user's message.
        response: The agent's reply, or none if there was none or it has been erased.
        interpersonal_atmosphere: The mood of the conversation, if the agent reported one.
        active_intent: What the user was trying to do, if the agent reported it.
        physio_state: The user's physiology as the turn ended.
        incomplete: Whether it was committed without all three stages.
        metadata: The JSON object that it was started with.
        message_id: The id of the memory that holds the message.
        reply_id: The id of the memory that holds the reply.
        frame_id: The id of the frame of its last context.
        replaced_by: The id of the memory that has since replaced the message, or none.
    """

    context_id: str
    agent: str
    user: str
    thread: str
    at: datetime
    text: str
    response: str | None
    interpersonal_atmosphere: str | None
    active_intent: str | None
    physio_state: Mapping[str, Any] | None
    incomplete: bool
    metadata: Mapping[str, Any]
    message_id: str
    reply_id: str | None
    frame_id: str | None
    replaced_by: str | None = None


class InView(Value, frozen=True, kw_only=True):
    """What a turn had in view when its reply was written.

    Attributes:
        context_id: The turn's id.
        agent: The name of the agent that took it, without `agent:`.
        user: The user's id.
        message_id: The id of the memory that holds the message.
        reply_id: The id of the memory that holds the reply, or none if there was no reply.
        context: Its last context, with the versions of that time. The text is empty if it asked for none.
        memories: The version of each memory that it saw, in that context, by a recall or by `bootstrap`.
        missing: The number of further memories that it saw. They have been erased or have expired since, or the
            reader may not read them.
    """

    context_id: str
    agent: str
    user: str
    message_id: str
    reply_id: str | None
    context: Context
    memories: tuple[Memory, ...]
    missing: int


class Bootstrap(Value, frozen=True, kw_only=True):
    """Where an agent left off with a user.

    Attributes:
        last_turn_physio_state: The user's physiology as the last turn ended.
        current_physio_state: The physiology that the caller gave.
        user_profile: The agent's profile of the user.
        interpersonal_atmosphere: The last mood that was reported, or else `neutral`.
        previous_intent: What the user was last trying to do.
        recent_history: The last turns, newest first: 5, or as many as the setting `turns.recent_turns` says.
    """

    last_turn_physio_state: Mapping[str, Any] | None
    current_physio_state: Mapping[str, Any] | None
    user_profile: Mapping[str, Any]
    interpersonal_atmosphere: str
    previous_intent: str | None
    recent_history: tuple[PastTurn, ...]


class TurnsExport(Value, frozen=True, kw_only=True):
    """What an export of turns wrote.

    Attributes:
        folder: The absolute path of the export.
        turns: The number of turns in it.
        users: The number of users in it.
    """

    folder: str
    turns: int
    users: int


class Buffer(Value, frozen=True, kw_only=True):
    """A turn stage by stage, whether or not it has been committed.

    Attributes:
        context_id: The turn's id.
        user: The user's id.
        opened_at: When it began.
        committed_at: When it was committed, or none while it is open.
        incomplete: Whether it was committed without all three stages.
        stages: The stages so far, each as `append_to_buffer` takes it.
    """

    context_id: str
    user: str
    opened_at: datetime
    committed_at: datetime | None
    incomplete: bool
    stages: tuple[Mapping[str, Any], ...]
