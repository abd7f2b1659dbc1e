"""The commands that diagnose, maintain, back up, restore and move a store."""

import os
import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec.structs import replace
from typer import Option

import memvouch
from memvouch import Store
from memvouch._util.plurals import counted
from memvouch.cli.arguments import DryRun, Yes
from memvouch.cli.errors import ExitStatus, status_of
from memvouch.cli.invocation import Invocation
from memvouch.cli.output import styled
from memvouch.cli.registry import Commands, described_by
from memvouch.types.errors import MemvouchError, NotFound
from memvouch.types.reports import Status
from memvouch.types.value import Value

_STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}
_LIBRARIES = ("apsw", "onnxruntime", "cryptography", "psycopg")

KeyFile = Annotated[str | None, Option(metavar="FILE")]


class Finding(Value, frozen=True):
    """The result of one of `doctor`'s checks."""

    check: str
    state: Literal["ok", "warning", "problem"]
    detail: str  # Unless all is well, it also says what to do.


def register(app: Commands) -> None:
    app.add(doctor)
    app.add(maintain)
    app.add(rebuild)
    app.add(reembed)
    app.add(backup)
    app.add(restore)
    app.add(accept_loss)
    app.add(move)


def doctor(cli: Invocation) -> None:
    """Check the store, its key and the model, and say what to do."""
    findings = [Finding("versions", "ok", _versions())]
    status, exit_status = None, ExitStatus.DONE
    try:
        store = cli.store()
        status = None if cli.is_remote else store.status()
    except MemvouchError as error:
        is_first_use = isinstance(error, NotFound) and cli.options.store is None
        findings.append(Finding("store", "warning" if is_first_use else "problem", str(error)))
        exit_status = ExitStatus.DONE if is_first_use else status_of(error)
    else:
        if status is None:
            detail = f"The server answers, for {cli.options.actor}. Run doctor there to check its key and its model."
            findings.append(Finding("store", "ok", detail))
        else:
            findings += [_check_store(status), *_check_key(status), *_check_anchor(status)]
    if not cli.is_remote:
        findings.append(_check_model(cli.options.embedder, status.config_file if status else cli.options.config))
    if status is not None:
        findings.append(_check_vectors(status))
        if status.pending_extractions:
            waiting = f"{status.pending_extractions:,} messages await the extractor. Run maintain where it is set up."
            findings.append(Finding("extraction", "warning", waiting))

    is_sound = all(finding.state != "problem" for finding in findings)
    if cli.out.as_json:
        cli.out.json({"ok": is_sound, "findings": findings, "status": status})
    else:
        cli.out.table((), [(each.check, styled(each.state, _STYLES[each.state]), each.detail) for each in findings])
    if not is_sound:
        raise typer.Exit(exit_status or ExitStatus.FAILED)


def try_model(embedder: str, config: str | None = None) -> str | None:
    """Runs a model on a store of its own, and returns its name, or None if no model was asked for.

    It raises if the model cannot answer.
    """
    with memvouch.open(":memory:", embedder=embedder, config=config) as trial:
        if (name := trial.status().embedder) is not None:
            trial.reembed()
    return name


def maintain(cli: Invocation) -> None:
    """Erase what has expired, retire old frames, fill in vectors and finish purges."""
    store, embedded = cli.store(), 0
    if not cli.is_remote:  # After a large import this takes long, so it is done first, where a bar can show it.
        with cli.out.progress("Embedding") as progress:
            embedded = store._engine.catalog.backfill.fill_all(progress)
    with cli.out.working("Maintaining"):
        maintenance = store.maintain()
    maintenance = replace(maintenance, done={**maintenance.done, "embedded": embedded + maintenance.done["embedded"]})
    jobs = {job.replace("_", " ").capitalize(): f"{count:,}" for job, count in maintenance.done.items()}
    purged = "yes" if maintenance.purged else "no: erased bytes may still be on disk, as always on PostgreSQL"
    cli.out.record(maintenance, {**jobs, "Purged": purged})


def rebuild(cli: Invocation) -> None:
    """Derive the indexes from the ledger again."""
    store = cli.store()
    with cli.out.working("Rebuilding"):
        store.rebuild()
    episodes = store.status().episodes
    cli.out.result({"episodes": episodes}, f"Rebuilt the indexes from {counted(episodes, 'episode')}.")


def reembed(cli: Invocation) -> None:
    """Switch the store to the model that --embedder names.

    It embeds whatever lacks that model's vectors. If it is stopped, run it again to resume.
    """
    store = cli.store()
    with cli.out.progress("Embedding") as progress:
        count = store.reembed(progress)
    status = store.status()
    cli.out.result(
        {"embedded": count, "model": status.embedder, "missing_vectors": status.missing_vectors},
        f"Embedded {counted(count, 'text')} with {status.embedder}.",
    )
    if status.missing_vectors:
        cli.out.notice(f"The model refused {counted(status.missing_vectors, 'text')}. Run this again to retry.")


@described_by(Store.backup, folder="path", key="include_key")
def backup(
    cli: Invocation,
    folder: str,
    key: Annotated[
        bool | None,
        Option("--include-key/--no-key"),
    ] = None,
) -> None:
    """Copy the whole store into a folder, while it is in use, and verify the copy."""
    store = cli.store()
    with cli.out.working("Backing up"):
        made = store.backup(folder, include_key=key)
    about_key = (
        "The key is in it, so whoever has this folder can read it."
        if made.includes_key
        else f"The key is not in it. Keep a copy of {made.key_file or 'MEMVOUCH_KEY'}, or the backup cannot be read."
    )
    cli.out.result(made, f"Backed up {_count_episodes(made.episodes)} to {made.path}. {about_key}")


