"""IPv4 and IPv6 addresses. A port after one stays, and so do addresses that mean "this machine"."""

import ipaddress
import re
from collections.abc import Iterator

from memvouch.redaction.detectors import Detector, Span
from memvouch.redaction.detectors.cues import words_before

_V4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_CANDIDATE = re.compile(
    rf"(?<![\da-z])(?:(?:[\da-f]{{0,4}}:){{2,7}}(?:{_V4}|[\da-f]{{1,4}}|(?<=::))|(?<!\d\.){_V4})(?!\w|\.\d)",
    re.IGNORECASE | re.ASCII,
)
_PADDING = re.compile(r"\b0+(?=\d)")
_THIS_MACHINE = re.compile(r"127\.0\.[01]\.\d+|::1|0\.0\.0\.0|::")
_VERSION_CUE = re.compile(r"(?:^| )(?:versions?|ver|v|release|build|firmware|section|chapter)$")
_UPGRADE = re.compile(r"(?:upgrad|updat)\w+ to$")
_LARGEST_MAJOR_VERSION = 30
_VERSION_FILLER = frozenset({"is", "was", "now", "number", "and", "or"})


def _find(text: str) -> Iterator[Span]:
    for match in _CANDIDATE.finditer(text):
        if _is_address(match[0]) and not _is_version(text, match.start()):
            yield match.span()


def _is_address(candidate: str) -> bool:
    try:
        address = ipaddress.ip_address(_PADDING.sub("", candidate) if ":" not in candidate else candidate)
    except ValueError:
        return False
    # Short forms such as `a::b` and `1::2` are far more often source code.
    is_code = "." not in candidate and not re.search(r"(?=[a-fA-F]{0,3}\d)\w{4}|(?:\w+:){7}\w{3}", candidate)
    return not (_THIS_MACHINE.fullmatch(str(address)) or is_code)


def _is_version(text: str, start: int) -> bool:
    words = " ".join(word for word in words_before(text, start, 4) if word not in _VERSION_FILLER)
    pinned = text.endswith(("==", ">=", "~="), 0, start) and not text.endswith((" ==", " >="), 0, start)
    is_small = int(re.split(r"\D", text[start : start + 4])[0] or 0) < _LARGEST_MAJOR_VERSION
    return pinned or _VERSION_CUE.search(words) is not None or (is_small and _UPGRADE.search(words) is not None)


DETECTOR = Detector(_find, re.compile(r"\d\.\d|:[\da-f]{0,4}:").search, normalise=str.lower)
