"""The asynchronous twin of each public handle and function."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from typing import Any

from memvouch.agents.file_tree import tree_check
from memvouch.aio.base import Handle, Opening, Resource, open_resource
from memvouch.aio.calls import Same, awaited, awaited_or_chat, ending, instant, opened, polled, streamed, threaded
from memvouch.aio.workers import on_this_loop
from memvouch.api import backups
from memvouch.api.actor import Actor as _Actor
from memvouch.api.administration import Spaces as _Spaces
from memvouch.api.administration import Tokens as _Tokens
from memvouch.api.agent import Agent as _Agent
from memvouch.api.frames import Frames as _Frames
from memvouch.api.outbox import Outbox as _Outbox
from memvouch.api.store import Store as _Store
from memvouch.api.turn import Turn as _Turn
from memvouch.api.working import WorkingMemory as _WorkingMemory
from memvouch.config import Config, ConfigSource
from memvouch.embedding import Embedder, Reranker
from memvouch.events.hub import Subscription as _Subscription
from memvouch.extraction.extraction import Extractor
from memvouch.opening import open as _open
from memvouch.toolkit import toolset
from memvouch.types.errors import InvalidInput
from memvouch.types.time import Clock

AsyncExtractor = Callable[..., Awaitable[Iterable[Mapping[str, Any]] | None]]


def open(
    location: str | PathLike[str] | None = None,
    *,
    tenant: str = "default",
    embedder: str | PathLike[str] | Embedder = "default",
    reranker: str | PathLike[str] | Reranker = "default",
    extractor: Extractor | AsyncExtractor | str | None = None,
    clock: Clock | None = None,
    config: ConfigSource = None,
    create: bool = True,
    token: str | None = None,
    allow_http: bool = False,
    timeout: float = 300,
) -> "Opening[Store]":
    """Opens a store, for `await` or `async with`.

    It takes and raises what `memvouch.open` does, and the `extractor` may also be a coroutine function.
    """
    arguments = dict(locals())

    async def opening() -> Store:
        return await open_resource(Store, partial(_open, **arguments | {"extractor": on_this_loop(extractor)}), None)

    return Opening(opening())


class Frames(Handle[_Frames]):
    """One actor's frames and outcomes."""

    id = Same[str]()

    select = awaited(_Frames.select)
    backfill = awaited(_Frames.backfill)
    load_cold = awaited(_Frames.load_cold)
    get = awaited(_Frames.get)
    history = streamed(_Frames.history)
    outcomes = awaited(_Frames.outcomes)
    lift = awaited(_Frames.lift)
    coverage = awaited(_Frames.coverage)
    compute_co_selection = awaited(_Frames.compute_co_selection)
    compute_exclusivity = awaited(_Frames.compute_exclusivity)
    get_context_distribution = awaited(_Frames.get_context_distribution)
    get_outcome_correlation = awaited(_Frames.get_outcome_correlation)
    get_temporal_activation = awaited(_Frames.get_temporal_activation)
    compute_parliament_dominance = awaited(_Frames.compute_parliament_dominance)
    get_active_entities = awaited(_Frames.get_active_entities)
    get_coalitions = awaited(_Frames.get_coalitions)
    compute_context_divergence = awaited(_Frames.compute_context_divergence)
    get_pair_report = awaited(_Frames.get_pair_report)
    get_habits = awaited(_Frames.get_habits)
    get_likely_entities = awaited(_Frames.get_likely_entities)


