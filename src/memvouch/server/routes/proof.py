"""Checking receipts and the ledger."""

from typing import Any

from memvouch.api.store import Store
from memvouch.ledger.signing import verify_receipt
from memvouch.server.operation import Routes
from memvouch.server.routes import handles


def routes() -> Routes:
    api = Routes("proof", on=handles.store, right="admin")
    api.add("GET /v1/public-key", public_key, answer="public_key", right=None)
    api.add("POST /v1/receipts/verify", check_receipt, answer="valid", right=None)
    api.add("GET /v1/checkpoint", Store.checkpoint)
    api.add("POST /v1/verify", Store.verify)
    api.add("POST /v1/signing-key/rotate", Store.rotate_signing_key, answer="key_id", is_repeatable=False)
    return api


def public_key(store: Store) -> str:
    """The PEM text that checks every receipt and checkpoint of this tenant."""
    return store.public_key


def check_receipt(store: Store, receipt: dict[str, Any]) -> bool:
    """Whether this tenant signed the receipt as it stands."""
    return verify_receipt(receipt, store.public_key)
