"""Latency, disk and peak memory with a million messages: in one space, and in 10,000 spaces of 100.

python -m benchmarks.scale LOCOMO_FOLDER [--per-space 1000000] [--keep FOLDER] [--release ../release]

Filling takes most of the time, so keep the stores. Each run is a new process, whose peak of memory is its own. With
`--release`, another checkout fills stores of its own, and the two take turns. So `fill` and `use` keep to the manual.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import memvouch
from benchmarks.against_release import CLOCKS, save_encodings, saved_corpus
from benchmarks.memory import peak_megabytes
from benchmarks.timing import summary, verdict
from memvouch.embedding import load_model

BATCH = 1000
CALLS = 200
RUNS = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--per-space", type=int, help="run only this layout")
    parser.add_argument("--keep", type=Path, help="a folder for the stores, which are filled if they are not there")
    parser.add_argument("--release", type=Path, help="another checkout to compare with")
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        root.mkdir(parents=True, exist_ok=True)
        if not (root / "encodings.pickle").exists():
            save_encodings(arguments.locomo, root / "encodings.pickle")
        for per_space in [arguments.per_space] if arguments.per_space else [arguments.messages, 100]:
            measure(arguments, root, arguments.messages // per_space, per_space)


def measure(arguments, root, spaces, per_space):
    print(f"{spaces:,} × {per_space:,} messages")
    name = f"{arguments.messages}-{per_space}"
    stores = {root / name: Path(__file__).parents[1]}
    if arguments.release:
        stores[root / "release" / name] = arguments.release

    def run(function, folder):
        given = (str(arguments.locomo), str(root / "encodings.pickle"), str(folder), spaces, per_space, arguments.clock)
        script = f"from benchmarks.scale import {function}; {function}{given}"
        environment = os.environ | {"PYTHONPATH": str(stores[folder] / "src")}
        return json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))

    for folder in stores:
        if not folder.exists():
            print("  filling {}: {:,.0f}/s; peak memory {:,.0f} MB".format(folder, *run("fill", folder)), flush=True)
        run("use", folder)  # So that the system has the file cached, and an index that is out of date is built again.
    size = sum(path.stat().st_size for path in (root / name).glob("memory.db*"))
    print(f"  disk, KB a message: {verdict(size / arguments.messages / 1000, at_most=4)}")

    runs = [[run("use", folder) for folder in stores] for _ in range(RUNS)]
    for call, target in (("first recall", 0.2), ("recall", 0.5), ("remember", None)):
        ours, *theirs = ([taken for each in own for taken in each[call]] for own in zip(*runs, strict=True))
        print(f"  {call}: {summary(ours)}")
        for times in theirs:
            ratio = median(ours) / median(times)
            outcome = verdict(ratio, at_most=target) if target and spaces == 1 else f"{ratio:.3g}"
            print(f"    the release: {summary(times)}; ratio {outcome}")
    print(f"  peak memory with the model, GB: {verdict(max(ours['peak'] for ours, *_ in runs) / 1000, at_most=1.5)}")


def fill(locomo, encodings, folder, spaces, per_space, clock):
    corpus, spent = saved_corpus(locomo, encodings), 0
    with memvouch.open(folder, embedder=corpus.embedder) as store:
        for space in range(spaces):
            for start in range(0, per_space, BATCH):
                items = [text.arguments for text in corpus.draw(min(BATCH, per_space - start), "message")]
                spent += timed(clock, store.actor(str(space)).remember_many, items)
    print(json.dumps([spaces * per_space / spent, peak_megabytes()]))


def use(locomo, encodings, folder, spaces, per_space, clock):
    corpus, rng = saved_corpus(locomo, encodings), random.Random(0)
    texts, queries, embedder = corpus.draw(CALLS, "message"), list(corpus.queries), corpus.embedder
    del corpus  # A program would have the model in memory, and not the vectors of thousands of sentences.
    model = load_model("default")
    model.encode(queries[:1])
    with memvouch.open(folder, embedder=embedder) as store:
        actors = [store.actor(str(space)) for space in range(spaces)]
        times = {
            "first recall": [timed(clock, actor.recall, rng.choice(queries)) for actor in actors],
            "recall": [timed(clock, rng.choice(actors).recall, query) for query in queries[:CALLS]],
            "remember": [timed(clock, rng.choice(actors).remember_many, [text.arguments]) for text in texts],
        }
    print(json.dumps(times | {"peak": peak_megabytes()}))


def timed(clock, call, *arguments):
    started = CLOCKS[clock]()
    call(*arguments)
    return CLOCKS[clock]() - started


if __name__ == "__main__":
    main()
