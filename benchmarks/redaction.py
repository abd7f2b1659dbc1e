"""How much labelled personal data is masked, how much else, and at what cost.

    python -m benchmarks.redaction SPANS.jsonl [MESSAGES.jsonl ...]

A line of SPANS has `text` and `spans` (`type`, `start`, `end`), with the types of Presidio's research data. A line of
MESSAGES has `text`, `speaker` and `metadata`; without any, the time is taken on the texts of SPANS.
"""

import argparse
import json
import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from memvouch.redaction import DEFAULT_OBLIGATIONS, Redactor

TARGETS = {
    "EMAIL_ADDRESS": 0.99,
    "CREDIT_CARD": 0.99,
    "US_SSN": 0.99,
    "IBAN_CODE": 0.99,
    "IP_ADDRESS": 0.99,
    "PHONE_NUMBER": 0.9,
    "STREET_ADDRESS": 0.7,
}
MOST_COLLATERAL = 0.002
MOST_MICROSECONDS = 500
MOST_GROWTH = 8  # Four times the text takes 4 times as long if the time is linear, and 16 times if it is quadratic.

NAMES = ("mask:pii:names",)
ALL_BUT_NAMES = (
    *DEFAULT_OBLIGATIONS,
    *(f"mask:{detail}" for detail in ("pii:email", "pii:ip", "pii:phone_numbers")),
    *(f"mask:{detail}" for detail in ("financial:account_numbers", "location:precise")),
)
AWKWARD_FILLERS = ("7", " ", "7 ", "7.", "7 Aa ", "a.", "a@", ":", "key=", "password ", "eyJ-", "://a:", "GB12 ", "[")

Row = dict[str, Any]
redactor = Redactor(b"benchmark")


def masked_places(text: str, obligations: Sequence[str]) -> set[int]:
    """Worked out from the redacted text alone: what lies between the stretches that were kept."""
    kept = re.split(r"\[[A-Z]+\]", redactor.apply({"text": text}, obligations).document["text"])
    alignment = re.fullmatch("(.+?)".join(map(re.escape, kept)), text, re.DOTALL)
    assert alignment
    return {place for gap in range(1, len(kept)) for place in range(*alignment.span(gap))}


def score(rows: list[Row], obligations: Sequence[str], *, count_spaces: bool) -> tuple[dict[str, float], float]:
    """The share of each type's spans that are wholly masked, and the share of unlabelled characters that are."""
    spans, whole = Counter[str](), Counter[str]()
    unlabelled = collateral = 0
    for row in rows:
        masked = masked_places(row["text"], obligations)
        counted = {place for place, character in enumerate(row["text"]) if count_spaces or not character.isspace()}
        rest = counted.copy()
        for span in row["spans"]:
            places = counted.intersection(range(span["start"], span["end"]))
            spans[span["type"]] += 1
            whole[span["type"]] += places <= masked
            rest -= places
        unlabelled += len(rest)
        collateral += len(rest & masked)
    return {kind: whole[kind] / count for kind, count in spans.items()}, collateral / unlabelled


def microseconds_each(documents: list[Row], obligations: Sequence[str]) -> float:
    def once() -> float:
        started = time.process_time()
        for document in documents:
            redactor.apply(document, obligations)
        return time.process_time() - started

    return min(once() for _ in range(3)) / len(documents) * 1e6


def growth(filler: str) -> float:
    short, long = ({"text": "card 1234 5678 a@b " + filler * (size // len(filler))} for size in (10_000, 40_000))
    return microseconds_each([long], ALL_BUT_NAMES + NAMES) / microseconds_each([short], ALL_BUT_NAMES + NAMES)


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spans", type=Path)
    parser.add_argument("messages", type=Path, nargs="*")
    arguments = parser.parse_args()
    rows = read(arguments.spans)

    found, collateral = score(rows, ALL_BUT_NAMES, count_spaces=False)
    found_strictly, collateral_strictly = score(rows, ALL_BUT_NAMES, count_spaces=True)
    print(f"{'':20}{'masked':>8}{'target':>8}{'counting white space':>22}")
    for kind, target in TARGETS.items():
        print(f"{kind:20}{found[kind]:8.1%}{target:8.0%}{found_strictly[kind]:22.1%}")
    print(f"{'unlabelled':20}{collateral:8.2%}{MOST_COLLATERAL:8.1%}{collateral_strictly:22.2%}")
    names, lost_to_names = score(rows, NAMES, count_spaces=False)
    print(f"pii:names alone masks {names['PERSON']:.1%} of names and {lost_to_names:.2%} of unlabelled characters")

    messages = [row for path in arguments.messages for row in read(path)] or rows
    documents = [{field: row[field] for field in ("text", "speaker", "metadata") if field in row} for row in messages]
    default, everything = (microseconds_each(documents, o) for o in (DEFAULT_OBLIGATIONS, ALL_BUT_NAMES + NAMES))
    print(f"processor time a message: {default:.0f} µs by default, {everything:.0f} µs with every detector")
    worst = max(map(growth, AWKWARD_FILLERS))
    print(f"four times as much awkward text takes at most {worst:.1f} times as long")

    is_accurate = all(found[kind] >= target for kind, target in TARGETS.items()) and collateral <= MOST_COLLATERAL
    return 0 if is_accurate and everything < MOST_MICROSECONDS and worst < MOST_GROWTH else 1


if __name__ == "__main__":
    raise SystemExit(main())
