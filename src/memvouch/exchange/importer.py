"""Importing in two readings: the first checks every row, and only then does the second store any."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import UTC
from itertools import groupby
from typing import Self, TypeVar, cast, get_args

from memvouch.api.store import Store
from memvouch.exchange.destination import Count, Destination, Identified
from memvouch.exchange.documents import Documents
from memvouch.exchange.entry import Content, Entry, LeftOut, Passage
from memvouch.exchange.inputs import Input, Inputs
from memvouch.exchange.options import Format, ImportOptions, Users
from memvouch.exchange.report import MOST_LISTED, BadRow, ImportReport
from memvouch.exchange.request_ids import RequestIds
from memvouch.exchange.rows import Rows
from memvouch.exchange.scratch import scratch
from memvouch.exchange.times import DateOrder
from memvouch.model.checks import check_text
from memvouch.model.errors import Denied, InvalidInput, MemvouchError, NotFound
from memvouch.model.ids import own_space
from memvouch.model.requests import parse_remember

T = TypeVar("T", Entry, Passage)
Progress = Callable[[int, int], None]  # How many rows are done, and of how many.

_ASKS_THE_STORE = ("space", "obligations", "derived_from")
_REMARKS = ("moved", "unlinked", "removed")  # Counted beside the rows' outcomes.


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
    dry_run: bool = False,
    progress: Progress | None = None,
) -> ImportReport:
    """Stores the memories in `files`, which are paths (of files, folders or zip archives) or binary streams.

    A bad row stops it before anything is stored, unless `skip_bad`. Running it again adds only what is new, and never
    what has been erased since.
    """
    options = ImportOptions(
        space=space, format=format, encoding=encoding, date_order=date_order, columns=columns or {}, users=users,
        skip_bad=skip_bad,
    )  # fmt: skip
    is_one = isinstance(files, str | os.PathLike) or hasattr(files, "read")
    with Importer(cast("Iterable[Input]", [files] if is_one else files), actor, options) as importer:
        importer.check(store)
        return importer.run(store, dry_run=dry_run, progress=progress)


class Importer:
    """The two steps of `import_files`, for a caller that creates its store only once the input has passed."""

    def __init__(self, files: Iterable[Input], actor: str, options: ImportOptions) -> None:
        self._actor = actor
        self._options = options
        self._inputs = Inputs(files, options)
        self._files: list[Rows] = []
        self._bad = scratch("bad (file INTEGER, row INTEGER, PRIMARY KEY (file, row))")
        self._bad_counts = Counter[Rows]()
        self._bad_rows: list[BadRow] = []
        self._rows_in_all = 0
        self._first_user: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._inputs.close()
        self._bad.close()

    def check(self, store: Store, on_bad: Callable[[BadRow], None] = lambda row: None) -> None:
        store.handle(self._actor).check({"text": "?", "space": self._options.space})
        self._files = [Rows(source) for source in self._inputs.sources]
        for rows in self._files:
            with closing(RequestIds(self._options.space)) as ids:
                for number, (place, content) in enumerate(rows):
                    where = f"{rows.source.name}, {place}"
                    self._check_user(content, where)
                    try:
                        self._check(store, content, ids)
                        self._rows_in_all += 1
                    except (InvalidInput, Denied, NotFound) as error:
                        on_bad(self._refuse(rows, number, where, error))

    def run(self, store: Store, *, dry_run: bool = False, progress: Progress | None = None) -> ImportReport:
        counts = Counter[str]()

        def count(outcome: str, rows: int) -> None:
            counts[outcome] += rows
            if progress is not None:
                progress(counts.total() - sum(counts[remark] for remark in _REMARKS), self._rows_in_all)

        count("stored", 0)
        for rows in self._files:
            if not rows.is_document:
                for actor, entries in groupby(self._identified(rows, count), lambda pair: self._writer_of(pair[1])):
                    Destination(store, actor, self._options.space, count, dry_run=dry_run).store(entries)
        if files := [rows for rows in self._files if rows.is_document]:
            self._store_documents(store, files, count, dry_run=dry_run)
        return ImportReport(
            left_out={reason: counts.pop(reason) for reason in get_args(LeftOut) if reason in counts},
            bad=self._bad_counts.total(),
            bad_rows=tuple(self._bad_rows),
            unread_files=tuple(self._inputs.unread),
            notes=tuple(f"{source.name}: {note}" for source in self._inputs.sources for note in source.notes),
            dry_run=dry_run,
            **counts,
        )

    def _store_documents(self, store: Store, files: list[Rows], count: Count, *, dry_run: bool) -> None:
        space = self._options.space or own_space(self._actor)
        with closing(Documents(store, self._actor, space, count, dry_run=dry_run)) as documents:
            for rows in files:
                if rows.source.path is not None:
                    passages = self._sound(rows, Passage, count)
                    documents.expect(rows.source.path, passages, is_whole=rows not in self._bad_counts)
            passages = (passage for rows in files for passage in self._sound(rows, Passage, count))
            Destination(store, self._actor, space, count, dry_run=dry_run).store(documents.entries(passages))
            documents.settle()

    def _identified(self, rows: Rows, count: Count) -> Iterator[Identified]:
        with closing(RequestIds(self._options.space)) as ids:
            for entry in self._sound(rows, Entry, count):
                if request_id := ids.assign(entry):
                    yield request_id, entry
                else:
                    count("repeated", 1)

    def _sound(self, rows: Rows, kind: type[T], count: Count) -> Iterator[T]:
        is_bad = "SELECT 1 FROM bad WHERE file = ? AND row = ?"
        for number, (place, content) in enumerate(rows):
            if rows in self._bad_counts and self._bad.execute(is_bad, (id(rows), number)).get:
                continue
            if isinstance(content, InvalidInput):
                raise content.at(f"{rows.source.name} has changed since it was checked, at {place}")
            if isinstance(content, str):
                count(content, 1)
            elif isinstance(content, kind):
                yield content

    def _writer_of(self, entry: Entry) -> str:
        return entry.user if entry.user and self._options.users == "separate" else self._actor

    def _check(self, store: Store, content: Content, ids: RequestIds) -> None:
        if isinstance(content, InvalidInput):
            raise content
        if isinstance(content, Passage):
            check_text(content.text, "The passage")
        elif isinstance(content, Entry):
            actor = store.handle(self._writer_of(content))
            for item in (content.item, *content.updates):
                parse_remember(actor.id, item, UTC)
            if any(content.item.get(name) for name in _ASKS_THE_STORE):
                actor.check(content.item)
            ids.check(content.item)

    def _check_user(self, content: Content, where: str) -> None:
        """Several people's memories are never mixed, or spread over other actors, without a word from the user."""
        if isinstance(content, Entry) and content.user is not None and self._options.users is None:
            self._first_user = self._first_user or content.user
            if content.user != self._first_user:
                raise InvalidInput(
                    "several_users",
                    f"{where}: This has another user_id than the rows before it. Pass --users separate to store each "
                    "as the actor of that name, or --users together to store all as yours.\nNothing was imported.",
                )

    def _refuse(self, rows: Rows, number: int, where: str, error: MemvouchError) -> BadRow:
        if not self._options.skip_bad:
            next_step = "Nothing was imported. To import the other rows, pass --skip-bad."
            raise type(error)(error.code, f"{where}: {error.message}\n{next_step}") from None
        row = BadRow(place=where, code=error.code, message=error.message)
        self._bad.execute("INSERT INTO bad VALUES (?, ?)", (id(rows), number))
        self._bad_counts[rows] += 1
        if len(self._bad_rows) < MOST_LISTED:
            self._bad_rows.append(row)
        return row
