"""A turn in progress."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Any, Self, Unpack

from memvouch.agents.turns.records import ATMOSPHERE, INTENT, PHYSIO, Progress, Seen
from memvouch.agents.turns.stages import (
    Reasoning,
    check_physio_state,
    parse_answer,
    parse_reasoning,
    without_echoes,
)
from memvouch.agents.turns.writing import InTurnWrite, words_in, words_of_turns
from memvouch.api.open_turns import OpenTurn
from memvouch.engine import Engine
from memvouch.search.context.packing import TokenBudget, TokenCounter
from memvouch.text.context_blocks import NOTHING_SAID
from memvouch.types.checks import check_min_score, check_text
from memvouch.types.emotion import EmotionLike
from memvouch.types.errors import Conflict, Denied, InvalidInput, MemvouchError, NotFound
from memvouch.types.filters import FilterArguments, parse_filters
from memvouch.types.ids import own_space
from memvouch.types.memories import Saved
from memvouch.types.requests import Origin, parse_remember
from memvouch.types.turns import CONTEXT_TOKENS, Bootstrap, Context

logger = logging.getLogger("memvouch")


class Turn:
    """A turn in progress: a user's message, and the agent's reply to come. `Agent.turn` returns one.

    Leaving its `with` block commits it. If the block raises, a turn that has a request id or was resumed stays open for
    a retry, and any other is committed with what it has.

    Attributes:
        context_id: The turn's id.
        user: The user's id.
        message_id: The id of the memory that holds the user's message.
        text: The user's message as stored: redacted, and without an echoed prompt.
        response: The reply as stored, or none yet. It is set from the start if a retried or resumed turn had got that
            far.
    """

    def __init__(
        self,
        engine: Engine,
        progress: Progress,
        text: str,
        response: str | None,
        *,
        system_prompt: str | None = None,
        can_be_retried: bool = False,
    ) -> None:
        self._engine = engine
        self._key = progress.key
        self._block = OpenTurn(engine, progress.key.agent)
        self._progress = progress
        self._opening = progress.opening
        self._system_prompt = system_prompt
        self._can_be_retried = can_be_retried
        self._is_committed = progress.committed is not None
        self._is_replay = self._is_committed and progress.is_complete
        self._conclusions = progress.conclusions
        self._seen = self._stored_seen = progress.seen
        self._cited: tuple[str, ...] = ()  # By the last context that was built here.
        # Each memory in view, with its words. They are never stored, but tell whether the reply quotes a memory
        # that has been forgotten meanwhile.
        self._shown: list[tuple[str, str]] = []
        self.context_id = progress.opening.context_id
        self.user = progress.opening.user
        self.message_id = progress.opening.message_id
        self.text = text
        self.response = response

    def __repr__(self) -> str:
        return f"<Turn {self.context_id!r}>"

    def __enter__(self) -> Self:
        self._block.enter()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._block.is_open = False
        if error is not None and self._can_be_retried:
            return
        try:
            with suppress(NotFound):  # The user may have been forgotten during this very turn.
                self.commit()
        except MemvouchError as failure:
            if error is None:
                raise
            # A failed commit must not hide the caller's own error.
            logger.warning("A turn that failed could not be committed; maintain will try again. %s", failure)

    @property
    def frame_id(self) -> str | None:
        """The id of the frame of the turn's last context, for `Agent.outcome`, or none before the first context."""
        return self._seen.frame_id

    def bootstrap(self, current_physio_state: Mapping[str, Any] | None = None) -> Bootstrap:
        """Tells where the agent left off with this user, as values for a prompt of your own layout.

        Unlike `Agent.bootstrap`, it notes that the recent turns were in view, so erasing one of them can reach a reply
        that quotes it.

        Args:
            current_physio_state: The user's physiology now, as any JSON object. It is handed back, and is not stored.
                By default, the one that the turn was started with.

        Returns:
            The user's profile, the last atmosphere and intent, and the recent turns.
        """
        physio_state = check_physio_state(current_physio_state)
        found = self._engine.turns.bootstrap(self._key.agent, self.user, physio_state or self._opening.data.get(PHYSIO))
        shown = dict(words_of_turns(found.recent_history))
        self._seen = self._seen.adding(shown)
        self._shown += shown.items()
        return found

    def context(
        self,
        query: str | None = None,
        *,
        max_tokens: int = CONTEXT_TOKENS,
        count_tokens: TokenCounter | None = None,
        min_score: float | None = None,
        **filters: Unpack[FilterArguments],
    ) -> Context:
        """Builds text for the prompt that answers this turn.

        It holds pinned memories, the user's standing instructions and profile, the state of the conversation, working
        entries, recalled memories and recent turns. The user's message is not in it, so add `text` to your prompt.

        Args:
            query: What to recall memories for. By default, the user's message.
            max_tokens: The most tokens that the whole text may have. It is shorter if little is relevant.
            count_tokens: A function that returns the number of tokens in a text, for your model. By default a token is
                four characters, which counts too few for code and for most scripts other than Latin.
            min_score: Leaves out hits that score less than this, from 0 to 1. By default, those that are plainly
                irrelevant are left out. At 0, none is.
            **filters: Any of `where`, `thread`, `kind`, `since` and `until`, as `FilterArguments` describes them. They
                narrow the pinned and the recalled memories.

        Returns:
            The text, with the ids of the memories in it.

        Raises:
            InvalidInput: `invalid_filter` if `spaces` is given, since a turn's spaces are settled when it starts;
                `invalid_token_counter` if `count_tokens` gives no count.
            NotFound: `turn_not_found` if the turn's message or user has been erased meanwhile.
        """
        if "spaces" in filters:
            raise InvalidInput("invalid_filter", "A turn's spaces are settled when it starts. Pass spaces= to turn().")
        context, references = self._engine.turns.context(
            self._progress,
            self.text if query is None else check_text(query, "query"),
            TokenBudget.parse(max_tokens, count_tokens),
            parse_filters({**filters, "spaces": self._opening.spaces}, self._engine.zone),
            check_min_score(min_score),
        )
        in_view = self._seen.adding(context.memory_ids).memory_ids
        reasons = tuple(context.reasons.values())
        self._seen = Seen(memory_ids=in_view, context=tuple(references), reasons=reasons, frame_id=context.frame_id)
        self._cited = context.memory_ids
        self._shown += words_in(context)
        return context

    def remember(self, text: str, **arguments: Any) -> Saved:
        """Stores a fact in the user's personal space. It raises what `Actor.remember` raises.

        Args:
            text: What to remember.
            **arguments: The other arguments of `Actor.remember`. With the turn's `message_id` in `derived_from`, the
                fact is erased with the message.

        Returns:
            The memory's id, the text as stored, and a signed receipt.

        Raises:
            InvalidInput: `only_an_echo` if the text only repeats the prompt.
            Denied: `access_denied` if another space is named.
            NotFound: `turn_not_found` if the turn's message or user has been erased meanwhile.
        """
        words = without_echoes(check_text(text), self._system_prompt, is_to_user=True).words
        if words == NOTHING_SAID:
            raise InvalidInput("only_an_echo", "The text only repeats the prompt. Pass what is to be remembered.")
        request = parse_remember(self._key.agent, {**arguments, "text": words}, self._engine.zone)
        if request.space not in (None, own_space(self.user)):
            raise Denied(
                "access_denied",
                "A turn writes to its user's personal space only. Leave out space=, "
                "or write as the user with store.actor(turn.user).remember.",
            )
        request.space, request.acting_for, request.origin = own_space(self.user), self.user, Origin(source="agent")
        if request.request_id is not None:  # Or one user's request ids would collide with another's.
            request.request_id = f"{len(self.user)}/{self.user}/{request.request_id}"
        return self._engine.writer.write(InTurnWrite([request], self._progress))[0].saved

    def reply(
        self,
        response: str,
        *,
        atmosphere: str | None = None,
        intent: str | None = None,
        physio_state: Mapping[str, Any] | None = None,
        emotion: EmotionLike | None = None,
    ) -> str:
        """Stores the agent's reply, in place of any earlier one. It is on disk when this returns.

        A retry of a turn that was already finished stores nothing, and returns the first reply.

        Args:
            response: The reply.
            atmosphere: The mood of the conversation, in your own words, such as `playful`.
            intent: What the user is trying to do, in your own words.
            physio_state: The user's physiology, as any JSON object, such as a heart rate.
            emotion: The agent's emotion: three whole numbers from -9999 to 9999, as a triple, a mapping of `r`, `g` and
                `b`, the text `r,g,b`, or six hex digits.

        Returns:
            The reply as stored: redacted, and without an echoed prompt.

        Raises:
            InvalidInput: `invalid_emotion` if the emotion is in none of those forms.
            NotFound: `turn_not_found` if the turn's message or user has been erased meanwhile.
            Conflict: `turn_committed` if the turn has been committed.
        """
        check_text(response, "response")  # Or None would be reported as a stage that lacks a field.
        answer = parse_answer({"response": response, PHYSIO: physio_state, "emotion": emotion}, self._system_prompt)
        conclusions = self._conclusions | parse_reasoning({ATMOSPHERE: atmosphere, INTENT: intent}).data
        if self._is_replay and self.response:
            return self.response
        reasoning = Reasoning(data=conclusions, seen=self._seen, cited=self._cited)
        try:
            self._progress, self.response = self._engine.turns.buffers.answer(
                self._progress, answer, reasoning, self._shown
            )
        except Conflict as error:
            if not (
                error.code == "turn_committed" and self._can_be_retried and (first := self._reply_of_first_attempt())
            ):
                raise
            self.response, self._is_committed, self._is_replay = first, True, True
        else:
            self._conclusions, self._stored_seen = conclusions, reasoning.seen
        return self.response

    def suspend(self) -> None:
        """Stores what the turn has been shown so far, so that `Agent.resume` can carry on in another process.

        Raises:
            NotFound: `turn_not_found` if the turn's message or user has been erased meanwhile.
            Conflict: `turn_committed` if the turn has been committed elsewhere.
        """
        if not self._is_committed and self._seen != self._stored_seen:
            self._engine.turns.buffers.reason(self._progress, Reasoning(data=self._conclusions, seen=self._seen))
            self._stored_seen = self._seen

    def commit(self) -> None:
        """Commits the turn, so that it becomes history, and advances the user's working memory by a tick.

        A turn with no reply is marked incomplete. Leaving the turn's `with` block calls this.

        Raises:
            NotFound: `turn_not_found` if the turn's message or user has been erased meanwhile.
        """
        if not self._is_committed:
            unstored = self.response is None and self._seen != self._stored_seen
            self._engine.turns.buffers.commit(self._progress, force=True, seen=self._seen if unstored else None)
            self._is_committed = True

    def _reply_of_first_attempt(self) -> str | None:
        """Returns the reply of an earlier attempt that was still running when this retry began, and finished first."""
        return None if self._is_committed else self._engine.turns.past_turn(self._key).response
