"""Telling a file's encoding. One that is not Unicode is accepted only where the text leaves little doubt."""

import codecs
import re
from typing import IO

_SAMPLE_BYTES = 2**16

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CODE_PAGES = [*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949, 950)), "gb18030", "mac_roman"]

# Text in another code page, read as Western, mixes these alphabets, has symbols in its words, or has few plain letters.
_WESTERN_ALPHABETS = (frozenset("àáâãäçèéêëìíîïñòóôõöùúûüÿßœ"), frozenset("åäæöøéü"))
_NOT_WESTERN = re.compile(
    r"""
      [À-ÖØ-öø-ÿ]{3} | \b[À-ÖØ-Þ]{2}\b | \b(?!çà)[ß-öø-ÿ]{2}\b | [a-zà-ÿ][À-ÖØ-Þ]
    | [^\W\d_][¡£¥¦§¨ª¬¯±¸¹º¼½¾¿×÷ƒˆ˜†‡‰‚„] | [¢£¥¦¨¯²³¸¹¼½¾×÷ƒˆ˜][^\W\d_] | [^\W\dm]³
    # What ő, č, ę and ć become, in places where Western languages do not have these letters.
    | õ(?!e) | [Èè][aiou] | \b[Èè](?!r|s\b)\w | iê(?!n) | [aeiou]æ
    """,
    re.VERBOSE,
)
_WESTERN_LETTER = re.compile("[À-ÖØ-öø-ÿŠšŽžŒœŸ]")

UNDECODED = re.compile(r"[\udc80-\udcff]")


def detect_encoding(file: IO[bytes], named: str | None) -> tuple[str, list[str]]:
    """The encoding, and the code pages that were considered. If none stands out, it is UTF-8, which will then fail."""
    start = file.read(_SAMPLE_BYTES)
    marked = next((encoding for mark, encoding in _MARKS if start.startswith(mark)), None)
    if known := marked or named or _unmarked_utf16(start):
        return known, []
    sample = _unusual_lines(start, file)
    as_utf8 = sample.decode(errors="surrogateescape")
    undecoded = len(UNDECODED.findall(as_utf8))
    if undecoded <= sum(not character.isascii() for character in as_utf8) - undecoded:
        return "utf-8", []  # A few stray bytes make bad rows, and not another encoding.
    return ("cp1252", ["cp1252"]) if _is_western(sample) else _code_page(sample)


def _unmarked_utf16(start: bytes) -> str | None:
    """It shows in the zero halves of spaces, line ends and Latin letters."""
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) < max(2, len(start) // 40) or min(even, odd) * 4 > max(even, odd):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _unusual_lines(chunk: bytes, file: IO[bytes]) -> bytes:
    sample = b""
    while chunk and len(sample) < _SAMPLE_BYTES:
        chunk += file.readline(_SAMPLE_BYTES)
        if not chunk.isascii():
            sample += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
        chunk = file.read(_SAMPLE_BYTES)
    return sample


def _is_western(sample: bytes) -> bool:
    text = sample.decode("cp1252", errors="replace")
    letters = {letter.lower() for letter in _WESTERN_LETTER.findall(text)}
    return "\ufffd" not in text and not _NOT_WESTERN.search(text) and any(map(letters.issubset, _WESTERN_ALPHABETS))


def _code_page(sample: bytes) -> tuple[str, list[str]]:
    from charset_normalizer import from_bytes

    readings = list(from_bytes(sample, cp_isolation=_CODE_PAGES, preemptive_behaviour=False))
    in_a_language = [reading for reading in readings if reading.coherence > 0.15]
    if len(in_a_language) == 1 and in_a_language[0] is readings[0]:
        return readings[0].encoding, [readings[0].encoding]
    return "utf-8", [reading.encoding for reading in readings[:4]]
