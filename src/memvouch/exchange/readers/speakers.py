"""Finds out who spoke in a row that is a chat's message, from its `role` or LangChain's `type`, and its `name`."""

from dataclasses import replace

from memvouch.exchange.entry import ImportItem, LeftOut
from memvouch.text.chat_messages import Message

ROLE_BY_TYPE = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}

_SPEAKING = ("user", "human", "assistant", "ai", "model")
_LEFT_OUT: dict[str, LeftOut] = {"system": "hidden", "developer": "hidden", "tool": "tool_use", "function": "tool_use"}
_LANGCHAIN_FIELDS = frozenset({
    "additional_kwargs", "artifact", "example", "id", "invalid_tool_calls", "name", "response_metadata", "status",
    "tool_call_id", "tool_calls", "type", "usage_metadata",
})  # fmt: skip


def as_message(entry: ImportItem) -> ImportItem | LeftOut:
    """Gives a row the speaker that `remember` gives a message, or leaves it out if nobody said it.

    A row that is no message is returned as it is: a `role` may be someone's job, and a `type` a kind of note.
    """
    metadata, role = entry.item["metadata"], entry.item.get("speaker")
    name = metadata.get("name") if isinstance(metadata.get("name"), str) else None
    used = {"name"} if name else set()
    if role is None:
        role = ROLE_BY_TYPE.get(str(metadata.get("type")))
        used |= {"type", *(field for field in _LANGCHAIN_FIELDS if not metadata.get(field))}
        if role in _LEFT_OUT and metadata.keys() - _LANGCHAIN_FIELDS:
            return entry
    kind = str(role).strip().lower()
    if kind in _LEFT_OUT and not (kind == "developer" and name):
        return _LEFT_OUT[kind]
    if kind not in _SPEAKING:
        return entry
    speaker = Message("", kind, name).speaker if name else role
    rest = {field: value for field, value in metadata.items() if field not in used}
    return replace(entry.reread(speaker=speaker, metadata=rest), is_message=True)
