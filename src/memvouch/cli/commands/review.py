"""Memories whose redaction could not be carried out as asked."""

from memvouch.cli.arguments import MemoryId, Spaces
from memvouch.cli.invocation import Invocation
from memvouch.cli.registry import Commands
from memvouch.cli.views import show_memories


def register(app: Commands) -> None:
    review = app.group("review", "Look over memories whose redaction was flagged.")
    review.add(list_flagged, "list")
    review.add(approve)


def list_flagged(cli: Invocation, spaces: Spaces = None) -> None:
    """List the memories that await review. Approve or forget each."""
    actor = cli.actor("empty")
    show_memories(cli.out, actor.flagged(spaces=spaces or None), actor.id, empty="Nothing awaits review.")


def approve(cli: Invocation, memory_id: MemoryId) -> None:
    """Take a memory off the list, recording who did."""
    saved = cli.actor().approve(memory_id)
    cli.out.result(saved, f"Approved {saved.memory_id}.")
