"""The journal: a file beside the anchor that records everything that restoring a backup must not undo.

It has a line for each erasure, revoked token, deleted tenant, and change of a member or a policy. For example:

    Monday       A backup is made. It has a memory in episode 12.
    Tuesday      Episode 30 erases that memory. The journal gets a line that names episode 12.
    Wednesday    The database is lost. The restore loads Monday's backup, and erases episode 12 again.

Invariants:

1. It follows the ledger. Lines are derived from committed episodes, so a crash only delays them: the next open, erasure
   or `maintain` catches up.
2. It holds no content and no names. Episodes are named by number and hash, and people and spaces by opaque id.
3. It is only appended to, and each line has its own checksum. A torn line spoils no other, a repeated line is harmless,
   and two journals can be joined end to end.
4. It is not authenticated. A restore therefore uses it only to erase and to take rights away, never to grant any.
"""

import logging
import os
import zlib
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from memvouch._util.batching import pages
from memvouch.ledger.deletion import DELETE_TENANT, Deletions
from memvouch.ledger.episode import ERASURE, REVOCATION, Episode, sha256
from memvouch.ledger.head import End, Head, holds
from memvouch.ledger.seq_set import SeqSet
from memvouch.ledger.view import View
from memvouch.storage.database import Session
from memvouch.storage.files import sync_file, sync_parents
from memvouch.types.access import Policy, Role
from memvouch.types.bodies import Body, GrantBody, MemoryBody, PolicyBody
from memvouch.types.errors import IntegrityError, LossNotRepeated

if TYPE_CHECKING:
    from memvouch.ledger.ledger import Ledger

logger = logging.getLogger("memvouch")

BY_THE_CLOCK = ("expire", "decay", "retention")  # The reasons of erasures that nobody asked for.
WHOLE_MEMORIES = ("erase", "erase_passage", "decay")  # The reasons of those that leave no version of a memory.
# Versions that were written again without their context blocks. A restore does that afresh as it repeats the erasures.
ECHOES = "erase_echoes"
COPY_OF = "copy_of"  # In the decision of a version that was written again: the number of the one that it replaces.

_DIGITS = 16  # How much of an erased episode's hash a line keeps.
_PROGRESS_BYTES = 160


class RevokedToken(msgspec.Struct, frozen=True, tag="token"):
    token: str


class RoleChange(msgspec.Struct, frozen=True, tag="role"):
    space: str
    member: str
    role: Role | None


class PolicyChange(msgspec.Struct, frozen=True, tag="policy"):
    space: str
    policy: Policy


Change = RevokedToken | RoleChange | PolicyChange


class JournalLine(msgspec.Struct):
    """An erasure or a change of access. Unset fields are not written, so a line of format 1 keeps its `crc`."""

    seq: int
    hash: str
    op: str
    erased: dict[int, str]  # The last digits of each erased episode's hash.
    names: list[str]
    generation: int | UnsetType = UNSET  # With `seq`, it orders lines from histories that a restore gave up.
    time: datetime | UnsetType = UNSET  # Of an erasure by the clock.
    memories: list[str] | UnsetType = UNSET  # Those that went whole, where `erased` lacks their first episode.
    change: Change | UnsetType = UNSET
    crc: int = 0  # Of the line with 0 here.

    @property
    def is_from_format_1(self) -> bool:
        return self.generation is UNSET

    @property
    def short_hash(self) -> str:
        return self.hash[-_DIGITS:]

    def names_episode(self, episode: Episode) -> bool:
        """Returns whether this line erased the episode. A number is not enough, because a restore reuses numbers."""
        return self.erased.get(episode.seq) == episode.hash[-_DIGITS:]

    def checksum(self) -> int:
        return zlib.crc32(msgspec.json.encode(replace(self, crc=0)))

    def with_checksum(self) -> "JournalLine":
        return replace(self, crc=self.checksum())


class JournalLines:
    """An ordered set of lines, one for each episode. It is compressed, to about 12 bytes for each erased episode."""

    def __init__(self, lines: Iterable[JournalLine] = ()) -> None:
        self._by_hash: dict[str, bytes] = {}
        self.extend(lines)

    def extend(self, lines: Iterable[JournalLine]) -> None:
        for line in lines:
            if line not in self or not line.is_from_format_1:  # A later line about the same episode says more.
                self._by_hash[line.hash] = zlib.compress(msgspec.json.encode(line), level=1)

    def __contains__(self, line: JournalLine) -> bool:
        return line.hash in self._by_hash

    def __iter__(self) -> Iterator[JournalLine]:
        return (msgspec.json.decode(zlib.decompress(packed), type=JournalLine) for packed in self._by_hash.values())

    def __len__(self) -> int:
        return len(self._by_hash)


class _Progress(msgspec.Struct):
    """Says that the journal's first `size` bytes cover the ledger up to this episode, so neither is read again."""

    seq: int = 0
    hash: str | None = None
    size: int = 0


