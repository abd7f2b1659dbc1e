"""A memory engine for AI agents. It finds the right memory, proves what it holds, and forgets on demand."""

from memvouch.api.actor import Actor
from memvouch.api.agent import Agent
from memvouch.api.store import Store, open
from memvouch.ledger.signing import verify_receipt
from memvouch.model.errors import Conflict, Denied, IntegrityError, InvalidInput, MemvouchError, NotFound, Unavailable
from memvouch.model.memories import Erasure, Hit, Hits, Memory, Saved
from memvouch.model.proofs import Checkpoint, Problem, Receipt, Report
from memvouch.model.reports import ActorExport, Maintenance, Status
from memvouch.model.spaces import Policy, SpaceInfo

__version__ = "0.1.0"

__all__ = [
    "Actor",
    "ActorExport",
    "Agent",
    "Checkpoint",
    "Conflict",
    "Denied",
    "Erasure",
    "Hit",
    "Hits",
    "IntegrityError",
    "InvalidInput",
    "Maintenance",
    "Memory",
    "MemvouchError",
    "NotFound",
    "Policy",
    "Problem",
    "Receipt",
    "Report",
    "Saved",
    "SpaceInfo",
    "Status",
    "Store",
    "Unavailable",
    "open",
    "verify_receipt",
]
