"""An agent's handle on a store."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, TypeVar

from msgspec.structs import asdict

from memvouch.agents import histories
from memvouch.agents.file_tree.lattice import announce_lattice, build_lattice
from memvouch.agents.file_tree.tree import export_tree
from memvouch.agents.handoffs import HandoffRequest
from memvouch.agents.histories import BehaviorBody, EmotionBody, EventBody
from memvouch.agents.turns.records import ATMOSPHERE, INTENT, PHYSIO, TurnKey, turn_not_found
from memvouch.agents.turns.stages import check_physio_state, parse_answer, parse_opening, parse_reasoning, stage_number
from memvouch.agents.turns.writing import WholeTurn
from memvouch.agents.writing import Scope
from memvouch.api.actor import Actor
from memvouch.api.open_turns import refuse_inside_turn
from memvouch.api.turn import Turn
from memvouch.api.working import WorkingMemory
from memvouch.config import LatticeSettings
from memvouch.ledger.episode import Record
from memvouch.ledger.view import View
from memvouch.types.agents import (
    BehaviorSnapshot,
    EmotionalSnapshot,
    EpisodicEvent,
    Handoff,
    Lattice,
    RetentionScore,
    TreeExport,
)
from memvouch.types.checks import (
    check_count,
    check_flag,
    check_label,
    check_labels,
    check_list,
    check_mapping,
    check_name,
    check_path,
    check_string,
    check_text,
)
from memvouch.types.emotion import EmotionLike, check_intensity, parse_emotion
from memvouch.types.errors import InvalidInput, for_each
from memvouch.types.ids import AGENT, check_person_id
from memvouch.types.limits import MAX_BATCH_LENGTH, Budget
from memvouch.types.memories import Memory, Saved
from memvouch.types.time import TimeLike, parse_optional_time
from memvouch.types.turns import Bootstrap, Buffer, Context, PastTurn, TurnsExport

T = TypeVar("T")

_EPISODE_FIELDS = (
    *("text", "response", ATMOSPHERE, INTENT, PHYSIO, "emotion"),
    *("thread", "at", "metadata", "context_id"),
)


class Agent(Actor):
    """An actor that also has turns, working memory, handoffs and histories. `Store.agent` returns one.

    It has all of an actor's calls, on its own spaces. It reads a user's memories in a turn with that user, and not with
    `recall`.

    What is written with a `user` lies in that user's personal space, and is erased with them. What is written without
    one is the agent's own, and all of its users' turns may see it. So inside a turn's `with` block, a write of text
    must say whose it is: pass the turn's user, or the agent's own id for everyone.
    """

    # Turns

    def turn(
        self,
        *,
        user: str,
        text: str,
        thread: str | None = None,
        spaces: Iterable[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        at: TimeLike | None = None,
        request_id: str | None = None,
        physio_state: Mapping[str, Any] | None = None,
        system_prompt: str | None = None,
    ) -> Turn:
        """Stores a user's message, and starts the turn that answers it.

            with agent.turn(user="ana", text="Any news on the reunion?") as turn:
                prompt = f"{turn.context(max_tokens=1500)} {turn.text}"
                turn.reply(ask_your_model(prompt))

        Args:
            user: The id of the person who is speaking.
            text: Their message.
            thread: The conversation. The turn's context shows the recent turns of this thread only. By default, turns
                share the thread `agent:NAME`.
            spaces: The ids of the only spaces to read. By default, the user's spaces and the agent's.
            metadata: Any JSON object, which goes on both the message and the reply.
            at: When the message was said. By default, now.
            request_id: Makes the call safe to retry: a repeat with the same id carries on with the same turn.
            physio_state: The user's physiology, as any JSON object, such as a heart rate.
            system_prompt: Your system prompt. It is not stored, but is taken out of any text that echoes it.

        Returns:
            The open turn. The message is already on disk.

        Raises:
            InvalidInput: `reserved_id` if the user's id starts with `agent:`.
            Denied: `access_denied` if a space is named that neither the user nor the agent may read.
            Conflict: `request_mismatch` if the request id was used for another message; `request_erased` if that
                message has been erased since.
        """
        prompt = None if system_prompt is None else check_string(system_prompt, "system_prompt")
        given = {"user": user, "text": text, "thread": thread, "spaces": spaces, "metadata": metadata, "at": at}
        opening = parse_opening({**given, PHYSIO: physio_state}, self._engine.zone, prompt)
        turns, is_once_only = self._engine.turns, check_label(request_id, "request_id") is not None
        key = TurnKey(self.id, turns.turn_id_for(opening.user, request_id))
        progress, stored = turns.buffers.open(key, dataclasses.replace(opening, is_once_only=is_once_only))
        response = _response(turns.buffer(key)[1]) if progress.answer else None
        return Turn(self._engine, progress, stored, response, system_prompt=prompt, can_be_retried=is_once_only)

    def resume(self, context_id: str, *, system_prompt: str | None = None) -> Turn:
        """Carries on with a turn, such as one that `open_buffers` lists after a restart.

        Args:
            context_id: The turn's id.
            system_prompt: Your system prompt. It is not stored, but is taken out of any text that echoes it.

        Returns:
            The turn. Its `response` is set if it had got as far as a reply.

        Raises:
            NotFound: `turn_not_found` if this agent has no such turn, or it has been erased.
        """
        prompt = None if system_prompt is None else check_string(system_prompt, "system_prompt")
        progress, buffer = self._engine.turns.buffer(self._key(context_id))
        if (text := buffer.stages[0]["text"]) is None:
            raise turn_not_found()
        return Turn(self._engine, progress, text, _response(buffer), system_prompt=prompt, can_be_retried=True)

    def open_buffers(self, user: str | None = None) -> list[Buffer]:
        """Lists the turns that have not been committed, including those that another process is still working on.

        It looks through all of the turns, so call it at start-up rather than in each turn.

        Args:
            user: Lists only the turns with this user.

        Returns:
            The open turns with their stages, oldest first.
        """
        return self._engine.turns.open_buffers(self.id, None if user is None else check_person_id(user))

    def context_of(self, context_id: str) -> Context:
        """Rebuilds the last context that a turn was shown before its reply.

        Args:
            context_id: The turn's id.

        Returns:
            The context with the versions of that time, less what has been erased, has expired or may no longer be read.

        Raises:
            NotFound: `turn_not_found` if this agent has no such turn, or it has been erased.
        """
        return self._engine.turns.context_of(self._key(context_id))

    # Where things stand with a user

    def bootstrap(self, user: str, current_physio_state: Mapping[str, Any] | None = None) -> Bootstrap:
        """Tells where the agent left off with a user.

        Args:
            user: The user's id.
            current_physio_state: The user's physiology now, as any JSON object. It is handed back, and is not stored.

        Returns:
            The user's profile, the last atmosphere and intent, and the recent turns.
        """
        return self._engine.turns.bootstrap(self.id, check_person_id(user), check_physio_state(current_physio_state))

    def get_recent_history(self, user: str, max_turns: int | None = 5, thread: str | None = None) -> list[PastTurn]:
        """Lists the committed turns with a user.

        Args:
            user: The user's id.
            max_turns: The most turns to return, or none for all of them.
            thread: Lists only the turns of this conversation.

        Returns:
            The turns, newest first.
        """
        count = None if max_turns is None else check_count(max_turns, "max_turns")
        return self._engine.turns.recent(self.id, check_person_id(user), count, check_label(thread, "thread"))

    def set_user_profile(self, user: str, profile: Mapping[str, Any]) -> dict[str, Any]:
        """Replaces this agent's profile of a user, which the contexts of their turns show.

        Args:
            user: The user's id.
            profile: Any JSON object.

        Returns:
            The profile as stored, after redaction.
        """
        return self._engine.turns.set_profile(self.id, check_person_id(user), check_mapping(profile, "profile"))

    def get_user_profile(self, user: str) -> dict[str, Any]:
        """Returns this agent's profile of a user, which is empty if none has been set.

        Args:
            user: The user's id.
        """
        return self._engine.turns.profile(self.id, check_person_id(user))

    def forget_user_profile(self, user: str) -> None:
        """Erases this agent's profile of a user for good, with its earlier versions.

        Args:
            user: The user's id.
        """
        self._engine.turns.erase_profile(self.id, check_person_id(user))

    # Turns stage by stage, or all at once

    def append_to_buffer(self, context_id: str, stage_data: Mapping[str, Any]) -> None:
        """Stores one of a turn's three stages, for a pipeline that does not use `turn`.

        The stages come in order, and repeating one replaces it until the commit. Stage 1 has `user`, `text` and
        `physio_state`. Stage 2 has `interpersonal_atmosphere` and `active_intent`. Stage 3 has `response` and
        `physio_state`.

        Args:
            context_id: An id of your choosing for the turn, of up to 256 characters.
            stage_data: The stage's number as `stage`, and its fields. Other fields are kept too, but memories, turns
                and contexts among them only as their ids.

        Raises:
            InvalidInput: `invalid_stage` if the number is not 1, 2 or 3; `missing_field` if the stage lacks a field
                that it needs.
            Conflict: `stage_out_of_order` if an earlier stage is missing; `turn_committed` if the turn has been
                committed; `turn_taken` if the id belongs to a turn with another user or thread.
        """
        key, buffers, stage = self._key(context_id), self._engine.turns.buffers, stage_number(stage_data)
        if stage == 1:
            buffers.open(key, parse_opening(stage_data, self._engine.zone), buffers.find(key))
        elif stage == 2:
            reasoning = parse_reasoning(stage_data)
            buffers.reason(buffers.opened(key, stage), reasoning)
        else:
            answer = parse_answer(stage_data)
            buffers.answer(buffers.opened(key, stage), answer)

    def commit_context(self, context_id: str, force: bool = False) -> PastTurn:
        """Commits a turn, so that it becomes history. Repeating the commit changes nothing.

        Args:
            context_id: The turn's id.
            force: Commits the turn even if it lacks a stage, and then marks it incomplete.

        Returns:
            The committed turn.

        Raises:
            NotFound: `turn_not_found` if this agent has no such turn, or it has been erased.
            Conflict: `turn_incomplete` if a stage is missing, unless `force` is set.
        """
        key, is_forced, turns = self._key(context_id), check_flag(force, "force"), self._engine.turns
        if (progress := turns.buffers.find(key)) is None:
            raise turn_not_found()
        turns.buffers.commit(progress, force=is_forced)
        return turns.past_turn(key)

    def get_buffer(self, context_id: str) -> Buffer:
        """Returns a turn's stages, before or after its commit.

        Args:
            context_id: The turn's id.

        Raises:
            NotFound: `turn_not_found` if this agent has no such turn, or it has been erased.
        """
        return self._engine.turns.buffer(self._key(context_id))[1]

    def write_episode(
        self,
        user: str,
        text: str,
        response: str,
        *,
        interpersonal_atmosphere: str | None = None,
        active_intent: str | None = None,
        physio_state: Mapping[str, Any] | None = None,
        emotion: EmotionLike | None = None,
        thread: str | None = None,
        at: TimeLike | None = None,
        metadata: Mapping[str, Any] | None = None,
        context_id: str | None = None,
    ) -> PastTurn:
        """Stores and commits a finished turn, in one transaction.

        Args:
            user: The id of the person who spoke.
            text: Their message.
            response: The agent's reply.
            interpersonal_atmosphere: The mood of the conversation, in your own words, such as `playful`.
            active_intent: What the user is trying to do, in your own words.
            physio_state: The user's physiology, as any JSON object, such as a heart rate.
            emotion: The agent's emotion: three whole numbers from -9999 to 9999, as a triple, a mapping of `r`, `g` and
                `b`, the text `r,g,b`, or six hex digits.
            thread: The conversation. By default, turns share the thread `agent:NAME`.
            at: When the turn took place. By default, now.
            metadata: Any JSON object, which goes on both the message and the reply.
            context_id: An id of your choosing for the turn. A repeat with the same id stores nothing more.

        Returns:
            The committed turn.

        Raises:
            InvalidInput: `invalid_emotion` if the emotion is in none of those forms.
            Conflict: `turn_taken` if the id belongs to another turn.
        """
        episode = {name: value for name, value in locals().items() if name in _EPISODE_FIELDS}
        return self._engine.turns.past_turn(self._key(self.write_episodes(user, [episode])[0]))

    def write_episodes(self, user: str, episodes: Iterable[Mapping[str, Any]]) -> list[str]:
        """Stores and commits several finished turns in one transaction: all of them, or none.

        Args:
            user: The id of the person who spoke.
            episodes: Up to 100,000 turns, each a mapping of the other arguments of `write_episode`.

        Returns:
            The id of each turn, in order.

        Raises:
            InvalidInput: `invalid_item` if a turn has any other field; `too_many` or `too_large` if the batch is over a
                limit.
            Conflict: `turn_taken` if an id belongs to another turn.
        """
        person = check_person_id(user)
        listed = check_list(episodes, "episodes", MAX_BATCH_LENGTH // 2)  # Each is two memories.
        given = list(map(Budget.of_batch().pay_for, listed))
        turns = for_each(given, lambda episode: self._whole_turn(person, episode))
        self._engine.turns.buffers.write_whole(self.id, person, turns)
        return [turn.key.turn_id for turn in turns]

    # Working memory and handoffs

    def working(self, user: str | None = None) -> WorkingMemory:
        """Returns the handle on one of this agent's working memories.

        Args:
            user: The user whom it is for. By default it is the agent's own, which all of its users' turns see.
        """
        return WorkingMemory(self._engine, self._own_or(user), is_named=user is not None)

    def handoff(
        self,
        to_agent: "str | Agent",
        *,
        reason: str,
        user: str | None = None,
        goal: str | None = None,
        open_items: Iterable[str] = (),
        memories: Iterable[str | Memory | Saved] = (),
        working: Iterable[str] | None = None,
    ) -> Handoff:
        """Puts work in another agent's inbox.

        Args:
            to_agent: The receiving agent, by its name without `agent:` or by its handle.
            reason: Why the work is handed over.
            user: The user whom the work is for, and with whom the handoff is erased.
            goal: What the receiver should achieve.
            open_items: What remains to be done.
            memories: The memories to pass on, or their ids. They travel as references: the receiver sees those that it
                may read, as they stand when it looks.
            working: The keys of the entries to copy from the working memory for this user. By default, all of them.

        Returns:
            The handoff, as the receiver will see it.

        Raises:
            InvalidInput: `handoff_to_self` if the receiver is this agent; `ambiguous_agent` if its name starts with
                `agent:`; `user_required` if no user is named inside a turn's block.
            NotFound: `memory_not_found` if the sender cannot read one of the memories; `working_entry_not_found` if a
                key has no entry.
        """
        sender = self._scope_for_text(user)
        receiver = to_agent.id if isinstance(to_agent, Agent) else _agent_id(to_agent)
        if receiver == self.id:
            raise InvalidInput("handoff_to_self", "An agent cannot hand off to itself. Name another agent.")
        memory_ids = (getattr(memory, "memory_id", memory) for memory in _items(memories, "memories"))
        request = HandoffRequest(
            sender=sender,
            receiver=Scope(receiver, sender.user),
            reason=check_text(reason, "reason"),
            goal=None if goal is None else check_text(goal, "goal"),
            open_items=_open_items(open_items),
            working_keys=None if working is None else check_labels(working, "working"),
            memory_ids=check_labels(memory_ids, "memories"),
        )
        return self._engine.agents.handoffs.send(request)

    def inbox(self, user: str | None = None) -> list[Handoff]:
        """Lists the handoffs that wait for this agent.

        Args:
            user: Leaves out the handoffs for other users.

        Returns:
            The handoffs, oldest first.
        """
        return self._engine.agents.handoffs.waiting(self.id, self._scope(user).user)

    def accept(self, handoff_id: str) -> Handoff:
        """Takes a handoff from the inbox, and puts its entries in this agent's working memory.

        Of all the calls for one handoff, in any number of processes, exactly one succeeds.

        Args:
            handoff_id: The handoff's id.

        Returns:
            The handoff, with the time at which it was accepted.

        Raises:
            NotFound: `handoff_not_found` if it was not sent to this agent, or has been erased.
            Conflict: `handoff_accepted` if it has been accepted already; `working_memory_full` if pinned entries leave
                no room, in which case it still waits.
        """
        return self._engine.agents.handoffs.accept(self.id, check_name(handoff_id, "handoff_id"))

    def handoffs(self, limit: int | None = None, *, user: str | None = None) -> list[Handoff]:
        """Lists the handoffs that this agent has sent or received.

        Args:
            limit: How many of the newest to return. By default, those among the newest 200 of all agents, or as many as
                the setting `agents.caps.handoffs` says.
            user: Leaves out the handoffs for other users.

        Returns:
            The handoffs, oldest first.
        """
        count = None if limit is None else check_count(limit, "limit")
        return self._engine.agents.handoffs.history(self.id, self._scope(user).user, count)

    # Events, emotion and behaviour

    def record(self, type: str, payload: Mapping[str, Any] | None = None, *, user: str | None = None) -> EpisodicEvent:
        """Adds an event to the agent's history of what happened.

        Args:
            type: What sort of event it is, such as `interaction` or `error`, or a name of your own.
            payload: The details, as any JSON object.
            user: The user in whose personal space it is kept, and with whom it is erased. By default it is the agent's
                own, and counts for all of its users.

        Returns:
            The event as stored, after redaction.

        Raises:
            InvalidInput: `user_required` if it has a payload and names no user inside a turn's block.
        """
        details = check_mapping(payload, "payload")
        scope = self._scope_for_text(user) if details else self._own_or(user)
        return self._engine.agents.record(scope, check_name(type, "type"), details)

    def record_emotion(self, vector: EmotionLike, *, user: str | None = None) -> EmotionalSnapshot:
        """Records the agent's emotion. If that changes its tendency, it records a behaviour snapshot too.

        Args:
            vector: The emotion: three whole numbers from -9999 to 9999, as a triple, a mapping of `r`, `g` and `b`, the
                text `r,g,b`, or six hex digits.
            user: The user in whose personal space it is kept, and with whom it is erased. By default it is the agent's
                own, and counts for all of its users.

        Returns:
            The emotional snapshot.

        Raises:
            InvalidInput: `invalid_emotion` if the emotion is in none of those forms.
        """
        return self._engine.agents.record_emotion(self._own_or(user), parse_emotion(vector))

    def record_behavior(self, tendency: str, intensity: float, *, user: str | None = None) -> BehaviorSnapshot:
        """Sets the agent's tendency directly, until the tendency of its emotion next changes.

        Args:
            tendency: `assertive`, `supportive`, `analytical`, `protective`, `neutral`, or a name of your own.
            intensity: How strong it is, from 0 to 1.7321.
            user: The user in whose personal space it is kept, and with whom it is erased. By default it is the agent's
                own, and counts for all of its users.

        Returns:
            The behaviour snapshot.
        """
        return self._engine.agents.record_behavior(
            self._own_or(user), check_name(tendency, "tendency"), check_intensity(intensity)
        )

    def episodic(
        self,
        limit: int | None = None,
        *,
        user: str | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
    ) -> list[EpisodicEvent]:
        """Lists the newest events of the agent's history.

        Args:
            limit: How many to return. By default 100, or as many as the setting `agents.caps.episodic` says.
            user: Shows only this user's records and the agent's own. By default it shows the records with every user.
            since: Leaves out what is earlier than this time.
            until: Leaves out what is at this time or later.

        Returns:
            The events, oldest first.
        """
        query = self._query(limit, self._engine.config.agents.caps.episodic, user, since, until)
        return self._read(query, EventBody, histories.as_event)

    def emotional(
        self,
        limit: int | None = None,
        *,
        user: str | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        repeats: bool = True,
    ) -> list[EmotionalSnapshot]:
        """Lists the agent's newest emotional snapshots.

        Args:
            limit: How many to return. By default 50, or as many as the setting `agents.caps.emotional` says.
            user: Shows only this user's records and the agent's own. By default it shows the records with every user.
            since: Leaves out what is earlier than this time.
            until: Leaves out what is at this time or later.
            repeats: Whether to include those that a handoff or the passing of time took. They repeat the last emotion
                that was reported, or are zero if none was.

        Returns:
            The snapshots, oldest first.
        """
        query = self._query(limit, self._engine.config.agents.caps.emotional, user, since, until)
        query = dataclasses.replace(query, repeats=check_flag(repeats, "repeats"))
        return self._read(query, EmotionBody, histories.as_emotional)

    def behavioral(
        self,
        limit: int | None = None,
        *,
        user: str | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
    ) -> list[BehaviorSnapshot]:
        """Lists the agent's newest behaviour snapshots.

        Args:
            limit: How many to return. By default 50, or as many as the setting `agents.caps.behavioral` says.
            user: Shows only this user's records and the agent's own. By default it shows the records with every user.
            since: Leaves out what is earlier than this time.
            until: Leaves out what is at this time or later.

        Returns:
            The snapshots, oldest first.
        """
        query = self._query(limit, self._engine.config.agents.caps.behavioral, user, since, until)
        return self._read(query, BehaviorBody, histories.as_behavioral)

    def retention_scores(self, user: str | None = None) -> list[RetentionScore]:
        """Tells how far each memory has decayed, or would have if decay were on. It erases nothing.

        Args:
            user: The user whose personal space to score. By default, the agent's own space.

        Returns:
            A score for each memory, with the factors behind it.
        """
        return self._engine.agents.decay.scores(self._scope(user).space_name)

    # Exports

    def export_turns(self, folder: str | PathLike[str], *, user: str | None = None) -> TurnsExport:
        """Writes the committed turns, the profiles and the users' mental states as plain JSON files.

        The files are `episodic_index.jsonl`, `10_context_storage/` and `08_User_block/`. Erasure does not reach them.

        Args:
            folder: Where to write. An earlier export there is replaced.
            user: Exports only the turns with this user.

        Returns:
            The folder, and how many turns and users it holds.

        Raises:
            Unavailable: `export_failed` if the folder cannot be written.
        """
        return self._engine.turns.export(
            self.id, None if user is None else check_person_id(user), check_path(folder, "folder")
        )

    def export_tree(
        self,
        folder: str | PathLike[str],
        *,
        user: str | None = None,
        lattice: bool | None = None,
        mirror: bool | None = None,
    ) -> TreeExport:
        """Writes the ledger's chain and this agent's records as plain files, which `memvouch.verify_tree` checks.

        Erasure does not reach the files. With a lattice, it also raises what `lattice` raises.

        Args:
            folder: Where to write. An earlier export there is replaced.
            user: Exports the agent's records with this user. By default, the agent's own.
            lattice: Whether to add the lattice, an index of recent records. By default, as `agents.lattice.enabled` is
                set.
            mirror: Whether to add the mirror, a log of the episodes' hashes. By default, if `agents.mirror_file` is
                set.

        Returns:
            The folder, and the hash and length of the chain.

        Raises:
            Unavailable: `episode_write_failed`, `working_snapshot_write_failed` or `open_memory_write_failed` if a file
                cannot be written.
        """
        settings = self._engine.config.agents
        has_lattice = settings.lattice.enabled if lattice is None else check_flag(lattice, "lattice")
        has_mirror = settings.mirror_file is not None if mirror is None else check_flag(mirror, "mirror")
        caps = settings.lattice if has_lattice else None
        return export_tree(
            self._engine.ledger, self._scope(user), check_path(folder, "folder"), caps, mirror=has_mirror
        )

    def lattice(
        self,
        user: str | None = None,
        *,
        window: int | None = None,
        max_items: int | None = None,
        max_bytes: int | None = None,
    ) -> Lattice:
        """Builds a bounded index of the agent's newest records and working entries: hashes and sizes, without values.

        It fails rather than exceed a cap, because a truncated index would pass for a whole one. The defaults are the
        settings under `agents.lattice`.

        Args:
            user: Indexes the agent's records with this user. By default, the agent's own.
            window: How many of the newest episodes to include. By default, 192.
            max_items: The most items that it may have. By default, 256.
            max_bytes: The most bytes that it may take. By default, 262,144.

        Returns:
            The episodes from the oldest, and then the working entries by key.

        Raises:
            InvalidInput: `memory_lattice_exceeds_max_items` or `memory_lattice_exceeds_max_bytes` if it is over a cap;
                `memory_lattice_config_invalid` if a number is under 1.
            NotFound: `memory_lattice_source_missing` if the agent has written nothing there.
        """
        given = {"window": window, "max_items": max_items, "max_bytes": max_bytes}
        chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        scope, settings = self._scope(user), LatticeSettings(**asdict(self._engine.config.agents.lattice) | chosen)
        with self._engine.ledger.view() as view:
            lattice = build_lattice(view, scope, settings)
        announce_lattice(self._engine.ledger, lattice)
        return lattice

    def _key(self, context_id: object) -> TurnKey:
        return TurnKey(self.id, check_name(context_id, "context_id"))

    def _whole_turn(self, user: str, episode: object) -> WholeTurn:
        if not isinstance(episode, Mapping) or any(name not in _EPISODE_FIELDS for name in episode):
            raise InvalidInput(
                "invalid_item", f"An episode is a dict of {', '.join(_EPISODE_FIELDS)}. Pass only those."
            )

        def only(*names: str) -> dict[str, Any]:
            return {name: episode.get(name) for name in names}

        named = episode.get("context_id")
        opening = parse_opening({"user": user, **only("text", "thread", "at", "metadata")}, self._engine.zone)
        reasoning, answer = parse_reasoning(only(ATMOSPHERE, INTENT)), parse_answer(only("response", PHYSIO, "emotion"))
        return WholeTurn(
            self._key(self._engine.turns.turn_id_for(user, None) if named is None else named),
            dataclasses.replace(opening, is_once_only=named is not None),
            reasoning,
            answer,
        )

    def _scope(self, user: object) -> Scope:
        return Scope(self.id, None if user is None else check_person_id(user))

    def _own_or(self, user: object) -> Scope:
        """Returns the scope of a write. The agent's own id, in place of a user's, means all of its users."""
        return self._scope(None if user == self.id else user)

    def _scope_for_text(self, user: object) -> Scope:
        """Returns the scope of a write of free text, which inside a turn's block must say whose it is."""
        if user is None:
            refuse_inside_turn(self._engine, self.id, "pass user=turn.user", "pass user=agent.id")
        return self._own_or(user)

    def _query(self, limit: object, cap: int, user: object, since: object, until: object) -> histories.LogQuery:
        return histories.LogQuery(
            self.id,
            self._scope(user).user,
            cap if limit is None else check_count(limit, "limit"),
            parse_optional_time(since, "since", self._engine.zone),
            parse_optional_time(until, "until", self._engine.zone),
        )

    def _read(
        self, query: histories.LogQuery, kind: type[histories.L], present: Callable[[View, Record[histories.L]], T]
    ) -> list[T]:
        with self._engine.ledger.view() as view:
            return [present(view, record) for record in query.run(view, kind)]


def _response(buffer: Buffer) -> str | None:
    return next((stage["response"] for stage in buffer.stages if stage["stage"] == 3), None)


def _agent_id(name: object) -> str:
    bare = check_name(name, "to_agent")
    if bare.startswith(AGENT):  # Either reading of it could leave the work in an inbox that nobody opens.
        raise InvalidInput("ambiguous_agent", f'to_agent starts with "{AGENT}". Leave that off, or pass the handle.')
    return AGENT + bare


def _open_items(values: object) -> tuple[str, ...]:
    items = map(Budget("open_items").pay_for, _items(values, "open_items"))
    return tuple(check_text(item, "an open item") for item in items)


def _items(values: object, what: str) -> Iterable[Any]:
    """Returns the items of a list argument. A lone string counts as one item."""
    return [values] if isinstance(values, str) else check_list(values, what)
