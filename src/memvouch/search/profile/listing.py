"""Lists a person's profile for a caller and, if asked, what held before."""

from collections.abc import Iterator

from msgspec.structs import replace

from memvouch.access.permissions import recording_denials
from memvouch.index.versions import is_wording
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import SPACE
from memvouch.memories.timeline import Timeline, live_versions
from memvouch.memories.versions import Version, order_versions
from memvouch.search.profile.entries import Said, distinct_wordings, facts_in
from memvouch.search.profile.instructions import instructions_in
from memvouch.search.profile.own_rows import own_rows
from memvouch.search.recall import Search, Searcher
from memvouch.text.context_blocks import own_words
from memvouch.types.adapter_fields import by_assistant
from memvouch.types.filters import Filters
from memvouch.types.memories import ProfileEntry

INSTRUCTIONS = "instruction"  # The topic of every standing instruction.

_MOST_EARLIER = 50  # Of one entry's earlier versions, and of the memories that it replaced.


def profile_of(
    ledger: Ledger, searcher: Searcher, actor: str, filters: Filters, *, outdated: bool
) -> list[ProfileEntry]:
    """Returns the actor's profile: the instructions, and then the rest by topic. Within a topic the newest is first."""
    with recording_denials(ledger, actor), searcher.prepared(actor, "profile", filters, rerank=False) as search:
        spaces = own_rows(search, filters)
        instructions = instructions_in(spaces)
        standing = [
            Said(INSTRUCTIONS, each.record, each.span, each.ended_by and each.ended_by[0].seq)
            for each in instructions
            if not search.replacements.outdated_by(each.record)
        ]
        found = [*distinct_wordings(standing), *facts_in(spaces, instructions)]
        entries = [_entry(search, said) for said in found if outdated or not said.successor]
        if outdated:
            entries += (each for said in found for each in _certainly_earlier(search, said, filters))
    entries.sort(key=lambda entry: entry.at, reverse=True)
    return sorted(entries, key=lambda entry: (entry.topic != INSTRUCTIONS, entry.topic))


def _entry(search: Search, said: Said) -> ProfileEntry:
    successors = search.view.episodes([said.successor] if said.successor else [])
    return ProfileEntry(
        topic=said.topic,
        text=said.text,
        at=said.record.body.at,
        memory_id=said.record.header.subject,
        space_id=search.view.name_of(SPACE, said.record.header.space) or "",
        outdated_by=next((episode.header.subject for episode in successors), None),
    )


def _certainly_earlier(search: Search, said: Said, filters: Filters) -> Iterator[ProfileEntry]:
    """Yields a keyed fact's earlier values, and the memories that a caller said the entry replaces."""
    for record, successor in (*_earlier_values(search, said.record), *_replaced(search, said.record)):
        if record.header.space in search.indexes and filters.passes(record.body):
            entry = _entry(search, Said(said.topic, record, (0, len(own_words(record.body.text)))))
            yield replace(entry, outdated_by=successor, replaced_by=successor)


def _earlier_values(search: Search, fact: Version) -> list[tuple[Version, str]]:
    """A version with the same date as the next only had its wording or its metadata corrected, so it is left out."""
    if fact.body.key is None:
        return []
    versions = live_versions(search.view, fact.header.subject, search.query.now)
    times = order_versions(search.view, versions, search.query.now).times  # A date may have been corrected.
    by_date = {times[each.seq]: each for each in versions if times[each.seq] < times[fact.seq] and not is_wording(each)}
    earlier = [each for each in by_date.values() if each.body.text != fact.body.text]
    return [(each, fact.header.subject) for each in earlier[-_MOST_EARLIER:]]


def _replaced(search: Search, newest: Version) -> list[tuple[Version, str]]:
    """Follows `replaces` back. It leaves out replies, which are replaced along with the message that they repeat."""
    found, met = [(newest, "")], {newest.header.subject}
    for later, _ in found:
        for memory_id in search.replacements.replaces(later):
            timeline = Timeline.load(search.view, memory_id, search.query.now)
            if memory_id in met or len(found) > _MOST_EARLIER or not timeline or not timeline.current:
                continue
            met.add(memory_id)
            record, body = timeline.current, timeline.current.body
            is_reply = by_assistant(body.author, body.speaker, body.key, body.thread, body.metadata)
            if search.replacements.replaced_by(record) and not (is_reply and body.thread):
                found.append((record, later.header.subject))
    return found[1:]
