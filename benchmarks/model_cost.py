"""What the default model costs beside another checkout of memvouch: a new process's first recall, and storing a chat.

git worktree add ../release COMMIT && python -m benchmarks.model_cost BEAM_FOLDER ../release [--chats N] [--rounds N]

Each measurement is a process of its own, and the checkouts take turns. Both run from bytecode, as when installed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.timing import verdict

SMALL_STORE = 100  # Of a chat's user's messages.

_OPEN = """
import json, sys, time, memvouch
with memvouch.open(sys.argv[1]) as store:
    me, opened = store.actor("me"), time.process_time()
"""
_STORE = """
    me.remember_many([json.loads(line) for line in open(sys.argv[2], "rb")]{})
    store.maintain()
"""
_RECALL = """
    assert (hits := me.recall("What am I working on?")) and not hits.degraded
    print(time.time(), time.process_time(), opened)
"""


class Times(NamedTuple):
    """Seconds from a process's start to its answer, and the processor's from when its store was open."""

    wall: float
    processor: float
    once_open: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("beam", type=Path)
    parser.add_argument("release", type=Path)
    parser.add_argument("--chats", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=15, help="of the first recall")
    options = parser.parse_args()
    chats = sorted(options.beam.glob("*.messages.jsonl"))
    checkouts = {"release": options.release, "now": Path(__file__).parents[1]}

    with tempfile.TemporaryDirectory() as folder:

        def in_turn(script: str, store: str, *arguments: object) -> list[Times]:
            return [
                run(path, folder, script, f"{folder}/{name}-{store}", *arguments) for name, path in checkouts.items()
            ]

        in_turn(_OPEN + _STORE.format(f"[: {2 * SMALL_STORE} : 2]") + _RECALL, "small", chats[1])
        pairs = [in_turn(_OPEN + _RECALL, "small") for _ in range(options.rounds)]
        for clock in ("wall", "processor") if pairs else ():
            theirs, ours = ([getattr(times, clock) for times in side] for side in zip(*pairs, strict=True))
            ratio = verdict(median(mine / other for mine, other in zip(ours, theirs, strict=True)), at_most=0.75)
            print(f"First recall, {clock} time: {median(theirs):.2f} s, now {median(ours):.2f}; ratio {ratio}")

        pairs = [in_turn(_OPEN + _STORE.format("") + _RECALL, chat.name, chat) for chat in chats[: options.chats]]
        if pairs:
            before, now = (sum(times.once_open for times in side) / len(side) for side in zip(*pairs, strict=True))
            ratio = verdict(now / before, at_most=0.35)
            print(f"Storing and indexing a chat, processor time: {before:.1f} s, now {now:.1f}; ratio {ratio}")


def run(checkout: Path, folder: str, script: str, *arguments: object) -> Times:
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    started = time.time()
    output = subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], env=environment)
    answered, processor, opened = map(float, output.split())
    return Times(answered - started, processor, processor - opened)


if __name__ == "__main__":
    main()
