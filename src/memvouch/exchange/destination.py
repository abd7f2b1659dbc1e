"""Storing entries that have been checked: in order, each at most once, in commits of bounded size."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from memvouch.api.store import Store
from memvouch.exchange.backstage import is_erased, leave_marks, remember_with_envelope, used_marks
from memvouch.exchange.entry import Entry, Item, Original
from memvouch.exchange.placing import Placing
from memvouch.exchange.request_ids import Identified, id_of_copy
from memvouch.model.errors import NotFound
from memvouch.model.ids import own_space, owner_of

BATCH_ROWS = 256
BATCH_CHARACTERS = 2**20

Count = Callable[[str, int], None]  # Is told what became of how many entries, by the names of the report's fields.
_New = tuple[Item, str | None]  # With the mark that it is to leave.


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """What all the writers of one import share."""

    store: Store
    space: str | None
    placing: Placing
    count: Count
    dry_run: bool


class Destination:
    """Stores as `actor`. What `heeding` has erased stays out as well."""

    def __init__(self, run: Run, actor: str, heeding: str | None = None) -> None:
        self._store, self._space, self._count, self._dry_run = run.store, run.space, run.count, run.dry_run
        self._placing = run.placing
        self._actor = run.store.handle(actor)
        self._heeding = heeding

    def store(self, entries: Iterable[Identified]) -> None:
        for one_by_one, run in groupby(entries, lambda identified: _goes_alone(identified.entry)):
            if one_by_one:
                for identified in run:
                    self._store_alone(identified)
            else:
                self._write(filter(None, map(self._new_items, _batches(run))))

    def _write(self, batches: Iterable[list[_New]]) -> None:
        if self._dry_run:
            for batch in batches:
                self._count("stored", len(batch))
            return
        under_way = deque[list[_New]]()

        def items(batch: list[_New]) -> list[Item]:
            under_way.append(batch)
            return [item for item, _ in batch]

        for results in self._actor.remember_batches(map(items, batches)):
            pairs = zip(under_way.popleft(), results, strict=True)
            leave_marks(self._store, self._actor.id, {mark: saved.memory_id for (_, mark), saved in pairs if mark})
            for is_merge, count in Counter(saved.operation == "merge" for saved in results).items():
                self._count("merged" if is_merge else "stored", count)

    def _new_items(self, batch: list[Identified]) -> list[_New]:
        used = self._actor.used_request_ids(identified.request_id for identified in batch)
        all_marks = {mark for identified in batch for mark in identified.marks}
        marked = used_marks(self._store, self._actor.id, all_marks)
        heeded = used_marks(self._store, self._heeding, all_marks) if self._heeding else {}
        erased = {mark for mark, memory_id in (*marked.items(), *heeded.items()) if memory_id is None}
        new, unmarked = list[_New](), dict[str, str]()
        for request_id, entry, marks in batch:
            mark = marks[0] if marks and marks[0] not in marked else None
            if memory_id := used.get(request_id):
                self._count("repeated", 1)
                if mark:  # An import was stopped between the memory and its mark.
                    unmarked[mark] = memory_id
            elif request_id in used or not erased.isdisjoint(marks):
                self._count("erased", 1)
            elif outcome := self._outcome_here(entry.original):
                self._count(outcome, 1)
            else:
                if marks and not mark:
                    self._count("alike", 1)
                new.append((entry.item | {"request_id": request_id} | self._placement(entry.original), mark))
        if not self._dry_run:
            leave_marks(self._store, self._actor.id, unmarked)
        return new

    def _store_alone(self, identified: Identified) -> None:
        request_id, entry, _ = identified
        origins = entry.original.derived_from if entry.original else ()
        sources = self._actor.used_request_ids(id_of_copy(origin, self._space) for origin in origins)
        if None in sources.values():
            self._count("erased", 1)
            return
        for item, _ in self._new_items([identified]):
            links = [source for source in sources.values() if source and self._versions_of(source)]
            if len(links) < len(origins) and not self._dry_run:
                self._count("unlinked", 1)
            item["derived_from"] = links
            if entry.original and entry.original.envelope and not self._dry_run:
                remember_with_envelope(self._store, self._actor.id, item, entry.original.envelope)
                self._count("stored", 1)
            else:
                self._write([[(item, None)]])
        memory_id = self._actor.used_request_ids([request_id]).get(request_id)
        # Counting the versions lets an import that was stopped between two of them carry on.
        if memory_id and not self._dry_run and (versions := self._versions_of(memory_id)):
            for update in entry.updates[versions - 1 :]:
                self._actor.update(memory_id, **{name: update[name] for name in ("text", "metadata", "at", "ttl")})

    def _outcome_here(self, original: Original | None) -> str | None:
        """For an export of this very store. Another actor or space may take a copy, but not of what is erased."""
        if original is None or original.episode is None or not self._store.holds(*original.episode):
            return None
        if is_erased(self._store, original.episode[0]):
            return "erased"
        return "repeated" if self._space is None and self._actor.id in original.owners else None

    def _placement(self, original: Original | None) -> Item:
        if original is None or self._space is not None:
            return {}
        if original.space and owner_of(original.space) is None:
            if self._placing.may_write(self._actor.id, original.space):
                return {"space": original.space}
            self._count("moved", 1)
        return {"space": own_space(self._actor.id)}  # Named, so that inference cannot share what was private.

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
    for identified in entries:
        batch.append(identified)
        characters += len(str(identified.entry.item))
        if len(batch) == BATCH_ROWS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
