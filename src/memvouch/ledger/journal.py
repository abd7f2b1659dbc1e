"""The erasure journal: a copy of every erasure, kept beside the anchor, so that restoring a backup need not undo one.

It names episodes by number and hash, and names by opaque id. It follows the ledger, so a crash only delays it.
"""

import os
from pathlib import Path

import msgspec

from memvouch.ledger.episode import ERASURE
from memvouch.ledger.head import holds
from memvouch.ledger.ledger import Ledger

_TAIL_BYTES = 256 * 1024  # Holds at least one whole line.


class Line(msgspec.Struct):
    seq: int
    hash: str
    erased: dict[int, str]  # The last 16 digits of each erased episode's hash.
    names: list[str]


def journal_path(ledger: Ledger) -> Path | None:
    return ledger.anchor.path and ledger.anchor.path.with_suffix(".erasures.jsonl")


def catch_up_journal(ledger: Ledger) -> None:
    """Raises `OSError` if the journal cannot be written."""
    path = journal_path(ledger)
    if path is None:
        return
    last = _last_line(path)
    with ledger.view() as view, path.open("ab", buffering=0) as file:
        after = last.seq if last and holds(view.session, view.head, last.seq, last.hash) else 0
        for erasure in view.episodes_about(ERASURE, after):
            erased = {episode.seq: episode.hash[-16:] for episode in view.episodes(erasure.erased_seqs())}
            line = Line(erasure.seq, erasure.hash, erased, erasure.header.decision["names"])
            file.write(b"\n" + msgspec.json.encode(line))  # The break comes first, in case the last write was torn.
        os.fsync(file.fileno())


def _last_line(path: Path) -> Line | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        lines = file.read().split(b"\n")
    for line in reversed(lines):
        try:
            return msgspec.json.decode(line, type=Line)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
    return None
