"""How long Claude Code waits for each hook: the whole process, from its start to its exit.

    python -m benchmarks.hooks [--memories 10000] [--prompts 60] [--embedder none]

A hook stops waiting after 240 ms, so a time within the target proves little alone. The share of prompts whose memories
came in that time is printed beside it. The exit status is 1 if a message was not stored.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import memvouch
from benchmarks.http_api import question, sentence
from benchmarks.timing import seconds, summary, verdict
from memvouch.editors.projects import open_project

COLD_STARTS = 3
TARGET_MS = 300


def measure(folder, arguments):
    project, chance, times, recalled = folder / "app", random.Random(0), defaultdict(list), defaultdict(list)
    subprocess.run(["git", "init", "--quiet", project], check=True)
    command = [sys.executable, "-m", "memvouch", "hook", "claude-code", "--store", folder / "store"]
    command += ["--embedder", arguments.embedder]
    environment = os.environ | {"XDG_RUNTIME_DIR": str(folder)}

    def send(label, name, **fields):
        event = json.dumps({"hook_event_name": name, "session_id": "timed", "cwd": str(project), **fields}).encode()
        started = time.perf_counter()
        done = subprocess.run(command, input=event, env=environment, stdout=subprocess.PIPE, check=True)
        times[label].append(time.perf_counter() - started)
        if name == "UserPromptSubmit":
            recalled[label].append(b"additionalContext" in done.stdout)

    def end_session():
        send("The end of a session", "SessionEnd", reason="other")
        deadline = time.monotonic() + 60
        while any(folder.glob("memvouch-*/*.sock")) and time.monotonic() < deadline:
            time.sleep(0.2)

    with memvouch.open(folder / "store", embedder=arguments.embedder) as store:
        me, space = store.actor("me"), open_project(store, project, "me")
        me.remember_many(
            {"text": sentence(chance), "space": space, "thread": f"earlier {n // 40}", "metadata": {"session": n // 40}}
            for n in range(arguments.memories)
        )
        for _ in range(COLD_STARTS):
            send("A prompt, with no background process", "UserPromptSubmit", prompt=question(chance))
            time.sleep(5)
            end_session()
            send("The start of a session, cold", "SessionStart", source="startup")
            end_session()
        send("The start of a session, cold", "SessionStart", source="startup")
        for _ in range(arguments.prompts):
            paste = "\n".join(sentence(chance) for _ in range(100))
            times["Python alone"].append(seconds(subprocess.run, [sys.executable, "-c", ""]))
            send("A prompt", "UserPromptSubmit", prompt=question(chance))
            send("An answer of 5,000 characters", "Stop", last_assistant_message=paste)
            time.sleep(0.5)  # A person reads the answer.
            send("A prompt of 5,000 characters", "UserPromptSubmit", prompt=f"{question(chance)}\n{paste}")
            time.sleep(0.5)
        end_session()
        [thread] = me.threads(thread="claude-code:timed")

    for label, each in times.items():
        share = f", with memories for {sum(recalled[label])} of {len(each)}" if label in recalled else ""
        print(f"{label}: {summary(each)}{share}")
    slowest = max(max(each) for label, each in times.items() if "start" not in label)
    print(f"The slowest, other than a start, in ms: {verdict(slowest * 1000, at_most=TARGET_MS)}")
    print(f"Stored {thread.messages} of {(sent := COLD_STARTS + 3 * arguments.prompts)} messages.")
    return thread.messages == sent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--prompts", type=int, default=60)
    parser.add_argument("--embedder", default="default")
    with tempfile.TemporaryDirectory() as folder:
        return 0 if measure(Path(folder), parser.parse_args()) else 1


if __name__ == "__main__":
    sys.exit(main())
