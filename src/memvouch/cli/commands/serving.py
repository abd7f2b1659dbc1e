"""The commands that run the HTTP and MCP servers, and that manage the HTTP server's bearer tokens."""

import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from memvouch.api.administration import Tokens
from memvouch.cli.arguments import Ttl
from memvouch.cli.invocation import Invocation
from memvouch.cli.registry import Commands, described_by
from memvouch.editors.projects import open_project, project_folder
from memvouch.embedding import load_model
from memvouch.toolkit.caller import Caller
from memvouch.types.access import Right
from memvouch.types.errors import Unavailable, missing_extra

if TYPE_CHECKING:
    from memvouch.server.run import Listening

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765
_OPEN_FILES = 10_240  # The most that every macOS allows.


def register(app: Commands) -> None:
    app.add(serve)
    app.add(mcp)
    token = app.group("token", "Create, list and revoke the server's bearer tokens.")
    token.add(create_token, "create")
    token.add(list_tokens, "list")
    token.add(revoke_token, "revoke")


def serve(
    cli: Invocation,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = DEFAULT_PORT,
    host: Annotated[str, Option(metavar="ADDRESS", help="Beyond loopback, put TLS in front.")] = DEFAULT_HOST,
    sign_in: Annotated[bool, Option("--sign-in", help="Print a new sign-in link, as the first start does.")] = False,
) -> None:
    """Serve the HTTP API, MCP and the dashboard, for every tenant of the store.

    The first start prints a sign-in link for --actor in --tenant. Stop it with Ctrl-C.
    """
    _allow_more_open_files()
    run_server(cli, cli.options.store, host=host, port=port, sign_in=sign_in)


def mcp(
    cli: Invocation,
    project: Annotated[
        str | None, Option(metavar="PATH", help="Keep this repository's memory in a space of its own.")
    ] = None,
) -> None:
    """Speak MCP on standard input and output.

    An MCP client starts this itself. With --actor agent:NAME it also offers working memory and handoffs.
    """
    if find_spec("mcp") is None:
        raise missing_extra("MCP", "mcp")
    from memvouch.mcp.stdio import serve_stdio

    folder = None if project is None else project_folder(project)
    store, actor = cli.store("create"), cli.options.actor
    space = None if folder is None else open_project(store, folder, actor)

    def load_the_model() -> None:
        if cli.is_remote:
            return
        with suppress(Unavailable):  # The first call that has to do without it says so.
            if model := load_model(cli.options.embedder, store.config.embedder):
                model.encode(["ready"], query=True)
            store._engine.catalog.backfill.carry_on()

    cli.out.notice(f"Serving MCP on standard input and output, as {actor}{f' in {space}' if space else ''}.")
    serve_stdio(Caller(store=store, actor=actor, project=space), load_the_model, store.flush)


@described_by(Tokens.create)
def create_token(
    cli: Invocation,
    act_for_users: Annotated[
        bool, Option("--act-for-users", help="It may act for any person, as an agent's turns do.")
    ] = False,
    admin: Annotated[
        bool, Option("--admin", help="It may manage the tenant: spaces, tokens, events and upkeep.")
    ] = False,
    label: Annotated[str | None, Option(metavar="TEXT")] = None,
    ttl: Ttl = None,
) -> None:
    """Print a new token for --actor in --tenant. It cannot be shown again."""
    wanted: dict[Right, bool] = {"act_for_users": act_for_users, "admin": admin}
    rights = [right for right, is_wanted in wanted.items() if is_wanted]
    token = cli.write(lambda store: store.tokens.create(cli.options.actor, rights=rights, label=label, ttl=ttl))
    if cli.out.as_json:
        cli.out.json(token)
    else:
        cli.out.verbatim(token.secret + "\n")


def list_tokens(cli: Invocation) -> None:
    """List the tenant's tokens, without their secrets."""
    cli.out.listing(
        cli.store("empty").tokens.list(),
        ("Id", "Actor", "Rights", "Label", "Created", "Expires"),
        lambda token: (token.token_id, token.actor, token.rights, token.label, token.created_at, token.expires_at),
        empty="There are no tokens yet. Try: memvouch token create --actor alice",
    )


@described_by(Tokens.revoke)
def revoke_token(cli: Invocation, token_id: Annotated[str, Argument(metavar="ID")]) -> None:
    """End a token at once, on every server."""
    cli.store().tokens.revoke(token_id)
    cli.out.result({"token_id": token_id, "revoked": True}, f"Revoked {token_id}.")


def run_server(
    cli: Invocation, location: str | None, *, host: str = DEFAULT_HOST, port: int = DEFAULT_PORT, sign_in: bool = False
) -> None:
    """Serves `location` with the shared options, says where, and returns once it is stopped."""
    try:
        from memvouch.server import run
    except ModuleNotFoundError:
        raise missing_extra("The server", "server") from None

    def announce(listening: "Listening") -> None:
        cli.out.notice(f"Serving on {listening.url}. Stop with Ctrl-C.")
        if listening.sign_in_link:
            cli.out.notice(f"Sign in, within {run.SIGN_IN_LIFE.days} days: {listening.sign_in_link}")
        else:
            cli.out.notice(f"For the dashboard, paste a token at {listening.url}/sign-in, or start with --sign-in.")
        if cli.out.as_json:
            cli.out.json({"url": listening.url, "sign_in_link": listening.sign_in_link})

    run.serve(
        location,
        host=host,
        port=port,
        sign_in=sign_in,
        on_ready=announce,
        tenant=cli.options.tenant,
        actor=cli.options.actor,
        embedder=cli.options.embedder,
        config=cli.options.config,
    )


def _allow_more_open_files() -> None:
    """Raises the soft limit on open files, which at 256 or 1,024 is too low for a hundred busy SQLite tenants."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