def update_journal(ledger: "Ledger") -> None:
    """Catches the journal up after a change of access. It only warns on failure, since the commit has succeeded."""
    try:
        catch_up_journal(ledger)
    except OSError as error:
        logger.warning("The journal cannot be written (%s); maintain will try again.", error.strerror)


def catch_up_journal(ledger: "Ledger") -> None:
    """Appends the lines that the journal lacks. Raises `OSError` if it cannot be written."""
    path = ledger.anchor.journal
    if path is None:
        return
    ledger.machines.enlist()  # Each time, since a restore or a failover can take a machine off the list.
    path.parent.mkdir(exist_ok=True, mode=0o700)
    # Like the anchor, the progress is written in place with no lock or sync: losing it only costs time.
    with os.fdopen(os.open(path.with_suffix(".progress"), os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
        done = _Progress()
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            done = msgspec.json.decode(file.read(_PROGRESS_BYTES), type=_Progress)
        with ledger.view() as view:
            head = view.head
            if not (0 <= done.size <= _size(path) and 0 <= done.seq <= head.seq):
                done = _Progress()
            elif done.hash == head.hash:
                return
            elif not holds(view.session, head, done.seq, done.hash):
                done = _Progress()
            add_to_journal(path, lines_in_ledger(view.session, view, after=done.seq), start=done.size)
        file.seek(0)
        file.write(msgspec.json.encode(_Progress(head.seq, head.hash, _size(path))).ljust(_PROGRESS_BYTES))


def lines_in_ledger(session: Session, view: View | None = None, after: int = 0) -> Iterator[JournalLine]:
    """Yields the lines for the episodes after `after`, oldest first.

    All but policies come from headers. Without a `view` it leaves those out, and works on a ledger too damaged to open.
    """
    query = "SELECT seq FROM mv_episodes WHERE tenant = :tenant AND seq > ? AND kind IN (?*)"
    seqs = SeqSet.selected(session, query, after, [ERASURE, REVOCATION, GrantBody.kind, PolicyBody.kind])
    if not seqs:
        return
    restores = _restores(session)
    generations = [0, *(restore.header.decision.get("generation", 0) for restore in restores)]
    for episode in _episodes(session, seqs):
        generation = generations[bisect(restores, episode.seq, key=lambda restore: restore.seq)]
        line = JournalLine(episode.seq, episode.hash, episode.header.op, {}, [], generation)
        if episode.header.kind == ERASURE:
            yield _with_erasure(line, session, episode).with_checksum()
        elif change := _change(episode, view):
            yield replace(line, change=change).with_checksum()


def deletion_lines(deletions: Deletions) -> Iterator[JournalLine]:
    """Yields a line for each deleted tenant. In place of an episode's hash, it has that of the tenant's public key."""
    for generation, deleted in deletions.items():
        yield JournalLine(0, sha256(deleted.public_key.encode()), DELETE_TENANT, {}, [], generation).with_checksum()


def deleted_in(lines: Iterable[JournalLine], public_key: str) -> int | None:
    """Returns the generation in which these lines say that the tenant with this public key was deleted, if they do."""
    wanted = DELETE_TENANT, sha256(public_key.encode())
    return next((line.generation or None for line in lines if (line.op, line.hash) == wanted), None)


def require_repeated(session: Session, head: Head, path: Path | None, mark: End | None, public_key: str) -> None:
    """Raises `IntegrityError` if a loss was accepted after `mark` without a line that this journal has.

    For example, machine B erases a memory, and a failover loses that commit. `accept-loss` on machine A knows nothing
    of it, and starts a generation that B's anchor would accept. B must not pass over the only record of the erasure.
    """
    if mark is None or head.generation == mark.generation:
        return
    later = [
        each.header.decision for each in _restores(session) if each.header.decision["generation"] > mark.generation
    ]
    if not later or not all("loss" in decision for decision in later):  # A restore keeps no list of what it repeated.
        return
    repeated = {short_hash for decision in later for short_hash in decision["loss"]["repeated"]}
    lines = [line for line in read_journal(path) if (line.generation or 0) >= mark.generation]
    lost = {line.short_hash for line in lines if not holds(session, head, line.seq, line.hash)}
    if lost - repeated or deleted_in(lines, public_key):
        raise LossNotRepeated(
            "chain_rolled_back",
            "A loss was accepted elsewhere, but this machine's journal has lost erasures or revocations that were not "
            "repeated. Run `memvouch accept-loss` on this machine too.",
        )


def require_up_to_date(session: Session, head: Head, path: Path | None, public_key: str) -> None:
    """Raises `IntegrityError` if a copy lacks a line of the journal that it took over from its original."""
    if path is None or path.with_suffix(".progress").exists():  # Then the copy has passed this check before.
        return
    lines = [line for line in read_journal(path) if (line.generation or 0) >= head.generation]
    if deleted_in(lines, public_key) or not all(holds(session, head, line.seq, line.hash) for line in lines):
        raise IntegrityError(
            "chain_rolled_back",
            "This is a copy of a store, and lacks erasures or changes of access that the original has made since. Run "
            "`memvouch accept-loss` on the copy to repeat them. If instead this is the original, and its copy was "
            f"opened here first, delete {path}.",
        )


def read_journal(path: Path | None, start: int = 0) -> Iterator[JournalLine]:
    """Yields the file's lines from the byte `start` on, skipping any that is torn or damaged."""
    return filter(None, map(_parse, filter(None, _texts(path, start))))


def lost_lines(path: Path | None) -> list[int]:
    """Returns the numbers of the damaged lines. One that a crash tore does not count once it was written again."""
    torn = {text: number for number, text in enumerate(_texts(path), start=1) if text and _parse(text) is None}
    if not torn:
        return []
    for text in filter(_parse, _texts(path)):
        torn = {start: number for start, number in torn.items() if not text.startswith(start)}
    return sorted(torn.values())


def add_to_journal(path: Path | None, lines: Iterable[JournalLine], start: int = 0) -> None:
    """Appends and syncs those of `lines` that the file lacks. It looks for them from the byte `start` on."""
    known = {(line.hash, line.crc) for line in read_journal(path, start)}
    if path and (missing := JournalLines(line for line in lines if (line.hash, line.crc) not in known)):
        _append(path, missing)


def _with_erasure(line: JournalLine, session: Session, erasure: Episode) -> JournalLine:
    erased = list(_episodes(session, erasure.erased_seqs()))
    names = erasure.header.decision.get("names", [])
    if not names:  # The line that forgets a person is itself what replaced the originals.
        erased += _originals(session, erased)
    versions = [e.header for e in erased if e.header.kind == MemoryBody.kind and e.header.op != "merge"]
    with_first_version = {header.subject for header in versions if "origin" not in header.decision}
    memories = {header.subject for header in versions} - with_first_version
    return replace(
        line,
        erased={episode.seq: episode.hash[-_DIGITS:] for episode in erased},
        names=names,
        time=erasure.header.time if line.op in BY_THE_CLOCK else UNSET,
        memories=sorted(memories) if memories and line.op in WHOLE_MEMORIES else UNSET,
    )


def _originals(session: Session, erased: list[Episode]) -> list[Episode]:
    """Returns the episodes of which the erased ones are copies, copies of copies included.

    Forgetting a person writes other people's versions again. An earlier backup has the original in place of such a
    copy.
    """
    originals: list[Episode] = []
    copies = erased
    while seqs := [seq for copy in copies if 0 < (seq := copy.header.decision.get(COPY_OF, 0)) < copy.seq]:
        copies = list(_episodes(session, seqs))
        originals += copies
    return originals


def _change(episode: Episode, view: View | None) -> Change | None:
    header = episode.header
    if header.kind == REVOCATION:
        return RevokedToken(header.decision.get("token", ""))
    if header.kind == GrantBody.kind:
        return RoleChange(header.space, header.subject.removeprefix(f"{header.space}/"), header.decision.get("role"))
    with suppress(IntegrityError):  # One damaged policy must not keep the erasures after it out of the journal.
        if view and isinstance(body := _body(view, episode), PolicyBody):
            return PolicyChange(header.space, body.policy)
    return None


def _body(view: View, episode: Episode) -> Body:
    """Reads a body without the lookups, which a store of format 1 lacks and a damaged store may have lost."""
    row = view.session.row("SELECT sealed FROM mv_bodies WHERE tenant = :tenant AND seq = ?", episode.seq)
    return view.open_body(episode, row[0] if row else None)


def _restores(session: Session) -> list[Episode]:
    query = "SELECT seq FROM mv_episodes WHERE tenant = :tenant AND kind = 'restore' ORDER BY seq"
    return list(_episodes(session, session.column(query)))


def _episodes(session: Session, seqs: Iterable[int]) -> Iterator[Episode]:
    query = "SELECT seq, header FROM mv_episodes WHERE tenant = :tenant AND seq IN (?*) ORDER BY seq"
    return (Episode.parse(*row) for page in pages(seqs) for row in session.rows(query, page))


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _texts(path: Path | None, start: int = 0) -> Iterator[bytes]:
    if path is not None and path.exists():
        with path.open("rb") as file:
            file.seek(start)
            yield from map(bytes.strip, file)


def _parse(text: bytes) -> JournalLine | None:
    try:
        line = msgspec.json.decode(text, type=JournalLine)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return line if line.crc == line.checksum() else None


def _append(path: Path, lines: Iterable[JournalLine]) -> None:
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(exist_ok=True, mode=0o700)
    is_new = not path.exists()
    with path.open("ab") as file:
        for line in lines:
            # A break at both ends, in case the last write was torn, and so that files can be joined.
            file.write(b"\n" + msgspec.json.encode(line) + b"\n")
            file.flush()
        sync_file(file.fileno())
    if is_new:
        sync_parents([path, *path.parents[:2]])  # Its folders may be new too.
