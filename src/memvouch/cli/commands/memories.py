"""The commands that store, find, change and erase memories."""

from functools import partial
from itertools import chain, islice
from typing import Annotated, Any, cast

from typer import Argument, Option

from memvouch import Actor, Saved, Store
from memvouch._util.plurals import counted
from memvouch.cli import views
from memvouch.cli.arguments import (
    FILTERS,
    At,
    DryRun,
    InSpaces,
    MemoryId,
    Since,
    Ttl,
    Until,
    Yes,
    mapping,
    text_or_input,
)
from memvouch.cli.invocation import Invocation
from memvouch.cli.projects import Project, space_meant, spaces_meant
from memvouch.cli.registry import Commands, described_by
from memvouch.types.errors import InvalidInput
from memvouch.types.filters import FilterArguments, Kind
from memvouch.types.turns import CONTEXT_TOKENS

_ACTORS_NAMED = 5

Query = Annotated[str, Argument(metavar="QUERY", help="Pass - to read standard input.")]
OptionalId = Annotated[str | None, Argument(metavar="ID")]
Key = Annotated[str | None, Option("--key", metavar="KEY")]
Space = Annotated[str | None, Option("--space", metavar="SPACE")]
Metadata = Annotated[
    list[str] | None, Option("--metadata", "-m", metavar="NAME=VALUE", help="Give NAME=VALUE, or one JSON object.")
]
MinScore = Annotated[float | None, Option(metavar="0..1")]
Where = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Give NAME=VALUE, or one JSON object.", rich_help_panel=FILTERS)
]
Thread = Annotated[str | None, Option(metavar="NAME", rich_help_panel=FILTERS)]
OfKind = Annotated[str | None, Option(metavar="fact|message", rich_help_panel=FILTERS)]
AsOf = Annotated[str | None, Option(metavar="TIME", rich_help_panel=FILTERS)]


def register(app: Commands) -> None:
    app.add(remember)
    app.add(update)
    app.add(recall)
    app.add(context)
    app.add(list_memories, "list")
    app.add(profile)
    app.add(threads)
    app.add(get)
    app.add(history)
    app.add(forget)


@described_by(Actor.remember, obligation="obligations")
def remember(
    cli: Invocation,
    text: Annotated[str, Argument(metavar="TEXT", help="Pass - to read standard input.")],
    key: Key = None,
    space: Space = None,
    project: Project = None,
    at: At = None,
    speaker: Annotated[str | None, Option(metavar="NAME")] = None,
    thread: Annotated[str | None, Option(metavar="NAME")] = None,
    metadata: Metadata = None,
    about: Annotated[list[str] | None, Option(metavar="ACTOR")] = None,
    derived_from: Annotated[list[str] | None, Option(metavar="ID")] = None,
    replaces: Annotated[list[str] | None, Option(metavar="ID")] = None,
    obligation: Annotated[list[str] | None, Option(metavar="RULE")] = None,
    ttl: Ttl = None,
    pinned: Annotated[bool, Option("--pinned")] = False,
    no_dedupe: Annotated[bool, Option("--no-dedupe", help="Never merge it with a fact that says the same.")] = False,
    request_id: Annotated[str | None, Option(metavar="ID")] = None,
) -> None:
    """Store a fact, or a message of a conversation."""
    words = text_or_input(text)
    item: dict[str, Any] = {
        "key": key,
        "at": at,
        "speaker": speaker,
        "thread": thread,
        "metadata": mapping(metadata, "--metadata"),
        "about": about,
        "derived_from": derived_from,
        "replaces": replaces,
        "obligations": obligation,
        "ttl": ttl,
        "pinned": pinned,
        "dedupe": not no_dedupe,
        "request_id": request_id,
    }

    def write(store: Store) -> Saved:
        saved: Saved = store.handle(cli.options.actor).remember(words, **item, space=space_meant(cli, space, project))
        return saved

    views.show_saved(cli.out, cli.write(write))


@described_by(Actor.update)
def update(
    cli: Invocation,
    memory_id: MemoryId,
    text: Annotated[str | None, Argument(metavar="TEXT", help="Pass - to read standard input.")] = None,
    metadata: Metadata = None,
    at: At = None,
    ttl: Ttl = None,
    pinned: Annotated[bool | None, Option("--pinned/--unpinned")] = None,
    key: Key = None,
    replaces: Annotated[list[str] | None, Option(metavar="ID")] = None,
    additive: Annotated[bool | None, Option("--additive/--not-additive")] = None,
    corrects_date: Annotated[bool, Option("--corrects-date")] = False,
    if_version: Annotated[int | None, Option(metavar="N")] = None,
) -> None:
    """Add a version to a memory.

    What is not given stays as it is. Metadata is replaced whole.
    """
    saved = cli.actor().update(
        memory_id,
        None if text is None else text_or_input(text),
        metadata=mapping(metadata, "--metadata"),
        at=at,
        ttl=ttl,
        pinned=pinned,
        key=key,
        replaces=replaces or (),
        additive=additive,
        corrects_date=corrects_date,
        if_version=if_version,
    )
    views.show_saved(cli.out, saved)


