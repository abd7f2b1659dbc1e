"""The `where` filter on metadata."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from memvouch.model.checks import check_json
from memvouch.model.errors import InvalidInput

Metadata = Mapping[str, Any]
Test = Callable[[Any], bool]

_ABSENT = object()


@dataclass(frozen=True, slots=True)
class Where:
    """A parsed filter. Equal filters compare and hash equal, so their results can be cached."""

    source: bytes
    matches: Callable[[Metadata], bool] = field(compare=False, repr=False)
    needles: tuple[bytes, ...] = field(compare=False, repr=False)  # In the JSON of any metadata that matches.

    @classmethod
    def parse(cls, where: object) -> Self:
        if not isinstance(where, Mapping):
            raise _invalid(f"where must be a mapping, not {type(where).__name__}")
        plain = check_json(where, "where")
        return cls(msgspec.json.encode(plain, order="sorted"), _all_of(plain), tuple(_needles(plain)))


def _needles(conditions: Mapping[str, Any]) -> Iterator[bytes]:
    for name, wanted in conditions.items():
        if name == "AND":
            yield from (needle for part in wanted for needle in _needles(part))
        elif name not in _COMBINATORS:
            operations = wanted if isinstance(wanted, dict) else {"eq": wanted}
            texts = (operand for op, operand in operations.items() if op in ("eq", "contains"))
            yield from (msgspec.json.encode(text)[1:-1] for text in texts if isinstance(text, str))


def _all_of(conditions: Mapping[str, Any]) -> Test:
    tests = [_condition(name, wanted) for name, wanted in conditions.items()]
    return tests[0] if len(tests) == 1 else lambda metadata: all(test(metadata) for test in tests)


def _condition(name: str, wanted: Any) -> Test:
    if name in _COMBINATORS:
        if not isinstance(wanted, list) or not all(isinstance(part, dict) for part in wanted):
            raise _invalid(f"{name} takes a list of filters")
        combine, parts = _COMBINATORS[name], [_all_of(part) for part in wanted]
        return lambda metadata: combine(part(metadata) for part in parts)
    if wanted == {}:
        raise _invalid(f"the condition on {name!r} is empty")
    operations = wanted if isinstance(wanted, dict) else {"eq": wanted}
    comparisons = [(_comparison(op, operand), operand) for op, operand in operations.items()]
    return lambda metadata: all(compare(_field(metadata, name), operand) for compare, operand in comparisons)


def _comparison(name: str, operand: Any) -> Callable[[Any, Any], bool]:
    if name not in _OPERATORS:
        raise InvalidInput(
            "unknown_operator",
            f"{name!r} is not a filter operator. Use one of {', '.join(_OPERATORS)}; "
            'name a nested field with dots, as in {"address.city": "Oslo"}.',
        )
    if name in ("in", "nin") and not isinstance(operand, list):
        raise _invalid(f"{name} takes a list")
    if name in ("gt", "gte", "lt", "lte") and not (_is_number(operand) or isinstance(operand, str)):
        raise _invalid(f"{name} takes a number or text")
    if name == "icontains" and not isinstance(operand, str):
        raise _invalid("icontains takes text")
    if name == "exists" and not isinstance(operand, bool):
        raise _invalid("exists takes True or False")
    return _OPERATORS[name]


def _field(metadata: Metadata, name: str) -> Any:
    if name in metadata:
        return metadata[name]
    value: Any = metadata
    for step in name.split("."):
        if not isinstance(value, dict) or step not in value:
            return _ABSENT
        value = value[step]
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _equal(value: Any, operand: Any) -> bool:
    # Python holds that True == 1; JSON does not.
    return bool(value == operand) and isinstance(value, bool) == isinstance(operand, bool)


def _among(value: Any, operands: list[Any]) -> bool:
    return any(_equal(value, operand) for operand in operands)


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def comparable(value: Any, operand: Any) -> bool:
        return isinstance(value, str) if isinstance(operand, str) else _is_number(value)

    return lambda value, operand: comparable(value, operand) and compare(value, operand)


def _contains(value: Any, operand: Any) -> bool:
    if isinstance(value, list):
        return _among(operand, value)
    return isinstance(value, str) and isinstance(operand, str) and operand in value


def _icontains(value: Any, operand: str) -> bool:
    folded = operand.casefold()
    if isinstance(value, list):
        return any(isinstance(item, str) and item.casefold() == folded for item in value)
    return isinstance(value, str) and folded in value.casefold()


def _invalid(cause: str) -> InvalidInput:
    return InvalidInput("invalid_filter", f'{cause}. Write a filter like {{"tag": "work", "n": {{"gte": 1}}}}.')


_COMBINATORS: dict[str, Callable[[Any], bool]] = {"AND": all, "OR": any, "NOT": lambda results: not any(results)}
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _equal,
    "ne": lambda value, operand: not _equal(value, operand),
    "gt": _ordered(operator.gt),
    "gte": _ordered(operator.ge),
    "lt": _ordered(operator.lt),
    "lte": _ordered(operator.le),
    "in": _among,
    "nin": lambda value, operands: not _among(value, operands),
    "contains": _contains,
    "icontains": _icontains,
    "exists": lambda value, operand: (value is not _ABSENT and value is not None) == operand,
}