@described_by(memvouch.restore, folder="backup")
def restore(
    cli: Invocation,
    folder: str,
    replace: Annotated[bool, Option("--replace")] = False,
    key_file: KeyFile = None,
    dry_run: DryRun = False,
) -> None:
    """Make a backup the store, less whatever has been erased or revoked since."""
    with cli.out.working("Checking" if dry_run else "Restoring"):
        done = memvouch.restore(folder, cli.options.store, key_file=key_file, replace=replace, dry_run=dry_run)
    episodes, erased = _count_episodes(done.episodes), counted(done.erased_again)
    if dry_run:
        cli.out.result(done, f"The backup is sound, with {episodes}. A restore would erase {erased} again.")
        return
    summary = f"Restored {episodes} to {done.location}, and erased {erased} again."
    if done.revoked_again:
        summary += f" Repeated {counted(done.revoked_again, 'revocation')} made since."
    if done.deleted_again:
        summary += f" Left out {counted(len(done.deleted_again), 'tenant')} deleted since."
    cli.out.result(done, summary)
    if not done.revocations_found:
        when = done.backup_created_at.isoformat(" ", "minutes")
        cli.out.notice(f"Tokens, members and policies may be as they were at {when}. Repeat any revocation since.")


@described_by(memvouch.accept_loss)
def accept_loss(
    cli: Invocation,
    anchors: Annotated[list[str] | None, Option(metavar="FOLDER")] = None,
    without: Annotated[list[str] | None, Option(metavar="MACHINE")] = None,
    yes: Yes = False,
) -> None:
    """Go on with a database that lost its last commits, as in a failover, less whatever they erased or revoked."""
    cli.confirm("Whatever the database has lost is given up for good, and event cursors start again.", yes=yes)
    with cli.out.working("Repeating erasures"):
        done = memvouch.accept_loss(cli.options.store, anchors=anchors or (), without=without or ())
    lost = [
        f"{each.tenant} had reached episode {each.reached:,}, and goes on from {each.kept:,}." for each in done.lost
    ]
    cli.out.result(
        done,
        *(lost or ["No anchor names an episode that the database lacks."]),
        f"Erased {counted(done.erased_again)} again, and repeated {counted(done.revoked_again, 'revocation')} and the "
        f"deletion of {counted(len(done.deleted_again), 'tenant')}.",
    )


@described_by(memvouch.move)
def move(
    cli: Invocation,
    destination: str,
    key_file: KeyFile = None,
) -> None:
    """Copy the store to another database, with its hashes and receipts unchanged."""
    with cli.out.working("Moving"):
        done = memvouch.move(cli.options.store, destination, key_file=key_file)
    cli.out.result(
        done, f"Copied and verified {_count_episodes(done.episodes)} in {done.location}. Its key is {done.key_file}."
    )
    cli.out.notice("Erasures will not reach the old store. Delete it once you have switched.")


def _versions() -> str:
    found = [f"memvouch {memvouch.__version__}", f"Python {platform.python_version()}"]
    for library in _LIBRARIES:
        try:
            found.append(f"{library} {version(library)}")
        except PackageNotFoundError:
            found.append(f"no {library}")
    return ", ".join(found)


def _check_store(status: Status) -> Finding:
    facts = f"{status.database}, format {status.format_version}, tenant {status.tenant}"
    return Finding("store", "ok", f"{status.location}\n{facts}, {counted(status.episodes, 'episode')}")


def _check_key(status: Status) -> Iterator[Finding]:
    if status.key_file is None:
        if status.anchor_file:
            yield Finding("key", "ok", "It comes from MEMVOUCH_KEY.")
        return
    path = Path(status.key_file)
    mode = path.stat().st_mode & 0o777
    if os.name == "posix" and mode & 0o077:
        yield Finding("key", "problem", f"Others have access to it (mode {mode:o}). Run: chmod 600 {path}")
    elif path.parent == Path(status.location):
        yield Finding("key", "ok", f"{path}\nIt lies beside the data. MEMVOUCH_KEY_FILE can name another place.")
    else:
        yield Finding("key", "ok", str(path))


def _check_anchor(status: Status) -> Iterator[Finding]:
    if status.anchor_file is None:
        return
    path = Path(status.anchor_file)
    if status.episodes and not (path.exists() and os.access(path.parent, os.W_OK)):
        yield Finding("anchor", "warning", f"A rollback would not show. Make {path.parent} writable.")
    else:
        yield Finding("anchor", "ok", str(path))


def _check_model(embedder: str, config: str | None) -> Finding:
    try:
        name = try_model(embedder, config)
    except MemvouchError as error:
        return Finding("model", "problem", str(error))
    return Finding("model", "ok", name or "None was asked for: recall works on words alone.")


def _check_vectors(status: Status) -> Finding:
    if status.embedder is None:
        return Finding("vectors", "ok", "Not used without a model.")
    if status.stored_model not in (None, status.embedder):
        advice = "Pass that model as --embedder, or switch with: memvouch reembed"
        return Finding("vectors", "problem", f"They are from {status.stored_model}, and so go unused. {advice}")
    if status.missing_vectors:
        return Finding("vectors", "warning", f"{status.missing_vectors:,} are missing. Run: memvouch maintain")
    return Finding("vectors", "ok", "None is missing.")


def _count_episodes(episodes: Mapping[str, int]) -> str:
    tenants = f" of {counted(len(episodes), 'tenant')}" if len(episodes) > 1 else ""
    return counted(sum(episodes.values()), "episode") + tenants
