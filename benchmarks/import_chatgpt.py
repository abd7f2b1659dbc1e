"""How soon a generated ChatGPT export can be searched, with the default model and with none, and at what peak memory.

python -m benchmarks.import_chatgpt [--megabytes 20 200] [--zip] [--finish]

Each size is imported into a new store by the command line, searched, and exported again, each in a process of its own.
Needs a POSIX system.
"""

import argparse
import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.memory import MEGABYTE, peak_megabytes
from benchmarks.timing import verdict

MOST_MEGABYTES = 1000
VOCABULARY = 30_000
STEPS = ("import", "recall")
MODELS = {"": "default", ", no model": "none"}  # By label.


class Run(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[20])
    parser.add_argument("--zip", action="store_true", help="import it from a zip archive")
    parser.add_argument("--finish", action="store_true", help="also wait for the vectors, which takes far longer")
    options = parser.parse_args()

    for megabytes in options.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "conversations.json")
            messages = write_export(file, megabytes * MEGABYTE)
            print(f"{megabytes} MB, {messages:,} messages")
            runs = measure(zipped(file) if options.zip else file, messages, finish=options.finish)
        for name, run in runs.items():
            print(f"  {name:24}{run.seconds:7.1f} s{run.cpu_seconds:7.1f} s of processor{run.peak_megabytes:6.0f} MB")
        for clock in ("seconds", "cpu_seconds"):
            ours, plain = (sum(getattr(runs[f"{step}{model}"], clock) for step in STEPS) for model in MODELS)
            print(f"  Until the first answer, against no model, in {clock}: {verdict(ours / plain, at_most=1.2)}")
        if max(run.peak_megabytes for run in runs.values()) >= MOST_MEGABYTES:
            raise SystemExit(f"A step took over {MOST_MEGABYTES} MB.")


def measure(file: Path, messages: int, *, finish: bool) -> dict[str, Run]:
    runs = {}
    for label, embedder in reversed(MODELS.items()):
        shared = ("--store", str(file.with_name(embedder)), "--embedder", embedder, "--json")
        runs[f"import{label}"] = memvouch("import", str(file), "--no-wait", *shared)
        if json.loads(runs[f"import{label}"].output)["stored"] != messages:
            raise SystemExit("The import did not store every message.")
        runs[f"recall{label}"] = memvouch("recall", next(conversations(random.Random(0)))["title"], *shared)
        if not json.loads(runs[f"recall{label}"].output):
            raise SystemExit("The import cannot be searched.")
    if finish:
        runs["vectors"] = memvouch("maintain", *shared)
        if json.loads(runs["vectors"].output)["done"]["embedded"] != messages:
            raise SystemExit("Not every message was embedded.")
    runs["export"] = memvouch("export", "--output", str(file.with_name("export.jsonl")), *shared)
    return runs


def write_export(file: Path, size: int) -> int:
    """Returns how many messages an import should store."""
    messages, separator = 0, "["
    with file.open("w", encoding="ascii") as export:
        for conversation in conversations(random.Random(0)):
            size -= export.write(separator + json.dumps(conversation))
            messages, separator = messages + len(conversation["mapping"]) - 1, ", "
            if size <= 0:
                break
        export.write("]")
    return messages


def conversations(chance: random.Random) -> Iterator[dict[str, Any]]:
    """Short questions and long answers, in made-up words whose frequencies follow Zipf's law."""
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 8))) for _ in range(VOCABULARY)]
    weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def new_id() -> str:
        return str(uuid.UUID(int=chance.getrandbits(128)))

    def sentences(count: int) -> str:
        return " ".join(" ".join(chance.choices(words, cum_weights=weights, k=12)) + "." for _ in range(count))

    now = 1.7e9
    while True:
        last = new_id()
        mapping: dict[str, Any] = {last: {"id": last, "message": None, "parent": None, "children": []}}
        for role, most_sentences in [("user", 5), ("assistant", 40)] * chance.randint(1, 12):
            name, now = new_id(), now + chance.uniform(5, 600)
            message = {
                "id": name,
                "author": {"role": role, "name": None, "metadata": {}},
                "create_time": now,
                "content": {"content_type": "text", "parts": [sentences(chance.randint(1, most_sentences))]},
                "status": "finished_successfully",
                "metadata": {"request_id": new_id(), "parent_id": last},
                "recipient": "all",
            }
            mapping[last]["children"].append(name)
            mapping[name], last = {"id": name, "message": message, "parent": last, "children": []}, name
        yield {"title": sentences(1)[:30], "mapping": mapping, "current_node": last, "conversation_id": new_id()}


def zipped(file: Path) -> Path:
    with zipfile.ZipFile(file.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(file, file.name)
    return file.with_suffix(".zip")


def memvouch(*arguments: str) -> Run:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "memvouch", *arguments], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"memvouch {arguments[0]} failed.")
    return Run(output, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_megabytes(usage))


if __name__ == "__main__":
    main()
