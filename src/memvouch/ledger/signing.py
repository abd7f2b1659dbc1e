"""ECDSA P-256 signatures.

A tenant's root key never changes and signs nothing but certificates for signing keys. Each statement carries its
signing key's certificate, so the root's public key alone checks any statement, however often keys have been rotated.
"""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

import msgspec
import rfc8785
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from memvouch.ledger.episode import canonical
from memvouch.types.errors import Unavailable
from memvouch.types.proofs import Statement

_CURVE = ec.SECP256R1()
_ECDSA = ec.ECDSA(hashes.SHA256())  # For checking, which any OpenSSL can do.
_SCALAR_SIZE = 32
_CERTIFICATE_PREFIX = b"memvouch.certificate.v1:"


class Signer:
    """A private key. Its `material` is the scalar, followed by the certificate unless it is the root."""

    def __init__(self, material: bytes) -> None:
        self._algorithm = _deterministic_ecdsa()
        self._key = ec.derive_private_key(int.from_bytes(material[:_SCALAR_SIZE]), _CURVE)
        self._public = self._key.public_key()
        self.key_id = _key_id(self._public)
        self.certificate = material[_SCALAR_SIZE:].decode()

    @staticmethod
    def new_material(root: "Signer | None" = None) -> bytes:
        """Generates a signing key that `root` certifies or, with no `root`, a root key."""
        key = ec.generate_private_key(_CURVE)
        scalar = key.private_numbers().private_value.to_bytes(_SCALAR_SIZE)
        if root is None:
            return scalar
        point = _point(key.public_key())
        return scalar + b".".join([b64encode(point), b64encode(root.sign(_CERTIFICATE_PREFIX + point))])

    @property
    def public_pem(self) -> str:
        pem = self._public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        return pem.decode()

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message, self._algorithm)

    def sign_statement(self, statement: Statement) -> bytes:
        return self.sign(_signed_bytes(statement))

    def has_signed(self, message: bytes | Statement, signature: bytes) -> bool:
        try:
            self._public.verify(signature, message if isinstance(message, bytes) else _signed_bytes(message), _ECDSA)
        except InvalidSignature:
            return False
        return True


def signature_text(signature: bytes) -> str:
    """Returns a signature as receipts and checkpoints spell it."""
    return f"ecdsa:{b64encode(signature).decode()}"


def verify_receipt(receipt: Statement | Mapping[str, Any], public_key: str | bytes) -> bool:
    """Returns whether the store with this public key signed a receipt or checkpoint, exactly as it stands.

    It needs no store, and it raises nothing: malformed input gives `False`.

    Args:
        receipt: A receipt or a checkpoint, or its `to_dict()`.
        public_key: The store's `public_key`, in PEM.
    """
    try:
        fields = receipt.to_dict() if isinstance(receipt, Statement) else dict(receipt)
        root = serialization.load_pem_public_key(public_key.encode() if isinstance(public_key, str) else public_key)
        scheme, signature = fields.pop("signature").split(":")
        point, endorsement = map(_strict_base64, fields["certificate"].split("."))
        signing_key = ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, point)
        if scheme != "ecdsa" or not isinstance(root, ec.EllipticCurvePublicKey):
            return False
        root.verify(endorsement, _CERTIFICATE_PREFIX + point, _ECDSA)
        signing_key.verify(_strict_base64(signature), rfc8785.dumps(fields), _ECDSA)
    except (InvalidSignature, UnsupportedAlgorithm, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return False
    return True


def _deterministic_ecdsa() -> ec.ECDSA:
    """Returns the algorithm of RFC 6979, by which a statement has one signature, so that none need be stored."""
    try:
        return ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
    except UnsupportedAlgorithm:
        raise Unavailable(
            "signing_unsupported",
            "This build of `cryptography` cannot sign deterministically, which needs OpenSSL 3.2 or later outside FIPS "
            "mode. Install its wheel: `pip install --force-reinstall --only-binary cryptography cryptography`.",
        ) from None


def _signed_bytes(statement: Statement) -> bytes:
    fields = msgspec.structs.asdict(statement)  # Much quicker than `to_dict`, and encoded to the same bytes.
    fields["timestamp"] = statement.timestamp.isoformat()
    del fields["signature"]
    return canonical(fields)


def _strict_base64(text: str) -> bytes:
    data = b64decode(text)
    if b64encode(data).decode() != text:
        raise ValueError("not the one spelling of these bytes")
    return data


def _point(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint)


def _key_id(key: ec.EllipticCurvePublicKey) -> str:
    return hashlib.sha256(_point(key)).hexdigest()[:16]
