"""Regular expressions that are compiled on first use, for modules with large ones that few processes need."""

import re
from functools import cached_property
from typing import Any, cast


class LazyPattern:
    """Stands in for the compiled pattern, whose attributes it takes over as they are used."""

    def __init__(self, pattern: str, flags: int) -> None:
        self._arguments = pattern, flags

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(*self._arguments)

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(self.compiled, name))


def lazy_compile(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Does as `re.compile`, but later. Call the result's own methods: the functions of `re` do not take it."""
    return cast("re.Pattern[str]", LazyPattern(pattern, flags))
