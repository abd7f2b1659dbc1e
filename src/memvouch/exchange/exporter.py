"""All that a store holds of one actor, read a little at a time and written as it is read."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Literal

import msgspec

from memvouch.api.store import Store
from memvouch.exchange.backstage import Held, holdings, memberships
from memvouch.exchange.writers.json_lines import write_json_lines
from memvouch.exchange.writers.markdown import write_markdown
from memvouch.exchange.writers.table import write_table
from memvouch.model.errors import InvalidInput
from memvouch.model.ids import own_space
from memvouch.model.value import plain

ExportFormat = Literal["jsonl", "csv", "markdown"]
Line = dict[str, Any]

# Hashes by which the store knows a retry or a repeat. They say nothing to a person.
_BOOKKEEPING = ("fingerprint", "identity")
_WRITERS = {"jsonl": write_json_lines, "csv": write_table, "markdown": write_markdown}
_BY_SUFFIX: dict[str, ExportFormat] = {".csv": "csv", ".md": "markdown", ".markdown": "markdown"}


def export_lines(store: Store, actor: str) -> Iterator[Line]:
    """One JSON object for each memory, in the order written; then one for each other record and membership."""
    for history in holdings(store, actor):
        versions = [_line(held) for held in history]
        # Where the current version is another's, the last written leads.
        leading = versions.pop(next((place for place, held in enumerate(history) if held.is_current), -1))
        yield leading | {"other_versions": versions} if versions else leading
    for space, role in memberships(store, actor).items():
        if space != own_space(actor):
            policy = store.spaces.get(space).policy.to_dict()
            yield {"record": "membership", "space_id": space, "role": role, "policy": policy}


def export_file(
    store: Store, file: str | os.PathLike[str] | IO[bytes], *, actor: str, format: ExportFormat | None = None
) -> int:
    """Writes to a path or a binary stream, and returns the number of memories. By default the name gives the format.

    Only its owner can read the file, and an export that fails leaves any earlier one as it was.
    """
    if isinstance(file, str | os.PathLike):
        format = format or _BY_SUFFIX.get(Path(file).suffix.lower())
        return _write_privately(Path(file), lambda draft: export_file(store, draft, actor=actor, format=format))
    if format not in (None, *_WRITERS):
        raise InvalidInput("invalid_format", f"format must be one of {', '.join(_WRITERS)}.")
    count = 0

    def lines() -> Iterator[Line]:
        nonlocal count
        for line in export_lines(store, actor):
            count += "memory_id" in line
            if "memory_id" in line or format in (None, "jsonl"):
                yield line

    for text in _WRITERS[format or "jsonl"](lines()):
        file.write(text.encode())
    return count


def _line(held: Held) -> Line:
    fields = {"text": held.memory.text, **held.memory.to_dict()} if held.memory else {"record": held.body.kind}
    body = plain(msgspec.to_builtins(held.body))
    details = {name: value for name, value in body.items() if name not in (*_BOOKKEEPING, *fields)}
    return {**fields, "details": details, "receipt": held.receipt.to_dict(), "proof": held.proof}


def _write_privately(path: Path, write: Callable[[IO[bytes]], int]) -> int:
    if path.exists() and not path.is_file():
        raise InvalidInput("unwritable_file", f"{path} is not a plain file. Name one, or leave out --output.")
    try:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
            draft = Path(folder, "export")
            draft.touch(0o600)
            with draft.open("wb") as file:
                count = write(file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path.resolve())
    except OSError as error:
        raise InvalidInput("unwritable_file", f"{path} cannot be written: {error.strerror}. Check the path.") from None
    return count