@described_by(Actor.recall)
def recall(
    cli: Invocation,
    query: Query,
    limit: Annotated[int, Option("--limit", "-n", metavar="N")] = 10,
    min_score: MinScore = None,
    explain: Annotated[bool, Option("--explain", help="Show each signal's share of the score.")] = False,
    spaces: InSpaces = None,
    project: Project = None,
    where: Where = None,
    thread: Thread = None,
    kind: OfKind = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
) -> None:
    """Find the memories that best answer a question."""
    actor = cli.actor("empty")
    filters = _filters(spaces_meant(cli, spaces, project, with_own=True), where, thread, kind, since, until)
    hits = actor.recall(text_or_input(query), limit=limit, as_of=as_of, min_score=min_score, **filters)
    views.show_hits(cli.out, hits, actor.id, explain=explain)
    _say_if_pending(cli, hits.degraded)
    if not hits:
        _hint_at_unknown_actor(cli)


@described_by(Actor.context)
def context(
    cli: Invocation,
    query: Query,
    max_tokens: Annotated[int, Option(metavar="N", help="A token is taken as four characters.")] = CONTEXT_TOKENS,
    min_score: MinScore = None,
    spaces: InSpaces = None,
    project: Project = None,
    where: Where = None,
    thread: Thread = None,
    kind: OfKind = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Print what bears on a question, as text for a prompt."""
    actor = cli.actor("empty")
    filters = _filters(spaces_meant(cli, spaces, project, with_own=True), where, thread, kind, since, until)
    built = actor.context(text_or_input(query), max_tokens=max_tokens, min_score=min_score, **filters)
    if built.text or cli.out.as_json:
        cli.out.result(built, built.text)
    else:
        cli.out.notice("Nothing matches, or nothing fits.")
        _hint_at_unknown_actor(cli)
    _say_if_pending(cli, built.degraded)


@described_by(Actor.profile)
def profile(
    cli: Invocation,
    outdated: Annotated[bool, Option("--outdated", help="Also show what held before.")] = False,
    spaces: InSpaces = None,
    project: Project = None,
    where: Where = None,
) -> None:
    """Show what currently holds of you, and your standing instructions."""
    actor = cli.actor("empty")
    filters = _filters(spaces_meant(cli, spaces, project, with_own=True), where, None, None, None, None)
    entries = actor.profile(outdated=outdated, **filters)
    cli.out.listing(
        entries,
        ("Topic", "Date", "Id", "Text"),
        lambda each: (
            each.topic,
            f"{each.at:%Y-%m-%d}",
            each.memory_id,
            "(outdated) " * bool(each.outdated_by) + each.text,
        ),
        empty="Nothing lasting is known yet.",
    )
    if not entries:
        _hint_at_unknown_actor(cli)


@described_by(Actor.memories)
def list_memories(
    cli: Invocation,
    limit: Annotated[int | None, Option("--limit", "-n", metavar="N")] = None,
    after: Annotated[str | None, Option(metavar="ID")] = None,
    newest_first: Annotated[bool, Option("--newest-first")] = False,
    spaces: InSpaces = None,
    project: Project = None,
    where: Where = None,
    thread: Thread = None,
    kind: OfKind = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
) -> None:
    """List memories, in the order they were written."""
    actor = cli.actor("empty")
    filters = _filters(spaces_meant(cli, spaces, project), where, thread, kind, since, until)
    is_filtered = any(filters.values()) or after or as_of or limit == 0
    memories = actor.memories(limit=limit, after=after, newest_first=newest_first, as_of=as_of, **filters)
    first = list(islice(memories, 1))
    views.show_memories(
        cli.out,
        chain(first, memories),
        actor.id,
        empty="Nothing matches." if is_filtered else f"{actor.id!r} has no memories yet. Try: memvouch remember TEXT",
    )
    if not first:
        _hint_at_unknown_actor(cli)


@described_by(Actor.threads)
def threads(
    cli: Invocation,
    limit: Annotated[int | None, Option("--limit", "-n", metavar="N")] = None,
    spaces: InSpaces = None,
    project: Project = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """List conversations, the latest first."""
    actor = cli.actor("empty")
    found = actor.threads(limit=limit, **_filters(spaces_meant(cli, spaces, project), where, None, None, since, until))
    cli.out.listing(
        found,
        ("Last", "Messages", "Space", "Thread"),
        lambda each: (f"{each.last_at:%Y-%m-%d %H:%M}", each.messages, each.space_id, each.thread),
        empty="There are no conversations.",
    )
    if not found:
        _hint_at_unknown_actor(cli)


@described_by(Actor.get)
def get(
    cli: Invocation, memory_id: OptionalId = None, key: Key = None, space: Space = None, project: Project = None
) -> None:
    """Show one memory in full."""
    _require_one(memory_id, key)
    memory = cli.actor().get(memory_id, key=key, space=space_meant(cli, space, project))
    cli.out.record(memory, views.memory_fields(memory))


@described_by(Actor.history)
def history(
    cli: Invocation, memory_id: OptionalId = None, key: Key = None, space: Space = None, project: Project = None
) -> None:
    """Show every version of a memory, oldest first."""
    _require_one(memory_id, key)
    views.show_history(cli.out, cli.actor().history(memory_id, key=key, space=space_meant(cli, space, project)))


@described_by(Actor.forget)
def forget(
    cli: Invocation,
    memory_id: OptionalId = None,
    key: Key = None,
    space: Space = None,
    project: Project = None,
    everything: Annotated[bool, Option("--all", help="Every memory in the space.")] = False,
    whole_actor: Annotated[
        bool,
        Option("--whole-actor", help="All that --actor wrote or is the subject of, in every space, and their name."),
    ] = False,
    namespaces: Annotated[
        list[str] | None,
        Option("--namespace", metavar="A.B", help="For --whole-actor: a LangGraph namespace of theirs, or none."),
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    where: Where = None,
    thread: Thread = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Erase memories for good, with whatever was derived from them.

    Name one by its id or key, or many by filters, --all or --whole-actor. Erasing many asks first.
    """
    is_filtered = bool(where) or (thread, since, until) != (None, None, None)
    ways = sum((memory_id is not None, key is not None, is_filtered, everything, whole_actor))
    if ways != 1 or (whole_actor and (space, project) != (None, None)):
        raise InvalidInput(
            "invalid_selector" if ways else "no_selector",
            "Say in one way what to forget: an id, --key, filters, --all, or --whole-actor without a space.",
        )
    if namespaces and not whole_actor:
        raise InvalidInput("invalid_selector", "--namespace says what is the actor's. Pass --whole-actor with it.")
    actor = cli.actor()
    if whole_actor:
        erase = partial(cli.store().forget_actor, actor.id, namespaces=namespaces or None)
    else:
        space = space_meant(cli, space, project)
        conditions = {} if everything else mapping(where, "--where")
        erase = partial(
            actor.forget, memory_id, key=key, space=space, where=conditions, thread=thread, since=since, until=until
        )
    if memory_id is None and key is None and not (dry_run or yes):
        whose = f" and all else that is held of {actor.id!r}" if whole_actor else ""
        cli.confirm(f"This erases {counted(erase(dry_run=True).count)}{whose} for good.", yes=yes)
    views.show_erasure(cli.out, erase(dry_run=dry_run), dry_run=dry_run)


def _filters(
    spaces: list[str] | None, where: list[str] | None, thread: str | None, kind: str | None, since: str | None,
    until: str | None,
) -> FilterArguments:  # fmt: skip
    return FilterArguments(
        spaces=spaces or None,
        where=mapping(where, "--where"),
        thread=thread,
        kind=cast("Kind | None", kind),
        since=since,
        until=until,
    )


def _say_if_pending(cli: Invocation, degraded: tuple[str, ...]) -> None:
    if "vectors_pending" in degraded:
        cli.out.notice(
            "Some memories are found only by their words so far. Unless an import or a server is at work on their "
            "vectors, run `memvouch maintain`."
        )


def _hint_at_unknown_actor(cli: Invocation) -> None:
    """Names the actors that the store knows, if `--actor` is not among them.

    A store that a program has filled looks empty to `me`, and so does any store to a mistyped actor.
    """
    if cli.out.as_json or cli.is_remote:  # Few tokens may list the actors.
        return
    known = cli.store("empty").actors()
    if known and cli.options.actor not in known:
        some = ", ".join(map(repr, known[:_ACTORS_NAMED])) + (" and others" if known[_ACTORS_NAMED:] else "")
        cli.out.notice(f"This store does not know {cli.options.actor!r}. It knows {some}: name one with --actor.")


def _require_one(memory_id: str | None, key: str | None) -> None:
    if (memory_id is None) == (key is None):
        raise InvalidInput("invalid_selector", "Say which memory is meant: give either its id or --key.")
