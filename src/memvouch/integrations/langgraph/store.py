"""The store that LangGraph calls."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchOp,
    TTLConfig,
)

from memvouch import aio
from memvouch.api.store import Store
from memvouch.integrations._common import synchronous, workers_for
from memvouch.integrations._records import RecordSpace, check_value
from memvouch.integrations.langgraph import items
from memvouch.integrations.langgraph.filters import FIELDS, marks_of
from memvouch.integrations.langgraph.gathering import Gatherer
from memvouch.integrations.langgraph.items import Address, Namespace, memory_key, parse_minutes
from memvouch.integrations.langgraph.search import Namespaces, search
from memvouch.types.adapter_fields import ASSISTANT, MASKED, speaker_by_role
from memvouch.types.checks import check_labels
from memvouch.types.errors import Conflict, Denied, InvalidInput, NotFound
from memvouch.types.ids import check_actor_id
from memvouch.types.memories import Memory

# A renewal is a signed write, so a read that would add less than this share of the TTL, and under a second, makes none.
_LEAST_RENEWAL, _LEAST_RENEWAL_SHARE = timedelta(seconds=1), 0.01


class MemvouchStore(BaseStore):
    """A LangGraph `BaseStore` that keeps each item as a keyed memory.

    It goes wherever `InMemoryStore` does, and inherits `put`, `get`, `search`, `delete`, `list_namespaces` and their
    async twins. A value comes back exactly as it was put, unless the space has obligations of its own, while the text
    that a query searches is always redacted.

    Args:
        store: An open store, synchronous or from `memvouch.aio`. The adapter never closes it.
        actor: Who writes the items. Adapters with different actors share nothing, unless they name one `space`.
        space: The space that holds the items. The default is the actor's own.
        index: `{"fields": [...]}`, the paths that a query searches. The default is every field. The model is the
            store's, so `embed` and `dims` are refused.
        ttl: LangGraph's `default_ttl`, `refresh_on_read` and `sweep_interval_minutes`.
        about: Gives the people whom a namespace's items concern, so that `forget_actor` erases those items too.

    Raises:
        InvalidInput: If `store` is not a store, an id is not valid, or `index` or `ttl` has an unknown or bad option.
    """

    supports_ttl = True

    def __init__(
        self,
        store: Store | aio.Store,
        *,
        actor: str = "langgraph",
        space: str | None = None,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
        about: Callable[[Namespace], Iterable[str]] | None = None,
    ) -> None:
        _check_options("index", index, ["fields"], "The model is the store's: pass embedder= to memvouch.open.")
        _check_options("ttl", ttl, TTLConfig.__annotations__, "")
        self.ttl_config = ttl
        parse_minutes((ttl or {}).get("default_ttl"), "default_ttl")
        self._workers = workers_for(store)
        self._gets, self._puts = Gatherer(self._workers, self.batch), Gatherer(self._workers, self.batch)
        self._store = synchronous(store, Store)
        self._storage = RecordSpace(self._store.handle(actor), space)
        self._namespaces = Namespaces(self._storage)
        self._fields = items.check_fields((index or {}).get("fields") or ["$"])
        self._about = about
        self._sweep_interval = parse_minutes((ttl or {}).get("sweep_interval_minutes"), "sweep_interval_minutes")
        self._swept_at = self._store.now()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Runs several operations. Reads see the store as it was before the batch, and the last write to an item wins.

        Args:
            ops: LangGraph's operations. The puts are one transaction, and each delete is another.

        Returns:
            A result for each operation, in order. A write's result is None.

        Raises:
            InvalidInput: If an operation or its filter is malformed, or a value is not JSON.
            Denied: If the actor may not write the space.
        """
        ops = list(ops)
        keys = [memory_key(op.namespace, op.key) if isinstance(op, GetOp | PutOp) else "" for op in ops]
        held = self._storage.find_all(filter(None, keys))
        results = [self._read(op, held.get(key)) for op, key in zip(ops, keys, strict=True)]
        writes = [(key, op) for op, key in zip(ops, keys, strict=True) if isinstance(op, PutOp)]
        if writes:
            self._write(writes, held)
            self._sweep_if_due()
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Runs `batch` in a thread, so that the event loop never waits.

        Gets that are awaited together, as under `asyncio.gather`, share a thread, and puts share a transaction too.
        """
        ops = list(ops)
        if all(isinstance(op, GetOp) for op in ops):
            return await self._gets.run(ops)
        if all(isinstance(op, PutOp) and op.value is not None for op in ops):
            return await self._puts.run(ops)
        return await self._workers.run(partial(self.batch, ops))

    def _read(self, op: Op, held: Memory | None) -> Result:
        """Returns an operation's result. `held` is the item that it names, if it names one that exists."""
        if isinstance(op, PutOp):
            return None
        if isinstance(op, GetOp):
            if held and op.refresh_ttl:
                self._renew(held)
            return items.as_item(held) if held else None
        if isinstance(op, SearchOp):
            found = search(self._storage, op)
            if op.refresh_ttl:
                for memory, _ in found:
                    self._renew(memory)
            return [items.as_search_item(memory, score) for memory, score in found]
        if isinstance(op, ListNamespacesOp):
            return self._namespaces.list(op)
        raise InvalidInput(
            "unknown_operation",
            f"A {type(op).__name__} is no operation. Pass GetOp, PutOp, SearchOp or ListNamespacesOp.",
        )

    def _write(self, writes: list[tuple[str, PutOp]], held: Mapping[str | None, Memory]) -> None:
        exactly, last = self._storage.keeps_exactly(), dict(writes)
        # A put that a later one overrides is checked too, since it may be another caller's.
        puts = {key: self._record(key, op, held.get(key), exactly) for key, op in writes if op.value is not None}
        self._storage.store([record for key, record in puts.items() if last[key].value is not None])
        for key, op in last.items():
            if op.value is None:
                self._storage.actor.forget(key=key, space=self._storage.space)

    def _record(self, key: str, put: PutOp, earlier: Memory | None, exactly: bool) -> dict[str, Any]:
        if not isinstance(put.value, Mapping):
            raise InvalidInput("invalid_json", f"The value is a {type(put.value).__name__}. Pass a dict.")
        value, namespace = dict(put.value), tuple(put.namespace)
        ttl = parse_minutes(put.ttl, "ttl")
        check_value(value, "The value")
        created_at = items.created_at(earlier).isoformat() if earlier else None
        address = Address(namespace, put.key, created_at, put.ttl)
        text = items.indexed_text(put, value, self._fields)
        labels = {**address.labels(), items.INDEXED: bool(text), FIELDS: marks_of(value) if exactly else MASKED}
        record = self._storage.record(value, text, labels, exactly=exactly)
        speaker = ASSISTANT if value.get("type") == "ai" else speaker_by_role(value)  # As LangChain dumps a message.
        return record | {"key": key, "ttl": ttl, "about": self._people_in(namespace), "speaker": speaker}

    def _people_in(self, namespace: Namespace) -> list[str]:
        people = check_labels(self._about(namespace) if self._about else (), "about")
        try:
            return [check_actor_id(person) for person in people]
        except InvalidInput as error:
            raise error.at("about") from None

    def _renew(self, memory: Memory) -> None:
        """Starts an item's TTL again, as LangGraph does when an item is read."""
        if memory.expires_at is None or (ttl := parse_minutes(Address.of(memory).ttl_minutes, "ttl")) is None:
            return
        if self._store.now() + ttl - memory.expires_at >= min(_LEAST_RENEWAL, ttl * _LEAST_RENEWAL_SHARE):
            # The read stands if the item has just been replaced or erased, or if this actor may only read.
            with suppress(Conflict, NotFound, Denied):
                self._storage.actor.update(memory.memory_id, ttl=ttl, if_version=memory.version)

    def _sweep_if_due(self) -> None:
        if self._sweep_interval and (now := self._store.now()) - self._swept_at >= self._sweep_interval:
            self._swept_at = now
            self._store.maintain()


def _check_options(name: str, options: Mapping[str, Any] | None, known: Iterable[str], advice: str) -> None:
    if not isinstance(options, Mapping | None) or (options or {}).keys() - set(known):
        raise InvalidInput("unknown_option", f"{name} is a dict that takes only {', '.join(known)}. {advice}".strip())
