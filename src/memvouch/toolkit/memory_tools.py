"""The tools that every caller has, but for `forget`, which has a module of its own."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from msgspec.structs import force_setattr

from memvouch.toolkit.caller import OWN_SPACE, Caller
from memvouch.toolkit.tool import ADDS, LONGEST_SHOWN, READS, Tool, doc, narrowed
from memvouch.types.adapter_fields import without_copy
from memvouch.types.errors import MemvouchError
from memvouch.types.filters import Kind
from memvouch.types.frames import OutcomeType
from memvouch.types.memories import Operation, Saved
from memvouch.types.time import parse_ttl
from memvouch.types.turns import CONTEXT_TOKENS
from memvouch.types.value import Value

Query = Annotated[str, doc("A question or a few words. Dates such as 'last week' are understood.")]
Where = Annotated[
    dict[str, Any] | None,
    doc('Only memories whose metadata matches, as in {"topic": "build"} or {"priority": {"gte": 2}}.'),
]
Replaces = Annotated[
    tuple[str, ...],
    doc("The ids of older memories that this makes untrue. Recall leaves them out.", max_length=100),
]
FrameId = Annotated[str | None, doc("Pass it to outcome once you know whether these memories helped.")]
Degraded = Annotated[tuple[str, ...], doc("What the call had to do without. With vectors_pending, prefer exact words.")]


class Earlier(Value, frozen=True, kw_only=True):
    memory_id: str
    text: Annotated[str, doc("Cut short if it is long.")]
    at: Annotated[datetime, doc("When it happened or became true.", tz=True)]


class Stored(Value, frozen=True, kw_only=True):
    memory_id: str
    space_id: str
    operation: Annotated[Operation, doc("merge: it was known already. update: a new version of its key.")]
    version: int
    text: Annotated[str, doc("As stored, after redaction.")]
    redaction_applied: tuple[str, ...]
    related: Annotated[tuple[str, ...], doc("The ids of similar memories.")]
    may_replace: Annotated[tuple[Earlier, ...], doc("Call update with replaces for any that this has made untrue.")]
    degraded: Degraded


def _stored(saved: Saved, caller: Caller) -> Stored:
    earlier = []
    for memory_id in saved.may_replace:
        with suppress(MemvouchError):  # The write has been stored, and must not look as if it had failed.
            memory = caller.handle.get(memory_id)
            earlier.append(Earlier(memory_id=memory_id, text=memory.text[:LONGEST_SHOWN], at=memory.at))
    return narrowed({**saved.to_dict(), "may_replace": earlier}, Stored)


class RememberTool(Tool, frozen=True, kw_only=True):
    """Store one fact for later conversations: a preference, a decision and its reason, a convention, a lesson learnt.

    Write a short statement that makes sense on its own. Give a key to anything that may change, and write the same key
    again to correct it; earlier versions are kept. A repeated fact is merged, and secrets are masked. If the result's
    may_replace has a memory that is no longer true, call update on the new one, with that id in replaces.
    """

    hints = ADDS

    text: Annotated[str, doc("The fact.")]
    key: Annotated[str | None, doc("A stable name for the fact, such as 'deploy.target'.")] = None
    space: Annotated[
        str | None,
        doc(f"Usually left out. '{OWN_SPACE}' for what holds in every project, or else a shared space's id."),
    ] = None
    at: Annotated[str | None, doc("When it happened or became true, in ISO 8601. Default: now.")] = None
    speaker: Annotated[str | None, doc("Usually left out. 'assistant' for advice or an answer of your own.")] = None
    metadata: Annotated[dict[str, Any] | None, doc("Labels to filter by later.")] = None
    about: Annotated[tuple[str, ...], doc("The ids of the people it concerns. Erasing one of them erases it.")] = ()
    derived_from: Annotated[tuple[str, ...], doc("The ids of its source memories. It is erased with them.")] = ()
    replaces: Replaces = ()
    ttl: Annotated[str | None, doc("How long to keep it, such as '12h' or '30d'. Default: for good.")] = None
    pinned: Annotated[bool, doc("Put it first in every context. For the few facts that always matter.")] = False

    def run(self, caller: Caller) -> Stored:
        caller.require_reach(self.replaces)
        saved = caller.handle.remember(
            self.text,
            key=self.key,
            space=caller.space_to_change(self.space),
            at=self.at,
            speaker=self.speaker,
            metadata=self.metadata,
            about=self.about,
            derived_from=self.derived_from,
            replaces=self.replaces,
            ttl=parse_ttl(self.ttl),
            pinned=self.pinned,
        )
        return _stored(saved, caller)


class Fact(Value, frozen=True, kw_only=True):
    memory_id: str
    space_id: str
    text: str
    at: Annotated[datetime, doc("When it happened or became true.", tz=True)]
    author: str
    speaker: str | None
    key: str | None
    metadata: dict[str, Any]

    def __post_init__(self) -> None:
        force_setattr(self, "metadata", without_copy(self.metadata))


class Match(Fact, frozen=True, kw_only=True):
    score: Annotated[float, doc("How well it answers the query, from 0 to 1.")]
    outdated_by: Annotated[str | None, doc("A later memory that has probably replaced it.")]


class Matches(Value, frozen=True, kw_only=True):
    hits: tuple[Match, ...]
    frame_id: FrameId
    degraded: Degraded


class RecallTool(Tool, frozen=True, kw_only=True):
    """Search memory by meaning, words and dates. Use it whenever an earlier conversation may hold the answer.

    Hits come best first, each with its date and a score. A low score means that nothing stored answers the query.
    """

    hints = READS

    query: Query
    limit: Annotated[int, doc("The most hits to return.", ge=1, le=100)] = 10
    where: Where = None
    since: Annotated[str | None, doc("Only memories from this time on, in ISO 8601.")] = None
    until: Annotated[str | None, doc("Only memories from before this time, in ISO 8601.")] = None
    as_of: Annotated[str | None, doc("Answer with what was true at this time, in ISO 8601.")] = None

    def run(self, caller: Caller) -> Matches:
        hits = caller.handle.recall(
            self.query,
            limit=self.limit,
            as_of=self.as_of,
            spaces=caller.spaces,
            where=self.where,
            since=self.since,
            until=self.until,
        )
        return narrowed(hits, Matches)


class Briefing(Value, frozen=True, kw_only=True):
    text: Annotated[str, doc("Empty if nothing is known.")]
    citations: Annotated[dict[str, str], doc("The memory id behind each short id in the text.")]
    frame_id: FrameId
    degraded: Degraded


class ContextTool(Tool, frozen=True, kw_only=True):
    """Get a briefing at the start of a task: pinned memories and the most relevant ones, dated, within a token budget.

    To look up one thing, use recall.
    """

    hints = READS

    query: Annotated[str, doc("The task, or the user's message.")]
    max_tokens: Annotated[int, doc("The most that the briefing may take.", ge=1)] = CONTEXT_TOKENS
    where: Where = None

    def run(self, caller: Caller) -> Briefing:
        context = caller.handle.context(self.query, max_tokens=self.max_tokens, spaces=caller.spaces, where=self.where)
        return narrowed(context, Briefing)


class Entry(Value, frozen=True, kw_only=True):
    topic: str
    text: str
    at: Annotated[datetime, doc("When it was said.", tz=True)]
    memory_id: str


class Profile(Value, frozen=True, kw_only=True):
    entries: tuple[Entry, ...]


class ProfileTool(Tool, frozen=True, kw_only=True):
    """List what currently holds of the user and their project: lasting facts, constraints and standing instructions."""

    hints = READS

    def run(self, caller: Caller) -> Profile:
        return Profile(entries=tuple(narrowed(each, Entry) for each in caller.handle.profile(spaces=caller.spaces)))


class Listed(Fact, frozen=True, kw_only=True):
    thread: Annotated[str | None, doc("The conversation, if it is a message.")]
    pinned: bool
    replaced_by: Annotated[str | None, doc("The memory that made it untrue. Recall leaves it out.")]


class MemoryPage(Value, frozen=True, kw_only=True):
    memories: tuple[Listed, ...]
    next: Annotated[str | None, doc("If there are more, pass it as after.")]


class ListMemoriesTool(Tool, frozen=True, kw_only=True):
    """List what is stored, newest first, to show or review it. To find something in particular, use recall."""

    hints = READS

    kind: Annotated[Kind | None, doc("Only facts, or only the messages of conversations.")] = None
    where: Where = None
    limit: Annotated[int, doc("The most memories to return.", ge=1, le=100)] = 20
    after: Annotated[str | None, doc("The next of the page before.")] = None

    def run(self, caller: Caller) -> MemoryPage:
        found = caller.handle.memories(
            limit=self.limit + 1,
            after=self.after,
            newest_first=True,
            spaces=caller.spaces,
            kind=self.kind,
            where=self.where,
        )
        memories = tuple(narrowed(memory, Listed) for memory in found)
        page = memories[: self.limit]
        return MemoryPage(memories=page, next=page[-1].memory_id if len(memories) > self.limit else None)


class UpdateTool(Tool, frozen=True, kw_only=True):
    """Correct a memory, or say which older memories it replaces. Its earlier versions are kept.

    Pass only what changes. To remove words for good, use forget and then remember what should stay.
    """

    hints = ADDS

    memory_id: Annotated[str, doc("From remember, recall or list_memories.")]
    text: Annotated[str | None, doc("The whole corrected text.")] = None
    replaces: Replaces = ()
    metadata: Annotated[dict[str, Any] | None, doc("All of its labels.")] = None
    ttl: Annotated[str | None, doc("How long from now to keep it, such as '12h' or '30d'.")] = None
    pinned: Annotated[bool | None, doc("Whether to put it first in every context.")] = None

    def run(self, caller: Caller) -> Stored:
        caller.require_reach([self.memory_id, *self.replaces])
        if self.text is not None or self.metadata is not None:
            caller.require_named_user()
        saved = caller.handle.update(
            self.memory_id,
            self.text,
            replaces=self.replaces,
            metadata=self.metadata,
            ttl=parse_ttl(self.ttl),
            pinned=self.pinned,
        )
        return _stored(saved, caller)


class Recorded(Value, frozen=True, kw_only=True):
    outcome_id: str
    outcome_type: OutcomeType
    at: Annotated[datetime, doc("When it was recorded.", tz=True)]


class OutcomeTool(Tool, frozen=True, kw_only=True):
    """Report how a task that used recall or context turned out, so that the store can measure which memories help.

    Call it once the result is known: the tests passed, or the user accepted or rejected the answer.
    """

    hints = ADDS

    outcome_type: Annotated[OutcomeType, doc("How it turned out.")]
    frame_id: Annotated[str | None, doc("From the recall or context that was used. Default: the recent ones.")] = None
    kind: Annotated[str | None, doc("What was judged, such as 'tests' or 'user_feedback'.")] = None

    def run(self, caller: Caller) -> Recorded:
        return narrowed(caller.handle.outcome(self.outcome_type, frame_id=self.frame_id, kind=self.kind), Recorded)
