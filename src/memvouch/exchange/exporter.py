"""All that a store holds of one actor, as lines that a person can read and `import` can read back."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memvouch.api.store import Store
from memvouch.model.bodies import MemoryBody
from memvouch.model.ids import own_space
from memvouch.model.memories import Memory
from memvouch.model.reports import ExportedRecord

# Hashes by which the store knows a retry or a repeat. They say nothing to a person.
_BOOKKEEPING = ("fingerprint", "identity")


def export_lines(store: Store, actor: str) -> Iterator[dict[str, Any]]:
    """One JSON object for each memory, in the order written; then one for each membership and other record."""
    export = store.export_actor(actor)
    current = {memory.memory_id: memory.version for memory in store.handle(actor).memories()}
    memory_records = (record for record in export.records if record.kind == MemoryBody.kind)
    histories = defaultdict[str, list[tuple[Memory, ExportedRecord]]](list)
    for memory, record in zip(export.memories, memory_records, strict=True):
        histories[memory.memory_id].append((memory, record))

    for memory_id, history in histories.items():
        versions = [_version(memory, record) for memory, record in history]
        numbers = [memory.version for memory, _ in history]
        # Where the actor cannot read the memory, or its current version is another's, the last written leads.
        leading = versions.pop(numbers.index(current[memory_id]) if current.get(memory_id) in numbers else -1)
        yield leading | {"other_versions": versions} if versions else leading
    for space, role in export.memberships.items():
        if space != own_space(actor):
            yield {"record": "membership", "space_id": space, "role": role}
    for record in export.records:
        if record.kind != MemoryBody.kind:
            yield {"record": record.kind, "details": _details(record), "receipt": record.receipt.to_dict()}


def _version(memory: Memory, record: ExportedRecord) -> dict[str, Any]:
    fields = memory.to_dict()
    details = {name: value for name, value in _details(record).items() if name not in fields}
    return {"text": memory.text, **fields, "details": details, "receipt": record.receipt.to_dict()}


def _details(record: ExportedRecord) -> dict[str, Any]:
    return {name: value for name, value in record.to_dict()["body"].items() if name not in _BOOKKEEPING}
