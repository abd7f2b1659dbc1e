"""Reading a command line as it was meant, and saying what was meant where it cannot be read."""

import inspect
from typing import Any

from typer.core import TyperCommand, TyperGroup

from memvouch.cli.invocation import SharedOptions

_TAKES_VALUE = {
    f"--{name}": not isinstance(parameter.default, bool)
    for name, parameter in inspect.signature(SharedOptions).parameters.items()
}

# What other tools call our commands. Typer suggests only those that are spelled alike.
_OTHER_NAMES = {
    "remember": ("add", "put", "save", "store", "write", "init"),
    "recall": ("search", "find", "query", "ask"),
    "list": ("ls",),
    "get": ("show",),
    "update": ("edit",),
    "forget": ("delete", "remove", "rm", "erase"),
    "doctor": ("status", "info"),
    "serve": ("dashboard", "ui"),
    "--help": ("help",),
    "--version": ("version",),
}


class Command(TyperCommand):
    allow_extra_args = True  # So that they are refused here, with advice.

    def get_params(self, ctx: Any) -> Any:
        return _with_bare_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, args):
            ctx.fail(
                f"There are more arguments than it takes, from {extra[0]!r} on. Put quotes round a text with spaces."
            )
        return []


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> Any:
        return _with_bare_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _with_command_first(args))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        meant = next((name for name, others in _OTHER_NAMES.items() if args[0] in others), None)
        if meant and ctx.parent is None:
            ctx.fail(f"No such command {args[0]!r}. Did you mean {meant!r}?")
        return super().resolve_command(ctx, args)


def _with_command_first(words: list[str]) -> list[str]:
    """Shared options belong to the command, but an alias such as `memvouch --store X` puts them before it."""
    position = 0
    while position < len(words) and words[position].partition("=")[0] in _TAKES_VALUE:
        position += 2 if _TAKES_VALUE.get(words[position]) else 1
    return [*words[position : position + 1], *words[:position], *words[position + 1 :]]


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    """Typer writes `<bool>` after a flag, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters
