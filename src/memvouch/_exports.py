"""The names that `memvouch` offers. Its `__init__` imports this module when the first of them is used."""

from memvouch.agents.file_tree.tree_check import verify_tree
from memvouch.api.actor import Actor
from memvouch.api.administration import Spaces, Tokens
from memvouch.api.agent import Agent
from memvouch.api.backups import accept_loss, move, restore
from memvouch.api.frames import Frames
from memvouch.api.outbox import Outbox
from memvouch.api.store import Store
from memvouch.api.turn import Turn
from memvouch.api.working import WorkingMemory
from memvouch.config import Config
from memvouch.events.hub import Subscription
from memvouch.events.sinks import verify_webhook
from memvouch.extraction.endpoint import EndpointExtractor
from memvouch.extraction.extraction import Extractor
from memvouch.ledger.signing import verify_receipt
from memvouch.opening import open
from memvouch.toolkit.toolset import ToolResult, Tools, tools
from memvouch.types.access import NewToken, Policy, SpaceInfo, Token
from memvouch.types.agents import (
    BehaviorSnapshot,
    EmotionalSnapshot,
    EpisodicEvent,
    Handoff,
    Lattice,
    LatticeItem,
    RetentionScore,
    TreeExport,
    WorkingEntry,
    WorkingSnapshot,
)
from memvouch.types.emotion import Calibration, Emotion
from memvouch.types.errors import Conflict, Denied, IntegrityError, InvalidInput, MemvouchError, NotFound, Unavailable
from memvouch.types.events import DeadLetter, Event, EventPage, SinkInfo
from memvouch.types.filters import FilterArguments
from memvouch.types.frame_reports import (
    ActiveEntity,
    Bucket,
    ChannelActivation,
    Coalition,
    CoSelection,
    Coverage,
    Dominance,
    Habit,
    Lift,
    LikelyEntity,
    OutcomeCorrelation,
    PairReport,
    Rows,
)
from memvouch.types.frames import Frame, Loaded, Outcome, OutcomeLink, SelectedEntity, Selection
from memvouch.types.memories import Erasure, Hit, Hits, Memory, ProfileEntry, Saved, ThreadInfo
from memvouch.types.proofs import (
    Checkpoint,
    DeletedTenant,
    Problem,
    Provenance,
    Receipt,
    ReceiptActor,
    Report,
    TenantErasure,
)
from memvouch.types.reports import (
    AcceptedLoss,
    ActorExport,
    Backup,
    ExportedRecord,
    LostEpisodes,
    Maintenance,
    Move,
    Restoration,
    Status,
)
from memvouch.types.turns import Bootstrap, Buffer, Context, InView, PastTurn, TurnsExport

__all__ = [
    "AcceptedLoss",
    "ActiveEntity",
    "Actor",
    "ActorExport",
    "Agent",
    "Backup",
    "BehaviorSnapshot",
    "Bootstrap",
    "Bucket",
    "Buffer",
    "Calibration",
    "ChannelActivation",
    "Checkpoint",
    "CoSelection",
    "Coalition",
    "Config",
    "Conflict",
    "Context",
    "Coverage",
    "DeadLetter",
    "DeletedTenant",
    "Denied",
    "Dominance",
    "Emotion",
    "EmotionalSnapshot",
    "EndpointExtractor",
    "EpisodicEvent",
    "Erasure",
    "Event",
    "EventPage",
    "ExportedRecord",
    "Extractor",
    "FilterArguments",
    "Frame",
    "Frames",
    "Habit",
    "Handoff",
    "Hit",
    "Hits",
    "InView",
    "IntegrityError",
    "InvalidInput",
    "Lattice",
    "LatticeItem",
    "Lift",
    "LikelyEntity",
    "Loaded",
    "LostEpisodes",
    "Maintenance",
    "Memory",
    "MemvouchError",
    "Move",
    "NewToken",
    "NotFound",
    "Outbox",
    "Outcome",
    "OutcomeCorrelation",
    "OutcomeLink",
    "PairReport",
    "PastTurn",
    "Policy",
    "Problem",
    "ProfileEntry",
    "Provenance",
    "Receipt",
    "ReceiptActor",
    "Report",
    "Restoration",
    "RetentionScore",
    "Rows",
    "Saved",
    "SelectedEntity",
    "Selection",
    "SinkInfo",
    "SpaceInfo",
    "Spaces",
    "Status",
    "Store",
    "Subscription",
    "TenantErasure",
    "ThreadInfo",
    "Token",
    "Tokens",
    "ToolResult",
    "Tools",
    "TreeExport",
    "Turn",
    "TurnsExport",
    "Unavailable",
    "WorkingEntry",
    "WorkingMemory",
    "WorkingSnapshot",
    "accept_loss",
    "move",
    "open",
    "restore",
    "tools",
    "verify_receipt",
    "verify_tree",
    "verify_webhook",
]
