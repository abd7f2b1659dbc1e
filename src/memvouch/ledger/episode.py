"""Episodes: the permanent links of the chain.

A header holds no content and no name. It commits to its body by a salted hash, so a body can be erased without
breaking the chain, and cannot be guessed from what remains.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from memvouch.ledger.packing import shortened, spelled_out
from memvouch.types.bodies import Body, MemoryBody
from memvouch.types.errors import IntegrityError
from memvouch.types.ids import is_opaque_id

HEADER_VERSION = 1
SALT_SIZE = 32
ERASURE = "erasure"  # The kind of erasure episodes, and the subject that they all share.
RESTORE = "restore"  # Likewise, of the episodes that start a generation.
REVOCATION = "revocation"  # Likewise, of the episodes that revoke a token.
NO_SPACE = ""  # For an episode that concerns no space.

B = TypeVar("B", bound=Body, covariant=True)

canonical = msgspec.json.Encoder(order="sorted").encode
"""RFC 8785 for what is hashed and signed here: ASCII keys, text, small integers and fractions of four decimals."""


class Header(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The permanent part of an episode. The SHA-256 of its canonical JSON is the episode's hash."""

    v: int
    seq: int
    prev: str | None
    time: datetime
    kind: str
    op: str
    space: str  # `space`, `actor` and `subject` are opaque ids.
    actor: str | None = None  # None when the store or its administrator acted.
    subject: str  # What the episode is about, such as a memory. Episodes with one subject tell its history.
    epoch: int = 0  # Of the space's key that seals the body.
    body: str | None = None  # SHA-256 of the salt followed by the body.
    decision: dict[str, Any] = {}  # What was decided, which must outlive the body.


class _PackedHeader(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """The usual header as it is stored: MessagePack, with hashes and ids as bytes. It takes a third of the room."""

    seq: int
    prev: bytes
    time: datetime
    kind: int | str
    op: int | str
    space: bytes
    actor: bytes
    subject: bytes
    epoch: int
    body: bytes
    decision: dict[str, Any]


_decode_header = msgspec.json.Decoder(Header).decode
_decode_packed = msgspec.msgpack.Decoder(_PackedHeader).decode


def stored_form(header: Header) -> bytes:
    """Returns a header as it is stored: packed if it has the usual hashes and ids, and otherwise as canonical JSON."""
    space, actor, subject = header.space, header.actor or "", header.subject
    if not (header.prev and header.body and is_opaque_id(space) and is_opaque_id(actor) and is_opaque_id(subject)):
        return canonical(header)
    packed = _PackedHeader(
        seq=header.seq,
        prev=bytes.fromhex(header.prev.removeprefix("sha256:")),
        time=header.time,
        kind=shortened(header.kind),
        op=shortened(header.op),
        space=bytes.fromhex(space),
        actor=bytes.fromhex(actor),
        subject=bytes.fromhex(subject),
        epoch=header.epoch,
        body=bytes.fromhex(header.body.removeprefix("sha256:")),
        decision=header.decision,
    )
    return msgspec.msgpack.encode(packed)


def _as_json(stored: bytes) -> bytes:
    """Returns the JSON that a packed header stands for. It spells the time itself, so no library can change a hash."""
    packed = _decode_packed(stored)
    fields = {
        "v": HEADER_VERSION,
        "seq": packed.seq,
        "prev": f"sha256:{packed.prev.hex()}",
        "time": packed.time.isoformat().replace("+00:00", "Z"),
        "kind": spelled_out(packed.kind),
        "op": spelled_out(packed.op),
        "space": packed.space.hex(),
        "actor": packed.actor.hex(),
        "subject": packed.subject.hex(),
        "epoch": packed.epoch,
        "body": f"sha256:{packed.body.hex()}",
    }
    if packed.decision:
        fields["decision"] = packed.decision
    return canonical(fields)


@dataclass(slots=True)
class Episode:
    """One link of the chain: a header and its hash."""

    header: Header
    hash: str

    @classmethod
    def parse(cls, seq: int, stored: bytes) -> "Episode":
        """Decodes the header that is stored under `seq`. Raises `DamagedEpisode` if it is unreadable or misplaced."""
        try:
            encoded = stored if stored[:1] == b"{" else _as_json(stored)
            header = _decode_header(encoded)  # From what is hashed: MessagePack tells apart values that JSON does not.
        except (msgspec.DecodeError, ValueError, TypeError, IndexError, OverflowError, RecursionError):
            raise damaged("invalid_episode", seq, "has a header that cannot be read") from None
        if header.seq != seq:
            raise damaged("episode_reordered", seq, f"holds the header of episode {header.seq}")
        return Episode(header, sha256(encoded))

    @property
    def seq(self) -> int:
        return self.header.seq

    def require_filed_under(self, kind: str) -> None:
        """Raises `DamagedEpisode` unless this, the kind in its row, is its own."""
        if kind != self.header.kind:
            raise damaged("episode_moved", self.seq, "is filed under a kind that is not its own")

    def erased_seqs(self) -> Iterator[int]:
        """Yields the numbers of the episodes whose bodies this erasure destroyed. Other kinds yield nothing."""
        try:
            for first, last in self.header.decision.get("erased", ()):
                yield from range(max(first, 1), min(last + 1, self.seq))
        except (TypeError, ValueError):
            raise damaged("invalid_episode", self.seq, "has a header that cannot be read") from None


@dataclass(slots=True)
class Record(Episode, Generic[B]):
    """An episode with its body."""

    body: B

    @property
    def recorded_at(self) -> datetime:
        """When it was first recorded. For an imported copy, the header and the receipt have the time of the import."""
        return self.body.first_recorded_at or self.header.time


class DamagedEpisode(IntegrityError):
    """Damage that can be traced to one episode, whose number is `seq`."""

    seq: int | None = None
    memory_id: str | None = None  # It is set if forgetting this memory would remove the damage.


def damaged(code: str, seq: int, finding: str) -> DamagedEpisode:
    """Returns the error for a damaged episode. `finding` completes the sentence "Episode 7 ..."."""
    error = DamagedEpisode(code, f"Episode {seq} {finding}. `memvouch verify` lists all damage; a backup undoes it.")
    error.seq = seq
    return error


def damaged_body(code: str, header: Header, finding: str) -> DamagedEpisode:
    """Returns the error for an episode whose body is damaged. If that is a memory's, it says how to do without it."""
    if header.kind != MemoryBody.kind:
        return damaged(code, header.seq, finding)
    error = damaged(code, header.seq, f"{finding}. To do without it, forget the memory {header.subject}")
    error.memory_id = header.subject
    return error


def sha256(data: bytes) -> str:
    """Returns a hash as the ledger spells it: `sha256:` and then the digest in hex."""
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def as_ranges(seqs: Iterable[int]) -> list[list[int]]:
    """Groups ascending numbers into `[first, last]` runs: 3, 4, 5, 9 becomes `[[3, 5], [9, 9]]`."""
    ranges: list[list[int]] = []
    for seq in seqs:
        if ranges and ranges[-1][1] == seq - 1:
            ranges[-1][1] = seq
        else:
            ranges.append([seq, seq])
    return ranges
