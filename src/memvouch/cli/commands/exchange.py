"""The commands that import memories from files, and export them."""

import io
import sys
from collections.abc import Iterator
from typing import IO, Annotated, cast

from msgspec.structs import replace
from typer import Argument, Option

from memvouch import exchange
from memvouch._util.plurals import counted
from memvouch.api.store import Store
from memvouch.cli.arguments import STANDARD_INPUT, DryRun, standard_input
from memvouch.cli.invocation import Invocation
from memvouch.cli.output import visible
from memvouch.cli.projects import Project, space_meant
from memvouch.cli.registry import Commands, described_by
from memvouch.exchange import BadRow, ImportReport
from memvouch.exchange.engine_calls import engine_of
from memvouch.exchange.exporter import ExportFormat
from memvouch.exchange.importer import Importer
from memvouch.exchange.options import Format, ImportOptions, Users
from memvouch.exchange.times import DateOrder
from memvouch.index.backfill import QUICKLY_FILLED
from memvouch.types.errors import InvalidInput, not_remote

_FILES_NAMED = 10
_CARRYING_ON = "To finish search by meaning, run `memvouch maintain`. A running server does so by itself."
_REMARKS = {
    "records": "Agents' records",
    "frames": "Frames",
    "outcomes": "Outcomes",
    "merged": "Merged with a fact already here",
    "removed": "Erased, no longer in their file",
    "updated": "Given a new date, page or front matter",
    "missing": "Kept, though missing from their file",
    "repeated": "Skipped, stored before",
    "erased": "Skipped, erased since an earlier import",
    "bad": "Skipped, bad",
    "alike": "With the words of an earlier row, but other values",
    "undated": "Dated now, as the file gives no date",
    "moved": "Put in your own space, as you may not write theirs",
    "masked": "Masked further by this store's redaction",
    "vectors_pending": "Found only by their words so far",
}


def register(app: Commands) -> None:
    app.add(import_files, "import")
    app.add(export)


@described_by(exchange.import_files, files=None)
def import_files(
    cli: Invocation,
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Files, folders or zip archives. Pass - to read standard input.")
    ],
    space: Annotated[str | None, Option("--space", metavar="SPACE")] = None,
    project: Project = None,
    format: Annotated[
        Format | None, Option(metavar="KIND", help="Give json, csv, markdown, text, pdf, docx or html.")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="FIELD=NAME", help="Where a field is, as in text=Comment.")
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME")] = None,
    date_order: Annotated[DateOrder | None, Option(metavar="dmy|mdy|ymd")] = None,
    users: Annotated[Users | None, Option(metavar="separate|together")] = None,
    skip_bad: Annotated[bool, Option("--skip-bad")] = False,
    prune: Annotated[bool, Option("--prune")] = False,
    dry_run: DryRun = False,
    wait: Annotated[bool, Option("--wait/--no-wait", help="With --no-wait, end as soon as it can be searched.")] = True,
) -> None:
    """Store the memories in notes, documents, tables, JSON and chat exports.

    It reads JSON Lines, JSON, CSV, TSV, Markdown, text, ChatGPT, Claude and WhatsApp exports, Claude Code transcripts,
    mem0 dumps and the MCP memory server's file. Every row is checked first. Running it again adds only what is new,
    and never what has been erased.
    """

    def list_bad(row: BadRow) -> None:
        cli.out.notice(f"Skipped {row.place} [{row.code}]: {row.message}", style="yellow")

    if cli.is_remote:
        raise not_remote("Importing")
    inputs = [standard_input() if name == STANDARD_INPUT else name for name in files]
    space = space_meant(cli, space, project)
    options = ImportOptions(
        space=space, format=format, encoding=encoding, date_order=date_order, columns=_columns(column or []),
        users=users, skip_bad=skip_bad, prune=prune,
    )  # fmt: skip
    with Importer(inputs, cli.options.actor, options) as importer:
        with cli.out.working("Checking"):
            importer.check(cli.store("temporary"), list_bad)
        store = cli.store("create" if importer.has_memories and not dry_run else "temporary")
        space_meant(cli, None, project)  # A store that was created just now lacks the project's space.
        try:
            with cli.out.progress("Importing") as progress:
                report = importer.run(store, dry_run=dry_run, progress=progress)
        except BaseException:
            if importer.has_memories:
                cli.out.notice("The import stopped. What it stored is kept: run it again to carry on.")
            raise
    for note in (*report.notes, *(f"{name}: Not read." for name in report.unread_files[:_FILES_NAMED])):
        cli.out.notice(note)
    if wait and not dry_run:
        report = replace(report, vectors_pending=_embed(cli, store, report))
    cli.out.result(report, *_summary(report))
    if report.vectors_pending:
        cli.out.notice(_CARRYING_ON)


def _embed(cli: Invocation, store: Store, report: ImportReport) -> int:
    """Makes the vectors that the import has left, and returns how many are still missing."""
    backfill = engine_of(store).catalog.backfill
    if report.vectors_pending > QUICKLY_FILLED:
        cli.out.notice(
            "Everything is stored. You can search now, by words. Search by meaning follows, "
            "your own and the newest messages first. It is safe to stop this with Ctrl-C."
        )
    try:
        with cli.out.progress("Embedding") as progress:
            backfill.fill_all(progress)
    except BaseException:
        cli.out.notice(f"Everything is imported. {_CARRYING_ON}")
        raise
    return backfill.count()


@described_by(exchange.export_file)
def export(
    cli: Invocation,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write a file that only you can read.")
    ] = None,
    format: Annotated[ExportFormat | None, Option(metavar="KIND")] = None,
    namespaces: Annotated[
        list[str] | None, Option("--namespace", metavar="A.B", help="Pass none if there are none.")
    ] = None,
) -> None:
    """Print all of an actor's data, as JSON Lines that import again.

    That is their own space, what they wrote elsewhere and what is about them, with every version and receipt, and
    their turns, frames and outcomes. CSV and Markdown have the current version of each memory.
    """
    if cli.is_remote:
        raise not_remote("Exporting a file")
    file = _standard_output() if output in (None, STANDARD_INPUT) else output
    count = exchange.export_file(
        cli.store(), file, actor=cli.options.actor, format=format, namespaces=namespaces or None
    )
    sys.stdout.flush()
    cli.out.notice(f"Exported {counted(count)} for {cli.options.actor!r}.")


def _columns(choices: list[str]) -> dict[str, str]:
    if not all("=" in choice for choice in choices):
        raise InvalidInput("invalid_column", "--column needs a field and a name. Write it as --column text=Comment.")
    return {field: name for field, _, name in (choice.partition("=") for choice in choices)}


def _summary(report: ImportReport) -> Iterator[str]:
    yield f"{'Would import' if report.dry_run else 'Imported'} {counted(report.stored)}."
    counts = {remark: getattr(report, name) for name, remark in _REMARKS.items()}
    counts |= {f"Left out, {reason.replace('_', ' ')}": count for reason, count in report.left_out.items()}
    counts["Files not read"] = len(report.unread_files)
    yield from (f"{remark}: {count:,}" for remark, count in counts.items() if count)


def _standard_output() -> IO[bytes]:
    return cast("IO[bytes]", _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer


class _Terminal(io.RawIOBase):
    """Writes to a terminal with control characters spelled out, since CSV and Markdown hold stored text as it is."""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        return sys.stdout.write(visible(data.decode()))
