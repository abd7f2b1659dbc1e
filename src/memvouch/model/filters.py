"""What a read is narrowed to."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memvouch.model.where import Where

Kind = Literal["fact", "message"]


@dataclass(frozen=True, slots=True)
class Filters:
    """Conditions on the version of each memory that is current at `as_of`, or else now."""

    where: Where | None = None
    thread: str | None = None
    kind: Kind | None = None
    since: datetime | None = None  # Included.
    until: datetime | None = None  # Excluded, so that adjacent periods do not overlap.
    as_of: datetime | None = None
