"""Turns the training data into sentences with vectors, just as the index would. The vectors are cached."""

import hashlib
import pickle
import random
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from memvouch.embedding import load_model
from memvouch.index import vectors
from memvouch.understanding.sentences import Sentence, sentence
from training import frames, things
from training.examples import Group, Line, read

CACHE = Path.home() / ".cache" / "memvouch-training"
_SPEAKERS = (None, None, "user", "user", "Dana", "sam", "Ines", "kofi")  # A speaker's name is embedded with the text.
_ASKING = ("q", "qp")


class Example(NamedTuple):
    line: Line
    alone: Sentence
    among_others: Sentence  # The same words in a message with other sentences, which colour their vectors.


class Story(NamedTuple):
    group: Group
    examples: list[Example]
    written: bool  # As opposed to made from frames.


def load(paths: list[Path]) -> list[Story]:
    """Returns the groups of these files, and those made from frames. Each loose line becomes a group of its own."""
    stories = []
    made = [("", frames.groups()), ("", things.groups())]
    for name, groups in [*((path.name, read(path)[0]) for path in paths), *made]:
        lines = [line for group in groups for line in group.lines]
        examples = iter(_examples(lines, random.Random(name)))
        for group in groups:
            parts = [group] if group.topic else [group._replace(lines=[each], family=each.text) for each in group.lines]
            stories += [Story(part, [next(examples) for _ in part.lines], bool(name)) for part in parts]
    return stories


def families(stories: Sequence[Story]) -> list[list[int]]:
    """Returns the positions of the stories, with those about one thing together."""
    return [list(own) for _, own in groupby(range(len(stories)), lambda n: stories[n].group.family)]


def _examples(lines: list[Line], chance: random.Random) -> list[Example]:
    told = [n for n, line in enumerate(lines) if line.code not in _ASKING]
    chance.shuffle(told)
    messages = [([n], None if line.code in _ASKING else chance.choice(_SPEAKERS)) for n, line in enumerate(lines)]
    while told:
        messages.append(
            ([told.pop() for _ in range(min(chance.choice((2, 2, 3, 4)), len(told)))], chance.choice(_SPEAKERS))
        )
    parts = [
        [lines[n].text + "." * (len(held) > 1 and lines[n].text[-1] not in ".!?") for n in held] for held, _ in messages
    ]
    spoken = [(" ".join(texts), speaker) for texts, (_, speaker) in zip(parts, messages, strict=True)]

    found: list[list[Sentence]] = [[] for _ in lines]
    for (held, speaker), texts, packed in zip(messages, parts, _packed(spoken), strict=True):
        text, start = " ".join(texts), 0
        passages = vectors.opening(text, speaker, packed)
        for n, part in zip(held, texts, strict=True):
            found[n].append(sentence(text, (start, start + len(part)), passages))
            start += len(part) + 1
    return [Example(line, each[0], each[-1]) for line, each in zip(lines, found, strict=True)]


def _packed(spoken: list[tuple[str, str | None]]) -> list[bytes]:
    path = CACHE / hashlib.sha256(repr(spoken).encode()).hexdigest()
    if not path.exists():
        model = load_model("default")
        split = [vectors.passages(*each) for each in spoken]
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps([vectors.pack(parts, model.encode(parts)) for parts in split]))
    return pickle.loads(path.read_bytes())
