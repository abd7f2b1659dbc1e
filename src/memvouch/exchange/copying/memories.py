"""Copying memories. Each is given its place and id before any is written, since one may refer to a later one."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from memvouch.access.permissions import roles_of
from memvouch.agents.copying import Skipped
from memvouch.exchange.copying.lines import ExportedVersion, MemoryLine
from memvouch.exchange.copying.session import (
    ImportSession,
    Known,
    Placement,
    find_original,
    known_by,
    leave_mark,
    mark_of,
    subject_for,
    used_marks,
)
from memvouch.exchange.copying.spaces import SpaceCopier
from memvouch.exchange.scratch import batches
from memvouch.feedback.frames.owners import memories_among
from memvouch.ledger.view import SPACE, View
from memvouch.memories.timeline import Timeline, first_episode
from memvouch.memories.write.commit import Commit, Written
from memvouch.memories.write.copying import Copy, CopyDraft, import_overtaken
from memvouch.memories.write.draft import Draft
from memvouch.memories.write.gate import WriteInfo
from memvouch.memories.write.writer import Write
from memvouch.text.context_blocks import own_words
from memvouch.types.bodies import MemoryBody
from memvouch.types.ids import own_space, owner_of
from memvouch.types.requests import REDACTED_FIELDS, Origin, WriteRequest, parse_remember


class _Pending(NamedTuple):
    """A version that is to be stored."""

    line: MemoryLine
    version: ExportedVersion
    mark: str
    request: WriteRequest
    copy: Copy
    replaces_in: tuple[str, ...]


class MemoryCopier:
    """Copies the memories of an import, in three passes over its lines."""

    def __init__(self, session: ImportSession, spaces: SpaceCopier) -> None:
        self._session = session
        self._spaces = spaces
        self._ledger = session.engine.ledger
        self._map = session.map
        self.notes: set[str] = set()

    def settle_keys(self, lines: Iterable[MemoryLine]) -> None:
        """Chooses which memory keeps a key that several of one store would share here, as when they are moved.

        It is the one that has the key here already, or else one that stays in its space, or else the newest.
        """
        for batch in batches((line for line in lines if line.is_current and line.leading.item["key"]), _size):
            with self._ledger.view() as view:
                for line in batch:
                    self._claim_key(view, line)

    def plan(self, lines: Iterable[MemoryLine]) -> None:
        """Gives each memory its id and space, or a reason to be left out, and makes the spaces that are missing."""
        for batch in batches(lines, _size):
            with self._ledger.view() as view:
                placements = [self._map.note_placement(line.memory_id, self._placement(view, line)) for line in batch]
            for line, placement in zip(batch, placements, strict=True):
                if placement.skipped is None:
                    self._spaces.provide(placement.space, self._members(line))

    def store(self, lines: Iterable[MemoryLine]) -> None:
        """Stores the versions that are new, and counts what became of each line."""
        for batch in batches(lines, _size):
            counts, pending = Counter[str](), dict[str, _Pending]()
            with self._ledger.view() as view:
                for line in batch:
                    counts.update(self._take(view, line, pending))
            if pending and not self._session.dry_run:
                counts["masked"] += self._write(list(pending.values()))
            for outcome, count in counts.items():
                self._session.count(outcome, count)

    # Planning

    def _claim_key(self, view: View, line: MemoryLine) -> None:
        placement, key = self._first_placement(view, line), line.leading.item["key"]
        if placement.skipped or self._reason_to_skip(view, line):
            return
        copies = used_marks(view, [_mark(placement.space, line, version) for version in line.versions]).values()
        has_it = self._holder(view, placement.space, key) in {line.memory_id, *(use.subject for use in copies)}
        stays = self._space_of(view, line) is not None
        rank = f"{has_it:d}{stays:d}{line.link.seq if line.link else 0:020}"
        self._map.claim([placement.space, key, line.origin], line.memory_id, rank)

    def _key(self, line: MemoryLine, space: str) -> str | None:
        """Returns the memory's key here. It has none if another memory of its store keeps it."""
        key: str | None = line.leading.item["key"]
        return None if key is None or self._map.is_anothers([space, key, line.origin], line.memory_id) else key

    def _holder(self, view: View, space: str, key: str) -> str:
        """Returns the id of the memory that has this key here, or an empty one."""
        timeline = Timeline.of_key(view, view.id_of(SPACE, space) or "", key, self._ledger.clock())
        return timeline.memory_id if timeline else ""

    def _placement(self, view: View, line: MemoryLine) -> Placement:
        placement = self._map.placement(line.memory_id) or self._first_placement(view, line)
        placement = placement._replace(skipped=placement.skipped or self._reason_to_skip(view, line))
        if (key := self._key(line, placement.space)) is not None:
            self._map.note_placement([placement.space, key], placement)
        return placement

    def _first_placement(self, view: View, line: MemoryLine) -> Placement:
        space = self._space_of(view, line) or own_space(self._session.actor)
        used = used_marks(view, [_mark(space, line, version) for version in line.versions]).values()
        subject = next((use.subject for use in used if use.subject), None)
        if used and subject is None:
            return Placement(self._subject(view, line, space), space, "erased")
        placement = Placement(subject or self._subject(view, line, space), space)
        return (
            placement._replace(skipped="erased")
            if memories_among(view, [line.memory_id, placement.subject]).erased
            else placement
        )

    def _space_of(self, view: View, line: MemoryLine) -> str | None:
        authors = {self._author(line, each.author) for each in line.versions}
        marks = (_mark(line.space or "", line, version) for version in line.versions)
        return self._spaces.place(view, line, line.space, authors, marks)

    def _subject(self, view: View, line: MemoryLine, space: str) -> str:
        """Returns the memory's id here. A key names one memory in its space, so a copy joins the one that has it."""
        if (key := self._key(line, space)) is not None:
            if (planned := self._map.placement([space, key])) and not planned.skipped:
                return planned.subject
            if holder := self._holder(view, space, key):
                return holder
        return subject_for(view, line.memory_id, MemoryBody.kind, space)

    def _reason_to_skip(self, view: View, line: MemoryLine) -> Skipped | None:
        if line.is_current and self._has_expired(line, self._ledger.clock()):
            return "expired"
        # As in an erasure, each version goes with its own sources, and the memory with the last of its versions.
        reasons = [self._gone(view, [version]) for version in line.versions]
        return reasons[0] if all(reasons) else None

    def _has_expired(self, line: MemoryLine, now: datetime) -> bool:
        expires_at, zone = line.leading.copy.expires_at, self._session.engine.zone
        others = (parse_remember("", each.item, zone).at for each in line.versions if each is not line.leading)
        return expires_at is not None and expires_at <= now and not any(at and at > now for at in others)

    def _gone(self, view: View, versions: Iterable[ExportedVersion]) -> Skipped | None:
        """Returns why something that these versions were derived from is gone, or None if nothing is."""
        sources = [source for version in versions for source in version.item["derived_from"]]
        for placement in filter(None, map(self._map.placement, sources)):
            if placement.skipped:
                return placement.skipped
        return "erased" if sources and memories_among(view, map(self._map.subject, sources)).erased else None

    def _members(self, line: MemoryLine) -> set[str]:
        session = self._session
        return {self._author(line, line.leading.author)} if session.is_trusted else {session.actor}

    # Writing

    def _take(self, view: View, line: MemoryLine, pending: dict[str, _Pending]) -> list[str]:
        """Adds the line's new versions to `pending`, and returns the outcomes to count it under."""
        placement = self._map.placement(line.memory_id)
        if placement is None:
            raise import_overtaken()  # The file has changed since it was planned.
        if placement.skipped:
            return [placement.skipped]
        space, own = self._space_of(view, line), own_space(self._session.actor)
        if placement.space not in (space, own):  # An earlier line of this memory could go there, but this one may not.
            return ["other_records"]
        outcomes = list(self._take_versions(view, line, placement, pending))
        if "stored" not in outcomes:
            return ["repeated" if "repeated" in outcomes else outcomes[0]]
        return ["stored", "moved"] if space is None else ["stored"]

    def _take_versions(
        self, view: View, line: MemoryLine, placement: Placement, pending: dict[str, _Pending]
    ) -> Iterator[str]:
        marks = [_mark(placement.space, line, version) for version in line.versions]
        used, is_itself = used_marks(view, marks), placement.subject == line.memory_id
        is_theirs = is_itself or self._is_theirs(line)
        for version, mark in zip(line.versions, marks, strict=True):
            links = version.link, version.first
            if mark in used:
                known: Known | None = known_by(used[mark])
            else:
                known = find_original(view, links, placement.space, is_theirs=is_theirs)
            if known:
                self._note_seq(line, version, known.seq)
                yield known.outcome
            elif is_itself and version.link is None and self._has_reached(view, line, version):
                yield "repeated"
            elif gone := self._gone(view, [version]):
                yield gone
            elif not self._map.take(mark):
                yield "repeated"
            else:
                pending[mark] = self._translated(view, line, version, mark, placement)
                yield "stored"

    def _is_theirs(self, line: MemoryLine) -> bool:
        """Whether the importing actor could have exported it, and asks for it to go nowhere else."""
        session, leading = self._session, line.leading
        owners = (line.export_of, leading.author, owner_of(line.space or ""), *leading.item["about"])
        return session.options.space is None and session.actor in owners

    def _has_reached(self, view: View, line: MemoryLine, version: ExportedVersion) -> bool:
        """What `get --json` prints has no receipt, so only its number tells whether the memory has it."""
        timeline = Timeline.load(view, line.memory_id, self._ledger.clock())
        return timeline is not None and timeline.last_number >= version.copy.version

    def _translated(
        self, view: View, line: MemoryLine, version: ExportedVersion, mark: str, placement: Placement
    ) -> _Pending:
        author, words_by = self._author(line, version.author), version.copy.text_author
        copy = dataclasses.replace(
            version.copy, memory_id=placement.subject, text_author=words_by and self._author(line, words_by)
        )
        sources = [self._map.subject(source) for source in version.item["derived_from"]]
        about = [self._session.renamed(line, person) for person in version.item["about"]]
        item = version.item | {"space": placement.space, "derived_from": sources, "about": about, "dedupe": False}
        item["replaces"] = [self._map.subject(target) for target in version.item["replaces"]]
        if item["key"] != self._key(line, placement.space):
            item |= {"key": None, "metadata": {"key": item["key"], **version.item["metadata"]}}
            self.notes.add("Some memories would have shared a key. One keeps it, and the others have it as metadata.")
        request = parse_remember(author, item, self._session.engine.zone)
        request = dataclasses.replace(request, **version.envelope, origin=Origin(source="import"))
        return _Pending(line, version, mark, request, copy, tuple(self._writable(view, version.item["replaces"])))

    def _writable(self, view: View, memory_ids: Iterable[str]) -> Iterator[str]:
        """Yields the spaces of these memories in which whoever imports may write. A link into any other is void."""
        actor = self._session.actor
        for memory_id in memory_ids:
            placement, first = self._map.placement(memory_id), first_episode(view, memory_id)
            name = placement.space if placement else view.name_of(SPACE, first.header.space) if first else None
            role = roles_of(view, actor).get(view.id_of(SPACE, name or "") or "")
            if name and (self._session.is_trusted or name == own_space(actor) or role == "write"):
                yield name

    def _author(self, line: MemoryLine, author: str | None) -> str:
        session = self._session
        is_known = line.export_of is not None or session.is_trusted
        if author is None or session.options.users == "together" or not is_known:
            return session.actor
        return session.renamed(line, author)

    def _write(self, pending: Sequence[_Pending]) -> int:
        """Stores the versions, and counts those in which this store's redaction masked something."""
        masked = 0
        for each, written in zip(pending, self._session.engine.writer.write(_CopyWrite(pending)), strict=True):
            self._note_seq(each.line, each.version, written.record.seq)
            masked += any(getattr(written.record.body, name) != getattr(each.request, name) for name in REDACTED_FIELDS)
        return masked

    def _note_seq(self, line: MemoryLine, version: ExportedVersion, seq: int) -> None:
        if version.link is not None:
            self._map.note_seq(line.origin, version.link.seq, seq)


