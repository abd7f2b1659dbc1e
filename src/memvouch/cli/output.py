"""Printing. Results go to standard output, and everything else to standard error.

Every value passes through `styled` or `as_json`, so stored text is never taken for markup or for an escape sequence.
"""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from typing import TypeVar

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from memvouch.cli.text import as_json, styled

T = TypeVar("T")

_UNWRAPPED = 1_000_000  # The width for a file or a pipe, where a line should stay whole for grep.
_ROWS_AT_ONCE = 200
_ID_WIDTH = 32  # Words up to this long are never broken, so that an id can be copied.


class Output:
    def __init__(self, *, as_json: bool = False) -> None:
        self.as_json = as_json
        self._results = Console(markup=False, emoji=False, highlight=False)
        self._notices = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)
        if not self._results.is_terminal:
            self._results.width = _UNWRAPPED

    # Results. Each takes the value for programs, and then what people see instead.

    def result(self, value: object, *lines: object) -> None:
        if self.as_json:
            self.json(value)
        else:
            self.lines(*lines)

    def record(self, value: object, fields: Mapping[str, object]) -> None:
        if self.as_json:
            self.json(value)
        else:
            self.fields(fields)

    def listing(
        self, values: Iterable[T], headers: Sequence[str], row: Callable[[T], Sequence[object]], *, empty: str
    ) -> None:
        """One JSON array, or a table. Either is printed as the values arrive."""
        if self.as_json:
            self._json_array(values)
        elif not self.table(headers, map(row, values)):
            self.notice(empty)

    def json(self, value: object) -> None:
        self.verbatim(self._encode(value) + "\n")

    def lines(self, *lines: object) -> None:
        for line in lines:
            self.show(styled(line))

    def fields(self, fields: Mapping[str, object]) -> None:
        """Names beside their values. Empty values are left out."""
        rows = [(styled(name, "dim"), text) for name, value in fields.items() if (text := styled(value))]
        self.table((), rows)

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> int:
        """Returns the number of rows. With none, it prints nothing."""
        count, remaining = 0, iter(rows)
        while page := [[styled(cell) for cell in row] for row in islice(remaining, _ROWS_AT_ONCE)]:
            table = Table(box=None, pad_edge=False, show_header=bool(headers) and not count, header_style="bold")
            for position, cells in enumerate(zip(*page, strict=True)):
                header = headers[position] if headers else ""
                widest = max(cell_len(header), *(cell.cell_len for cell in cells))
                is_last = position == len(page[0]) - 1
                table.add_column(header, overflow="fold", no_wrap=widest <= _ID_WIDTH and not is_last)
            for row in page:
                table.add_row(*row)
            self.show(table)
            count += len(page)
        return count

    def show(self, renderable: RenderableType) -> None:
        """For layouts of a command's own, which must be built from `styled` values."""
        with self._results.capture() as captured:
            self._results.print(renderable)
        self.verbatim("".join(line.rstrip(" ") + "\n" for line in captured.get().removesuffix("\n").split("\n")))

    def verbatim(self, text: str) -> None:
        """Only for text that holds nothing that a user stored."""
        sys.stdout.write(text)
        sys.stdout.flush()

    # Everything else

    def notice(self, message: str, *, style: str = "", end: str = "\n") -> None:
        self._notices.print(styled(message, style), end=end)

    def error(self, heading: str, message: str) -> None:
        self._notices.print(Text.assemble(styled(heading, "bold red"), ": ", styled(message)))

    def working(self, activity: str) -> AbstractContextManager[object]:
        """A spinner on a terminal, for work that cannot say how far it has come."""
        return self._notices.status(activity, spinner="line") if self._notices.is_terminal else nullcontext()

    @contextmanager
    def progress(self, activity: str) -> Iterator[Callable[[int, int], None]]:
        """A bar on a terminal, and nothing elsewhere. Call what it yields with how many are done, and of how many."""
        if not self._notices.is_terminal:
            yield lambda done, total: None
            return
        from rich import progress

        columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
        with progress.Progress(
            activity, *columns, console=self._notices, transient=True, redirect_stdout=False, refresh_per_second=4
        ) as bar:
            task = bar.add_task(activity, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total or None)

    @contextmanager
    def showing_warnings(self) -> Iterator[None]:
        logger, handler = logging.getLogger("memvouch"), _Notices(self)
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)

    def _json_array(self, values: Iterable[object]) -> None:
        opening = "[\n"
        for value in values:
            sys.stdout.write(opening + self._encode(value))
            opening = ",\n"
        self.verbatim("[]\n" if opening == "[\n" else "\n]\n")

    def _encode(self, value: object) -> str:
        return as_json(value, ascii_only=not self._results.encoding.startswith("utf"))


class _Notices(logging.Handler):
    def __init__(self, out: Output) -> None:
        super().__init__(logging.WARNING)
        self._out = out

    def emit(self, record: logging.LogRecord) -> None:
        self._out.notice(record.getMessage(), style="yellow")
