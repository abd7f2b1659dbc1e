"""Stores rows that have been checked: in order, each at most once, in commits of bounded size."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from memvouch.api.store import Store
from memvouch.exchange.engine_calls import leave_marks, store_batches
from memvouch.exchange.entry import Item
from memvouch.exchange.request_ids import Identified
from memvouch.exchange.scratch import batches

Count = Callable[[str, int], None]  # Adds a number of rows to the field of the report that is named.
_New = tuple[Item, str | None]  # A row to store, and the mark to record for it (see `request_ids`).


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportRun:
    """What all the writers of one import share."""

    store: Store
    space: str | None
    count: Count
    dry_run: bool


class Destination:
    """Stores rows as `actor`. It skips those that are stored already, or that they or `earlier_actor` erased."""

    def __init__(self, run: ImportRun, actor: str, earlier_actor: str | None = None) -> None:
        self._store, self._count, self._dry_run = run.store, run.count, run.dry_run
        self._actor = run.store.handle(actor)
        self._earlier_actor = earlier_actor

    def store(self, entries: Iterable[Identified]) -> None:
        in_batches = batches(entries, lambda identified: len(str(identified.entry.item)))
        self._write(filter(None, map(self._new_items, in_batches)))

    def _write(self, new: Iterable[list[_New]]) -> None:
        if self._dry_run:
            for batch in new:
                self._count("stored", len(batch))
            return
        under_way = deque[list[_New]]()

        def items(batch: list[_New]) -> list[Item]:
            under_way.append(batch)
            return [item for item, _ in batch]

        for results in store_batches(self._actor, map(items, new)):
            pairs = zip(under_way.popleft(), results, strict=True)
            leave_marks(self._store, self._actor.id, {mark: saved.memory_id for (_, mark), saved in pairs if mark})
            for is_merge, count in Counter(saved.operation == "merge" for saved in results).items():
                self._count("merged" if is_merge else "stored", count)

    def _new_items(self, batch: list[Identified]) -> list[_New]:
        used = self._actor.used_request_ids(known for each in batch for known in (each.request_id, *each.former_ids))
        all_marks = {mark for identified in batch for mark in identified.marks}
        marked = self._actor.used_request_ids(all_marks)
        earlier = self._store.handle(self._earlier_actor).used_request_ids(all_marks) if self._earlier_actor else {}
        erased = {mark for mark, memory_id in (*marked.items(), *earlier.items()) if memory_id is None}
        new, unmarked = list[_New](), dict[str, str]()
        for request_id, entry, marks, former_ids in batch:
            uses = [used[known] for known in (request_id, *former_ids) if known in used]
            mark = marks[0] if marks and marks[0] not in marked else None
            if uses and (memory_id := uses[0]):
                self._count("repeated", 1)
                if mark:  # An import was stopped between the memory and its mark.
                    unmarked[mark] = memory_id
            elif uses or not erased.isdisjoint(marks):
                self._count("erased", 1)
            else:
                if marks and not mark:
                    self._count("alike", 1)
                if entry.item.get("at") is None:
                    self._count("undated", 1)
                new.append((entry.item | {"request_id": request_id}, mark))
        if not self._dry_run:
            leave_marks(self._store, self._actor.id, unmarked)
        return new
