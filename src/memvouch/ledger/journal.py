"""The erasure journal: a copy of every erasure, kept beside the anchor, so that restoring a backup need not undo one.

It names episodes by number and hash, and names by opaque id. It follows the ledger, so a crash only delays it.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from memvouch.ledger.episode import ERASURE, Episode
from memvouch.ledger.head import holds
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import View

_TAIL_BYTES = 256 * 1024  # Holds at least one whole line.
_DIGITS = 16


class Line(msgspec.Struct):
    seq: int
    hash: str
    erased: dict[int, str]  # The last digits of each erased episode's hash.
    names: list[str]

    def names_episode(self, episode: Episode) -> bool:
        """After a restore, a number alone could mean another episode."""
        return self.erased.get(episode.seq) == episode.hash[-_DIGITS:]


def catch_up_journal(ledger: Ledger) -> None:
    """Raises `OSError` if the journal cannot be written."""
    if path := ledger.anchor.journal:
        last = [*read_journal(path, last_bytes=_TAIL_BYTES)][-1:]
        with ledger.view() as view:
            after = last[0].seq if last and holds(view.session, view.head, last[0].seq, last[0].hash) else 0
            _append(path, _lines_after(view, after))


def read_journal(path: Path | None, last_bytes: int | None = None) -> Iterator[Line]:
    """A line that a crash has torn is passed over. It was written again whole."""
    if path is None or not path.exists():
        return
    with path.open("rb") as file:
        file.seek(0 if last_bytes is None else max(0, path.stat().st_size - last_bytes))
        for text in file:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                yield msgspec.json.decode(text, type=Line)


def merge_journal(source: Path | None, target: Path | None) -> None:
    if source and target and source.exists():
        known = {line.hash for line in read_journal(target)}
        _append(target, (line for line in read_journal(source) if line.hash not in known))


def _lines_after(view: View, seq: int) -> Iterator[Line]:
    for erasure in view.episodes_about(ERASURE, seq):
        erased = {episode.seq: episode.hash[-_DIGITS:] for episode in view.episodes(erasure.erased_seqs())}
        yield Line(erasure.seq, erasure.hash, erased, erasure.header.decision["names"])


def _append(path: Path, lines: Iterable[Line]) -> None:
    path.parent.mkdir(exist_ok=True, mode=0o700)
    with path.open("ab", buffering=0) as file:
        for line in lines:
            file.write(b"\n" + msgspec.json.encode(line))  # The break comes first, in case the last write was torn.
        os.fsync(file.fileno())
