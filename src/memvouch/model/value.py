"""The base of every result."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

_SCALARS = frozenset({str, int, float, bool, type(None)})


class Value(msgspec.Struct, frozen=True, kw_only=True):
    """An immutable result."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON types, with times as ISO 8601 text."""
        return {
            name: value if type(value) in _SCALARS else plain(value)
            for name, value in msgspec.structs.asdict(self).items()
        }


def plain(value: Any) -> Any:
    if isinstance(value, Value):
        return value.to_dict()
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return value
