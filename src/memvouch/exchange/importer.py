"""Imports files in two passes: the first checks every row, and only then does the second store any."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import UTC
from itertools import chain, groupby
from typing import Self, TypeVar, cast, get_args

from msgspec.structs import replace

from memvouch.api.store import Store
from memvouch.exchange.conversations import in_order, with_keyed_thread
from memvouch.exchange.copying.copier import copy_lines
from memvouch.exchange.copying.lines import Line, MemoryLine, SpaceLine
from memvouch.exchange.copying.session import ImportMap, ImportSession
from memvouch.exchange.destination import Destination, ImportRun
from memvouch.exchange.documents import Documents, first_request_id
from memvouch.exchange.engine_calls import engine_of
from memvouch.exchange.entry import Content, ImportItem, LeftOut, Passage, items_of
from memvouch.exchange.inputs import Input, Inputs
from memvouch.exchange.options import Format, ImportOptions, Users
from memvouch.exchange.owners import Owners
from memvouch.exchange.readers.converted import Converter, UnreadableDocument
from memvouch.exchange.request_ids import Identified, RequestIds
from memvouch.exchange.rows import Rows
from memvouch.exchange.scratch import scratch
from memvouch.exchange.times import DateOrder
from memvouch.types.checks import check_flag, check_text
from memvouch.types.errors import Denied, InvalidInput, MemvouchError, NotFound
from memvouch.types.ids import check_actor_id, own_space
from memvouch.types.reports import Progress
from memvouch.types.requests import parse_remember
from memvouch.types.value import Value

MOST_LISTED = 1000
MOST_AWAITED = 5000  # By default an import waits for so many memories' vectors, which take up to a minute or so.

T = TypeVar("T", bound=ImportItem | Passage | Line)

_NAMED_IN_ERROR = 5
_ASKS_THE_STORE = ("space", "obligations", "derived_from")
# These are counted beside the rows' outcomes.
_EXTRA_COUNTS = ("alike", "undated", "moved", "masked", "removed", "updated", "missing", "memberships", "policies")
_NEED_TRUST = ("moved", "memberships", "other_records")


class BadRow(Value, frozen=True, kw_only=True):
    """A row that an import skipped because it cannot be stored.

    Attributes:
        place: The file and the line, such as `notes.csv, line 14`.
        code: The code of the error, such as `ambiguous_date`.
        message: What is wrong with the row, and how to correct it.
    """

    place: str
    code: str
    message: str


class ImportReport(Value, frozen=True, kw_only=True):
    """What an import did with each row or, in a dry run, what it would do.

    Everything that was read is in exactly one of the counts from `stored` to `bad`.

    Attributes:
        stored: Rows that were written as a memory, or as a version of one.
        records: Agents' records that were stored from an export, such as the stages of a turn.
        frames: Frames that were stored from an export.
        outcomes: Outcomes that were stored from an export.
        merged: Facts that the store held already, in these words or others.
        repeated: Rows that were imported before, or were exported from this very store.
        erased: Rows that were imported before and erased since, or were made from something that was.
        left_out: What the files hold beside memories, counted by reason, such as `tool_use`.
        bad: Rows that were skipped under `skip_bad`, and documents that could not be read.
        removed: Passages that were erased because their file no longer has them.
        updated: Passages imported before that took a new date, page or front matter from their file.
        missing: Passages that were kept although their file has gone, is empty or was read only in part.
        alike: Stored rows that have the words and the day of a row imported before, but other values.
        undated: Stored or merged rows that had no date, and so took the time of the import.
        moved: Stored memories that went to the actor's own space, because the actor may not write the original one.
        masked: Versions and records of an export in which this store's redaction masked more.
        vectors_pending: The store's memories that are found only by their words so far, since they await the model.
        bad_rows: The first 1,000 bad rows.
        unread_files: Files in a folder or an archive that were passed over.
        notes: What had to be worked out about a file, such as its encoding and its columns.
        dry_run: Whether this was a dry run, which stores nothing.
    """

    stored: int = 0
    records: int = 0
    frames: int = 0
    outcomes: int = 0
    merged: int = 0
    repeated: int = 0
    erased: int = 0
    left_out: Mapping[str, int] = {}
    bad: int = 0
    removed: int = 0
    updated: int = 0
    missing: int = 0
    alike: int = 0
    undated: int = 0
    moved: int = 0
    masked: int = 0
    vectors_pending: int = 0
    bad_rows: tuple[BadRow, ...] = ()
    unread_files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    dry_run: bool = False


def import_files(
    store: Store,
    files: Input | Iterable[Input],
    *,
    actor: str,
    space: str | None = None,
    format: Format | None = None,
    encoding: str | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
    users: Users | None = None,
    skip_bad: bool = False,
    prune: bool = False,
    dry_run: bool = False,
    wait: bool | None = None,
    progress: Progress | None = None,
) -> ImportReport:
    """Stores the memories in files, folders, zip archives or streams.

    Every row of every file is checked before any is stored. Importing again adds only what is new, and never what has
    been erased since.

    Messages and documents are stored first, and can be searched by their words at once. Their vectors follow: before
    the call returns if there are up to 5,000, and otherwise in the background while this or a later store is open.

    Args:
        store: The store to import into.
        files: A path, a binary stream, or several of either.
        actor: The id of the actor who imports.
        space: The space for everything, whatever the rows say.
        format: The format of every file. By default, each file's content tells.
        encoding: The encoding of files that have no byte-order mark, such as `cp1250`. By default it is detected.
        date_order: How to read a date such as `03/04/2025`, where the file's other dates do not settle it.
        columns: The column that holds each field, as in `{"text": "Comment"}`. An empty name means that none does.
        users: `separate` stores each row as the actor that its `user_id` names, and `together` stores all as `actor`.
        skip_bad: Whether to report bad rows and import the others, in place of raising at the first.
        prune: Whether to erase the passages of files that have gone from an imported folder, or are now empty.
        dry_run: Whether only to check and count.
        wait: Whether to wait for the vectors, however many or few they are.
        progress: Is called with the number of rows done so far, and the number in all.

    Returns:
        What became of the rows.

    Raises:
        InvalidInput: If an option is wrong, a file cannot be read, a row is bad, or there is nothing to import
            or to remove. The message names the line.
        Denied: If the actor may not write a space that is named.
        NotFound: If a space, or a memory that a row derives from, does not exist.
    """
    options = ImportOptions(
        space=space, format=format, encoding=encoding, date_order=date_order, columns=columns or {}, users=users,
        skip_bad=skip_bad, prune=prune,
    )  # fmt: skip
    is_one = isinstance(files, str | os.PathLike) or hasattr(files, "read")
    wait = None if wait is None else check_flag(wait, "wait")
    with Importer(cast("Iterable[Input]", [files] if is_one else files), actor, options) as importer:
        importer.check(store)
        report = importer.run(store, dry_run=dry_run, progress=progress)
    if dry_run:
        return report
    backfill = engine_of(store).catalog.backfill
    if wait or (wait is None and report.vectors_pending <= MOST_AWAITED):
        backfill.fill_all()
    elif wait is None and backfill.count(importer.began_after) <= MOST_AWAITED:  # A large import came before this one.
        backfill.fill_all(after=importer.began_after)
    if pending := backfill.count():
        backfill.carry_on()
    return replace(report, vectors_pending=pending)


class Importer:
    """Runs the two passes of `import_files` apart, for a caller that creates its store only once the input is good."""

    def __init__(self, files: Iterable[Input], actor: str, options: ImportOptions) -> None:
        self._actor = actor
        self._options = options
        self._inputs = Inputs(files, options)
        self._files: list[Rows] = []
        self._bad = scratch("bad (file INTEGER, row INTEGER, PRIMARY KEY (file, row))")
        self._bad_counts = Counter[Rows]()
        self._bad_rows: list[BadRow] = []
        self._rows_in_all = 0
        self._owners = Owners(actor, options)
        self._kinds: set[tuple[Rows, type]] = set()  # What each file holds, which spares reading it for anything else.
        self._left_out = Counter[str]()
        self._spaces: list[SpaceLine] = []
        self.began_after = 0  # The ledger's last seq before `run`.
        self._refusal: MemvouchError | None = None  # For the first bad row, unless bad rows are skipped.
        self.has_memories = False  # Whether `check` found any, even if they are stored already or have expired.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._inputs.close()
        self._bad.close()

    def check(self, store: Store, on_bad: Callable[[BadRow], None] = lambda row: None) -> None:
        """Checks every row. A bad one raises or, with `skip_bad`, is passed to `on_bad`."""
        store.handle(self._actor).check({"text": "?", "space": self._options.space})
        with closing(Converter()) as converter:
            self._files = [Rows(source, converter) for source in self._inputs.sources]
        for rows in self._files:
            with closing(RequestIds(self._options.space)) as ids:
                for number, (place, content) in enumerate(rows):
                    where = f"{rows.source.name}, {place}"
                    if isinstance(content, ImportItem):
                        self._owners.see(content, where)
                    try:
                        self._check(store, content, ids)
                    except (InvalidInput, Denied, NotFound) as error:
                        self._refuse(rows, number, where, error, on_bad)
                    else:
                        self._accept(rows, content)
                    if self._refusal and self.has_memories:
                        raise _with_advice(self._refusal, " To import the rest, pass --skip-bad.")
        if self._refusal:
            raise _with_advice(self._refusal, "")

    def run(self, store: Store, *, dry_run: bool = False, progress: Progress | None = None) -> ImportReport:
        """Stores the rows that passed `check`: exports first, then plain rows, then documents.

        It leaves the vectors that can wait to its caller.
        """
        counts, engine = Counter[str](), engine_of(store)
        self.began_after = engine.ledger.seen.seq

        def count(outcome: str, rows: int) -> None:
            counts[outcome] += rows
            if progress is not None:
                progress(counts.total() - sum(counts[name] for name in _EXTRA_COUNTS), self._rows_in_all)

        for reason, rows_left_out in {"stored": 0, **self._left_out}.items():
            count(reason, rows_left_out)
        run = ImportRun(store=store, space=self._options.space, count=count, dry_run=dry_run)
        notes = self._store_exports(run)
        for rows in self._files:
            if not rows.is_document:
                self._store_entries(run, rows)
        if (files := [rows for rows in self._files if rows.is_document]) or self._inputs.folders:
            notes += self._store_documents(run, files)
        needs_trust = any(counts[name] > self._left_out[name] for name in _NEED_TRUST)  # Readers leave some out too.
        if needs_trust and self._options.users is None and run.space is None:
            notes.append("Some of the export is others' to decide. To put it all back, pass --users separate.")
        notes += [f"{source.name}: {note}" for source in self._inputs.sources for note in source.notes]
        if not (self.has_memories or counts["removed"]):
            raise self._nothing_found(notes)
        return ImportReport(
            left_out={reason: counts.pop(reason) for reason in get_args(LeftOut) if counts[reason]},
            bad=self._bad_counts.total(),
            vectors_pending=0 if dry_run else engine.catalog.backfill.count(),
            bad_rows=tuple(self._bad_rows),
            unread_files=tuple(self._inputs.unread),
            notes=(*notes, *self._owners.notes()),
            dry_run=dry_run,
            **+counts,
        )

    def _store_exports(self, run: ImportRun) -> list[str]:
        def read(kind: type[T]) -> list[Iterator[T]]:
            return [self._good_rows(rows, kind) for rows in self._files if (rows, kind) in self._kinds]

        with closing(ImportMap()) as id_map:
            session = ImportSession(
                engine=engine_of(run.store), actor=self._actor, options=self._options, map=id_map, count=run.count,
                dry_run=run.dry_run,
            )  # fmt: skip
            return copy_lines(session, self._spaces, read)

    def _store_entries(self, run: ImportRun, rows: Rows) -> None:
        identified = in_order(self._identified(run, rows))
        for actor, entries in groupby(identified, lambda each: self._owners.actor_for(each.entry)):
            Destination(run, actor, self._owners.earlier_actor_for(actor)).store(entries)

    def _store_documents(self, run: ImportRun, files: list[Rows]) -> list[str]:
        with closing(Documents(run, self._actor, self._inputs.folders, prune=self._options.prune)) as documents:
            for rows in files:
                if rows.source.path is not None:
                    passages = self._good_rows(rows, Passage)
                    documents.expect(rows.source.path, passages, is_whole=rows not in self._bad_counts)
            documents.compare()
            entries = (documents.entries(rows.source.path, self._good_rows(rows, Passage)) for rows in files)
            Destination(run, self._actor).store(chain.from_iterable(entries))
            return documents.settle()

    def _identified(self, run: ImportRun, rows: Rows) -> Iterator[Identified]:
        with closing(RequestIds(self._options.space)) as ids:
            for entry in self._good_rows(rows, ImportItem):
                if identified := ids.assign(entry):
                    if entry.former_passage:
                        former = first_request_id(run.store, run.space or own_space(self._actor), entry.former_passage)
                        identified = identified._replace(former_ids=(*identified.former_ids, former))
                    yield identified._replace(entry=self._owners.labelled(with_keyed_thread(run.store, entry)))
                else:
                    run.count("repeated", 1)

    def _good_rows(self, rows: Rows, kind: type[T]) -> Iterator[T]:
        """Reads a file again, and yields its rows of one kind that passed the check."""
        is_bad = "SELECT 1 FROM bad WHERE file = ? AND row = ?"
        for number, (place, content) in enumerate(rows if (rows, kind) in self._kinds else ()):
            if rows in self._bad_counts and self._bad.execute(is_bad, (id(rows), number)).get:
                continue
            if isinstance(content, InvalidInput):
                raise content.at(f"{rows.source.name} has changed since it was checked, at {place}")
            if isinstance(content, kind):
                yield content

    def _accept(self, rows: Rows, content: Content) -> None:
        self._kinds.add((rows, type(content)))
        if isinstance(content, SpaceLine):
            self._spaces.append(content)
        else:
            self._rows_in_all += 1
        if isinstance(content, str):
            self._left_out[content] += 1
        self.has_memories |= not isinstance(content, str) or content == "expired"

    def _check(self, store: Store, content: Content, ids: RequestIds) -> None:
        if isinstance(content, InvalidInput):
            raise content
        if isinstance(content, Passage):
            check_text(content.text, "The passage")
        elif isinstance(content, SpaceLine):
            store.handle(self._actor).check({"text": "?", "obligations": content.policy.obligations})
        elif isinstance(content, MemoryLine):
            for item in items_of(content):
                parse_remember(self._actor, item, UTC)
        elif isinstance(content, ImportItem):
            actor = store.handle(self._owners.actor_for(content))
            if content.is_from_mem0 and content.user:  # A later row may yet make it an actor.
                check_actor_id(content.user)
            parse_remember(actor.id, self._owners.labelled(content).item, UTC)
            if any(content.item.get(name) for name in _ASKS_THE_STORE):
                actor.check(content.item)
            ids.check(content.item)

    def _refuse(
        self, rows: Rows, number: int, where: str, error: MemvouchError, on_bad: Callable[[BadRow], None]
    ) -> None:
        if not self._options.skip_bad and not isinstance(error, UnreadableDocument):
            self._refusal = self._refusal or error.at(where)
            return
        row = BadRow(place=where, code=error.code, message=error.message)
        self._bad.execute("INSERT INTO bad VALUES (?, ?)", (id(rows), number))
        self._bad_counts[rows] += 1
        if len(self._bad_rows) < MOST_LISTED:
            self._bad_rows.append(row)
        on_bad(row)

    def _nothing_found(self, notes: list[str]) -> InvalidInput:
        for row in self._bad_rows[:1]:
            return InvalidInput(row.code, f"{row.place}: {row.message}\nNothing was imported.")
        left_out = [f"Left out, {reason.replace('_', ' ')}: {count:,}" for reason, count in self._left_out.items()]
        unread = [f"{name}: Not read." for name in self._inputs.unread[:_NAMED_IN_ERROR]]
        cause = f"{', '.join(self._inputs.names[:_NAMED_IN_ERROR]) or 'The input'}: Found no memories to import."
        next_step = "Name files that hold notes, rows or chats. memvouch import --help lists the formats."
        lines = (f"{cause} {next_step}", *notes[:_NAMED_IN_ERROR], *left_out, *unread)
        return InvalidInput("nothing_to_import", "\n".join(lines))


def _with_advice(error: MemvouchError, advice: str) -> MemvouchError:
    return type(error)(error.code, f"{error.message}\nNothing was imported.{advice}")
