"""Reads what a memory's episodes say about their place among its versions.

The index and the ledger's reader both take these facts from here, and give them to the rule in `current_version`.
"""

from memvouch.ledger.episode import Episode, Record
from memvouch.ledger.view import View
from memvouch.types.bodies import MemoryBody
from memvouch.types.ids import AGENT

REVISES = "revises"  # In the decision of each later version: its series, or `AFRESH` if it was made from no other.
AFRESH = 0

_LANGGRAPH_KEYS = ("langgraph:", "langgraph#")


def origin(episode: Episode) -> int:
    """Returns the seq of the memory's first episode."""
    first = episode.header.decision.get("origin")
    return first if isinstance(first, int) else episode.seq


def series(episode: Episode) -> int:
    """Returns the seq of the write from which updates made this version, or its own if `update` did not make it."""
    return int(episode.header.decision.get(REVISES) or episode.seq)


def lifetime(record: Record[MemoryBody]) -> int:
    """Returns a number that versions share if they expire together.

    Those are the versions in one series of a key, or all the versions of a memory that has no key.
    """
    return origin(record) if record.body.key is None else series(record)


def version_number(episode: Episode) -> int:
    return int(episode.header.decision["version"])


def is_wording(episode: Episode) -> bool:
    """Whether it is a repetition that was merged into the memory without becoming its current version."""
    return bool(episode.header.decision.get("wording"))


def is_reply(record: Record[MemoryBody]) -> bool:
    """Whether it is a message that an agent wrote."""
    return record.body.thread is not None and record.body.author.startswith(AGENT)


def is_sourced(record: Record[MemoryBody]) -> bool:
    """Whether it may expire with another memory. A reply's source is its message."""
    return bool(record.body.derived_from) or is_reply(record)


def is_from_format_1(episode: Episode) -> bool:
    """Whether it is a later version that does not say if `update` made it, or writing its key again."""
    return episode.header.op == "update" and REVISES not in episode.header.decision


def expires_whole(view: View, record: Record[MemoryBody]) -> bool:
    """Whether the versions that this one replaced expire with it. Format 1 did not store that, so it is inferred."""
    body = record.body
    if body.key is None:
        return True
    if body.expires_at is None or not is_from_format_1(record):
        return body.expires_whole
    return body.key.startswith(_LANGGRAPH_KEYS) or _only_set_a_ttl(view, record) or _freed_its_key(view, record)


def _only_set_a_ttl(view: View, record: Record[MemoryBody]) -> bool:
    """Whether `update(ttl=)` made it, which leaves the words and the time of the version before it as they were."""
    earlier = [seq for seq in view.seqs_about([record.header.subject]) if seq < record.seq]
    old, new = next((each.body for each in view.records(MemoryBody, earlier[-1:])), None), record.body
    return old is not None and (old.text, old.at) == (new.text, new.at) and old.expires_at != new.expires_at


def _freed_its_key(view: View, record: Record[MemoryBody]) -> bool:
    """A memory that was seen to expire, and whose key another one has taken, must not come back beside that one."""
    tag = MemoryBody.keyed(record.header.space, record.body.key or "")
    holder = next(view.tagged(MemoryBody, tag, newest_first=True), record)
    return holder.header.subject != record.header.subject
