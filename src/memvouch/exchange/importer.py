"""Importing in two readings: the first checks every row, and only then does the second store any."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC
from typing import Self, cast, get_args

from memvouch.api.actor import Actor
from memvouch.api.store import Store
from memvouch.exchange.destination import Destination, Identified
from memvouch.exchange.entry import Entry, Row
from memvouch.exchange.readers import reader_for
from memvouch.exchange.report import BadRow, ImportReport
from memvouch.exchange.request_ids import RequestIds
from memvouch.exchange.source import Input, Source
from memvouch.exchange.times import DateOrder, as_iso
from memvouch.model.errors import Denied, InvalidInput, NotFound
from memvouch.model.requests import parse_remember

Progress = Callable[[int, int], None]  # How many rows are done, and of how many.

_ASKS_THE_STORE = ("space", "obligations", "derived_from")
_REMARKS = ("moved", "unlinked")  # Counted beside a row's outcome.


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportOptions:
    space: str | None
    encoding: str | None
    date_order: DateOrder | None
    skip_bad: bool

    def __post_init__(self) -> None:
        if self.date_order not in (None, *get_args(DateOrder)):
            raise InvalidInput("invalid_date_order", "There is no such order of day and month. Pass dmy or mdy.")


def import_files(
    store: Store,
    files: Input | Iterable[Input],
    *,
    actor: str,
    space: str | None = None,
    encoding: str | None = None,
    date_order: DateOrder | None = None,
    skip_bad: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> ImportReport:
    """Stores the memories in `files`, which are paths or binary streams, as `actor`.

    A bad row stops it before anything is stored, unless `skip_bad`. Running it again adds only what is new, and never
    what has been erased since.
    """
    options = ImportOptions(space=space, encoding=encoding, date_order=date_order, skip_bad=skip_bad)
    is_one = isinstance(files, str | os.PathLike) or hasattr(files, "read")
    with Importer(cast("Iterable[Input]", [files] if is_one else files), actor, options) as importer:
        importer.check(store)
        return importer.run(store, dry_run=dry_run, progress=progress)


class Importer:
    """The two steps of `import_files`, for a caller that creates its store only once the input has passed."""

    def __init__(self, files: Iterable[Input], actor: str, options: ImportOptions) -> None:
        self._actor = actor
        self._options = options
        self._space = options.space
        self._bad: dict[tuple[Source, str], BadRow] = {}
        self._rows_in_all = 0
        with ExitStack() as stack:
            self._sources = [stack.enter_context(closing(Source(file, options.encoding))) for file in files]
            self._closing = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.close()

    def check(self, store: Store) -> None:
        actor = store.handle(self._actor)
        actor.check({"text": "?", "space": self._space})
        for source in self._sources:
            with closing(RequestIds(self._space)) as ids:
                for place, content in self._rows(source):
                    try:
                        _check(content, actor, ids)
                        self._rows_in_all += 1
                    except (InvalidInput, Denied, NotFound) as error:
                        self._refuse(source, place, error)

    def run(self, store: Store, *, dry_run: bool = False, progress: Progress | None = None) -> ImportReport:
        counts = Counter[str]()

        def count(outcome: str, rows: int) -> None:
            counts[outcome] += rows
            if progress is not None:
                progress(counts.total() - sum(counts[remark] for remark in _REMARKS), self._rows_in_all)

        count("stored", 0)
        destination = Destination(store, self._actor, self._space, count, dry_run=dry_run)
        for source in self._sources:
            destination.store(self._identified(source, count))
        return ImportReport(**counts, bad=tuple(self._bad.values()), dry_run=dry_run)

    def _rows(self, source: Source) -> Iterator[Row]:
        for place, content in reader_for(source)(source):
            yield Row(place, self._with_options(content) if isinstance(content, Entry) else content)

    def _with_options(self, entry: Entry) -> Entry | InvalidInput:
        item = entry.item if self._space is None else entry.item | {"space": self._space}
        try:
            if isinstance(at := item.get("at"), str):
                item = item | {"at": as_iso(at, self._options.date_order)}
        except InvalidInput as error:
            return error
        return Entry(item, entry.updates, entry.original)

    def _identified(self, source: Source, count: Callable[[str, int], None]) -> Iterator[Identified]:
        with closing(RequestIds(self._space)) as ids:
            for place, content in self._rows(source):
                if (source, place) in self._bad:
                    continue
                if isinstance(content, InvalidInput):
                    raise content.at(f"{source.name} has changed since it was checked, at {place}")
                if isinstance(content, str):
                    count(content, 1)
                elif request_id := ids.assign(content):
                    yield request_id, content
                else:
                    count("repeated", 1)

    def _refuse(self, source: Source, place: str, error: InvalidInput | Denied | NotFound) -> None:
        where = f"{source.name}, {place}"
        if not self._options.skip_bad:
            next_step = "Nothing was imported. To import the other rows, pass --skip-bad."
            raise type(error)(error.code, f"{where}: {error.message}\n{next_step}") from None
        self._bad[source, place] = BadRow(place=where, code=error.code, message=error.message)


def _check(content: object, actor: Actor, ids: RequestIds) -> None:
    if isinstance(content, InvalidInput):
        raise content
    if isinstance(content, Entry):
        for item in (content.item, *content.updates):
            parse_remember(actor.id, item, UTC)
        if any(content.item.get(name) for name in _ASKS_THE_STORE):
            actor.check(content.item)
        ids.check(content.item)
