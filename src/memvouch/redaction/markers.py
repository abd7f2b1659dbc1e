"""What stands in a text for a value that was taken out of it."""

import hmac
import re
from collections.abc import Iterable

from memvouch.redaction.detectors import BLANK
from memvouch.redaction.obligations import Action, Kind

REDACTED = "[REDACTED]"

# A digest is spelled in letters, so that no number can pose as one and hide inside a marker.
_DIGEST_LENGTH = 16
_HEX_TO_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class Markers:
    def __init__(self, hash_key: bytes, kinds: Iterable[Kind]) -> None:
        self._hash_key = hash_key
        names = "|".join(kind.marker for kind in kinds)
        self._pattern = re.compile(rf"\[(?:REDACTED|(?:{names})(?::[a-p]{{{_DIGEST_LENGTH}}})?)\]")

    def write(self, action: Action, kind: Kind, value: str, scope: str) -> str:
        match action:
            case Action.HASH:
                return f"[{kind.marker}:{self._digest(scope, kind.label, value)}]"
            case Action.MASK:
                return f"[{kind.marker}]"
            case Action.REDACT:
                return REDACTED
            case Action.REMOVE:
                return ""

    def blank(self, text: str) -> str:
        """The text with its markers blanked out, and every position unchanged."""
        return self._pattern.sub(lambda marker: BLANK * len(marker[0]), text) if "[" in text else text

    def _digest(self, *parts: str) -> str:
        key = self._hash_key
        for part in parts:
            key = hmac.digest(key, part.encode(errors="surrogatepass"), "sha256")
        return key.hex()[:_DIGEST_LENGTH].translate(_HEX_TO_LETTERS)
