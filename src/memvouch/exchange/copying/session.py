"""What the steps of one import of exports share: who imports, and what has become of the things that lines refer to.

This import's results are kept in a temporary file. Earlier imports' are known by their marks: each copy uses up a
request id, which stays used even after the copy is erased.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from memvouch.agents.copying import Skipped
from memvouch.engine import Engine
from memvouch.exchange.copying.lines import Line, Link
from memvouch.exchange.options import ImportOptions
from memvouch.exchange.request_ids import digest
from memvouch.exchange.scratch import scratch
from memvouch.ledger.head import holds
from memvouch.ledger.view import SPACE, View
from memvouch.ledger.work import UnitOfWork
from memvouch.memories.write.idempotency import RequestUse, mark_used, uses_of
from memvouch.types.ids import AGENT, PERSONAL, is_opaque_id, own_space, owner_of

# A mark belongs to a space and not to an actor, so a record that is in two people's exports is stored once.
_NOBODY = ""


class Placement(NamedTuple):
    """Where something of an export goes in this store, or why it is left out."""

    subject: str  # Its id here.
    space: str
    skipped: Skipped | None = None


class ImportMap:
    """Maps the ids and seqs of exports to this store's, for one import.

    It may be long, so it lies in a temporary file, which holds no name.
    """

    def __init__(self) -> None:
        self._spaces: list[str] = []
        self._numbers: dict[str, int] = {}
        self._tables = scratch(
            "placements (was TEXT PRIMARY KEY, subject TEXT, space INTEGER, skipped TEXT)",
            "seqs (origin TEXT, was INTEGER, seq INTEGER, PRIMARY KEY (origin, was), UNIQUE (origin, seq))",
            "taken (what TEXT PRIMARY KEY)",
            "claims (what TEXT PRIMARY KEY, claimant TEXT, rank TEXT)",
        )

    def close(self) -> None:
        self._tables.close()

    def take(self, what: object) -> bool:
        """Returns False if this import has taken the thing before. A dry run leaves no marks by which to tell."""
        self._tables.execute("INSERT OR IGNORE INTO taken VALUES (?)", (digest(what),))
        return self._tables.changes() > 0

    def claim(self, what: object, claimant: str, rank: str) -> None:
        """Gives the thing to the claimant, unless another has claimed it with a higher rank."""
        upsert = "INSERT INTO claims VALUES (?, ?2, ?3) ON CONFLICT DO UPDATE SET claimant = ?2, rank = ?3"
        self._tables.execute(f"{upsert} WHERE rank < ?3", (digest(what), digest(claimant), rank))

    def is_anothers(self, what: object, claimant: str) -> bool:
        query = "SELECT 1 FROM claims WHERE what = ? AND claimant != ?"
        return bool(self._tables.execute(query, (digest(what), digest(claimant))).get)

    def placement(self, was: object) -> Placement | None:
        row = self._tables.execute(
            "SELECT subject, space, skipped FROM placements WHERE was = ?", (digest(was),)
        ).fetchone()
        return row and Placement(row[0], self._spaces[row[1]], row[2])

    def note_placement(self, was: object, placement: Placement) -> Placement:
        if placement.space not in self._numbers:
            self._numbers[placement.space] = len(self._spaces)
            self._spaces.append(placement.space)
        row = digest(was), placement.subject, self._numbers[placement.space], placement.skipped
        self._tables.execute("INSERT OR REPLACE INTO placements VALUES (?, ?, ?, ?)", row)
        return placement

    def subject(self, was: str) -> str:
        """Returns the id here. One that the files lack keeps its id, and so is found if another export brings it."""
        placement = self.placement(was)
        return placement.subject if placement else was

    def seq(self, origin: str, was: int) -> int | None:
        query = "SELECT seq FROM seqs WHERE origin = ? AND was = ?"
        seq: int | None = self._tables.execute(query, (digest(origin), was)).get if 0 < was < 2**63 else None
        return seq

    def is_copy(self, origin: str, seq: int) -> bool:
        return bool(self._tables.execute("SELECT 1 FROM seqs WHERE origin = ? AND seq = ?", (digest(origin), seq)).get)

    def note_seq(self, origin: str, was: int, seq: int) -> None:
        self._tables.execute("INSERT OR REPLACE INTO seqs VALUES (?, ?, ?)", (digest(origin), was, seq))


class Known(NamedTuple):
    """Something that this store has or had already."""

    outcome: Skipped
    seq: int  # Its episode here.


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportSession:
    """One run of an import of exports."""

    engine: Engine
    actor: str
    options: ImportOptions
    map: ImportMap
    count: Callable[[str, int], None]
    dry_run: bool

    @property
    def is_trusted(self) -> bool:
        """Whether the file may name anyone, so that everything goes back to where it was."""
        return self.options.users == "separate"

    def renamed(self, line: Line, actor: str) -> str:
        """Returns an actor's id here. The importing actor takes the place of the one whose export it is."""
        return self.actor if actor == line.export_of and not self.is_trusted else actor

    def takes_records_of(self, line: Line) -> bool:
        """Tells whether records and frames are imported. They cannot be moved, nor a person's become an agent's."""
        is_alike = (line.export_of or "").startswith(AGENT) == self.actor.startswith(AGENT)
        return self.options.space is None and (self.is_trusted or is_alike)

    def own_space_for(self, line: Line, space: str, author: str) -> str | None:
        """Returns the new space for what lay in an actor's own, or None if this import may not write there."""
        owner = self.renamed(line, owner_of(space) or "")
        is_agents_work = author == self.actor and author.startswith(AGENT) and space.startswith(PERSONAL)
        return own_space(owner) if self.is_trusted or owner == self.actor or is_agents_work else None