class Actor(Handle[_Actor]):
    """Reads and writes as one person."""

    id = Same[str]()
    frames = Same(Frames)

    remember = awaited_or_chat(_Actor.remember)
    remember_many = awaited(_Actor.remember_many)
    remember_batches = streamed(_Actor.remember_batches, step=1)  # No further ahead than the synchronous one.
    check = awaited(_Actor.check)
    update = awaited(_Actor.update)
    recall = awaited(_Actor.recall)
    get = awaited(_Actor.get)
    memories = streamed(_Actor.memories)
    profile = awaited(_Actor.profile)
    threads = awaited(_Actor.threads)
    history = awaited(_Actor.history)
    receipts = awaited(_Actor.receipts)
    related = awaited(_Actor.related)
    flagged = awaited(_Actor.flagged)
    approve = awaited(_Actor.approve)
    preview = awaited(_Actor.preview)
    erasure_receipt = awaited(_Actor.erasure_receipt)
    policy = awaited(_Actor.policy)
    used_request_ids = awaited(_Actor.used_request_ids)
    forget = awaited(_Actor.forget)
    context = awaited(_Actor.context)
    turns_using = awaited(_Actor.turns_using)
    in_view = awaited(_Actor.in_view)
    outcome = awaited(_Actor.outcome)
    remember_records = awaited(_Actor.remember_records)
    get_records = awaited(_Actor.get_records)
    forget_unchanged = awaited(_Actor.forget_unchanged)
    would_redact = awaited(_Actor.would_redact)


class Turn(Resource[_Turn]):
    """A turn in progress. Leaving its `async with` block commits it."""

    context_id = Same[str]()
    user = Same[str]()
    message_id = Same[str]()
    text = Same[str]()
    response = Same[str | None]()
    frame_id = Same[str | None]()

    bootstrap = awaited(_Turn.bootstrap)
    context = awaited(_Turn.context)
    remember = awaited(_Turn.remember)  # type: ignore[arg-type]  # mypy fears a keyword called self.
    reply = awaited(_Turn.reply)
    suspend = ending(_Turn.suspend)
    commit = ending(_Turn.commit)


class WorkingMemory(Handle[_WorkingMemory]):
    """A few JSON values that an agent has in hand."""

    put = awaited(_WorkingMemory.put)
    get = awaited(_WorkingMemory.get)
    entry = awaited(_WorkingMemory.entry)
    keys = awaited(_WorkingMemory.keys)
    delete = awaited(_WorkingMemory.delete)
    tick = awaited(_WorkingMemory.tick)
    snapshot = awaited(_WorkingMemory.snapshot)


class Agent(Actor):
    """An actor that also has turns, working memory, emotion, behaviour and handoffs."""

    sync: _Agent

    turn = opened(_Agent.turn, Turn)
    resume = opened(_Agent.resume, Turn)
    append_to_buffer = awaited(_Agent.append_to_buffer)
    commit_context = awaited(_Agent.commit_context)
    get_buffer = awaited(_Agent.get_buffer)
    open_buffers = awaited(_Agent.open_buffers)
    context_of = awaited(_Agent.context_of)
    write_episode = awaited(_Agent.write_episode)
    write_episodes = awaited(_Agent.write_episodes)
    bootstrap = awaited(_Agent.bootstrap)
    get_recent_history = awaited(_Agent.get_recent_history)
    set_user_profile = awaited(_Agent.set_user_profile)
    get_user_profile = awaited(_Agent.get_user_profile)
    forget_user_profile = awaited(_Agent.forget_user_profile)
    export_turns = awaited(_Agent.export_turns)
    working = instant(_Agent.working, WorkingMemory)
    record = awaited(_Agent.record)
    record_emotion = awaited(_Agent.record_emotion)
    record_behavior = awaited(_Agent.record_behavior)
    episodic = awaited(_Agent.episodic)
    emotional = awaited(_Agent.emotional)
    behavioral = awaited(_Agent.behavioral)
    retention_scores = awaited(_Agent.retention_scores)
    handoff = awaited(_Agent.handoff)
    inbox = awaited(_Agent.inbox)
    accept = awaited(_Agent.accept)
    handoffs = awaited(_Agent.handoffs)
    lattice = awaited(_Agent.lattice)
    export_tree = awaited(_Agent.export_tree)


class Spaces(Handle[_Spaces]):
    """Who may read and write what."""

    create = awaited(_Spaces.create)
    add_member = awaited(_Spaces.add_member)
    remove_member = awaited(_Spaces.remove_member)
    members = awaited(_Spaces.members)
    get = awaited(_Spaces.get)
    list = awaited(_Spaces.list)
    set_policy = awaited(_Spaces.set_policy)
    delete = awaited(_Spaces.delete)


