"""The two tests of sameness."""

import re
import unicodedata


def canonical(text: str) -> str:
    """The form under which two texts are identical."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def same_statement(a: str, b: str) -> bool:
    return _words(a) == _words(b)


def _words(text: str) -> list[str]:
    return [
        word for word in re.findall(r"\w+|\S", canonical(text).rstrip(".")) if word.lower() not in ("a", "an", "the")
    ]
