"""Time and peak memory of import, verify, rebuild, export and erasure, at one size and at ten times that.

python -m benchmarks.growth LOCOMO_FOLDER

Each is the command itself, in a process of its own, less the time that a command takes to start. There is no model,
whose even cost for each text would flatter the import's ratio. The machine's speed drifts, so the small figure is the
mean of ten stores: five run just before the large one, and five just after.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from benchmarks import locomo
from benchmarks.memory import peak_megabytes
from benchmarks.timing import verdict

COMMANDS = {
    "import": "import messages.jsonl",
    "verify": "verify",
    "rebuild": "rebuild",
    "export": "export --output export.jsonl",
    "import of that export": "import export.jsonl --tenant copy",
    "erasure": "forget --all --yes",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--messages", type=int, default=20_000, help="the smaller size")
    arguments = parser.parse_args()
    trials = (trial for trial in locomo.trials(arguments.locomo) if trial.setting == "messages")
    said = [memory["text"] for trial in trials for memory in trial.memories]
    print(f"{arguments.messages:,} messages, then ten times as many")
    with tempfile.TemporaryDirectory() as scratch:
        factors = [1] * 5 + [10] + [1] * 5
        folders = [prepare(Path(scratch, str(n)), said, arguments.messages * each) for n, each in enumerate(factors)]
        for name, command in COMMANDS.items():
            small = [measure(command, folder) for folder in folders]
            more_seconds, more_megabytes = small.pop(factors.index(10))
            seconds, megabytes = map(mean, zip(*small, strict=True))
            times = f"{seconds:.1f} s, then {more_seconds:.1f}; ratio {verdict(more_seconds / seconds, at_most=12)}"
            print(f"  {name}: {times}; peak memory {megabytes:.0f} MB, then {more_megabytes:.0f}", flush=True)


def prepare(folder, said, count):
    draw = random.Random(0)
    folder.mkdir()
    with (folder / "messages.jsonl").open("w") as file:
        for number in range(count):
            print(json.dumps({"text": f"{draw.choice(said)} ({number})", "thread": f"t{number // 20}"}), file=file)
    run("remember hello", folder)
    return folder


def measure(command, folder):
    start_up, _ = run("checkpoint", folder)
    seconds, megabytes = run(command, folder)
    return seconds - start_up, megabytes


def run(command, folder):
    words = [sys.executable, "-m", "memvouch", *command.split(), "--store", "store", "--embedder", "none"]
    started = time.perf_counter()
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, peak_megabytes(usage)


if __name__ == "__main__":
    main()
