"""How a function becomes a command."""

import inspect
from collections.abc import Callable
from contextlib import closing
from typing import Any, Concatenate

import typer

from memvouch.cli import usage
from memvouch.cli.errors import ExitStatus, discard_output
from memvouch.cli.invocation import Invocation, SharedOptions

Command = Callable[Concatenate[Invocation, ...], None]

# The headings of `memvouch --help`. A command that is not named here comes last, under "Commands".
_SECTIONS = {
    "Start here": ("demo",),
    "Memories": ("remember", "recall", "context", "list", "get", "update", "history", "forget", "import", "export"),
    "Sharing": ("space", "review"),
    "Agents": ("agent", "frames", "events"),
    "Serving": ("serve", "mcp", "token"),
    "Proof": ("verify", "checkpoint", "receipt", "key"),
    "Upkeep": ("doctor", "maintain", "backup", "restore", "move", "rebuild", "reembed"),
}
_SECTION_OF = {name: section for section, names in _SECTIONS.items() for name in names}


class Commands:
    """The top level of the command line, or a group such as `space`."""

    def __init__(self, app: typer.Typer, is_wanted: Callable[[str], bool] = lambda name: True) -> None:
        self._app = app
        self._is_wanted = is_wanted

    @classmethod
    def needed_for(cls, first_word: str, app: typer.Typer) -> "Commands":
        """Only the command of that name, if there is one: building them all takes longer than most take to run."""
        return cls(app, first_word.__eq__) if first_word in _SECTION_OF else cls(app)

    def add(self, command: Command, name: str | None = None) -> None:
        """`command` takes an `Invocation`, then its own typer arguments. The shared options are added to those."""
        if self._is_wanted(name := name or command.__name__.replace("_", "-")):
            self._app.command(name, cls=usage.Command)(_with_shared_options(command))

    def group(self, name: str, summary: str) -> "Commands":
        group = typer.Typer(help=summary, no_args_is_help=True, cls=usage.Group)
        if not self._is_wanted(name):
            return Commands(group, lambda name: False)
        self._app.add_typer(group, name=name)
        return Commands(group)

    def arrange_help(self) -> None:
        self._app.info.cls = _Sectioned


class _Sectioned(usage.Group):
    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        names = [name for name in _SECTION_OF if name in self.commands]
        self.commands = {name: self.commands[name] for name in (*names, *self.commands)}
        for name in names:
            setattr(self.commands[name], "rich_help_panel", _SECTION_OF[name])  # noqa: B010 - Not on their base class.


def _with_shared_options(command: Command) -> Callable[..., None]:
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
    shared = list(inspect.signature(SharedOptions).parameters.values())

    def run(**values: Any) -> None:
        options = SharedOptions(**{parameter.name: values.pop(parameter.name) for parameter in shared})
        try:
            with closing(Invocation(options)) as invocation:
                command(invocation, **values)
        except BrokenPipeError:
            discard_output()
            raise typer.Exit(ExitStatus.PIPE_CLOSED) from None

    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return run
