"""Python 3.11.2, which Debian 12 ships, loses its place when a possessive repeat's group fails part way.

So a detector would mask too little or too much. An atomic group puts the place back: write `(?>...)*+` for `(?:...)*+`.
"""

import pkgutil
import re
from importlib import import_module
from re import _compiler, _parser

from memvouch.redaction import detectors


def patterns_in(value):
    if isinstance(value, re.Pattern):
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


def test_detectors_match_alike_on_every_supported_python():
    modules = [import_module(each.name) for each in pkgutil.iter_modules(detectors.__path__, f"{detectors.__name__}.")]
    patterns = [pattern for module in modules for pattern in patterns_in(list(vars(module).values()))]
    assert len(patterns) > 20
    assert [each.pattern for each in patterns if not is_safe(_parser.parse(each.pattern, each.flags))] == []
