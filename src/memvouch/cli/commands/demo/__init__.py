"""`memvouch demo`: a guided tour of real commands, or the dashboard on sample data, in a temporary store.

`tour.py` has the chapters of the tour, and `sample.py` the invented data.
"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option
from typer.main import get_command

import memvouch
from memvouch.cli.app import build_app, run
from memvouch.cli.commands.demo.sample import SETTINGS, SampleClock, fill_store
from memvouch.cli.commands.demo.tour import CHAPTERS, NARRATOR, STORE, Tour, temporary_home
from memvouch.cli.commands.serving import run_server
from memvouch.cli.commands.upkeep import try_model
from memvouch.cli.invocation import Invocation, SharedOptions
from memvouch.cli.registry import Commands
from memvouch.types.errors import Unavailable


def register(app: Commands) -> None:
    app.add(demo)


def demo(
    cli: Invocation,
    serve: Annotated[bool, Option("--serve", help="Serve the dashboard on sample data, until Ctrl-C.")] = False,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="For --serve. 0 takes a free one.")] = 0,
) -> None:
    """Take a short tour, in a temporary store."""
    if serve:
        _serve_sample(cli, port)
    else:
        _give_tour(cli)


def _serve_sample(cli: Invocation, port: int) -> None:
    embedder, clock = _usable_embedder(cli), SampleClock()
    # The sample has its own person and tenant, and must get none of the user's settings.
    cli.options = SharedOptions(actor=NARRATOR, embedder=embedder, json=cli.options.json)
    # The store that was filled stays open, since its sink is what takes a dead letter that is retried.
    with temporary_home(), memvouch.open(STORE, embedder=embedder, clock=clock, config=SETTINGS) as store:
        with cli.out.working("Making sample data"):
            fill_store(store, clock)
        cli.out.notice("This is sample data in a temporary store, which goes when you stop it.")
        run_server(cli, STORE, port=port, sign_in=True)


def _give_tour(cli: Invocation) -> None:
    app = get_command(build_app())  # It is built once, and not for every step.
    tour = Tour(cli.out, partial(run, app))
    with temporary_home(actor=NARRATOR, embedder=_usable_embedder(cli)):
        for number, (title, chapter) in enumerate(CHAPTERS.items(), 1):
            tour.heading(f"{number}. {title}")
            chapter(tour)
    tour.heading("Your turn")
    tour.say("That store is gone, and yours was not touched. Start it with:")
    tour.say('memvouch remember "I take my tea black"')
    tour.say("Or look round the dashboard first: memvouch demo --serve")
    if cli.out.as_json:
        cli.out.json(tour.transcript)


def _usable_embedder(cli: Invocation) -> str:
    """Returns the model to use. It is tried here, so that a missing one is mentioned once and not at every step."""
    embedder = cli.options.embedder
    try:
        try_model(embedder)
    except Unavailable as error:
        cli.out.notice(f"The demo runs on words alone. {error.message}", style="yellow")
        return "none"
    is_folder = embedder not in ("default", "none") and Path(embedder).is_dir()
    return str(Path(embedder).absolute()) if is_folder else embedder
