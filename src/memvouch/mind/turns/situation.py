"""What a turn adds to a context, and showing that context again."""

from collections.abc import Iterator
from datetime import datetime

from memvouch.ledger.episode import Record
from memvouch.ledger.view import View
from memvouch.mind.context import layout
from memvouch.mind.context.builder import Situation, as_context, citations_for
from memvouch.mind.context.items import Item, Note, Quote, Section, speaker_of
from memvouch.mind.context.packing import quarter_of_characters
from memvouch.mind.state.agent_states import AgentStates
from memvouch.mind.state.bodies import WorkingBody
from memvouch.mind.turns.history import History, current_versions, messages_of
from memvouch.mind.turns.progress import Progress
from memvouch.mind.turns.records import ATMOSPHERE, INTENT, PHYSIO, CommittedBody, OpeningBody, ProfileBody
from memvouch.model.bodies import Body, MemoryBody
from memvouch.model.ids import own_space
from memvouch.model.turns import Context
from memvouch.steward.access import readable

_STATE_LABELS = {ATMOSPHERE: "atmosphere", INTENT: "previous intent", PHYSIO: "last physical state"}


def situation_of(view: View, opening: OpeningBody, agents: AgentStates, recent_turns: int, now: datetime) -> Situation:
    """A turn that is limited to some spaces sees the profile, state, entries and history that lie in those."""

    def may_see(owner: str) -> bool:
        return opening.spaces is None or own_space(owner) in opening.spaces

    entries = agents.working_entries(view, opening.agent, opening.user)
    entries.sort(key=lambda entry: (not entry.pinned, entry.user is None, -entry.seq))
    working = [Note(Section.WORKING, e.seq, 0, e.key, e.value) for e in entries if may_see(e.user or opening.agent)]
    if not may_see(opening.user):
        return Situation(working, (), opening.message_id)

    history = History.of(view, opening.agent, opening.user)
    recent = history.recent(recent_turns, opening.thread if opening.is_threaded else None)
    state, atmosphere = history.state(recent[0] if recent and not opening.is_threaded else None)
    notes = [note for note in _notes(atmosphere) if note.number == 0]
    notes += [note for note in _notes(state) if note.number > 0]
    notes += _notes(history.profile())
    return Situation([*notes, *working], messages_of(view, recent, now), opening.message_id)


def shown_again(view: View, progress: Progress, now: datetime) -> Context:
    """The turn's last context, less what has been erased, has expired, or may no longer be read."""
    opening, seen = progress.opening, progress.seen
    spaces = set(readable(view, opening.user, None, opening.agent))
    found = view.records(Body, dict.fromkeys(reference.seq for reference in seen.context))
    records = {record.seq: record for record in found if record.header.space in spaces}
    memory_ids = (record.header.subject for record in records.values() if isinstance(record.body, MemoryBody))
    alive = current_versions(view, memory_ids, now)
    items: list[Item] = []
    for reference in seen.context:
        record = records.get(reference.seq)
        if record is None or not isinstance(record.body, MemoryBody):
            items += (note for note in _notes(record) if note.number == reference.start)
        elif record.header.subject in alive:
            version = Record(record.header, record.hash, record.body)
            speaker = speaker_of(version, opening.user, opening.agent)
            items.append(Quote(reference.section, version, speaker, (reference.start, reference.end)))
    citations = citations_for(seen.context)
    return as_context(layout.render(items, citations), items, citations, quarter_of_characters, seen.frame_id)


def _notes(record: Record[Body] | None) -> Iterator[Note]:
    if record is None:
        return
    match record.body:
        case ProfileBody(profile=profile):
            for number, (name, value) in enumerate(profile.items()):
                yield Note(Section.PROFILE, record.seq, number, name, value)
        case CommittedBody(data=state):
            for number, (name, label) in enumerate(_STATE_LABELS.items()):
                if state.get(name):
                    yield Note(Section.STATE, record.seq, number, label, state[name])
        case WorkingBody(key=str(key), value=value):
            yield Note(Section.WORKING, record.seq, 0, key, value)