def mark_of(space: str, *what: object) -> str:
    """Returns the mark of a copy. Stores remember marks, so changing how they are made would double every copy."""
    return f"import:copy:{digest([space, *what])}"


def used_marks(view: View, marks: Iterable[str]) -> dict[str, RequestUse]:
    """Returns the episode that each mark was left on, for those that have been used."""
    return uses_of(view, _NOBODY, marks)


def leave_mark(work: UnitOfWork, mark: str, seq: int) -> None:
    """Records that the episode `seq` is the copy with this mark."""
    mark_used(work, _NOBODY, mark, seq)


def known_by(use: RequestUse) -> Known:
    """Tells what has become of something that an earlier import copied."""
    return Known("repeated" if use.subject else "erased", use.seq)


def find_original(view: View, links: Iterable[Link | None], space: str, *, is_theirs: bool = False) -> Known | None:
    """Finds something that this very store once exported, unless it is to be copied all the same.

    Another actor or space may take a copy, but not of what is erased. `links` are its episodes in the store that
    exported it and in the first store to write it. `is_theirs` says that the importing actor could have made that
    export.
    """
    for place, link in enumerate(dict.fromkeys(links)):
        if link is not None and holds(view.session, view.head, *link):
            if view.erased_among([link.seq]):
                return Known("erased", link.seq)
            [episode] = view.episodes([link.seq])
            if (is_theirs and place == 0) or episode.header.space == view.id_of(SPACE, space):
                return Known("repeated", link.seq)
    return None


def subject_for(view: View, was: str, kind: str, space: str) -> str:
    """Returns the id that a memory or a handoff gets here. It keeps its own, unless something else has it."""
    first = next(view.episodes_about(was), None) if is_opaque_id(was) else None
    is_free = first is None and is_opaque_id(was) and view.name_of(SPACE, was) is None
    is_itself = first is not None and (first.header.kind, first.header.space) == (kind, view.id_of(SPACE, space))
    return was if is_free or is_itself else other_name(space, was)


def other_name(space: str, name: str) -> str:
    """Returns a second name for something. It is the same each time, so an import that was stopped can carry on."""
    return digest([space, name])[:24]
