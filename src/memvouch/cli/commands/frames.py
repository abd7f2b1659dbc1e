"""Frames, outcomes and lift. The commands themselves are in `cli.frames`."""

from memvouch.cli.frames import entities, groups, lift, pairs, records, transfers
from memvouch.cli.registry import Commands


def register(app: Commands) -> None:
    frames = app.group("frames", "See what was attended to, what came of it, and which memories help.")
    frames.add(records.list_frames, "list")
    for command in (
        *(records.show, records.outcomes, records.select, records.emit, records.outcome, lift.lift),
        *(entities.contexts, entities.correlation, entities.activation),
        *(pairs.co_selection, pairs.exclusivity, pairs.divergence, pairs.pair),
        *(groups.dominance, groups.active, groups.coalitions, groups.habits, groups.likely),
        *(transfers.backfill, transfers.retention, transfers.load_cold, transfers.export),
    ):
        frames.add(command)
