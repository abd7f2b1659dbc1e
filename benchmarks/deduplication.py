"""How many pairs of sentences merge, among those that mean the same and those that do not.

    python -m benchmarks.deduplication PAIRS.jsonl

A line of PAIRS has `a`, `b`, `same` and `source`. Each pair is written to a store by an actor of its own.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import memvouch

FEWEST_TRUE_MERGES = 0.35
MOST_FALSE_MERGES = 0.01


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path)
    written, merged = Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
    with parser.parse_args().pairs.open(encoding="utf-8") as lines, memvouch.open(":memory:") as store:
        for number, pair in enumerate(map(json.loads, lines)):
            actor = store.actor(f"writer-{number}")
            first, second = actor.remember(pair["a"]), actor.remember(pair["b"])
            if first.degraded or second.degraded:
                raise SystemExit("A write was degraded, so the figures would be wrong. Check that the model loads.")
            for source in (pair["source"], "all"):
                written[source, pair["same"]] += 1
                merged[source, pair["same"]] += second.operation == "merge"

    share = {group: merged[group] / count for group, count in written.items()}
    for group in sorted(written):
        kind = "same" if group[1] else "different"
        print(f"{group[0]:8}{kind:10}{merged[group]:5} of {written[group]:4} merge{share[group]:8.1%}")
    return 0 if share["all", True] >= FEWEST_TRUE_MERGES and share["all", False] <= MOST_FALSE_MERGES else 1


if __name__ == "__main__":
    raise SystemExit(main())
