"""Peak memory and time of importing a generated ChatGPT export, at several sizes.

python -m benchmarks.import_chatgpt [--megabytes 50 100 200] [--embedder none] [--zip]

Each size is imported into a new store by the command line, in a process of its own, and is then exported again. Time
is in proportion to size if the seconds for each megabyte stay level. Needs a POSIX system.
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

MOST_MEGABYTES = 1000
VOCABULARY = 30_000


class Run(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[50, 100, 200])
    parser.add_argument("--embedder", default="default")
    parser.add_argument("--zip", action="store_true", help="import it from a zip archive")
    options = parser.parse_args()

    print("    MB  messages  seconds  CPU s/MB  peak MB  export's peak MB")
    for megabytes in options.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "conversations.json")
            messages = write_export(file, megabytes * MEGABYTE)
            shared = ("--store", f"{folder}/store", "--embedder", options.embedder)
            run = memvouch("import", str(zipped(file) if options.zip else file), "--json", *shared)
            export = memvouch("export", "--output", f"{folder}/export.jsonl", *shared)
        if json.loads(run.output)["stored"] != messages:
            raise SystemExit("The import did not store every message.")
        print(
            f"{megabytes:6}  {messages:8,}  {run.seconds:7.1f}  {run.cpu_seconds / megabytes:8.2f}  "
            f"{run.peak_megabytes:7.0f}  {export.peak_megabytes:16.0f}",
            flush=True,
        )
        if run.peak_megabytes >= MOST_MEGABYTES:
            raise SystemExit(f"The import took over {MOST_MEGABYTES} MB.")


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
