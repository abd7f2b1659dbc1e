"""Bringing memories in from files, and taking them out."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from memvouch.cli.arguments import STANDARD_INPUT, DryRun, argument, flag, option, standard_input
from memvouch.cli.invocation import Invocation
from memvouch.cli.registry import Commands
from memvouch.cli.text import as_json, counted
from memvouch.exchange import Importer, ImportOptions, ImportReport, export_lines
from memvouch.exchange.times import DateOrder
from memvouch.model.errors import InvalidInput

_REMARKS = {
    "merged": "Merged with a fact already here",
    "repeated": "Skipped, stored before",
    "erased": "Skipped, erased since an earlier import",
    "expired": "Skipped, expired",
    "other_records": "Skipped, records that are not memories",
    "moved": "Put in your own space, as you may not write theirs",
    "unlinked": "Derived from a memory that is not here",
}


def register(app: Commands) -> None:
    app.add(import_files, "import")
    app.add(export)


def import_files(
    cli: Invocation,
    files: Annotated[list[str], argument("FILE...", "JSON Lines; - reads standard input.")],
    space: Annotated[str | None, option("SPACE", "Put everything in this space.", "--space")] = None,
    encoding: Annotated[str | None, option("NAME", "For files that are not Unicode, such as cp1252.")] = None,
    date_order: Annotated[DateOrder | None, option("dmy|mdy", "How to read a date like 03/04/2025.")] = None,
    skip_bad: Annotated[bool, flag("--skip-bad", "List the bad lines, and import the others.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Store the memories in files of JSON Lines.

    Every line is checked first. Running it again adds only what is new, and never what has been erased.
    """
    inputs = [standard_input() if name == STANDARD_INPUT else name for name in files]
    options = ImportOptions(space=space, encoding=encoding, date_order=date_order, skip_bad=skip_bad)
    with Importer(inputs, cli.options.actor, options) as importer:
        with cli.out.working("Checking"):
            importer.check(cli.store("pretend"))
        store = cli.store("pretend" if dry_run else "create")
        try:
            with cli.out.progress("Importing") as progress:
                report = importer.run(store, dry_run=dry_run, progress=progress)
        except BaseException:
            cli.out.notice("The import stopped. What it stored is kept: run it again to carry on.")
            raise
    for row in report.bad:
        cli.out.notice(f"Skipped {row.place} [{row.code}]: {row.message}", style="yellow")
    cli.out.result(report, *_summary(report))


def export(
    cli: Invocation,
    output: Annotated[str | None, option("FILE", "Write a file that only you can read.", "--output", "-o")] = None,
) -> None:
    """Print all of an actor's data, as JSON Lines that import again.

    That is their own space, what they wrote elsewhere and what is about them, with every version and receipt.
    """
    lines = list(export_lines(cli.store(), cli.options.actor))
    if output is None or output == STANDARD_INPUT:
        for line in lines:
            cli.out.json(line)
    else:
        _write_privately(Path(output), lines)
    cli.out.notice(f"Exported {counted(len(lines), 'line')} for {cli.options.actor!r}.")


def _summary(report: ImportReport) -> Iterator[str]:
    yield f"{'Would import' if report.dry_run else 'Imported'} {counted(report.stored)}."
    counts = {remark: getattr(report, name) for name, remark in _REMARKS.items()} | {"Skipped, bad": len(report.bad)}
    yield from (f"{remark}: {count:,}" for remark, count in counts.items() if count)


def _write_privately(path: Path, lines: Iterable[object]) -> None:
    """An export that fails leaves any earlier one as it was."""
    if path.exists() and not path.is_file():
        raise InvalidInput("unwritable_file", f"{path} is not a plain file. Name one, or leave out --output.")
    try:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
            draft = Path(folder, "export")
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(as_json(line) + "\n" for line in lines)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path.resolve())
    except OSError as error:
        raise InvalidInput("unwritable_file", f"{path} cannot be written: {error.strerror}. Check the path.") from None
