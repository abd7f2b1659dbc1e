"""Writing and warm recall beside another checkout of memvouch, with the model's time left out.

git worktree add ../release COMMIT && python -m benchmarks.against_release LOCOMO_FOLDER ../release

Each checkout runs in a process of its own. They take turns, so that a change in the machine's speed falls on both.
`serve` is what runs in those processes. It uses only the public interface, since internal paths differ among releases.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import memvouch
from benchmarks.corpus import Corpus, Precomputed
from benchmarks.timing import verdict
from memvouch.embedding import Encoding

BATCH = 1000
ROUNDS, CALLS_PER_ROUND = 15, 64  # Enough calls in a round for work that is done now and then to count.
CLOCKS = {"wall": time.perf_counter, "processor": time.process_time}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("release", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--postgres", help="A server on which to make and drop schemas. By default, SQLite.")
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        encodings = Path(stack.enter_context(tempfile.TemporaryDirectory()), "encodings.pickle")
        save_encodings(arguments.locomo, encodings)
        checkouts = (arguments.release, Path(__file__).parents[1])
        workers = [start(checkout, encodings, arguments, stack) for checkout in checkouts]
        held = 0
        for size in arguments.sizes:
            print(f"{size:,} facts and as many messages")
            for kind in ("fact", "message"):
                compare(workers, f"bulk writes of {kind}s", ["fill", kind], (size - held) // BATCH)
                compare(workers, f"remember a {kind}", ["remember", kind], ROUNDS, at_most=1.1)
                compare(workers, f"recall among {kind}s", ["recall", kind], ROUNDS, at_most=1.1)
            held = size


def save_encodings(locomo, path):
    """Runs the model once for both checkouts. The file holds plain arrays, since a pickled class names its module."""
    encodings = Corpus(locomo).encodings()
    arrays = {text: (each.vector, each.token_vectors, each.token_spans) for text, each in encodings.items()}
    with path.open("wb") as file:
        pickle.dump(arrays, file)


def saved_corpus(locomo, path):
    model = Precomputed()
    with Path(path).open("rb") as file:
        model.known = {text: Encoding(*arrays) for text, arrays in pickle.load(file).items()}
    return Corpus(Path(locomo), model)


def start(checkout, encodings, arguments, stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    location = str(folder / "store")
    if arguments.postgres:
        from tests.support.postgres import own_schema

        location = stack.enter_context(own_schema(arguments.postgres))
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "MEMVOUCH_KEY_FILE": str(folder / "master.key")}
    given = (str(arguments.locomo), str(encodings), location, arguments.clock)
    script = f"from benchmarks.against_release import serve; serve{given}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return stack.enter_context(subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes))


def compare(workers, what, order, rounds, at_most=None):
    times = defaultdict(list)
    for number in range(rounds):
        for worker in workers[:: 1 if number % 2 else -1]:
            print(json.dumps(order), file=worker.stdin, flush=True)
            times[worker].append(float(worker.stdout.readline()))
    theirs, ours = (times[worker] for worker in workers)
    ratio = median(mine / other for mine, other in zip(ours, theirs, strict=True))
    outcome = verdict(ratio, at_most=at_most) if at_most else f"{ratio:.3g}"
    print(f"  {what}: {median(theirs) * 1000:.2f} ms, now {median(ours) * 1000:.2f}; ratio {outcome}", flush=True)


def serve(locomo, encodings, location, clock):
    """Answers each order on standard input with the mean time of a call."""
    corpus, now = saved_corpus(locomo, encodings), CLOCKS[clock]
    queries = cycle(corpus.queries)
    with memvouch.open(location, embedder=corpus.embedder) as store:
        for line in sys.stdin:
            action, kind = json.loads(line)
            actor = store.actor(kind)
            count = BATCH if action == "fill" else CALLS_PER_ROUND
            items = [text.arguments for text in corpus.draw(count, kind)]
            if action == "recall":
                actor.recall(next(queries))  # So that it is warm.
            started = now()
            if action == "fill":
                actor.remember_many(items)
            elif action == "remember":
                for item in items:
                    actor.remember(**item)
            else:
                for query in islice(queries, count):
                    actor.recall(query)
            store.flush()
            print((now() - started) / count, flush=True)


if __name__ == "__main__":
    main()
