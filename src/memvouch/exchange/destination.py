"""Storing entries that have been checked: in order, each at most once, in commits of bounded size."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from memvouch.api.store import Store
from memvouch.exchange.backstage import remember_with_envelope
from memvouch.exchange.entry import Entry, Item, Original
from memvouch.exchange.request_ids import id_of_copy
from memvouch.model.errors import Denied, InvalidInput, NotFound
from memvouch.model.ids import own_space, owner_of

BATCH_ROWS = 256
BATCH_CHARACTERS = 2**20

Identified = tuple[str, Entry]  # With its request id.
Count = Callable[[str, int], None]  # Is told what became of how many entries, by the names of the report's fields.


class Destination:
    def __init__(self, store: Store, actor: str, space: str | None, count: Count, *, dry_run: bool) -> None:
        self._store = store
        self._actor = store.handle(actor)
        self._space = space
        self._count = count
        self._dry_run = dry_run
        self._may_write = lru_cache(1024)(self._check_space)

    def store(self, entries: Iterable[Identified]) -> None:
        for one_by_one, run in groupby(entries, lambda identified: _goes_alone(identified[1])):
            if one_by_one:
                for request_id, entry in run:
                    self._store_alone(request_id, entry)
            else:
                self._write(filter(None, map(self._new_items, _batches(run))))

    def _write(self, batches: Iterable[list[Item]]) -> None:
        if self._dry_run:
            for batch in batches:
                self._count("stored", len(batch))
            return
        for results in self._actor.remember_batches(batches):
            for is_merge, count in Counter(saved.operation == "merge" for saved in results).items():
                self._count("merged" if is_merge else "stored", count)

    def _new_items(self, batch: list[Identified]) -> list[Item]:
        used = self._actor.used_request_ids(request_id for request_id, _ in batch)
        items = []
        for request_id, entry in batch:
            if request_id in used:
                self._count("repeated" if used[request_id] else "erased", 1)
            elif self._came_from_here(entry.original):
                self._count("repeated", 1)
            else:
                items.append(entry.item | {"request_id": request_id} | self._placement(entry.original))
        return items

    def _store_alone(self, request_id: str, entry: Entry) -> None:
        origins = entry.original.derived_from if entry.original else ()
        sources = self._actor.used_request_ids(id_of_copy(origin, self._space) for origin in origins)
        if None in sources.values():
            self._count("erased", 1)
            return
        for item in self._new_items([(request_id, entry)]):
            links = [source for source in sources.values() if source and self._versions_of(source)]
            if len(links) < len(origins) and not self._dry_run:
                self._count("unlinked", 1)
            item["derived_from"] = links
            if entry.original and entry.original.envelope and not self._dry_run:
                remember_with_envelope(self._store, self._actor.id, item, entry.original.envelope)
                self._count("stored", 1)
            else:
                self._write([[item]])
        memory_id = self._actor.used_request_ids([request_id]).get(request_id)
        # Counting the versions lets an import that was stopped between two of them carry on.
        if memory_id and not self._dry_run and (versions := self._versions_of(memory_id)):
            for update in entry.updates[versions - 1 :]:
                self._actor.update(memory_id, **{name: update[name] for name in ("text", "metadata", "at", "ttl")})

    def _came_from_here(self, original: Original | None) -> bool:
        """Whether it is this actor's own export of this store, which holds the memory or has erased it."""
        if original is None or original.episode is None or self._space is not None:
            return False
        return self._actor.id in original.owners and self._store.holds(*original.episode)

    def _placement(self, original: Original | None) -> Item:
        if original is None or self._space is not None:
            return {}
        if original.space and owner_of(original.space) is None:
            if self._may_write(original.space):
                return {"space": original.space}
            self._count("moved", 1)
        return {"space": own_space(self._actor.id)}  # Named, so that inference cannot share what was private.

    def _check_space(self, space: str) -> bool:
        """One that is missing is made, with the actor as its only member: a file cannot give anyone else access."""
        if self._dry_run and space not in self._store.spaces.list():
            return True
        try:
            self._store.spaces.create(space, [self._actor.id], exist_ok=True)
            self._actor.check({"text": "?", "space": space})
        except (Denied, InvalidInput):
            return False
        return True

    def _versions_of(self, memory_id: str) -> int:
        try:
            return len(self._actor.history(memory_id))
        except NotFound:
            return 0


def _goes_alone(entry: Entry) -> bool:
    return bool(entry.updates or (entry.original and (entry.original.derived_from or entry.original.envelope)))


def _batches(entries: Iterable[Identified]) -> Iterator[list[Identified]]:
    batch: list[Identified] = []
    characters = 0
    for request_id, entry in entries:
        batch.append((request_id, entry))
        characters += len(str(entry.item))
        if len(batch) == BATCH_ROWS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
