"""The session that the SDK's `Runner` calls, and the tools with which a model searches and adds to its memory."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import Any

from agents import FunctionTool, TResponseInputItem, function_tool
from agents.memory import SessionSettings, await_session_mutation, coerce_session_settings

from memvouch import aio
from memvouch.api.store import Store
from memvouch.integrations._common import synchronous, workers_for
from memvouch.integrations._records import RecordSpace, label, value_of, well_formed
from memvouch.integrations.openai_agents.history import IS_MESSAGE, SessionHistory
from memvouch.integrations.openai_agents.items import Item, newest_within
from memvouch.types.adapter_fields import ASSISTANT, IS_NOTE
from memvouch.types.checks import MAX_NAME_LENGTH, check_count, check_labels
from memvouch.types.errors import InvalidInput

# This filter leaves out tool calls and their results, or each recall would find the ones before it.
_WORTH_RECALLING = {IS_MESSAGE: {"ne": False}}

_is_compacting = ContextVar("is_compacting", default=False)


class MemvouchSession:
    """A session of the OpenAI Agents SDK that keeps the conversation as a thread of messages.

    It goes wherever `SQLiteSession` does. The history comes back exactly as it was written, unless the space has
    obligations of its own, while the text that `recall` sees is always redacted.

    Args:
        session_id: The conversation's id. Its thread is `session:<id>`.
        store: An open store, synchronous or from `memvouch.aio`. The session never closes it.
        actor: Whose conversation it is. Without one, the session is an actor itself and shares nothing with any other.
        space: The space that holds the conversation, which needs an `actor`. The default is the actor's own.
        session_settings: The SDK's settings. Their `limit` is a budget in items, to use instead of `max_tokens`.
        max_tokens: A budget for the history that a run begins with. Older items stay stored, and `recall` finds them.
        count_tokens: Counts the tokens in an item's JSON for your model. The default takes four characters as a token.

    Raises:
        InvalidInput: If an id or a budget is not valid, `space` is given without `actor`, or both budgets are given.
    """

    def __init__(
        self,
        session_id: str,
        store: Store | aio.Store,
        *,
        actor: str | None = None,
        space: str | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        max_tokens: int | None = None,
        count_tokens: Callable[[str], int] | None = None,
    ) -> None:
        if not isinstance(session_id, str):
            raise InvalidInput("not_text", f"session_id must be text, not {type(session_id).__name__}. Pass a str.")
        if actor is None and space is not None:
            raise InvalidInput("no_actor", "A space is written by one of its members. Pass actor= as well.")
        settings = SessionSettings() if session_settings is None else coerce_session_settings(session_settings)
        if max_tokens is not None and settings.limit is not None:
            raise InvalidInput("two_budgets", "The Runner would apply the limit and never max_tokens. Pass only one.")
        self.session_id = session_id
        self.session_settings: SessionSettings | None = settings
        self._thread = label("session", session_id, MAX_NAME_LENGTH)
        self._workers = workers_for(store)
        self._store = synchronous(store, Store)
        self._stands_alone = actor is None
        self._storage = RecordSpace(self._store.handle(self._thread if actor is None else actor), space)
        self._history = SessionHistory(self._storage, self._thread)
        self._max_tokens = None if max_tokens is None else check_count(max_tokens, "max_tokens")
        self._count_tokens = count_tokens or (lambda text: math.ceil(len(text) / 4))

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Returns the history, oldest first.

        Args:
            limit: Return exactly this many of the newest items, whatever the budget: the `Runner` compares them with
                what it wrote, so they cannot be trimmed any further.

        Returns:
            Without `limit`, the newest items that fit the session's budget. A tool call and its result stay or go
            together.
        """
        return await self._workers.run(partial(self._items, limit))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Appends items to the history, all or none. A write that has begun finishes even if the run is cancelled.

        Args:
            items: The SDK's input items, as dicts.

        Raises:
            InvalidInput: If an item is not a dict of JSON values, or is too large.
            Denied: If the actor may not write the space.
        """
        write = self._history.compact if _is_compacting.get() else self._history.add
        await await_session_mutation(self._workers.run(partial(write, list(items))))

    async def pop_item(self) -> TResponseInputItem | None:
        """Erases the newest item.

        Returns:
            The item, or None if the history is empty.
        """
        item: TResponseInputItem | None = await await_session_mutation(self._workers.run(self._history.pop))
        return item

    async def clear_session(self) -> None:
        """Erases the conversation, with the facts that an extractor made of it.

        A session without an `actor` also loses the facts that its model saved, and its name.
        """
        await await_session_mutation(self._workers.run(self._clear))

    def tools(self, *, max_tokens: int = 1000, spaces: Iterable[str] | None = None) -> list[FunctionTool]:
        """Makes the tools `recall` and `remember`. The model chooses their words, but never whose memory they reach.

        Args:
            max_tokens: The budget for each answer of `recall`.
            spaces: The spaces that `recall` searches. The default is all that the actor may read.

        Returns:
            The two tools, to pass as an `Agent`'s `tools`.

        Raises:
            InvalidInput: If `max_tokens` is less than 1, or `spaces` is not a list of ids.
        """
        named = None if spaces is None else check_labels(spaces, "spaces")
        return _memory_tools(self._storage, named, check_count(max_tokens, "max_tokens", least=1))

    async def _read_compaction_items(self, limit: int | None) -> tuple[list[TResponseInputItem], bool]:
        """Returns up to `limit` of the items to compact, and whether those are all. They are what fits the budget.

        Without this method the SDK would never compact a history that is over its budget, for fear of losing the items
        that the model did not see. Here they stay stored.
        """
        items = await self.get_items()
        return (items, True) if limit is None or len(items) <= limit else (items[len(items) - limit :], False)

    async def _atomic_replace_items(self, items: list[TResponseInputItem]) -> bool:
        """Compacts the history. Without this method the SDK would clear the session instead, and so erase its facts.

        It goes through `add_items`, which a subclass may have overridden to change what is stored.
        """
        token = _is_compacting.set(True)
        try:
            await self.add_items(items)
        finally:
            _is_compacting.reset(token)
        return True

    def _items(self, limit: int | None) -> list[Any]:
        items = map(value_of, self._history.newest_first())
        if limit is not None:
            return list(islice(items, max(limit, 0)))[::-1]
        if self.session_settings and self.session_settings.limit is not None:
            return newest_within(items, self.session_settings.limit, lambda _: 1)
        if self._max_tokens is not None:
            return newest_within(items, self._max_tokens, self._tokens_in)
        return list(items)[::-1]

    def _tokens_in(self, item: Item) -> int:
        return self._count_tokens(json.dumps(item, ensure_ascii=False))

    def _clear(self) -> None:
        if self._stands_alone:
            self._store.forget_actor(self._storage.actor.id, namespaces=[])
        else:
            self._storage.actor.forget(thread=self._thread, space=self._storage.space)


def _memory_tools(storage: RecordSpace, spaces: Sequence[str] | None, max_tokens: int) -> list[FunctionTool]:
    """Returns the tools. The SDK runs them in a thread, and shows their docstrings to the model."""

    def recall(query: str) -> str:
        """Search long-term memory for earlier messages and saved facts.

        Args:
            query: A question or a few words about what you need to know.
        """
        found = storage.actor.context(well_formed(query), max_tokens=max_tokens, spaces=spaces, where=_WORTH_RECALLING)
        return found.text or "Nothing that is remembered matches."

    def remember(text: str, key: str | None = None) -> str:
        """Save a fact to long-term memory.

        Args:
            text: The fact, as one sentence that can be understood alone.
            key: A short name for a fact that can change, such as "city". Saving it again replaces the fact.
        """
        saved = storage.actor.remember(
            well_formed(text), key=key or None, space=storage.space, speaker=ASSISTANT, metadata={IS_NOTE: True}
        )
        return f"Remembered: {saved.text}"

    return [function_tool(recall), function_tool(remember)]
