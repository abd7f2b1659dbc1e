"""What the index is told about a memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(slots=True)
class Entry:
    """One episode of a memory: a version, or a wording that was merged into it.

    Of a memory's entries, those *in force* are the ones with `at <= as_of`; without `as_of`, those that are not
    `scheduled` or have `at <= now`. The *current* one is the version in force with the greatest `(at, seq)`; if no
    version is in force, the wording in force with the least `seq`. A memory whose entry that is current now has
    `expires_at <= now` is gone, whatever `as_of` says.
    """

    seq: int
    origin: int  # The `seq` of the memory's first episode, which its entries share. That one may be erased.
    text: str
    at: datetime  # Aware, in the writer's offset.
    recorded_at: datetime
    author: str
    metadata: Mapping[str, Any]
    speaker: str | None = None
    thread: str | None = None  # Set for a message, not for a fact.
    key: str | None = None
    expires_at: datetime | None = None
    scheduled: bool = False
    wording: bool = False
    outdated: bool = False  # An old version that an import brought last. It counts as a wording, but finds nothing.
    vectors: bytes | None = None  # As `index.vectors.pack` wrote them; None while the model has not seen the text.