@dataclasses.dataclass
class _CopyWrite(Write[list[Written]]):
    """Stores imported versions, and leaves the mark of each."""

    words_first = True

    pending: Sequence[_Pending]

    def info(self) -> WriteInfo:
        return WriteInfo.of([each.request for each in self.pending])

    def draft_memories(self, view: View, now: datetime) -> list[Draft]:
        return [_draft(view, each) for each in self.pending]

    def commit(self, commit: Commit) -> list[Written]:
        # Checked under the lock, so that no copy joins a memory, or is derived from one, just after its erasure.
        named = {memory_id for each in self.pending for memory_id in (each.copy.memory_id, *each.request.derived_from)}
        if memories_among(commit.work, named).erased or used_marks(commit.work, [each.mark for each in self.pending]):
            raise import_overtaken()
        for each, written in zip(self.pending, commit.add_memories(), strict=True):
            leave_mark(commit.work, each.mark, written.record.seq)
        return commit.written


def _draft(view: View, pending: _Pending) -> Draft:
    """Even a text that is only a context block is drafted, since a copy keeps its place among its memory's versions."""
    request, copy = dataclasses.replace(pending.request, text=own_words(pending.request.text)), pending.copy
    space_name = request.space or own_space(request.actor)
    return CopyDraft.in_space(
        view,
        space_name,
        request=request,
        copy=copy,
        redacted=copy.redacted,
        flags=copy.flags,
        replaces_in=pending.replaces_in,
    )


def _mark(space: str, line: MemoryLine, version: ExportedVersion) -> str:
    """Returns a version's mark. Several wordings share a number, so the episode is used wherever it is known."""
    return mark_of(space, version.first.hash) if version.first else mark_of(space, line.memory_id, version.copy.version)


def _size(line: MemoryLine) -> int:
    return sum(len(str(version.item)) + len(str(version.envelope)) for version in line.versions)
