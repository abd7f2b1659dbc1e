"""Counts the round trips that calls make to a PostgreSQL server of its own, through a proxy on loopback.

    python -m benchmarks.round_trips LOCOMO_FOLDER

It uses only the public interface, so with another checkout's `src` on PYTHONPATH it counts that one's.
"""

import argparse
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, median

import memvouch
from benchmarks import locomo
from benchmarks.timing import verdict
from tests.support.postgres import postgres_server
from tests.support.wire import CountingProxy

STORED, CALLS = 300, 60
TARGETS = {"remember": 5, "recall": 2}


def count(wire, facts, questions):
    counts = defaultdict(list)
    with memvouch.open(wire.url, config={"frames": {"flush_seconds": 3600}}) as store:
        ana = store.actor("ana")
        ana.remember_many({"text": fact} for fact in facts[:STORED])
        ana.recall(questions[0])
        for call in range(CALLS):
            counts["remember"].append(wire.count(ana.remember, facts[STORED + call]))
            counts["recall after a write"].append(wire.count(ana.recall, questions[2 * call]))
            counts["recall"].append(wire.count(ana.recall, questions[2 * call + 1]))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo", type=Path)
    trials = [trial for trial in locomo.trials(parser.parse_args().locomo) if trial.setting == "facts"]
    facts = [memory["text"] for trial in trials for memory in trial.memories]
    questions = [question.text for trial in trials for question in trial.questions]
    with tempfile.TemporaryDirectory() as folder, postgres_server() as url, CountingProxy(url).running() as wire:
        os.environ["MEMVOUCH_KEY_FILE"] = str(Path(folder, "master.key"))
        counts = count(wire, facts, questions)
    for name, each in counts.items():
        usual = verdict(median(each), at_most=TARGETS[name]) if name in TARGETS else median(each)
        print(f"{name}: median {usual}; mean {mean(each):.1f}; calls by count {dict(sorted(Counter(each).items()))}")


if __name__ == "__main__":
    main()
