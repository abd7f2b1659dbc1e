"""Finding a store's key file, and bringing along the erasure journals that lie beside it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from memvouch.ledger.anchor import Anchor
from memvouch.ledger.journal import add_to_journal, lines_in_ledger, read_journal
from memvouch.model.errors import IntegrityError
from memvouch.storage.database import Database
from memvouch.storage.key_file import KeyFile
from memvouch.storage.location import Location, anchors_beside


def key_that_opens(database: Database, key_files: Sequence[Path]) -> Path:
    with database.read("") as session:
        needed = session.unscoped("SELECT first_master FROM mv_store UNION SELECT master FROM mv_keys")
    for path in key_files:
        if KeyFile(path).holds(key_id for [key_id] in needed):
            return path
    raise IntegrityError(
        "key_missing",
        f"This store's key is not at {' or '.join(dict.fromkeys(map(str, key_files)))}, and nothing can be read "
        "without it. Name its key file with key_file= or --key-file.",
    )


def bring_journals(
    source: Database, key_files: Sequence[Path], target: Location, store_id: str, tenants: Iterable[str]
) -> None:
    """So that restoring any other backup there will know of these erasures too, even those that no journal has yet."""
    for tenant in tenants:
        journal = Anchor(target.anchor_folder, store_id, tenant).journal
        for other in {Anchor(anchors_beside(key), store_id, tenant).journal for key in key_files} - {journal}:
            add_to_journal(journal, read_journal(other))
        with source.read(tenant) as session:
            add_to_journal(journal, lines_in_ledger(session))
