"""The readers' patterns keep to the rule for possessive repeats that the detectors' test explains."""

import pkgutil
from importlib import import_module
from re import _parser

from memvouch import exchange
from tests.redaction.test_patterns import is_safe, patterns_in


def test_readers_match_alike_on_every_supported_python():
    names = [each.name for each in pkgutil.walk_packages(exchange.__path__, f"{exchange.__name__}.")]
    patterns = [pattern for name in names for pattern in patterns_in(list(vars(import_module(name)).values()))]
    assert len(patterns) > 20
    assert [each.pattern for each in patterns if not is_safe(_parser.parse(each.pattern, each.flags))] == []
