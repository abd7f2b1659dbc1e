"""Writing and searching beside Chroma, mem0 and LangGraph's SqliteStore, all given the same precomputed vectors.

make peers && .venv-peers/bin/python -m benchmarks.speed LOCOMO_FOLDER
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.corpus import Corpus
from benchmarks.timing import seconds, summary, verdict

KINDS = ("fact", "message")
BATCH = 1000
ROUNDS, CALLS_PER_ROUND = 10, 20
SLOW_SECONDS = 0.1  # A call that takes longer is made once a round.

# What is compared with what, and the highest ratio allowed in the small space and in the large one.
TARGETS = [
    ("add", "Chroma", "add", 0.2, 0.2),
    ("search", "mem0", "search", 0.3, None),
    ("search", "Chroma", "search", 1, 1.5),
    ("search", "Chroma", "search_as_user", 0.9, 0.03),
]

FIRST_RESULT = """
import sys, memvouch
from memvouch.embedding import load_model

class RealModel:
    name, dim, encode = "precomputed", 384, load_model("default").encode
    embed = encode

hits = memvouch.open(sys.argv[1], embedder=RealModel()).actor(sys.argv[2]).recall("What did Kim paint last summer?")
print(len(hits), *hits.degraded, flush=True)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--sizes", type=int, nargs=2, default=[1000, 100_000])
    arguments = parser.parse_args()
    corpus = Corpus(arguments.locomo)
    with tempfile.TemporaryDirectory() as root:
        small, large = (Path(root) / str(size) for size in arguments.sizes)
        compare(corpus, small, arguments.sizes[0], is_large=False)
        compare(corpus, large, arguments.sizes[1], is_large=True)
        print("\nProcess start to first result, with the real model")
        for kind in KINDS:
            runs = [[first_result(folder / kind) for folder in (small, large)] for _ in range(9)]
            in_small, in_large = zip(*runs, strict=True)
            ratio = verdict(median(in_large) / median(in_small), at_most=1.5)
            print(f"  {kind}s: {summary(in_small)}, then {summary(in_large)}; ratio {ratio}")


def compare(corpus, folder, size, *, is_large):
    folder.mkdir()
    others = {"Chroma": peers.Chroma, "LangGraph": peers.LangGraph} | ({} if is_large else {"mem0": peers.Mem0})
    groups = {kind: {f"memvouch, {kind}s": peers.Memvouch(folder / kind, corpus)} for kind in KINDS}
    groups["fact"] |= {name: peer(folder / name, corpus) for name, peer in others.items()}
    filling, times = fill(corpus, groups, size), measure(corpus, groups)

    print(f"\n{size:,} memories")
    for name, spent in filling.items():
        calls = "; ".join(f"{call} {summary(taken)}" for call, taken in times[name].items())
        print(f"  {name}: bulk {size / spent:,.0f}/s; {calls}")
    for kind in KINDS:
        name = f"memvouch, {kind}s"
        for call, peer, their_call, *limits in TARGETS:
            if limit := limits[is_large]:
                ratio = median(times[name][call]) / median(times[peer][their_call])
                print(f"  {name}: {call} against {peer}'s {their_call}: {verdict(ratio, at_most=limit)}")
        if is_large:
            print(f"  {name}: bulk against Chroma's: {verdict(filling['Chroma'] / filling[name], at_least=2)}")
        groups[kind][name].store.close()


def fill(corpus, groups, size):
    spent = defaultdict(float)
    for start in range(0, size, BATCH):
        for kind, systems in groups.items():
            texts = corpus.draw(min(BATCH, size - start), kind)
            for name, system in systems.items():
                spent[name] += seconds(system.add_many, texts)
    return spent


def measure(corpus, groups):
    """The systems take turns, so that a change in the machine's speed falls on all alike."""
    times = defaultdict(lambda: defaultdict(list))
    queries = list(corpus.queries)
    for round_number in range(ROUNDS):
        asked = queries[round_number * CALLS_PER_ROUND :][:CALLS_PER_ROUND]
        for kind, systems in groups.items():
            texts = corpus.draw(CALLS_PER_ROUND, kind)
            for name, system in systems.items():
                for call, inputs in (("add", texts), ("search", asked), ("search_as_user", asked)):
                    for given in inputs if hasattr(system, call) else ():
                        times[name][call].append(seconds(getattr(system, call), given))
                        if median(times[name][call]) > SLOW_SECONDS:
                            break
                assert len(system.search(asked[0])) == peers.TOP
    return times


def first_result(folder):
    processes = []

    def start_and_wait():
        processes.append(
            subprocess.Popen([sys.executable, "-c", FIRST_RESULT, folder, peers.USER], stdout=subprocess.PIPE)
        )
        assert processes[0].stdout.readline() == b"10\n"

    taken = seconds(start_and_wait)
    processes[0].communicate()
    return taken


if __name__ == "__main__":
    main()
