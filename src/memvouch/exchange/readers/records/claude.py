"""Reads Claude's export and Claude Code's transcripts, whose messages hold the same blocks of content."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from msgspec import Struct, convert

from memvouch.exchange.entry import Content, ImportItem, Item, LeftOut
from memvouch.exchange.readers.records.messages import Part, Said, described, message

_BLOCKS: dict[str, LeftOut] = {
    **dict.fromkeys(("thinking", "redacted_thinking"), "reasoning"),
    **dict.fromkeys(("image", "document"), "attachments"),
}
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_TRANSCRIPT_NAMES = frozenset({"parentUuid", "leafUuid", "isSnapshotUpdate", "isSidechain"})

# What the program writes in the user's name.
_INJECTED = re.compile(
    r"\s*(?:<(?:command-(?:name|message)|local-command-\w+|bash-std\w+|system-reminder|ide_\w+|task-notification)>"
    r"|\[Request interrupted by user)"
)
_PREFACE = re.compile(r"(?>\s*<(system-reminder|ide_\w+)>.*?</\1>\s*)++", re.DOTALL)  # The user's words may follow.
_HEADING = re.compile(r"#+ .+|\*{1,2}[^*\n]+\*{1,2}")
_FRONT_MATTER = re.compile(r"\A\s*---\r?\n.*?^---\r?$", re.DOTALL | re.MULTILINE)
_ITEM = re.compile(r"^[-*]\s(?:\[stated\]\s)?", re.MULTILINE)


class _Block(Struct):
    type: str = "text"
    text: str | None = None


class _ChatMessage(Struct):
    uuid: str | None = None
    sender: str | None = None
    text: str | None = None
    content: list[_Block] | str | None = None
    created_at: str | None = None
    attachments: list[Any] | None = None
    files: list[Any] | None = None


class _Conversation(Struct):
    chat_messages: list[_ChatMessage]
    uuid: str | None = None
    name: str | None = None
    created_at: str | None = None
    updated_at: str | None = None


class _Origin(Struct):
    kind: str = "human"


class _Queued(Struct, rename="camel"):
    """What was sent while Claude was still at work."""

    prompt: list[_Block] | str | None = None
    command_mode: str = "prompt"
    origin: _Origin | str | None = None


class _Line(Struct, rename="camel"):
    type: str
    message: _ChatMessage | None = None
    origin: _Origin | str | None = None
    uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None


class _MemoryFile(Struct):
    path: str
    content: str | None = None
    updated_at: str | None = None


class _Project(Struct):
    uuid: str
    name: str | None = None
    description: str | None = None
    prompt_template: str | None = None
    created_at: str | None = None
    docs: list[Any] | None = None
    is_starter_project: bool | None = None


class _Memories(Struct):
    memory_files: list[_MemoryFile] | None = None
    conversations_memory: str | list[str] | None = None
    project_memories: dict[str, str] | list[str] | None = None


def is_memories(record: Mapping[str, Any]) -> bool:
    return not record.keys().isdisjoint(_Memories.__struct_fields__)


def read_memories(record: Mapping[str, Any]) -> Iterator[Content]:
    """Yields a fact for each paragraph that Claude has noted about the user, in general and for each project."""
    memories = convert(record, _Memories)
    for notes in (memories.conversations_memory, memories.project_memories):
        for project, note in _by_project(notes):
            metadata = described(source="claude", project=project)
            yield from (ImportItem({"text": text, "metadata": metadata}) for text in _paragraphs(note))
    for file in memories.memory_files or ():
        yield from _read_memory_file(file)
    if any(record[name] for name in record.keys() - {"account_uuid", *_Memories.__struct_fields__}):
        yield "other_records"


def _read_memory_file(file: _MemoryFile) -> Iterator[Content]:
    """Yields a fact for each item or paragraph, under the file's name, which says whom or what it is about."""
    subject = file.path.removesuffix(".md").rpartition("/")[2]
    item = {"at": file.updated_at, "metadata": described(source="claude", path=file.path)}
    for text in _paragraphs(_ITEM.sub("\n\n", _FRONT_MATTER.sub("", file.content or ""))):
        yield from _note(f"{subject}\n{text}", item, file.path)


def is_project(record: Mapping[str, Any]) -> bool:
    return {"uuid", "docs"} <= record.keys()


def read_project(record: Mapping[str, Any]) -> Iterator[Content]:
    """Yields a project's description and instructions under its name, and counts the files that were uploaded to it."""
    project = convert(record, _Project)
    if project.is_starter_project:  # Anthropic wrote it.
        yield "hidden"
        return
    item = {"at": project.created_at, "metadata": described(source="claude", project=project.uuid)}
    for text in _paragraphs(f"{project.description or ''}\n\n{project.prompt_template or ''}"):
        yield from _note(f"{project.name or 'Project'}\n{text}", item, project.uuid)
    for _ in project.docs or ():
        yield "attachments"


def _note(text: str, item: Item, place: str) -> Iterator[Content]:
    """Yields a fact that is known by its place and its text, since its time is that of the last edit to any."""
    return message([Said(text)], item, ("claude-note", place), is_in_order=False)


def is_manifest(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("data_files"), list) and "export_url" in str(record["data_files"][:1])


def read_manifest(record: Mapping[str, Any], note: Callable[[str], None]) -> Iterator[Content]:
    note("This only lists the parts of a Claude export. Download each export_url, and import those files.")
    yield "other_records"


