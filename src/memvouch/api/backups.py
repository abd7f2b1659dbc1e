"""Restoring, recovering and moving a whole store, with all of its tenants. None of that needs an open handle."""

from collections.abc import Iterable
from os import PathLike

from memvouch.backup import loss
from memvouch.backup import move as moving
from memvouch.backup import restore as restoring
from memvouch.storage.location import Location
from memvouch.types.checks import check_flag, check_list, check_path
from memvouch.types.reports import AcceptedLoss, Move, Restoration

Place = str | PathLike[str]


def restore(
    backup: Place,
    location: Place | None = None,
    *,
    key_file: Place | None = None,
    replace: bool = False,
    dry_run: bool = False,
) -> Restoration:
    """Verifies a backup, erases from it whatever has been erased since, and makes it the store at a location.

    Args:
        backup: The folder that a backup made.
        location: The folder or `postgresql://` URL to restore to. By default, the place that `memvouch.open` uses.
        key_file: The store's key, with the journal of erasures beside it, if it is neither where it was nor at the new
            location.
        replace: Allows going back in a store that is still there, or is damaged. What was written since is lost.
        dry_run: Only checks that the backup is sound, and changes nothing.

    Returns:
        What was restored, and how much was erased or revoked again.

    Raises:
        NotFound: `no_backup` if the folder is no backup.
        Conflict: `store_exists` if the location already holds this store, or `key_in_use` if the key serves it at
            another place, unless `replace` is set; `other_store` if the location holds another store.
        IntegrityError: `backup_damaged` or `journal_damaged` if a file was changed; `key_missing` if the key cannot be
            found.
    """
    return restoring.restore(
        check_path(backup, "backup"),
        Location.parse(location, None, may_create=True),
        None if key_file is None else check_path(key_file, "key_file"),
        replace=check_flag(replace, "replace"),
        dry_run=check_flag(dry_run, "dry_run"),
    )


def accept_loss(
    location: Place | None = None, *, anchors: Iterable[Place] = (), without: Iterable[str] = ()
) -> AcceptedLoss:
    """Accepts a database that has lost its last commits, as in a failover, and is refused with `chain_rolled_back`.

    It repeats the erasures and revocations that the journal has, and records the loss in each tenant's ledger. Open
    stores then carry on. As after a restore, every earlier event cursor is stale.

    Args:
        location: The folder or `postgresql://` URL of the store. By default, the place that `memvouch.open` uses.
        anchors: Copies of the other machines' folders of anchors, whose journals may have further erasures.
        without: The ids of machines whose folders cannot be had. Their lost erasures stay undone until they are back.

    Returns:
        What was lost, and how much was erased or revoked again.

    Raises:
        NotFound: `no_store` if there is no store at the location; `no_anchors` if a folder has none of its anchors.
        Conflict: `journals_missing`, which names them, if machines that have used the store are in neither list.
        IntegrityError: `journal_damaged` if a line of a journal was changed.
    """
    folders = [check_path(folder, "anchors") for folder in check_list(anchors, "anchors")]
    return loss.accept_loss(
        Location.parse(location, None, may_create=False), folders, [*check_list(without, "without")]
    )


def move(location: Place | None, destination: Place, *, key_file: Place | None = None) -> Move:
    """Copies a store into an empty database, and verifies it there. The original stays.

    Stop the store's writers first.

    Args:
        location: The folder or `postgresql://` URL of the store. If none is given, the place that `memvouch.open` uses.
        destination: An empty folder, or the URL of an empty PostgreSQL schema.
        key_file: The store's key, if it is not in the usual place.

    Returns:
        Where the copy and its key are, and how many episodes each tenant has.

    Raises:
        NotFound: `no_store` if there is no store at the location.
        Conflict: `store_exists` or `other_store` if the destination is not empty; `store_in_use` if the store was
            written to meanwhile.
        IntegrityError: `key_missing` if the key cannot be found.
    """
    return moving.move(
        Location.parse(location, None, may_create=False),
        Location.parse(destination or "", None, may_create=True),
        None if key_file is None else check_path(key_file, "key_file"),
    )
