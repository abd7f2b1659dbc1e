"""Latency, disk and peak memory with a million messages: in one space, and in 10,000 spaces of 100.

python -m benchmarks.scale LOCOMO_FOLDER
"""

import argparse
import multiprocessing
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import memvouch
from benchmarks.corpus import Corpus
from benchmarks.memory import peak_megabytes
from benchmarks.timing import seconds, summary, verdict

BATCH = 1000
CALLS = 200


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--per-space", type=int, help="run only this layout")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the stores, which are filled only if they are not there"
    )
    arguments = parser.parse_args()
    total = arguments.messages
    with tempfile.TemporaryDirectory() as scratch:
        for per_space in [arguments.per_space] if arguments.per_space else [total, 100]:
            folder, spaces = (arguments.keep or Path(scratch)) / f"{total}-{per_space}", total // per_space
            print(f"{spaces:,} × {per_space:,} messages")
            if not folder.exists():
                in_new_process(fill, arguments.locomo, folder, spaces, per_space)
            size = sum(path.stat().st_size for path in folder.glob("memory.db*"))
            print(f"  disk, KB a message: {verdict(size / total / 1000, at_most=4)}", flush=True)
            in_new_process(use, arguments.locomo, folder, spaces)


def in_new_process(function, *arguments):
    """So that each peak of memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


def fill(locomo, folder, spaces, per_space):
    corpus, spent = Corpus(locomo), 0
    with memvouch.open(folder, embedder=corpus.embedder) as store:
        for space in range(spaces):
            for start in range(0, per_space, BATCH):
                items = [text.arguments for text in corpus.draw(min(BATCH, per_space - start), "message")]
                spent += seconds(store.actor(str(space)).remember_many, items)
    print(f"  filling: {spaces * per_space / spent:,.0f}/s; {peak_memory()}", flush=True)


def use(locomo, folder, spaces):
    corpus, rng = Corpus(locomo), random.Random(0)
    texts, queries = corpus.draw(CALLS, "message"), list(corpus.queries)
    with memvouch.open(folder, embedder=corpus.embedder) as store:
        actors = [store.actor(str(space)) for space in range(spaces)]
        first = [seconds(actor.recall, rng.choice(queries)) for actor in actors]
        again = [seconds(rng.choice(actors).recall, query) for query in queries[:CALLS]]
        writes = [seconds(rng.choice(actors).remember_many, [text.arguments]) for text in texts]
    print(f"  a space's first recall: {summary(first) if spaces > 1 else f'{first[0] * 1000:.0f} ms'}")
    print(f"  recall: {summary(again)}; remember: {summary(writes)}")
    print(f"  with every space read: {peak_memory()}", flush=True)


def peak_memory():
    """Of the whole process, with the model and the benchmark's own vectors."""
    gigabytes = peak_megabytes() / 1000
    return f"peak memory, GB: {verdict(gigabytes, at_most=1.5)}"


if __name__ == "__main__":
    main()
