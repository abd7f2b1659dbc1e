"""A memory engine for AI agents. It finds the right memory, proves what it holds, and forgets on demand.

`memvouch.open` returns a `Store`. From it, `Store.actor` gives the handle that reads and writes as a person, and
`Store.agent` that of an agent. `memvouch.aio` has the same calls for asyncio.

A time is a `datetime`, a `date` or ISO 8601 text. One without an offset is in the store's time zone. Results are
immutable, and their `to_dict()` gives plain JSON types.

Every error is a `MemvouchError` with a stable `code`. Each call lists the errors that are particular to it, and any
call can also raise these:

- `InvalidInput` if an argument has the wrong type or form, or is over a limit, with a code such as `not_text`,
  `invalid_number`, `invalid_time` or `too_long`. Nothing is changed.
- `IntegrityError` if the store is not what its ledger, keys or anchor say it must be, with a code such as
  `database_damaged` or `chain_rolled_back`.
- `Unavailable` if the database cannot be used now, with a code such as `store_busy`, `overloaded`, `disk_full` or
  `store_closed`.

A call that is valid but probably not what was meant, such as one that names an agent without `agent:`, logs a warning
to the logger `memvouch`.
"""

import gc
import importlib

__version__ = "0.2.0"

# Nothing is imported until it is used, because an editor's hook runs for every prompt and has no time for the engine.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memvouch import aio as aio
    from memvouch._exports import *  # noqa: F403
else:

    def _imported(name: str) -> object:
        """Imports without the garbage collector, which would take a tenth of the time and find nothing."""
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return importlib.import_module(name)
        finally:
            if not gc.get_freeze_count():  # This moves all objects to the oldest generation without visiting them.
                gc.freeze()
                gc.unfreeze()
            if was_enabled:
                gc.enable()

    def __getattr__(name: str) -> object:
        if name == "aio":  # Most programs never need asyncio.
            return importlib.import_module("memvouch.aio")
        if name == "open":  # Many need nothing else.
            return globals().setdefault(name, _imported("memvouch.opening").open)
        exports = _imported("memvouch._exports")
        for each in (*exports.__all__, "__all__"):
            globals().setdefault(each, getattr(exports, each))
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
