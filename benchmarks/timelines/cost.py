"""What knowing the current fact adds to a recall and to a write, in processor time.

    python -m benchmarks.timelines.cost FOLDER [--embedder none]

The folder holds timelines. Each call is made with the step and without it, in turns. For a recall the step is reading
the question, judging and reordering. For a write it is finding `may_replace`; the sentences are read either way.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import memvouch
from benchmarks.timing import verdict
from memvouch.memories.write import writer
from memvouch.search.ranking import changes

_ROUNDS = 3  # Of the questions.
_WITHOUT = {
    "recall": patch.object(changes, "current_first", lambda ranking, *_: ranking),
    "write": patch.object(writer, "may_replace", lambda *_: ()),
}


def _index_the_rest(user: memvouch.Actor) -> None:
    """A write may leave its indexing to a later call, so that cost belongs to the writes."""
    next(user.memories(limit=1))


def calls(path: Path, embedder: str) -> Iterator[tuple[str, Callable[[], object], Callable[[], object]]]:
    """Yields the kind of each call, and the same call on each of two stores."""
    timeline = json.loads(path.read_text(encoding="utf-8"))
    with memvouch.open(":memory:", embedder=embedder) as one, memvouch.open(":memory:", embedder=embedder) as other:
        users = one.actor("user"), other.actor("user")
        for turn in timeline["turns"]:
            yield "write", *(partial(user.remember, turn["user"], at=turn["at"], thread="chat") for user in users)
        yield "write", *(partial(_index_the_rest, user) for user in users)
        for question in timeline["questions"] * _ROUNDS:
            yield "recall", *(partial(user.recall, question["text"], record=False) for user in users)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embedder", default="default")
    options = parser.parse_args()
    times = defaultdict(list)
    every = (call for path in sorted(options.folder.glob("*.json")) for call in calls(path, options.embedder))
    for number, (kind, *sides) in enumerate(every):
        for side in (number % 2, 1 - number % 2):
            with _WITHOUT[kind] if side else nullcontext():
                start = time.thread_time()
                sides[side]()
                times[kind, side].append(1000 * (time.thread_time() - start))
    for kind in _WITHOUT:
        with_it, without = (mean(times[kind, side][1:]) for side in (0, 1))  # The first call loads the models.
        print(f"A {kind} takes {without:.2f} ms without the step, which adds {verdict(with_it - without, at_most=0.5)}")


if __name__ == "__main__":
    main()
