"""Looking at a tag without unsealing what is filed under it."""

from memvouch.ledger.view import View
from memvouch.model.bodies import Tag


def seqs_tagged(view: View, tag: Tag, *, after: int = 0, limit: int = 2**63 - 1) -> list[int]:
    """Ascending, and unchecked: good for counting, and for choosing which records to open."""
    query = "SELECT seq FROM mv_tags WHERE tenant = :tenant AND tag = ? AND seq > ? ORDER BY seq LIMIT ?"
    return view.session.column(query, view.tenant.hash_tag(tag), after, limit)
