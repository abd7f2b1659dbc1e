"""Frames and outcomes as nodes and edges. Each node carries a digest of what it was made from."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

from memvouch.model.frame_ids import citizen_of
from memvouch.model.frames import Frame, Outcome, SelectedEntity

Row = dict[str, Any]

# One query is one transaction, so a frame is never there without its edges.
CREATE_FRAMES = """
UNWIND $rows AS row
MERGE (s:Stimulus {key: row.stimulus.key}) ON CREATE SET s = row.stimulus
CREATE (f:Frame)-[:TRIGGERED_BY]->(s) SET f = row.node
FOREACH (slot IN row.selected | MERGE (e:SubEntity {name: slot.name})
    CREATE (f)-[:SELECTED {rank: slot.rank, energy: slot.energy, selection_score: slot.selection_score}]->(e))
FOREACH (slot IN row.archived | MERGE (e:SubEntity {name: slot.name})
    CREATE (f)-[:WAS_SELECTED {rank: slot.rank}]->(e))
FOREACH (slot IN row.withheld | MERGE (e:SubEntity {name: slot.name})
    CREATE (f)-[:WITHHELD {rank: slot.rank}]->(e))
FOREACH (link IN row.links | MERGE (o:Outcome {key: link.key}) ON CREATE SET o.actor_id = row.node.actor_id
    CREATE (f)-[:LED_TO {outcome_type: link.type, latency_ms: link.latency_ms, confidence: link.confidence}]->(o))
"""
WRITE_OUTCOMES = "UNWIND $rows AS row MERGE (o:Outcome {key: row.key}) SET o = row"

_FRAME_FIELDS = (
    *("frame_id", "citizen_id", "timestamp_ms", "rho", "budget_allocated", "nodes_activated"),
    *("stimulus_id", "channel", "holdout_rate", "user"),
)
_STIMULUS_FIELDS = ("stimulus_id", "channel", "tool", "partner", "mission_type")


def digest_of(value: object) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(value), digest_size=16).hexdigest()


def frame_row(actor: str, frame: Frame) -> Row:
    stimulus = {name: getattr(frame, name) for name in _STIMULUS_FIELDS}
    slots, archived_at = _slots(frame.selected_entities), frame.archived_at
    return {
        "node": {
            **{name: getattr(frame, name) for name in _FRAME_FIELDS},
            "actor_id": actor,
            "created_at": frame.created_at.isoformat(),
            "archived_at": archived_at and archived_at.isoformat(),
            "selections_snapshot": [slot["name"] for slot in slots] if archived_at else None,
            "digest": digest_of(frame),
        },
        "stimulus": {**stimulus, "key": digest_of(stimulus)},
        "selected": [] if archived_at else slots,
        "archived": slots if archived_at else [],
        "withheld": _slots(frame.withheld_entities),
        "links": [
            {
                "key": outcome_key(actor, link.outcome_id),
                "type": link.outcome_type,
                "latency_ms": link.latency_ms,
                "confidence": link.confidence,
            }
            for link in frame.outcomes
        ],
    }


def outcome_row(actor: str, outcome: Outcome) -> Row:
    return {
        "key": outcome_key(actor, outcome.outcome_id),
        "outcome_id": outcome.outcome_id,
        "outcome_type": outcome.outcome_type,
        "type": outcome.kind,
        "timestamp_ms": outcome.timestamp_ms,
        "attributed_entities": list(outcome.attributed_entities),
        "citizen_id": citizen_of(actor),
        "actor_id": actor,
        "digest": digest_of(outcome),
    }


def outcome_key(actor: str, outcome_id: str) -> str:
    return digest_of((actor, outcome_id))


def _slots(entities: Iterable[SelectedEntity]) -> list[Row]:
    return [
        {"name": each.entity_id, "rank": each.rank, "energy": each.energy, "selection_score": each.selection_score}
        for each in entities
    ]
