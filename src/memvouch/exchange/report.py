"""What an import did with each row."""

from memvouch.model.value import Value


class BadRow(Value, frozen=True, kw_only=True):
    place: str
    code: str
    message: str


class ImportReport(Value, frozen=True, kw_only=True):
    """Every row is in one of the counts up to `bad`. In a dry run, `stored` is how many would be written."""

    stored: int = 0
    merged: int = 0  # Facts that the store held already, in these words or others.
    repeated: int = 0  # Imported before, or exported from this very store.
    erased: int = 0  # Imported before and erased since, or made from something that was.
    expired: int = 0
    other_records: int = 0  # Lines of an export that are not memories.
    bad: tuple[BadRow, ...] = ()
    moved: int = 0  # Of those stored: put in the actor's own space, because they may not write the original one.
    unlinked: int = 0  # Of those stored: derived from a memory that was not imported.
    dry_run: bool = False
