"""Receipts and checkpoints.

Most of a receipt repeats its episode. Only the rest is stored, sealed beside the body and erased with it. Signatures
are deterministic, so they are not stored either: a receipt that is read again is signed again, and comes out the same.
"""

from datetime import datetime
from typing import Any, Self, TypeVar

import msgspec
from msgspec.structs import replace

from memvouch.ledger.episode import Episode, damaged, sha256
from memvouch.ledger.packing import shortened, spelled_out
from memvouch.ledger.signing import signature_text
from memvouch.ledger.view import SPACE, View
from memvouch.types.bodies import MemoryBody
from memvouch.types.proofs import (
    CHECKPOINT_SCHEMA,
    RECEIPT_SCHEMA,
    Checkpoint,
    Provenance,
    Receipt,
    ReceiptActor,
    Statement,
)

S = TypeVar("S", bound=Statement)


class Claims(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a receipt says beyond its episode."""

    actor: str | None = None
    device: str | None = None
    policy_version: str | None = None
    redacted: tuple[str, ...] = ()
    source: str = "user_input"
    confidence: float = 1.0
    pipeline: tuple[str, ...] = ()


class _Stored(msgspec.Struct, array_like=True):
    """What is kept of a receipt."""

    claims: Claims
    signing_epoch: int
    signature: bytes = b""  # Only format 1 has one, since its signatures were random. It stored all this as JSON.

    def packed(self) -> bytes:
        """Returns it as a MessagePack array, with numbers in place of common words."""
        claims = self.claims
        words = map(shortened, (claims.policy_version or "", claims.source, *claims.pipeline))
        confidence = 1 if claims.confidence == 1 else claims.confidence
        fields = (claims.actor, claims.device, claims.redacted, confidence, self.signing_epoch)
        return msgspec.msgpack.encode([*fields, *words])

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        if packed.startswith(b"["):
            return msgspec.json.decode(packed, type=cls)
        actor, device, redacted, confidence, signing_epoch, *words = msgspec.msgpack.decode(packed)
        policy_version, source, *pipeline = map(spelled_out, words)
        claims = Claims(
            actor=actor,
            device=device,
            policy_version=policy_version or None,
            redacted=tuple(redacted),
            source=source,
            confidence=confidence,
            pipeline=tuple(pipeline),
        )
        return cls(claims, signing_epoch)


def seal_claims(view: View, episode: Episode, claims: Claims) -> bytes:
    """Returns what is stored of a new episode's receipt."""
    header, stored = episode.header, _Stored(claims, view.head.signing_epoch)
    return view.cipher(header.space, header.epoch).seal(("receipt", episode.hash), stored.packed())


def new_receipt(view: View, episode: Episode, claims: Claims) -> Receipt:
    """Returns what `stored_receipt` would for an episode that was just appended with these claims."""
    return _signed(view, _unsigned(view, episode, claims, view.head.signing_epoch))


def stored_receipt(view: View, episode: Episode) -> Receipt:
    """Returns the receipt of an episode that still has its body. Raises `DamagedEpisode` if it is gone or changed."""
    stored = _opened(view, episode)
    receipt = _unsigned(view, episode, stored.claims, stored.signing_epoch)
    signature = stored.signature or view.signer(stored.signing_epoch).sign_statement(receipt)
    return replace(receipt, signature=signature_text(signature))


def check_receipt(view: View, episode: Episode) -> None:
    """Raises `DamagedEpisode` unless the episode's receipt opens, and any signature that is stored in it holds."""
    stored = _opened(view, episode)
    receipt = _unsigned(view, episode, stored.claims, stored.signing_epoch)
    if stored.signature and not view.signer(stored.signing_epoch).has_signed(receipt, stored.signature):
        raise damaged("receipt_changed", episode.seq, "has a receipt whose signature does not hold")


def _opened(view: View, episode: Episode) -> _Stored:
    header = episode.header
    row = view.session.row("SELECT receipt FROM mv_bodies WHERE tenant = :tenant AND seq = ?", episode.seq)
    opened = view.cipher(header.space, header.epoch).open(("receipt", episode.hash), row[0]) if row else None
    if not opened:
        raise damaged("receipt_changed", episode.seq, "has a receipt that is missing or was changed")
    return _Stored.unpacked(opened)


def erasure_receipt(view: View, episode: Episode, claims: Claims, **fields: Any) -> Receipt:
    """Signs a receipt for the erasure that ends with this episode. It may name what is gone, so it is not stored."""
    return _signed(view, replace(_unsigned(view, episode, claims, view.head.signing_epoch), **fields))


def final_receipt(view: View, operation: str, now: datetime) -> Receipt:
    """Signs a receipt for the end of the whole ledger. It names the last episode, since no other can follow."""
    end = _statement(view, view.head.seq, view.head.hash, now, view.head.signing_epoch)
    receipt = Receipt(
        schema=RECEIPT_SCHEMA,
        receipt_id=f"receipt-{sha256(view.tenant.root.public_pem.encode())[-24:]}",
        operation=operation,
        actor=ReceiptActor(person_id=None),
        memory_id=None,
        space_id=None,
        provenance=Provenance(source="administration", confidence=1),
        **end,
    )
    return _signed(view, receipt)


def checkpoint(view: View, now: datetime) -> Checkpoint:
    """Signs a statement of where the chain ends, against which `verify` can later check it."""
    end = _statement(view, view.head.seq, view.head.hash, now, view.head.signing_epoch)
    return _signed(view, Checkpoint(schema=CHECKPOINT_SCHEMA, **end))


def _signed(view: View, statement: S) -> S:
    return replace(statement, signature=signature_text(view.signer(view.head.signing_epoch).sign_statement(statement)))


def _statement(view: View, seq: int, episode_hash: str | None, time: datetime, signing_epoch: int) -> dict[str, Any]:
    signer = view.signer(signing_epoch)
    return {
        "store_id": view.tenant.store_id,
        "tenant": view.tenant.name,
        "seq": seq,
        "episode_hash": episode_hash,
        "timestamp": time,
        "key_id": signer.key_id,
        "certificate": signer.certificate,
    }


def _unsigned(view: View, episode: Episode, claims: Claims, signing_epoch: int) -> Receipt:
    header = episode.header
    confidence = round(claims.confidence, 4)
    return Receipt(
        schema=RECEIPT_SCHEMA,
        receipt_id=f"receipt-{episode.hash[-24:]}",
        operation=header.op,
        actor=ReceiptActor(person_id=claims.actor, device_id=claims.device),
        memory_id=header.subject if header.kind == MemoryBody.kind else None,
        space_id=view.name_of(SPACE, header.space),
        content_hash=header.body,
        policy_version=claims.policy_version,
        redaction_applied=claims.redacted,
        provenance=Provenance(
            source=claims.source,
            confidence=int(confidence) if confidence in (0, 1) else confidence,  # RFC 8785 writes 1, not 1.0.
            processing_pipeline=claims.pipeline,
        ),
        mls_group_epoch=header.epoch or None,
        **_statement(view, header.seq, episode.hash, header.time, signing_epoch),
    )
