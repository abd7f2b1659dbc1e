"""Finds out who spoke in a row that is a chat's message, from its `role`, its sender or LangChain's `type`."""

from dataclasses import replace

from memvouch.exchange.entry import ImportItem, LeftOut
from memvouch.text.chat_messages import Message

ROLE_BY_TYPE = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}

_SPEAKING = ("user", "human", "assistant", "ai", "model")
_NAMES = ("name", "username", "user_name", "user", "nickname")  # Outside a chat, these need not be who spoke.
_LEFT_OUT: dict[str, LeftOut] = {"system": "hidden", "developer": "hidden", "tool": "tool_use", "function": "tool_use"}
_LANGCHAIN_FIELDS = frozenset({
    "additional_kwargs", "artifact", "example", "id", "invalid_tool_calls", "name", "response_metadata", "status",
    "tool_call_id", "tool_calls", "type", "usage_metadata",
})  # fmt: skip


def with_speaker(entry: ImportItem) -> ImportItem:
    """Gives a chat's message that has no speaker the one that a field such as `name` or `user` holds."""
    metadata = dict(entry.item.get("metadata", {}))
    fields = {field.lower(): field for field, value in metadata.items() if isinstance(value, str) and value.strip()}
    field = next((fields[name] for name in _NAMES if name in fields), None)
    if "speaker" in entry.item or field is None:
        return entry
    return entry.reread(speaker=metadata.pop(field), metadata=metadata)


def as_sent(entry: ImportItem) -> ImportItem | LeftOut:
    """Makes a message of a row that someone sent, whether it names a person or a role."""
    said = with_speaker(entry)
    if (speaker := said.item.get("speaker")) is None:
        return entry
    return "hidden" if str(speaker).lower() == "system" else replace(said, is_message=True)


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
    if kind not in _SPEAKING and metadata.get("type") != "chat":  # LangChain's ChatMessage may have any role.
        return entry
    speaker = Message("", kind, name).speaker if name else role
    rest = {field: value for field, value in metadata.items() if field not in used}
    return replace(entry.reread(speaker=speaker, metadata=rest), is_message=True)
