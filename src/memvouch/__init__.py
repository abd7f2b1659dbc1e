"""A memory engine for AI agents. It finds the right memory, proves what it holds, and forgets on demand."""

import importlib
from typing import TYPE_CHECKING

from memvouch.api.actor import Actor
from memvouch.api.agent import Agent
from memvouch.api.operations import move, restore
from memvouch.api.store import Store, open
from memvouch.api.turn import Turn
from memvouch.api.working import WorkingMemory
from memvouch.events.hub import Subscription
from memvouch.events.signatures import verify_webhook
from memvouch.extraction.endpoint import EndpointExtractor
from memvouch.extraction.extraction import Extractor
from memvouch.ledger.signing import verify_receipt
from memvouch.mind.projections.tree_check import verify_tree
from memvouch.model.agent_state import BehaviorSnapshot, EmotionalSnapshot, EpisodicEvent, Handoff, WorkingEntry
from memvouch.model.errors import Conflict, Denied, IntegrityError, InvalidInput, MemvouchError, NotFound, Unavailable
from memvouch.model.events import DeadLetter, Event, EventPage, SinkInfo
from memvouch.model.frames import Frame, Outcome
from memvouch.model.lift import Lift
from memvouch.model.memories import Erasure, Hit, Hits, Memory, Saved
from memvouch.model.operations import Backup, Move, Restoration
from memvouch.model.proofs import Checkpoint, Problem, Receipt, Report
from memvouch.model.reports import ActorExport, Maintenance, Status
from memvouch.model.spaces import Policy, SpaceInfo
from memvouch.model.turns import Bootstrap, Buffer, Context, PastTurn, TurnsExport

if TYPE_CHECKING:
    from memvouch import aio as aio
else:

    def __getattr__(name: str) -> object:
        if name == "aio":  # On first use, since most programs never need asyncio.
            return importlib.import_module("memvouch.aio")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__version__ = "0.1.0"

__all__ = [
    "Actor",
    "ActorExport",
    "Agent",
    "Backup",
    "BehaviorSnapshot",
    "Bootstrap",
    "Buffer",
    "Checkpoint",
    "Conflict",
    "Context",
    "DeadLetter",
    "Denied",
    "EmotionalSnapshot",
    "EndpointExtractor",
    "EpisodicEvent",
    "Erasure",
    "Event",
    "EventPage",
    "Extractor",
    "Frame",
    "Handoff",
    "Hit",
    "Hits",
    "IntegrityError",
    "InvalidInput",
    "Lift",
    "Maintenance",
    "Memory",
    "MemvouchError",
    "Move",
    "NotFound",
    "Outcome",
    "PastTurn",
    "Policy",
    "Problem",
    "Receipt",
    "Report",
    "Restoration",
    "Saved",
    "SinkInfo",
    "SpaceInfo",
    "Status",
    "Store",
    "Subscription",
    "Turn",
    "TurnsExport",
    "Unavailable",
    "WorkingEntry",
    "WorkingMemory",
    "move",
    "open",
    "restore",
    "verify_receipt",
    "verify_tree",
    "verify_webhook",
]
