"""Deriving tombstones, tags and expiries from the ledger again."""

from memvouch.ledger.chain_check import walk_chain
from memvouch.ledger.episode import ERASURE, Episode
from memvouch.ledger.work import UnitOfWork
from memvouch.model.bodies import Body


def rebuild_derived_rows(work: UnitOfWork) -> None:
    """Refuses a damaged chain, so that a forged erasure cannot be made good."""
    for step in walk_chain(work):
        if not isinstance(step, Episode):
            raise step
    for table in ("mv_tombstones", "mv_tags", "mv_expiries"):
        work.session.run(f"DELETE FROM {table} WHERE tenant = :tenant")
    for erasure in work.episodes_about(ERASURE):
        work.bury(list(erasure.erased_seqs()))
    for record in work.records(Body, range(1, work.head.seq + 1)):
        work.derive(record)
