"""What one `forget` costs in a space of 5,000 messages, before and after an agent has 50,000 frames and outcomes.

    python -m benchmarks.forgetting LOCOMO_FOLDER

Each frame selects five of the first 4,000 messages, and each outcome names its frame and one of them. Vectors are of
the default model's size. Bytes are those handed to the operating system, which only Linux counts.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path
from statistics import median

import memvouch
from benchmarks.corpus import Corpus
from benchmarks.timing import verdict

MESSAGES, RECALLED, WIDTH, SAMPLES = 5000, 4000, 5, 15


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--outcomes", type=int, default=50_000)
    arguments = parser.parse_args()
    corpus, draw = Corpus(arguments.locomo), random.Random(0)
    with tempfile.TemporaryDirectory() as folder, memvouch.open(folder, embedder=corpus.embedder) as store:
        ana = store.actor("ana")
        memory_ids = [
            each.memory_id for each in ana.remember_many(t.arguments for t in corpus.draw(MESSAGES, "message"))
        ]
        draw.shuffle(memory_ids)
        recalled, others = memory_ids[:RECALLED], memory_ids[RECALLED:]
        alone, megabytes = forget_some(ana, others)
        print(f"with no outcomes: {alone:.1f} CPU ms; MB written: {verdict(megabytes, at_most=2)}")
        store.agent("felix").frames.backfill(events(recalled, arguments.outcomes, draw))
        for name, candidates in (("in no frame", others), ("in frames and outcomes", recalled)):
            taken, megabytes = forget_some(ana, candidates)
            print(f"{name}: {taken:.1f} CPU ms, {megabytes:.1f} MB; over that with none: {taken / alone:.2f}")


def events(memory_ids, count, draw):
    first_ms = int(time.time() - count) * 1000
    for number in range(count):
        about, selected = (
            {"citizen_id": "felix", "timestamp_ms": first_ms + 1000 * number},
            draw.sample(memory_ids, WIDTH),
        )
        picks = [{"entity_id": each, "rank": rank, "energy": draw.random()} for rank, each in enumerate(selected, 1)]
        yield {**about, "selected_entities": picks}
        frame_id = f"frame_felix_{about['timestamp_ms']}"
        yield {**about, "outcome_type": "success", "frame_id": frame_id, "attributed_entities": selected[:1]}


def forget_some(actor, memory_ids):
    """Returns the medians of the processor's milliseconds and of the megabytes written."""
    costs = []
    for _ in range(SAMPLES):
        started, written = time.process_time(), bytes_written()
        actor.forget(memory_ids.pop())
        costs.append((1000 * (time.process_time() - started), (bytes_written() - written) / 1e6))
    return map(median, zip(*costs, strict=True))


def bytes_written():
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counts["wchar"])


if __name__ == "__main__":
    main()
