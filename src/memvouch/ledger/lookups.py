"""How episodes are found: by subject, space, tag or expiry. Every lookup is complete, or else refused.

The entries lie in a sealed set whose root is in the head. All follow from the ledger, so `rebuild` can make them again.

| Entry                                  | Says                                          | Erasure     |
|----------------------------------------|-----------------------------------------------|-------------|
| `e`, seq, the start of the hash        | This is the episode, and it is not erased     | Removes it  |
| `s`, subject, seq                      | The episode has this subject                  | Keeps it    |
| `p`, space, kind, seq                  | The episode is of this kind, in this space    | Keeps it    |
| `t`, keyed hash of a tag, seq          | Its body has this tag                         | Removes it  |
| `v`, kind of tag, memory, seq          | Its body has this tag about a memory in view  | Removes it  |
| `x`, time, seq                         | Its body expires then                         | Removes it  |
| `z`, space, span, random bytes         | This is the segment that is stored for a span | Replaces it |
"""

import hashlib
import zlib
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import datetime

from memvouch._util.batching import pages
from memvouch.ledger.episode import Episode, Header
from memvouch.ledger.tenant import Tenant
from memvouch.storage.database import Session
from memvouch.storage.sealed_set import ENTRY_SIZE, Nodes, Root, SealedSet
from memvouch.types.bodies import ANSWERS, SAW, Body, Tag
from memvouch.types.errors import IntegrityError
from memvouch.types.ids import is_opaque_id
from memvouch.types.time import to_micros

END = 2**63 - 1  # No episode has a greater number.

_KEY_SIZE = 16  # A key is all of an entry but the seq.
_EPISODE, _SPACE, _SUBJECT, _TAG, _IN_VIEW, _EXPIRY, _SEGMENT = b"e", b"p", b"s", b"t", b"v", b"x", b"z"


class Lookups(SealedSet):
    """The sealed set in which episodes are found. Most code reaches it through a `View`.

    Every method raises `IntegrityError` (`derived_row_changed`) if a node that it needs was changed or removed.
    """

    def __init__(self, session: Session, tenant: Tenant, root: Root, cached: Nodes) -> None:
        super().__init__(session, tenant.cipher, cached, "lookups", root, _changed)

    def seqs(self, key: bytes, after: int, through: int, limit: int, *, newest_first: bool = False) -> list[int]:
        """Returns up to `limit` of the episodes under this key with `after < seq <= through`."""
        low, high = key + (after + 1).to_bytes(8), key + (through + 1).to_bytes(8)
        return list(map(_seq_of, self.between(low, high, limit, reverse=newest_first)))

    def seqs_under(self, keys: Iterable[bytes]) -> Iterator[int]:
        """Yields the episodes under each of these keys in turn."""
        for page in pages(keys):
            # Asking for all of their last entries first loads their nodes together.
            for key, last in zip(page, self.last_with(page), strict=True):
                if last:
                    yield from map(_seq_of, self.starting_with(key))

    def newest_under(self, keys: Sequence[bytes]) -> list[int]:
        """Returns the newest episode under each key, or 0 where there is none."""
        return [_seq_of(entry) if entry else 0 for entry in self.last_with(keys)]

    def seqs_of_space(self, space: str) -> Iterator[int]:
        return map(_seq_of, self.starting_with(_SPACE + id_bytes(space)))

    def seqs_expired_by(self, now: datetime, after: datetime | None) -> Iterator[int]:
        low = _EXPIRY if after is None else _expiry_key(after) + b"\xff"
        return map(_seq_of, self.scan(low, _expiry_key(now) + b"\xff"))

    def unerased(self, seqs: Sequence[int]) -> list[bytes | None]:
        """Returns each episode's `unerased_entry`, or None for one that is erased."""
        return self.last_with([_EPISODE + seq.to_bytes(7) for seq in seqs])

    def body_entries_of(self, seqs: Container[int]) -> Iterator[bytes]:
        """Yields these episodes' tag and expiry entries by a full scan, for bodies too damaged to read."""
        return (entry for entry in self.scan(_TAG, _SEGMENT) if _seq_of(entry) in seqs)

    def of_episodes(self) -> Iterator[bytes]:
        """Yields every entry but those of segments."""
        return self.scan(b"", _SEGMENT)


def subject_key(subject: str) -> bytes:
    return _SUBJECT + id_bytes(subject) + bytes(3)


def space_key(space: str, kind: str) -> bytes:
    return _SPACE + id_bytes(space) + zlib.crc32(kind.encode()).to_bytes(4)[:3]


def tag_key(tenant: Tenant, tag: Tag) -> bytes:
    if tag[0] in (SAW, ANSWERS):  # A turn has dozens. In the order of their ids, those of one conversation share nodes.
        return _IN_VIEW + tag[0].encode()[:3] + id_bytes(tag[1])
    return _TAG + tenant.hasher.digest(("tag", *tag))[: _KEY_SIZE - 1]


def segments_prefix(space: str | None) -> bytes:
    """Returns the prefix of the entries of one space's segments or, with None, of all segments."""
    return _SEGMENT if space is None else _SEGMENT + id_bytes(space)


def unerased_entry(episode: Episode) -> bytes:
    """Returns the `e` entry, which vouches for the episode's hash and says that it is not erased."""
    return _EPISODE + episode.seq.to_bytes(7) + bytes.fromhex(episode.hash.removeprefix("sha256:"))[: ENTRY_SIZE - 8]


def header_entries(header: Header) -> list[bytes]:
    """Returns the `s` and `p` entries, which outlast erasure."""
    seq = header.seq.to_bytes(8)
    return [subject_key(header.subject) + seq, space_key(header.space, header.kind) + seq]


def body_entries(tenant: Tenant, header: Header, body: Body) -> list[bytes]:
    """Returns the `t`, `v` and `x` entries, which are erased with the body."""
    keys = {tag_key(tenant, tag) for tag in body.tags(header.space)}
    if body.expires_at is not None:
        keys.add(_expiry_key(body.expires_at))
    return [key + header.seq.to_bytes(8) for key in keys]


def _expiry_key(moment: datetime) -> bytes:
    return _EXPIRY + (to_micros(moment) + 2**63).to_bytes(_KEY_SIZE - 1)


def id_bytes(name: str) -> bytes:
    """Returns 12 bytes for an id. Opaque ids rise with time and are not hashed, so new entries share a few nodes."""
    return bytes.fromhex(name) if is_opaque_id(name) else hashlib.sha256(name.encode()).digest()[:12]


def _seq_of(entry: bytes) -> int:
    return int.from_bytes(entry[_KEY_SIZE:])


def _changed() -> IntegrityError:
    return IntegrityError(
        "derived_row_changed", "The rows by which episodes are found were changed or removed. Run `memvouch rebuild`."
    )
