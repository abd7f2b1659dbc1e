"""An actor's handle on a store."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack, overload

from memvouch.access.permissions import obligations_under, policy_of, recording_denials, require
from memvouch.agents.turns.in_view import in_view
from memvouch.api.chats import parse_chat
from memvouch.api.frames import Frames
from memvouch.api.open_turns import is_inside_turn, refuse_inside_turn
from memvouch.engine import Engine
from memvouch.feedback.frames.intake import parse_outcome
from memvouch.memories.erase.eraser import EVERYTHING, ErasureOrder, parse_forget
from memvouch.memories.erase.receipts import receipt_again
from memvouch.memories.erase.selection import unchanged
from memvouch.memories.threads import list_threads
from memvouch.memories.write.idempotency import used_ids
from memvouch.memories.write.records import RecordsWrite
from memvouch.memories.write.writer import MemoryWrite, UpdateWrite
from memvouch.search.context.builder import build_context
from memvouch.search.context.gathering import ContextRequest
from memvouch.search.context.packing import TokenBudget, TokenCounter
from memvouch.search.profile.listing import profile_of
from memvouch.types.access import Policy
from memvouch.types.checks import (
    MAX_LABEL_LENGTH,
    check_count,
    check_flag,
    check_labels,
    check_list,
    check_mapping,
    check_min_score,
    check_name,
    check_text,
)
from memvouch.types.errors import InvalidInput, NotFound
from memvouch.types.filters import FilterArguments, Filters, parse_filters
from memvouch.types.frames import Outcome, OutcomeType, check_outcome_type, citizen_of
from memvouch.types.ids import check_actor_id, check_space_id, check_space_ids, own_space
from memvouch.types.memories import Erasure, Hits, Memory, ProfileEntry, Saved, ThreadInfo
from memvouch.types.proofs import Receipt
from memvouch.types.requests import UpdateRequest, WriteRequest, parse_batch, parse_remember, parse_update
from memvouch.types.time import TimeLike, TtlLike, parse_optional_time, to_millis
from memvouch.types.turns import CONTEXT_TOKENS, Context, InView, PastTurn


class Actor:
    """Reads and writes memories as one person. `Store.actor` returns one.

    It is cheap to make, and safe to share between threads. A read covers every space that the actor may read. A write
    goes to the actor's own space unless it names another.

    Attributes:
        id: The actor's id. An agent's is `agent:NAME`.
    """

    def __init__(self, engine: Engine, actor_id: str) -> None:
        self._engine = engine
        self.id = actor_id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r}>"

    # Writing

    @overload
    def remember(
        self,
        text: str,
        *,
        space: str | None = None,
        key: str | None = None,
        at: TimeLike | None = None,
        speaker: str | None = None,
        thread: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        about: Iterable[str] = (),
        derived_from: Iterable[str] = (),
        replaces: Iterable[str] = (),
        obligations: Iterable[str] = (),
        ttl: TtlLike | None = None,
        pinned: bool = False,
        dedupe: bool = True,
        request_id: str | None = None,
    ) -> Saved: ...

    @overload
    def remember(
        self,
        text: Sequence[Mapping[str, Any]],
        *,
        space: str | None = None,
        at: TimeLike | None = None,
        thread: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        about: Iterable[str] = (),
        obligations: Iterable[str] = (),
        ttl: TtlLike | None = None,
        request_id: str | None = None,
    ) -> list[Saved]: ...

    def remember(
        self,
        text: str | Sequence[Mapping[str, Any]],
        *,
        space: str | None = None,
        key: str | None = None,
        at: TimeLike | None = None,
        speaker: str | None = None,
        thread: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        about: Iterable[str] = (),
        derived_from: Iterable[str] = (),
        replaces: Iterable[str] = (),
        obligations: Iterable[str] = (),
        ttl: TtlLike | None = None,
        pinned: bool = False,
        dedupe: bool = True,
        request_id: str | None = None,
    ) -> Saved | list[Saved]:
        """Stores a fact or, with a `thread`, a message.

        The memory is redacted first. It is on disk, and can be recalled, when this returns. A fact may be merged with
        one that says the same, but a message never is.

        In place of the text, Python takes a chat: a list of messages with a `role` and a `content`, as model APIs have
        them. What the user and the assistant said is stored in one thread, and the result is a list.

        Args:
            text: What to remember, in up to 1,000,000 characters.
            space: The id of the space to write to. By default, the actor's own.
            key: Names the fact within its space. Writing the same key again adds a version.
            at: When it was said or became true. By default, now.
            speaker: Who said it. For a model's reply, `assistant`.
            thread: The conversation that it belongs to, which makes it a message.
            metadata: Any JSON object, for `where` filters to match.
            about: The ids of the actors whom it concerns. Erasing one of them erases this version.
            derived_from: The ids of the memories that it was made from. Erasing one of them erases this version.
            replaces: The ids of the memories that this one makes untrue. From its `at`, they leave recall and contexts,
                except for questions about the past. Erasing this one brings them back.
            obligations: What to redact beyond the space's policy, such as `mask:pii:email`. With an unknown obligation,
                every detector is applied and the memory is flagged for review.
            ttl: How long this version lasts, such as `30d`, up to 1,000 years. By default it does not expire.
            pinned: Puts it first in every context, and keeps it from decaying.
            dedupe: Whether it is compared with other memories, for `may_replace` and, if it is a fact, for merging.
            request_id: Makes the call safe to retry: a repeat with the same id returns the first result.

        Returns:
            The memory's id, the text as stored, whether it was created, merged or updated, the memories that it
                may replace, and a signed receipt.

        Raises:
            InvalidInput: `keyed_message` if it has both a key and a thread; `only_an_echo` if a fact is nothing but a
                context block; `user_required` if an agent names no space inside a turn's block; `invalid_messages` if
                a chat's message has no role or no content.
            Denied: `access_denied` if the actor may not write to the space, or to that of a memory in `replaces`.
            NotFound: `memory_not_found` if `derived_from` or `replaces` names a memory that the actor cannot read.
            Conflict: `request_mismatch` if the request id was used for another request; `request_erased` if what it
                wrote has been erased since.
        """
        arguments = {name: value for name, value in locals().items() if name != "self"}
        if isinstance(text, list | tuple):
            chat = parse_chat(text, arguments)
            return self.remember_records(chat.items, sources=chat.sources)
        request = parse_remember(self.id, arguments, self._engine.zone)
        return self._engine.writer.remember_one(*self._addressed([request]))

    def remember_many(self, items: Iterable[Mapping[str, Any]]) -> list[Saved]:
        """Stores several memories in one transaction: all of them, or none.

        It raises what `remember` raises, and the message says which item is at fault.

        Args:
            items: Up to 200,000 memories, each a mapping of the arguments of `remember`.

        Returns:
            The result of each item, in order.

        Raises:
            InvalidInput: `unknown_field` if an item has a field that `remember` does not take; `too_many` or
                `too_large` if the batch is over a limit.
        """
        return [written.saved for written in self._engine.writer.remember(self._parse(items))]

    def remember_batches(self, batches: Iterable[Iterable[Mapping[str, Any]]]) -> Iterator[list[Saved]]:
        """Stores batch after batch, each as `remember_many` does, while you iterate over the results.

        This is the quickest way to store a lot, because one batch is embedded while the one before it commits. Nothing
        is stored until you iterate. The first batch that fails raises its error, and the earlier ones stay.

        Args:
            batches: Any number of batches, each a list of mappings of the arguments of `remember`.

        Yields:
            The results of each batch, in order.
        """
        parsed = map(self._parse, check_list(batches, "batches", longest=sys.maxsize))
        for batch in self._engine.writer.write_in_order(map(MemoryWrite, parsed)):
            yield [written.saved for written in batch]

    def check(self, item: Mapping[str, Any]) -> None:
        """Raises the error for which `remember` would refuse an item, and stores nothing.

        It checks the fields, the actor's rights and the memories that the item names, but not whether the request id
        has been used.

        Args:
            item: A mapping of the arguments of `remember`.

        Raises:
            InvalidInput: `unknown_obligation` or `invalid_obligation` if an obligation would get the memory flagged.
        """
        self._engine.writer.rehearse(parse_remember(self.id, item, self._engine.zone))

    def update(
        self,
        memory_id: str,
        text: str | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        at: TimeLike | None = None,
        ttl: TtlLike | None = None,
        pinned: bool | None = None,
        key: str | None = None,
        replaces: Iterable[str] = (),
        additive: bool | None = None,
        corrects_date: bool = False,
        if_version: int | None = None,
    ) -> Saved:
        """Adds a version to a memory. Whatever is not given stays as it is.

        Args:
            memory_id: The memory's id.
            text: The new text.
            metadata: The new metadata, which replaces the old as a whole.
            at: The new version's date. By default, new text for a fact is dated now, and anything else keeps its date.
            ttl: How long from now the whole memory lasts, with all of its present versions.
            pinned: Pins the memory, or unpins it.
            key: A key for a fact that has none. Writing that key then adds a version to this memory.
            replaces: The ids of memories that this one replaces, as for `remember`, beside any that it does already.
            additive: Says that it only adds to what is known. No guess then takes it to have replaced another memory.
            corrects_date: Says that the memory's date was wrong. The versions that this one corrects then count as
                dated `at` too, so it outranks them. The other values that a key has had keep their dates.
            if_version: Updates the memory only if it is still at this version.

        Returns:
            The new version's number, its text as stored, and a signed receipt.

        Raises:
            InvalidInput: `empty_update` if nothing is given to change; `only_an_echo` if the text is nothing but a
                context block; `keyed_message` if a message is given a key; `circular_replacement` if the memory would
                replace itself, directly or through others; `date_required` if `corrects_date` comes without `at`.
            NotFound: `memory_not_found` if there is no such memory that this actor may read.
            Denied: `access_denied` if the actor may not write to the memory's space, or to that of one in `replaces`.
            Conflict: `version_mismatch` if the memory is not at `if_version`; `key_taken` if another memory in the
                space has the key; `already_keyed` if this one has another.
        """
        changes = {name: value for name, value in locals().items() if name not in ("self", "memory_id")}
        return self._engine.writer.update(parse_update(self.id, _id(memory_id), changes, self._engine.zone)).saved

    def preview(self, text: str, *, space: str | None = None, memory_id: str | None = None) -> str:
        """Tells how a text would be stored, after redaction. It stores nothing.

        Args:
            text: The text.
            space: The id of the space in which it would be a new memory. By default, the actor's own.
            memory_id: In place of a space, the memory whose new text it would be.

        Returns:
            The text, with what would be masked or removed.

        Raises:
            NotFound: `memory_not_found` if there is no such memory that this actor may read.
            Denied: `access_denied` if the actor may not write there.
        """
        engine = self._engine
        if memory_id is not None:
            update = UpdateRequest(actor=self.id, memory_id=_id(memory_id), text=check_text(text))
            return engine.writer.preview(UpdateWrite(update))
        return engine.writer.preview(
            MemoryWrite([parse_remember(self.id, {"text": text, "space": space}, engine.zone)])
        )

    def used_request_ids(self, request_ids: Iterable[str]) -> dict[str, str | None]:
        """Tells which request ids this actor has already written with.

        Args:
            request_ids: Up to 10,000 request ids to look up.

        Returns:
            For each id that has been used, the id of the memory that it wrote, or none if that has been erased.
        """
        wanted = check_labels(request_ids, "request_ids")
        with self._engine.ledger.view() as view:
            return used_ids(view, self.id, wanted)

    # Reading

    def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        as_of: TimeLike | None = None,
        min_score: float | None = None,
        record: bool = True,
        **filters: Unpack[FilterArguments],
    ) -> Hits:
        """Finds the memories that best answer a query, in every space that the actor may read.

        With a model it returns `limit` hits even for an unrelated question, unless `min_score` is given.

        Args:
            query: A question or some words. It has no syntax.
            limit: The most hits to return.
            as_of: Reads the version of each memory that was current at this time. By default, now.
            min_score: Leaves out hits that score less than this, from 0 to 1. At 0.3, most unrelated questions find
                nothing.
            record: Whether to record the recall as a frame, which an outcome can name. If not, the holdout hides
                nothing.
            **filters: Any of `spaces`, `where`, `thread`, `kind`, `since` and `until`, as `FilterArguments` describes
                them.

        Returns:
            The hits, best first, and the id of their frame.

        Raises:
            InvalidInput: `unknown_filter`, `invalid_filter` or `unknown_operator` if a filter cannot be used.
            Denied: `access_denied` if a space is named that the actor may not read.
        """
        return self._engine.searcher.recall(
            self.id,
            check_text(query, "query"),
            parse_filters(filters, self._engine.zone, as_of),
            check_count(limit, "limit"),
            check_min_score(min_score),
            record=check_flag(record, "record"),
        )

    def context(
        self,
        query: str,
        *,
        max_tokens: int = CONTEXT_TOKENS,
        count_tokens: TokenCounter | None = None,
        min_score: float | None = None,
        record: bool = True,
        **filters: Unpack[FilterArguments],
    ) -> Context:
        """Builds text for a prompt from the pinned memories and those that bear on a query.

        Those include the actor's standing instructions and constraints. Each memory stands under its date, with a short
        id that a model can cite. Of a long one, only the sentences that matter may be shown. An outdated one is
        labelled, and comes with what replaced it.

        Args:
            query: A question or some words. It has no syntax.
            max_tokens: The most tokens that the whole text may have. It is shorter if little is relevant.
            count_tokens: A function that returns the number of tokens in a text, for your model. By default a token is
                four characters, which counts too few for code and for most scripts other than Latin.
            min_score: Leaves out hits that score less than this, from 0 to 1. By default, those that are plainly
                irrelevant are left out. At 0, none is.
            record: Whether to record the context as a frame, which an outcome can name. If not, the holdout hides
                nothing.
            **filters: Any of `spaces`, `where`, `thread`, `kind`, `since` and `until`, as `FilterArguments` describes
                them.

        Returns:
            The text, with the ids of the memories in it. The text is empty if there is nothing to say, or no room.

        Raises:
            InvalidInput: `invalid_token_counter` if `count_tokens` gives no count; `unknown_filter`, `invalid_filter`
                or `unknown_operator` if a filter cannot be used.
            Denied: `access_denied` if a space is named that the actor may not read.
        """
        engine = self._engine
        inquiry = ContextRequest(
            reader=self.id,
            query=check_text(query, "query"),
            budget=TokenBudget.parse(max_tokens, count_tokens),
            filters=parse_filters(filters, engine.zone),
            min_score=check_min_score(min_score),
            record=check_flag(record, "record"),
        )
        return build_context(engine.ledger, engine.searcher, inquiry)[0]

    def profile(self, *, outdated: bool = False, **filters: Unpack[FilterArguments]) -> list[ProfileEntry]:
        """Lists what currently holds of this person by their own words, and their standing instructions.

        It has the latest statement on each lasting topic, their constraints, and their keyed and extracted facts. It
        is worked out on each call, so nothing erased, expired, replaced or unreadable is in it. It records no frame.

        Args:
            outdated: Also lists what held before, each entry with its `outdated_by`.
            **filters: Any of `spaces`, `where`, `thread`, `kind`, `since` and `until`, as `FilterArguments` describes
                them. Only the memories that pass them count.

        Returns:
            The instructions, and then the other entries by topic. Within a topic, the newest is first.

        Raises:
            InvalidInput: `unknown_filter`, `invalid_filter` or `unknown_operator` if a filter cannot be used.
            Denied: `access_denied` if a space is named that the actor may not read.
        """
        engine, passing = self._engine, parse_filters(filters, self._engine.zone)
        return profile_of(engine.ledger, engine.searcher, self.id, passing, outdated=check_flag(outdated, "outdated"))

    def get(self, memory_id: str | None = None, *, key: str | None = None, space: str | None = None) -> Memory:
        """Fetches the current version of a memory, by its id or by its key.

        Args:
            memory_id: The memory's id.
            key: The memory's key, in place of its id.
            space: The only space to look in. By default a key is looked for in the actor's own space, and then in the
                others.

        Returns:
            The latest version whose date has come.

        Raises:
            InvalidInput: `invalid_selector` unless exactly one of an id and a key is given; `ambiguous_key` if several
                spaces have the key, and the actor's own does not.
            NotFound: `memory_not_found` if there is no such memory that this actor may read; `not_yet_current` if all
                of its versions are dated in the future.
            Denied: `access_denied` if a space is named that the actor may not read.
        """
        space = None if space is None else check_space_id(space)
        if (memory_id is None) == (key is None):
            raise InvalidInput("invalid_selector", "Say which memory is meant. Pass either its id or key=.")
        if key is None:
            return self._engine.reader.get(self.id, _id(memory_id), space)
        return self._engine.reader.get_by_key(self.id, check_name(key, "key", MAX_LABEL_LENGTH), space)

    def memories(
        self,
        *,
        limit: int | None = None,
        after: str | None = None,
        newest_first: bool = False,
        as_of: TimeLike | None = None,
        **filters: Unpack[FilterArguments],
    ) -> Iterator[Memory]:
        """Lists the current version of each memory, in the order in which the memories were first written.

        It reads 512 at a time, so an erasure or a loss of access during the listing shows from the next 512. It records
        no frame.

        Args:
            limit: The most memories to list.
            after: The id of the last memory already seen, for paging.
            newest_first: Reverses the order.
            as_of: Reads the version of each memory that was current at this time. By default, now.
            **filters: Any of `spaces`, `where`, `thread`, `kind`, `since` and `until`, as `FilterArguments` describes
                them.

        Returns:
            The memories that pass the filters.

        Raises:
            InvalidInput: `unknown_filter`, `invalid_filter` or `unknown_operator` if a filter cannot be used.
            NotFound: `memory_not_found` if `after` never named a memory that this actor may read.
            Denied: `access_denied` if a space is named that the actor may not read.
        """
        return self._engine.reader.memories(
            self.id,
            parse_filters(filters, self._engine.zone, as_of),
            None if limit is None else check_count(limit, "limit"),
            None if after is None else _id(after),
            newest_first=check_flag(newest_first, "newest_first"),
        )

    def threads(self, *, limit: int | None = None, **filters: Unpack[FilterArguments]) -> list[ThreadInfo]:
        """Lists the conversations that the actor may read. A name that is used in two spaces is listed for each.

        Args:
            limit: The most threads to list.
            **filters: Any of `spaces`, `where`, `thread`, `kind`, `since` and `until`, as `FilterArguments` describes
                them. Only the messages that pass them count.

        Returns:
            The threads, starting with the one that has the latest message.

        Raises:
            InvalidInput: `unknown_filter`, `invalid_filter` or `unknown_operator` if a filter cannot be used.
            Denied: `access_denied` if a space is named that the actor may not read.
        """
        engine, most = self._engine, None if limit is None else check_count(limit, "limit")
        return list_threads(engine.ledger, engine.catalog.indexes, self.id, parse_filters(filters, engine.zone), most)

    def history(
        self, memory_id: str | None = None, *, key: str | None = None, space: str | None = None
    ) -> list[Memory]:
        """Lists a memory's versions, and the wordings that were merged into it.

        The memory is named as for `get`, with the same errors.

        Args:
            memory_id: The memory's id.
            key: The memory's key, in place of its id.
            space: The only space to look in. By default a key is looked for in the actor's own space, and then in the
                others.

        Returns:
            The versions that have not expired, from the earliest date to the latest.

        Raises:
            NotFound: `memory_not_found` if there is no such memory that this actor may read.
        """
        if memory_id is None or (key, space) != (None, None):
            memory_id = self.get(memory_id, key=key, space=space).memory_id
        return self._engine.reader.history(self.id, _id(memory_id))

    def receipts(self, memory_id: str) -> list[Receipt]:
        """Fetches the signed receipts of a memory's writes.

        Args:
            memory_id: The memory's id.

        Returns:
            A receipt for each entry of the memory's history, in the same order.

        Raises:
            NotFound: `memory_not_found` if there is no such memory that this actor may read.
        """
        return self._engine.reader.receipts(self.id, _id(memory_id))

    def related(self, memory_id: str, *, limit: int = 10) -> list[Memory]:
        """Finds the facts in the same space that are close in meaning to a memory.

        Close means a cosine of at least the setting `dedupe.link_from`, which is 0.8 by default.

        Args:
            memory_id: The memory's id.
            limit: The most facts to return.

        Returns:
            Their current versions, closest first. There are none if the memory has no vector.

        Raises:
            NotFound: `memory_not_found` if there is no such memory that this actor may read.
        """
        return self._engine.reader.related(self.id, _id(memory_id), check_count(limit, "limit"))

    def turns_using(self, memory_id: str, *, limit: int | None = None) -> list[PastTurn]:
        """Lists this actor's turns whose reply was written with a memory in view.

        Args:
            memory_id: The memory's id. The memory may have been erased since.
            limit: The most turns to list.

        Returns:
            The turns, newest first.
        """
        most = None if limit is None else check_count(limit, "limit")
        return self._engine.turns.using(self.id, check_name(memory_id, "memory_id"), most)

    def in_view(self, memory_id: str) -> InView:
        """Tells what one of this actor's turns had in view, in the wording of that time.

        The turn's user sees only what they may read, and so neither the agent's own memories nor its notes.

        Args:
            memory_id: The id of the turn's message, or of its reply.

        Returns:
            The turn's context, and the memories that it saw.

        Raises:
            NotFound: `turn_not_found` if the memory is no part of a turn with this actor as its user or its agent.
        """
        with self._engine.ledger.view() as view:
            return in_view(view, self.id, _id(memory_id), self._engine.ledger.clock())

    # Erasing

    def forget(
        self,
        memory_id: str | None = None,
        *,
        key: str | None = None,
        space: str | None = None,
        where: Mapping[str, Any] | None = None,
        thread: str | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        dry_run: bool = False,
    ) -> Erasure:
        """Erases memories for good, with whatever was derived from them and the replies that answer or quote them.

        Say what to erase in exactly one way: by id, by key, or by filters. A key or a filter looks in one space only.
        If a filter matches only an earlier version of a memory, that version alone is erased.

        Args:
            memory_id: The id of the memory to erase.
            key: The key of the memory to erase.
            space: The space to look in. For a key or a filter, the default is the actor's own.
            where: Erases the memories whose metadata matches these conditions. The empty filter `{}` matches them all.
            thread: Erases the messages of this conversation.
            since: Erases only memories dated at this time or later.
            until: Erases only memories dated before this time.
            dry_run: Only reports what would be erased, and changes nothing.

        Returns:
            The ids of what was erased, and a signed receipt. The count is 0 if a key or a filter matched nothing.

        Raises:
            InvalidInput: `no_selector` or `invalid_selector` unless it is said in exactly one way what to erase;
                `space_required` if no space was named and all that matches is in another; `user_required` if an agent
                names no space inside a turn's block, and nothing matches.
            NotFound: `memory_not_found` if the id names no memory that this actor may read.
            Denied: `access_denied` if the actor may not write to the space.
        """
        engine = self._engine
        filters = parse_filters({"where": where, "thread": thread, "since": since, "until": until}, engine.zone)
        with recording_denials(engine.ledger, self.id):
            order = parse_forget(engine.ledger, self.id, memory_id, key, space, filters)
            erasure = engine.eraser.erase(order, dry_run=check_flag(dry_run, "dry_run"))
        if not erasure.count and space is None:
            self._refuse_if_elsewhere(key, filters)
        return erasure

    def erasure_receipt(self, memory_id: str) -> Receipt:
        """Signs the receipt of a memory's erasure again, for when the first copy was lost.

        Args:
            memory_id: The id that the memory had.

        Returns:
            A receipt for the episode that erased it. It counts what that erased in the memory's own space.

        Raises:
            NotFound: `erasure_not_found` unless the memory was erased whole, from a space that this actor may read.
        """
        with self._engine.ledger.view() as view:
            return receipt_again(view, self.id, _id(memory_id))

    # Policy and review

    def policy(self, space: str | None = None) -> Policy:
        """Returns the policy that writes to a space are held to.

        Args:
            space: The space's id. By default, the actor's own.

        Raises:
            Denied: `access_denied` if the actor may not read the space.
        """
        name = self._space_or_own(space)
        with recording_denials(self._engine.ledger, self.id), self._engine.ledger.view() as view:
            require(view, self.id, name, "read")
            return policy_of(view, name)[0]

    def flagged(self, *, spaces: Iterable[str] | None = None) -> list[Memory]:
        """Lists the memories that await review, because their redaction could not be carried out as asked.

        Args:
            spaces: The ids of the spaces to look in. By default, all that the actor may read.

        Returns:
            The memories, each with the reasons in its `flags`.

        Raises:
            Denied: `access_denied` if a space is named that the actor may not read.
        """
        return self._engine.reader.flagged(self.id, check_space_ids(spaces))

    def approve(self, memory_id: str, *, reviewer: str | None = None) -> Saved:
        """Takes a flagged memory off the list for review, with a new version that records who approved it.

        Those of its own obligations that no detector knows are dropped, so later versions are not flagged for them.

        Args:
            memory_id: The memory's id.
            reviewer: The id of whoever approves on this actor's behalf. Over HTTP it is the token's actor.

        Returns:
            The new version's number, and a signed receipt.

        Raises:
            NotFound: `memory_not_found` if there is no such memory that this actor may read.
            Denied: `access_denied` if the actor may not write to the memory's space.
        """
        author = self.id if reviewer is None else check_actor_id(reviewer)
        acting_for = None if author == self.id else self.id
        request = UpdateRequest(actor=author, acting_for=acting_for, memory_id=_id(memory_id), approve=True)
        return self._engine.writer.update(request).saved

    # For adapters

    def remember_records(
        self,
        items: Iterable[Mapping[str, Any]],
        *,
        only_new: bool = False,
        sources: Iterable[int | None] | None = None,
    ) -> list[Saved]:
        """Stores a framework's own items, as `remember_many` does, for an adapter to read back.

        Here a `ttl` ends the whole memory, so an item that expires does not revert to an older value.

        Args:
            items: Up to 200,000 memories, each a mapping of the arguments of `remember`.
            only_new: Stores nothing if one of the items would not be a new memory, as when its key is in use.
            sources: For each item, the position of the earlier one that it is derived from, or none. With `[None, 0]`,
                erasing the first item erases the second.

        Returns:
            The result of each item, in order.

        Raises:
            InvalidInput: `invalid_sources` if `sources` does not fit the items.
            Conflict: `version_mismatch` if `only_new` is set and an item is not new.
        """
        write = RecordsWrite.parse(self._parse(items), only_new, sources)
        return [written.saved for written in self._engine.writer.write(write)] if write.requests else []

    def get_records(self, keys: Iterable[str], *, space: str | None = None) -> list[Memory]:
        """Fetches the current version of each of many keys, all as of one moment, for an adapter.

        Args:
            keys: Up to 10,000 keys.
            space: The space that holds them. By default, the actor's own.

        Returns:
            The memories, in the order of their keys. A key that has no current version is left out.

        Raises:
            Denied: `access_denied` if the actor may not read the space.
        """
        return self._engine.reader.get_by_keys(self.id, check_labels(keys, "keys"), self._space_or_own(space))

    def forget_unchanged(self, versions: Mapping[str, int], *, space: str | None = None) -> Erasure:
        """Erases those of some memories that are still at the version that was read, all in one transaction.

        Args:
            versions: The version of each memory, by its id.
            space: The space that holds them. By default, the actor's own.

        Returns:
            The ids of what was erased, and a signed receipt.

        Raises:
            Denied: `access_denied` if the actor may not write to the space.
        """
        name, given = self._space_or_own(space), check_mapping(versions, "versions")
        selection = unchanged(self.id, name, {id: check_count(number, "A version") for id, number in given.items()})
        with recording_denials(self._engine.ledger, self.id):
            return self._engine.eraser.erase(
                ErasureOrder(selection=selection, reason="erase", actor=self.id, space_name=name)
            )

    def would_redact(self, metadata: Mapping[str, Any], *, space: str | None = None) -> bool:
        """Returns whether a space's policy would change this metadata, so that a filter for it would find nothing.

        Args:
            metadata: Any JSON object.
            space: The space's id. By default, the actor's own.

        Raises:
            Denied: `access_denied` if the actor may not read the space.
        """
        name, document = self._space_or_own(space), {"metadata": check_mapping(metadata, "metadata")}
        obligations = obligations_under(self.policy(name))
        return self._engine.redactor.apply(document, obligations, scope=name).document != document

    # Frames and outcomes

    @property
    def frames(self) -> Frames:
        """The handle on this actor's frames, which record what was recalled or selected, and on their outcomes."""
        return Frames(self._engine, self.id)

    def outcome(
        self,
        outcome_type: OutcomeType,
        *,
        frame_id: str | None = None,
        attributed_entities: Iterable[str] = (),
        kind: str | None = None,
        outcome_id: str | None = None,
        at: TimeLike | None = None,
    ) -> Outcome:
        """Records how things went, and links that to the frames that led to it.

        The outcome is on disk when this returns.

        Args:
            outcome_type: The type of outcome: `success`, `failure` or `neutral`.
            frame_id: The frame that led to it, as a recall, a context or a turn gave it. By default, the outcome is
                linked to the recent frames that are likeliest to have led to it.
            attributed_entities: The ids of the memories or other entities that you hold responsible. Without a frame's
                id, only frames that selected one of them are linked.
            kind: Your own label for what happened, such as `incident.resolved`.
            outcome_id: Makes the call safe to retry: a repeat with the same id returns the first result.
            at: When it happened. By default, now.

        Returns:
            The outcome, with its links to frames.

        Raises:
            InvalidInput: `invalid_outcome_type` if the type is none of the three.
            NotFound: `frame_not_found` if the frame is not this actor's. A turn's frame belongs to the agent.
            Conflict: `outcome_id_reused` if an outcome of another type, kind or frame has the same id.
        """
        engine = self._engine
        payload = {
            "citizen_id": citizen_of(self.id),
            "timestamp_ms": to_millis(parse_optional_time(at, "at", engine.zone) or engine.ledger.clock()),
            "outcome_type": check_outcome_type(outcome_type),
            "attributed_entities": check_labels(attributed_entities, "attributed_entities"),
            "outcome_id": outcome_id,
            "frame_id": frame_id,
            "kind": kind,
        }
        return engine.frames.record_outcome(self.id, parse_outcome(payload), just_now=at is None)

    def _space_or_own(self, space: str | None) -> str:
        return own_space(self.id) if space is None else check_space_id(space)

    def _refuse_if_elsewhere(self, key: str | None, filters: Filters) -> None:
        """Raises if an erasure that found nothing in the actor's own space was probably meant for another.

        Reads cover every space, so a caller may expect that `forget` does too, and take its result for a success.
        """
        if is_inside_turn(self._engine, self.id):
            raise InvalidInput(
                "user_required",
                "Nothing was erased: this looked only in the agent's own space. For the turn's user, call "
                "store.actor(turn.user).forget. If the agent's own space is meant, pass space=agent.id.",
            )
        if filters != EVERYTHING and self._finds(key, filters):
            raise InvalidInput(
                "space_required",
                "Nothing was erased: forget looks only in the actor's own space, and what matches is in another. "
                "Name the one that is meant with space= or --space.",
            )

    def _finds(self, key: str | None, filters: Filters) -> bool:
        if key is None:
            return any(self._engine.reader.memories(self.id, filters, 1, None, newest_first=False))
        try:
            self.get(key=key)
        except NotFound:
            return False
        except InvalidInput:  # Several spaces have it.
            pass
        return True

    def _parse(self, items: Iterable[Mapping[str, Any]]) -> list[WriteRequest]:
        return self._addressed(parse_batch(self.id, items, self._engine.zone))

    def _addressed(self, requests: list[WriteRequest]) -> list[WriteRequest]:
        """Returns the requests, but raises if one names no space inside the block of this agent's turn."""
        if any(request.space is None for request in requests):
            refuse_inside_turn(self._engine, self.id, "call turn.remember", "pass space=agent.id")
        return requests


def _id(memory_id: object) -> str:
    return check_name(memory_id, "memory_id")