class Tokens(Handle[_Tokens]):
    """The bearer tokens that a server accepts."""

    create = awaited(_Tokens.create)
    authenticate = awaited(_Tokens.authenticate)
    list = awaited(_Tokens.list)
    revoke = awaited(_Tokens.revoke)


class Outbox(Handle[_Outbox]):
    """Events by the page, sinks and dead letters. A sink's handler may be a coroutine function."""

    read = polled(_Outbox.read)
    last_seq = awaited(_Outbox.last_seq)
    add_sink = awaited(_Outbox.add_sink)
    add_webhook = awaited(_Outbox.add_webhook)
    add_redis_stream = awaited(_Outbox.add_redis_stream)
    remove_sink = awaited(_Outbox.remove_sink)
    sinks = awaited(_Outbox.sinks)
    deliver = awaited(_Outbox.deliver)
    dead_letters = awaited(_Outbox.dead_letters)
    retry = awaited(_Outbox.retry)
    discard = awaited(_Outbox.discard)


class Subscription(Resource[_Subscription]):
    """Lasts until it or its store is closed."""

    name = Same[str]()

    close = ending(_Subscription.close)


class Store(Resource[_Store]):
    """One tenant's memories. Safe to share between tasks."""

    config = Same[Config]()
    public_key = Same[str]()
    has_extractor = Same[bool]()
    spaces = Same(Spaces)
    outbox = Same(Outbox)
    tokens = Same(Tokens)

    close = ending(_Store.close)
    actor = instant(_Store.actor, Actor)
    agent = instant(_Store.agent, Agent)
    actors = awaited(_Store.actors)
    space_of = awaited(_Store.space_of)
    forget_actor = awaited(_Store.forget_actor)
    export_actor = awaited(_Store.export_actor)
    write = awaited(_Store.write)
    add_detector = awaited(_Store.add_detector)
    events = awaited(_Store.events)
    subscribe = opened(_Store.subscribe, Subscription)
    emit = awaited(_Store.emit)
    flush = awaited(_Store.flush)
    checkpoint = awaited(_Store.checkpoint)
    verify = awaited(_Store.verify)
    holds = awaited(_Store.holds)
    rotate_signing_key = awaited(_Store.rotate_signing_key)
    rotate_master_key = awaited(_Store.rotate_master_key)
    save_key = awaited(_Store.save_key)
    maintain = awaited(_Store.maintain)
    backup = awaited(_Store.backup)
    rebuild = awaited(_Store.rebuild)
    reembed = awaited(_Store.reembed)
    tenants = awaited(_Store.tenants)
    create_tenant = awaited(_Store.create_tenant)
    delete_tenant = awaited(_Store.delete_tenant)
    deleted_tenants = awaited(_Store.deleted_tenants)
    now = awaited(_Store.now)
    status = awaited(_Store.status)
    metrics = awaited(_Store.metrics)

    def handle(self, id: str) -> Actor:
        """Returns the handle of a person or of an agent, whichever the id names.

        Args:
            id: A person's id, or `agent:NAME` for an agent.
        """
        found = self.sync.handle(id)
        return (Agent if isinstance(found, _Agent) else Actor)(found, self._workers)


class Tools(Handle[toolset.Tools]):
    """The tools with which a model uses one actor's memory."""

    instructions = Same[str]()
    openai = Same[list[Any]]()
    openai_responses = Same[list[Any]]()
    anthropic = Same[list[Any]]()

    call = awaited(toolset.Tools.call)


def tools(actor: Actor, *, space: str | None = None, only: Iterable[str] | None = None) -> Tools:
    """Returns the tools for an asynchronous handle. It takes and raises what `memvouch.tools` does."""
    if not isinstance(actor, Actor):
        raise InvalidInput("not_an_actor", "tools takes an asynchronous handle. For any other, call memvouch.tools.")
    return Tools(toolset.tools(actor.sync, space=space, only=only), actor._workers)


# The functions that only check a signature need no thread, so they have no twin.
restore = threaded(backups.restore)
accept_loss = threaded(backups.accept_loss)
move = threaded(backups.move)
verify_tree = threaded(tree_check.verify_tree)
