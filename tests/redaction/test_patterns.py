"""Python 3.11.2, which Debian 12 ships, loses its place when a possessive repeat's group fails part way.

So a detector would mask too little, or a block be cut in the wrong place. An atomic group puts the place back: write
`(?>...)*+` for `(?:...)*+`.
"""

import re
from importlib import import_module
from pathlib import Path
from re import _compiler, _parser

import memvouch
from memvouch._util.patterns import LazyPattern


def patterns_in(value):
    if isinstance(value, re.Pattern | LazyPattern):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from patterns_in(each)


def is_safe(node):
    match node:
        case (_parser.POSSESSIVE_REPEAT, (_, _, body)):
            is_atomic = len(body) == 1 and body[0][0] is _parser.ATOMIC_GROUP
            return (is_atomic or _compiler._simple(body)) and is_safe(body)
        case list() | tuple() | _parser.SubPattern():
            return all(map(is_safe, node))
    return True


def modules_with_patterns():
    package = Path(memvouch.__file__).parent
    for path in package.rglob("*.py"):
        if "compile(" in path.read_text(encoding="utf-8"):
            yield import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))


def test_patterns_match_alike_on_every_supported_python():
    patterns = {pattern for module in modules_with_patterns() for pattern in patterns_in(list(vars(module).values()))}
    assert len(patterns) > 100
    assert [each.pattern for each in patterns if not is_safe(_parser.parse(each.pattern, each.flags))] == []
