"""How close a bulk import comes to the throughput of the model alone.

python -m benchmarks.import_throughput DATA [--messages N] [--rounds N]

DATA is a folder of `*.messages.jsonl`. The two are timed in turns, so that a busy machine slows both alike.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import memvouch
from benchmarks.timing import seconds
from memvouch.embedding import load_model
from memvouch.exchange import import_files
from memvouch.index.stored_vectors import Spoken

TARGET = 0.85
TEXTS_PER_CALL = 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--messages", type=int, help="at most this many; by default, all")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    files = sorted(options.data.glob("*.messages.jsonl"))
    lines = [line for file in files for line in file.read_bytes().splitlines()][: options.messages]
    if not lines:
        parser.error(f"{options.data} holds no *.messages.jsonl")
    # The model gets the very texts that the import will give it.
    texts = [passage for row in map(json.loads, lines) for passage in spoken(row).passages()]
    encode(texts[:TEXTS_PER_CALL])

    ratios = []
    for _ in range(options.rounds):
        model_seconds, import_seconds = seconds(lambda: encode(texts)), import_seconds_for(lines)
        ratios.append(model_seconds / import_seconds)
        print(f"model {len(lines) / model_seconds:6.0f}/s   import {len(lines) / import_seconds:6.0f}/s")
    print(f"import / model, median, {len(lines):,} messages: {statistics.median(ratios):.0%} (target {TARGET:.0%})")


def spoken(row: dict) -> Spoken:
    return Spoken(row["text"], row.get("speaker"), is_reply=row.get("speaker") == "assistant")


def encode(texts: list[str]) -> None:
    model = load_model("default")
    assert model is not None
    for start in range(0, len(texts), TEXTS_PER_CALL):
        model.encode(texts[start : start + TEXTS_PER_CALL])


def import_seconds_for(lines: list[bytes]) -> float:
    """From creating the store to closing it."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "messages.jsonl")
        file.write_bytes(b"\n".join(lines))

        def run() -> None:
            with memvouch.open(Path(folder, "store")) as store:
                report = import_files(store, file, actor="me", wait=True)
                if report.stored != len(lines) or store.status().missing_vectors:
                    raise SystemExit("The import did not store and embed every message.")

        return seconds(run)


if __name__ == "__main__":
    main()
