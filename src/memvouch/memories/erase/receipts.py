"""Signs an erasure's receipt again. None is stored, since it may name what is gone, but the headers tell enough."""

from memvouch.ledger.episode import ERASURE
from memvouch.ledger.receipts import Claims, erasure_receipt
from memvouch.ledger.view import ACTOR, View
from memvouch.memories.timeline import first_visible_to
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import NotFound
from memvouch.types.proofs import Receipt


def receipt_again(view: View, reader: str, memory_id: str) -> Receipt:
    """Returns a receipt for the erasure that took the last of a memory's versions."""
    if first := first_visible_to(view, reader, memory_id):
        left = {episode.seq for episode in view.episodes_about(memory_id)}
        for erasure in view.episodes_in(first.header.space, ERASURE, first.seq):
            left.difference_update(erasure.erased_seqs())
            if not left:
                headers = (episode.header for episode in view.episodes(erasure.erased_seqs()))
                count = len({header.subject for header in headers if header.kind == MemoryBody.kind})
                asker = erasure.header.actor
                claims = Claims(
                    actor=asker and view.name_of(ACTOR, asker), source="user_input" if asker else "administration"
                )
                named = memory_id if count == 1 else None
                return erasure_receipt(view, erasure, claims, memory_id=named, erased_count=count)
    raise NotFound(
        "erasure_not_found", "No such memory was erased from a space that this actor may read. Check the id."
    )
