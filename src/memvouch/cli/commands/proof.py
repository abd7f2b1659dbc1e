"""The commands that verify a store, and that handle the receipts, checkpoints and keys which prove what it held."""

import os
from typing import Annotated

import typer
from typer import Argument, Option

from memvouch import Actor, Store, verify_receipt
from memvouch.cli.arguments import MemoryId, read_file, read_statements
from memvouch.cli.errors import ExitStatus
from memvouch.cli.invocation import Invocation
from memvouch.cli.output import styled
from memvouch.cli.registry import Commands, described_by
from memvouch.cli.views import receipt_fields, show_report
from memvouch.storage.keys import extend_key_file
from memvouch.types.checks import check_path
from memvouch.types.errors import IntegrityError, InvalidInput
from memvouch.types.proofs import Problem, Report


def register(app: Commands) -> None:
    app.add(verify)
    app.add(checkpoint)
    receipt = app.group("receipt", "Show a memory's receipts, or check one offline.")
    receipt.add(show_receipts, "show")
    receipt.add(show_erasure_receipt, "erasure")
    receipt.add(verify_offline, "verify")
    key = app.group("key", "Print the public key, or make or rotate a key.")
    key.add(show_public_key, "public")
    key.add(add_master_key, "add")
    rotate = key.group("rotate", "Start using a new key.")
    rotate.add(rotate_signing_key, "signing")
    rotate.add(rotate_master_key, "master")


@described_by(Store.verify)
def verify(
    cli: Invocation,
    checkpoint: Annotated[str | None, Option(metavar="FILE")] = None,
) -> None:
    """Check that nothing in the store was changed, forged or dropped."""
    statements = [] if checkpoint is None else read_statements(checkpoint)
    if len(statements) > 1:
        raise InvalidInput("invalid_statement", f"{checkpoint} holds several statements. Pass a file with one.")
    try:
        store = cli.store()
    except IntegrityError as refusal:
        report = Report(ok=False, episodes=0, problems=(Problem(code=refusal.code, message=refusal.message),))
    else:
        with cli.out.working("Verifying"):
            report = store.verify(*statements)
    show_report(cli.out, report)
    if not report.ok:
        raise typer.Exit(ExitStatus.INTEGRITY)


def checkpoint(cli: Invocation) -> None:
    """Print a signed statement of where the ledger ends.

    Keep it away from the store. Later, verify --checkpoint FILE shows whether the store was rolled back.
    """
    cli.out.json(cli.store().checkpoint())


@described_by(Actor.erasure_receipt)
def show_erasure_receipt(cli: Invocation, memory_id: MemoryId) -> None:
    """Print the receipt of a memory's erasure again."""
    cli.out.json(cli.actor().erasure_receipt(memory_id))


@described_by(Actor.receipts)
def show_receipts(cli: Invocation, memory_id: MemoryId) -> None:
    """Show the receipt of each of a memory's versions.

    Save them with --json to check them later.
    """
    receipts = cli.actor().receipts(memory_id)
    if cli.out.as_json:
        cli.out.json(receipts)
        return
    for position, receipt in enumerate(receipts):
        if position:
            cli.out.lines("")
        cli.out.fields(receipt_fields(receipt))


def verify_offline(
    cli: Invocation,
    file: Annotated[
        str, Argument(metavar="FILE", help="Receipts or a checkpoint, as JSON. Pass - to read standard input.")
    ],
    public_key: Annotated[str, Option(metavar="FILE", help="What `memvouch key public` printed.")],
) -> None:
    """Check the signature on a receipt or checkpoint. Needs no store."""
    key = read_file(public_key)
    if b"BEGIN PUBLIC KEY" not in key:
        raise InvalidInput("invalid_public_key", f"{public_key} is no PEM public key. Save `memvouch key public`.")
    statements = read_statements(file)
    invalid = [position for position, each in enumerate(statements, 1) if not verify_receipt(each, key)]
    result = {"ok": not invalid, "checked": len(statements), "invalid": invalid}
    if not invalid:
        cli.out.result(result, styled("Valid: signed under this key, and unchanged.", "green"))
        return
    which = f" (number {', '.join(map(str, invalid))} of {len(statements)})" if len(statements) > 1 else ""
    cli.out.result(result, styled(f"Not valid{which}: it was changed, or another store signed it.", "bold red"))
    raise typer.Exit(ExitStatus.INTEGRITY)


def show_public_key(cli: Invocation) -> None:
    """Print the key that checks all receipts and checkpoints."""
    pem = cli.store().public_key
    cli.out.result({"public_key": pem}, pem.strip())


def rotate_signing_key(cli: Invocation) -> None:
    """Sign with a new key. Earlier receipts stay valid."""
    key_id = cli.store().rotate_signing_key()
    cli.out.result({"key_id": key_id}, f"Signing with key {key_id} from now on. The public key is unchanged.")


def add_master_key(
    cli: Invocation, file: Annotated[str, Argument(metavar="FILE", help="The key file. It is created if need be.")]
) -> None:
    """Save a new master key in a file, whose content can then go in MEMVOUCH_KEY. Needs no store.

    The file keeps its keys, and also gets those that MEMVOUCH_KEY has now.
    """
    key_id = extend_key_file(check_path(file, "The key file"), os.environ.get("MEMVOUCH_KEY"))
    cli.out.result({"key_id": key_id}, f"Saved the master key {key_id} in {file}. Keep a copy apart from the database.")


def rotate_master_key(cli: Invocation) -> None:
    """Wrap this tenant's keys with a new master key: one that it adds to the key file, or MEMVOUCH_KEY's newest."""
    store = cli.store()
    key_id = store.rotate_master_key()
    cli.out.result({"key_id": key_id}, f"The master key is now {key_id}.")
    if key_file := store.status().key_file:
        cli.out.notice(f"Back up {key_file} again: older copies of it no longer open this store.")
