"""Disk and memory for a fact and for a turn, with the default model, and where the bytes lie.

    python -m benchmarks.capacity LOCOMO_FOLDER [--turns 1000] [--facts 2000]

Each store is filled as a program would fill it, closed, and measured whole. A turn has two of LoCoMo's messages, of
about 250 bytes together, and a context of 1,500 tokens. Facts are LoCoMo's, and then splices of those. Memory
is what a new handle still holds after its first recall, less what it holds for a store with one memory.
"""

import argparse
import gc
import tempfile
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import apsw

import memvouch
from benchmarks.timing import verdict
from benchmarks.turns import TURNS_PER_THREAD, USER, spliced, texts_in

LONGEST_MESSAGE = 260  # Characters. Leaving out the longer ones brings a turn to 250 bytes.
BY_TABLE = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1 ORDER BY 2 DESC"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--facts", type=int, default=2000)
    arguments = parser.parse_args()
    texts = texts_in(arguments.locomo)
    messages = list(islice(spliced([t for t in texts["messages"] if len(t) <= LONGEST_MESSAGE]), 2 * arguments.turns))
    facts = list(islice(spliced(texts["facts"]), arguments.facts))
    with tempfile.TemporaryDirectory() as scratch:
        least, of_facts, of_turns = (Path(scratch, name) for name in ("least", "facts", "turns"))
        store_facts(least, facts[:1])
        bytes_held(least)  # It loads the model, and all else that a process loads once.
        baseline = bytes_held(least)
        report("fact", of_facts, store_facts(of_facts, facts), facts, baseline)
        taken = report("turn", of_turns, store_turns(of_turns, messages), messages, baseline)
        print(f"KB for a turn: {verdict(taken / 1000, at_most=9)}")


def store_facts(folder, facts):
    with memvouch.open(folder) as store:
        saved = store.actor(USER).remember_many({"text": text} for text in facts)
    return len({each.memory_id for each in saved})


def store_turns(folder, messages):
    with memvouch.open(folder) as store:
        agent = store.agent("felix")
        for number, (text, response) in enumerate(zip(messages[::2], messages[1::2], strict=True)):
            with agent.turn(user=USER, text=text, thread=f"chat-{number // TURNS_PER_THREAD}") as turn:
                turn.context(max_tokens=1500)
                turn.reply(response)
    return len(messages) // 2


def report(what, folder, count, texts, baseline):
    """Prints the figures for each of `count` things, and returns the bytes on disk."""
    taken = bytes_on_disk(folder) / count
    print(f"{count:,} {what}s of {sum(len(text.encode()) for text in texts) / count:.0f} bytes. Bytes for each:")
    print(f"  on disk: {taken:,.0f}")
    with closing(apsw.Connection(str(folder / "memory.db"))) as database:
        tables = {name: size / count for name, size in database.execute(BY_TABLE) if size / count > 50}
    for name, size in (*tables.items(), ("other tables, free pages and files", taken - sum(tables.values()))):
        print(f"    {name}: {size:,.0f}")
    print(f"  in memory: {(bytes_held(folder) - baseline) / count:,.0f}")
    with memvouch.open(folder, clock=lambda: datetime.now(UTC) + timedelta(days=8)) as store:
        store.maintain()
    with closing(apsw.Connection(str(folder / "memory.db"))) as database:
        free = database.pragma("freelist_count") * database.pragma("page_size")
    print(f"  in use after a week and `maintain`: {(bytes_on_disk(folder) - free) / count:,.0f}", flush=True)
    return taken


def bytes_on_disk(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def bytes_held(folder):
    tracemalloc.start()
    with memvouch.open(folder) as store:
        store.actor(USER).recall("What did we say about the weekend?")
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held


if __name__ == "__main__":
    main()
