"""The guided tour."""

from pathlib import Path

from typer.main import get_command

import memvouch
from memvouch.cli.app import build_app
from memvouch.cli.demo.stage import Stage, temporary_home
from memvouch.cli.demo.story import CHAPTERS, NARRATOR
from memvouch.cli.errors import ExitStatus
from memvouch.cli.invocation import Invocation
from memvouch.cli.registry import Commands
from memvouch.model.errors import Unavailable


def register(app: Commands) -> None:
    app.add(demo)


def demo(cli: Invocation) -> None:
    """Take a short tour, in a temporary store."""
    app = get_command(build_app())  # Once, and not for every step.
    stage = Stage(cli.out, lambda words: app(words, prog_name="memvouch", standalone_mode=False) or ExitStatus.DONE)
    with temporary_home(actor=NARRATOR, embedder=_usable_embedder(cli)):
        for number, (title, chapter) in enumerate(CHAPTERS.items(), 1):
            stage.heading(f"{number}. {title}")
            chapter(stage)
    stage.heading("Your turn")
    stage.say("That store is gone, and yours was not touched. Start it with:")
    stage.say('memvouch remember "I take my tea black"')
    if cli.out.as_json:
        cli.out.json(stage.transcript)


def _usable_embedder(cli: Invocation) -> str:
    """Tried once here, so that a missing model is mentioned once and not at every step."""
    embedder = cli.options.embedder
    try:
        with memvouch.open(":memory:", embedder=embedder) as trial:
            if trial.status().embedder is not None:
                trial.reembed()
    except Unavailable as error:
        cli.out.notice(f"The demo runs on words alone. {error.message}", style="yellow")
        return "none"
    is_folder = embedder not in ("default", "none") and Path(embedder).is_dir()
    return str(Path(embedder).absolute()) if is_folder else embedder