def is_account(record: Mapping[str, Any]) -> bool:
    return "login_events" in record or {"uuid", "email_address"} <= record.keys()


def _by_project(notes: str | list[str] | dict[str, str] | None) -> Iterable[tuple[str | None, str]]:
    if isinstance(notes, dict):
        return notes.items()
    if isinstance(notes, str):
        return [(None, notes)]
    return [(None, note) for note in notes or ()]


def _paragraphs(note: str) -> Iterator[str]:
    """Yields each paragraph with the headings that stand right above it."""
    held: list[str] = []
    for paragraph in filter(None, map(str.strip, note.split("\n\n"))):
        held.append(paragraph)
        if not _HEADING.fullmatch(paragraph):
            yield "\n".join(held)
            held = []
    if held:
        yield "\n".join(held)


def is_conversation(record: Mapping[str, Any]) -> bool:
    return "chat_messages" in record


def read_conversation(record: Mapping[str, Any]) -> Iterator[Content]:
    conversation = convert(record, _Conversation)
    thread = conversation.uuid or conversation.name or "Claude"
    times = (said.created_at for said in conversation.chat_messages)
    at = conversation.created_at or next(filter(None, times), conversation.updated_at)
    metadata = described(source="claude", title=conversation.name)
    for said in conversation.chat_messages:
        at = said.created_at or at
        speaker = "user" if said.sender == "human" else said.sender
        item = {"speaker": speaker, "thread": thread, "at": at, "metadata": metadata}
        yield from message(_parts(said), item, ("claude", thread, said.uuid))


class Transcript:
    """Reads the lines of a Claude Code transcript in one file.

    New kinds of line keep appearing. So once a transcript has begun, any record with a `type` is taken for a line of
    it, and so is one that comes first, if it names a session and has no text.
    """

    def __init__(self, has_text: Callable[[Iterable[str]], bool]) -> None:
        self._has_text = has_text
        self._has_begun = False

    def has_line(self, record: Mapping[str, Any]) -> bool:
        is_of_a_session = self._has_begun or ("sessionId" in record and not self._has_text(record))
        return _is_known_line(record) or (is_of_a_session and "type" in record)

    def read_line(self, record: Mapping[str, Any]) -> Iterator[Content]:
        self._has_begun = True
        attachment = record.get("attachment")
        is_queued = isinstance(attachment, dict) and attachment.get("type") == "queued_command"
        if not is_queued and record["type"] not in ("user", "assistant"):
            yield "other_records"
        elif any(record.get(mark) for mark in ("isMeta", "isCompactSummary", "isSidechain", "isApiErrorMessage")):
            yield "hidden"
        else:
            line = convert(record, _Line)
            metadata = described(source="claude-code", project=PureWindowsPath(line.cwd or "").name)  # Either slash.
            speaker = "user" if is_queued else line.type
            item = {"speaker": speaker, "thread": line.session_id or "Claude Code", "at": line.timestamp}
            parts = _queued_parts(convert(attachment, _Queued)) if is_queued else _line_parts(line)
            # Without the session, because one that is resumed repeats the lines of the one before.
            yield from message(parts, item | {"metadata": metadata}, ("claude-code", line.uuid))


def _line_parts(line: _Line) -> Iterable[Part]:
    parts = _parts(line.message or _ChatMessage())
    if line.type != "user":
        return parts
    return _typed(parts) if _is_human(line.origin) else ["hidden"]


def _queued_parts(queued: _Queued) -> Iterable[Part]:
    is_typed = queued.command_mode == "prompt" and _is_human(queued.origin)
    return _typed(_parts(_ChatMessage(content=queued.prompt))) if is_typed else ["hidden"]


def _is_human(origin: _Origin | str | None) -> bool:
    """Other sessions and background tasks also write in the user's name. Older versions give no origin."""
    return (origin.kind if isinstance(origin, _Origin) else origin) in ("human", None)


def _is_known_line(record: Mapping[str, Any]) -> bool:
    kind = record.get("type")
    if kind in ("user", "assistant") and isinstance(record.get("message"), dict):
        return True
    if kind == "summary" and "summary" in record:
        return True
    return kind is not None and (kind in _BOOKKEEPING or not _TRANSCRIPT_NAMES.isdisjoint(record))


def _typed(parts: Iterator[Part]) -> Iterator[Part]:
    """Keeps what the user typed, and counts as hidden what the program wrote in their name."""
    for whole in parts:
        part = whole
        if isinstance(whole, Said) and (preface := _PREFACE.match(whole.text)):
            yield "hidden"
            part = Said(whole.text[preface.end() :])
        yield "hidden" if isinstance(part, Said) and _INJECTED.match(part.text) else part


def _parts(said: _ChatMessage) -> Iterator[Part]:
    """Yields a message's parts. Its `text` repeats the blocks with the reasoning mixed in, so blocks come first."""
    blocks = [_Block(text=said.content)] if isinstance(said.content, str) else said.content
    for block in blocks or [_Block(text=said.text)]:
        if block.type in ("text", "voice_note"):
            yield Said(block.text or "")
        else:
            yield _BLOCKS.get(block.type, "tool_use" if "tool" in block.type else "other_records")
    for _ in range(max(len(said.attachments or ()), len(said.files or ()))):
        yield "attachments"
