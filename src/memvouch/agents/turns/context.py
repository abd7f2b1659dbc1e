"""What a turn adds to a context, and showing that context again."""

from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from memvouch.access.permissions import readable
from memvouch.agents.handoffs import HandoffBody
from memvouch.agents.state import AgentStates
from memvouch.agents.turns.history import History, messages_of
from memvouch.agents.turns.records import ATMOSPHERE, INTENT, PHYSIO, CommittedBody, ProfileBody, Progress
from memvouch.agents.working import WorkingBody
from memvouch.config import Config
from memvouch.ledger.episode import Record
from memvouch.ledger.view import View
from memvouch.memories.timeline import live_versions
from memvouch.search.context import layout
from memvouch.search.context.builder import as_context, citations_for
from memvouch.search.context.gathering import TurnState
from memvouch.search.context.items import Item, Note, Quote, Section, speaker_of
from memvouch.search.context.packing import quarter_of_characters
from memvouch.types.bodies import Body, MemoryBody
from memvouch.types.ids import bare, own_space
from memvouch.types.turns import Context

_STATE_LABELS = {ATMOSPHERE: "atmosphere", INTENT: "previous intent", PHYSIO: "last physical state"}


def situation_of(view: View, turn: Progress, agents: AgentStates, config: Config, now: datetime) -> TurnState:
    """Returns what a turn adds to a context: state, handoff, profile, working entries and recent messages.

    A turn that is limited to some spaces sees only what lies in those.
    """
    turn.require_unerased(view)
    opening = turn.opening

    def may_see(owner: str) -> bool:
        return opening.spaces is None or own_space(owner) in opening.spaces

    held = reversed(agents.working_entries(view, opening.agent, opening.user))  # The user's hide the agent's own.
    by_key = {entry.key: entry for entry in held if may_see(entry.user or opening.agent)}
    entries = sorted(by_key.values(), key=lambda entry: (not entry.pinned, entry.user is None, -entry.seq))
    working = [Note(Section.WORKING, entry.seq, 0, entry.key, entry.value) for entry in entries]
    if not may_see(opening.user):
        return TurnState(working, (), opening.message_id)

    history = History.of(view, opening.agent, opening.user)
    recent = history.recent(config.turns.recent_turns, opening.thread if opening.is_threaded else None)
    state, atmosphere = history.state(recent[0] if recent and not opening.is_threaded else None)
    notes = [note for note in _notes(atmosphere) if note.number == 0]
    notes += [note for note in _notes(state) if note.number > 0]
    notes += _notes(history.handoff(config.agents.working.ttl_ticks))  # As long as the entries that came with it.
    notes += _notes(history.profile())
    return TurnState([*notes, *working], messages_of(view, recent, now), opening.message_id)


def shown_again(view: View, progress: Progress, now: datetime, *, for_user: bool = False) -> Context:
    """Returns the turn's last context, less what has been erased, has expired, or may no longer be read.

    With `for_user`, it also lacks what only the agent may read: its own memories, and its notes.
    """
    opening, seen = progress.opening, progress.seen
    spaces = set(readable(view, opening.user, None, None if for_user else opening.agent))
    kind = MemoryBody if for_user else Body
    found = view.records(kind, dict.fromkeys(reference.seq for reference in seen.context if reference.seq > 0))
    records = {record.seq: record for record in found if record.header.space in spaces}
    memory_ids = (record.header.subject for record in records.values() if isinstance(record.body, MemoryBody))
    alive = {version.seq for memory_id in set(memory_ids) for version in live_versions(view, memory_id, now)}
    versions = {
        seq: Record(record.header, record.hash, record.body)
        for seq, record in records.items()
        if isinstance(record.body, MemoryBody) and seq in alive
    }
    items: list[Item] = []
    quote: Quote | None = None  # The quote that a reference to a successor belongs to.
    for (section, seq), references in groupby(seen.context, attrgetter("section", "seq")):
        if section is Section.SUCCESSOR:
            if quote and seq in versions:
                quote.successors = [*quote.successors, versions[seq]]
            continue
        quote = None
        if seq not in versions:
            items += (note for each in references for note in _notes(records.get(seq)) if note.number == each.start)
        else:
            speaker = speaker_of(versions[seq], opening.user, opening.agent)
            quote = Quote(section, versions[seq], speaker, [(each.start, each.end) for each in references])
            items.append(quote)
    citations = citations_for(seen.context)
    reasons = dict(zip(citations, seen.reasons, strict=False))
    return as_context(layout.render(items, citations), items, citations, quarter_of_characters, seen.frame_id, reasons)


def _notes(record: Record[Body] | None) -> list[Note]:
    """Returns the lines that a record gives a context. Each is numbered by its place, so it can be found again."""
    if record is None:
        return []
    lines: Iterable[tuple[str, object]]
    match record.body:
        case ProfileBody(profile=profile):
            return [Note(Section.PROFILE, record.seq, number, *line) for number, line in enumerate(profile.items())]
        case WorkingBody(key=str(key), value=value):
            return [Note(Section.WORKING, record.seq, 0, key, value)]
        case CommittedBody(data=state):
            lines = ((label, state.get(name)) for name, label in _STATE_LABELS.items())
        case HandoffBody(agent=sender, reason=reason, goal=goal, open_items=open_items):
            lines = [(f"handed over by {bare(sender)}", reason), ("goal", goal), *(("open", i) for i in open_items)]
        case _:
            lines = ()
    return [Note(Section.STATE, record.seq, number, name, text) for number, (name, text) in enumerate(lines) if text]
