"""Turning a copy of the past into the store's present: what was erased since goes, and a new generation begins."""

from collections.abc import Iterable
from datetime import datetime
from itertools import groupby, takewhile

from memvouch.engine import Engine
from memvouch.ledger.journal import Line
from memvouch.ledger.outbox import append_events, delete_events, read_events
from memvouch.ledger.seq_set import SeqSet
from memvouch.ledger.view import ACTOR, SPACE, View
from memvouch.ledger.work import UnitOfWork
from memvouch.model.bodies import MemoryBody
from memvouch.model.pages import pages
from memvouch.steward.eraser import Order
from memvouch.steward.lineage import Doomed
from memvouch.steward.selection import everything_of

# Counters jump to a multiple of this, so that no number from the history that was given up is ever used again.
_GENERATION_STRIDE = 10**12
# These take a memory with all its versions. A backup from a history that was once given up may hold more of them.
_WHOLE_MEMORIES = ("erase", "decay")
_EVENTS_AT_ONCE = 16  # That of an erasure can list a thousand ids.


def erase_again(engine: Engine, journal: Iterable[Line]) -> int:
    """Returns how many memories that took. Lines about what is erased already, or not in this ledger, do nothing."""
    episodes, merges, whole = SeqSet(), SeqSet(), SeqSet()
    names: set[str] = set()
    with engine.ledger.view() as view:
        for line in journal:
            held = [seq for seq in line.erased if 0 < seq <= view.head.seq]
            named = [episode for episode in view.episodes(held) if line.names_episode(episode)]
            episodes.update(episode.seq for episode in named)
            merges.update(episode.seq for episode in named if episode.header.op == "merge")
            if line.op in _WHOLE_MEMORIES:
                headers = (episode.header for episode in named)
                whole.update(h.seq for h in headers if h.kind == MemoryBody.kind and h.op != "merge")
            names.update(line.names)
        spaces = names & view.tenant.names.all(view.session, SPACE).keys()
        people = [name for id_, name in view.tenant.names.all(view.session, ACTOR).items() if id_ in names]

    def select(view: View, doomed: Doomed, now: datetime) -> None:
        doomed.add(view.episodes(episodes - merges))
        doomed.repetitions |= merges
        doomed.add_subjects(episode.header.subject for episode in view.episodes(whole))
        for space in spaces:
            doomed.add_space(space)

    count = engine.eraser.erase(Order(selection=select, reason="erase_again")).count
    for person in people:
        count += engine.eraser.erase(Order(selection=everything_of(person), reason="erase_again", person=person)).count
    return count


def start_generation(work: UnitOfWork, generation: int) -> None:
    episodes = work.head.seq
    work.mark_generation(generation)
    work.touch_directory()
    work.change_head(index_revision=generation * _GENERATION_STRIDE)
    _renumber_events(work, generation * _GENERATION_STRIDE)
    work.announce("memory.store.restored", {"generation": generation, "episodes": episodes})


def _renumber_events(work: UnitOfWork, start: int) -> None:
    """Keeps only the events that a sink has yet to get. Any cursor from before now reads as pruned."""
    session, last = work.session, work.head.event_seq
    [delivered] = session.column("SELECT coalesce(min(last_seq), ?) FROM mv_sinks WHERE tenant = :tenant", last)
    work.change_head(event_seq=start, events_pruned=start)
    pending = takewhile(lambda event: event.seq <= last, read_events(work, delivered))
    for at, events in groupby(pending, key=lambda event: event.at):
        for page in pages(((event.topic, event.payload) for event in events), _EVENTS_AT_ONCE):
            work.change_head(event_seq=append_events(work, page, at))
    delete_events(work, last)
    session.run(
        "UPDATE mv_sinks SET last_seq = last_seq + ?, holder = NULL, lease_us = 0 WHERE tenant = :tenant",
        work.head.event_seq - last,
    )
