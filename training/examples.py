"""Reads and checks the training data. README.md describes its format.

python -m training.examples training/data/FILE.tsv ...
"""

import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from memvouch.understanding.topics import SUBJECTS, TOPICS

DATA = Path(__file__).parent / "data"
KIND_OF = {
    **dict.fromkeys(("f", "a", "n", "of"), "fact"),
    **dict.fromkeys(("c", "oc"), "change"),
    **dict.fromkeys(("x", "r"), "nothing"),
    "w": "wish",
    "t": "temporary",
    "p": "past",
    "i": "instruction",
    "q": "asks_now",
    "qp": "asks_past",
}


class Line(NamedTuple):
    code: str
    topic: str
    subject: str
    text: str
    wants: tuple[str, ...]  # The constraints that bear on a request.


class Group(NamedTuple):
    topic: str  # It is empty for lines that have nothing to do with each other.
    subject: str
    lines: list[Line]
    family: str = ""  # Groups that share this are about one thing, each on another of its attributes.


def read(path: Path) -> tuple[list[Group], list[str]]:
    """Returns a file's groups, and what is wrong with the lines that were left out."""
    groups, problems = [Group("", "me", [])], []
    for number, row in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        try:
            if row.startswith("#"):
                family = groups[-1].family if row.startswith("#+") else f"{path.name}:{number}"
                groups.append(Group("", "me", []))  # A bad heading must not add its lines to the group before.
                topics, subject = _labels(row.lstrip("#+").split(), "me")
                groups[-1] = Group("".join(topics[:1]), subject, [], family)
            elif row.strip():
                groups[-1].lines.append(_line(row, groups[-1]))
        except ValueError as problem:
            problems.append(f"{path}:{number}: {problem}")
    return [group for group in groups if group.lines], problems


def _line(row: str, group: Group) -> Line:
    labels, _, text = row.partition("\t")
    if not labels.strip() or not text.strip() or "\t" in text:
        raise ValueError("expected labels, one tab and a text")
    code, *rest = labels.split()
    if code not in KIND_OF:
        raise ValueError(f"{code!r} is not a code")
    topics, subject = _labels(rest, group.subject)
    _, follows, text = text.strip().rpartition(">> ")
    if code == "r":
        if not all(TOPICS[topic].constraint for topic in topics):
            raise ValueError("a request lists only topics with the flag C")
        return Line(code, "none", "me", text, tuple(topics))
    topic = "previous" if follows else topics[0] if topics else group.topic
    if len(topics) > 1 or (not topic and code != "x"):
        raise ValueError("expected one topic")
    return Line(code, topic or "none", subject, text, ())


def _labels(words: list[str], subject: str) -> tuple[list[str], str]:
    for word in words:
        if word not in TOPICS and word not in [f"@{name}" for name in SUBJECTS]:
            raise ValueError(f"{word!r} is neither a topic nor a subject")
    subjects = [word[1:] for word in words if word not in TOPICS]
    return [word for word in words if word in TOPICS], subjects[0] if subjects else subject


def main(paths: list[Path]) -> int:
    files = [read(path) for path in paths]
    lines = [line for groups, _ in files for group in groups for line in group.lines]
    problems = [problem for _, found in files for problem in found]
    print(f"{len(lines)} lines:", *(f"{code} {n}" for code, n in Counter(line.code for line in lines).most_common()))
    print("Topics:", *(f"{topic} {n}" for topic, n in Counter(line.topic for line in lines).most_common()))
    print(*problems, f"{len(problems)} problems", sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]] or sorted(DATA.glob("*.tsv"))))
