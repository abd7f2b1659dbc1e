"""Eight processes writing to one store at once, beside one process alone. No lock error may reach a caller.

python -m benchmarks.writers [--store POSTGRESQL_URL]
"""

import argparse
import multiprocessing
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor

import memvouch
from benchmarks.timing import summary, verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", help="default: a temporary folder")
    parser.add_argument("--seconds", type=float, default=15)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for processes in (1, 8):
            run(arguments.store or folder, processes, arguments.seconds)


def run(location, processes, duration):
    tenant = uuid.uuid4().hex
    with memvouch.open(location, tenant=tenant, embedder="none") as store:
        store.spaces.create("shared:all", members=[str(number) for number in range(processes)])
        spawn = multiprocessing.get_context("spawn")
        with spawn.Manager() as manager, ProcessPoolExecutor(processes, spawn) as pool:
            start = manager.Barrier(processes)
            jobs = [pool.submit(write, location, tenant, str(number), start, duration) for number in range(processes)]
            acknowledged, times, errors = zip(*(job.result() for job in jobs), strict=True)
        stored = [memory.memory_id for memory in store.actor("0").memories()]
        assert sorted(stored) == sorted(memory_id for ids in acknowledged for memory_id in ids)
        assert store.verify().ok
    every = [taken for own in times for taken in own]
    print(f"{processes} writing: {len(stored) / duration:,.0f}/s, all stored; {summary(every)}", end="; ")
    print(f"slowest {max(every) * 1000:.0f} ms; errors: {verdict(sum(errors), at_most=0)}")


def write(location, tenant, actor, start, duration):
    acknowledged, times, errors = [], [], 0
    with memvouch.open(location, tenant=tenant, embedder="none") as store:
        start.wait()
        end = time.perf_counter() + duration
        while (started := time.perf_counter()) < end:
            try:
                saved = store.actor(actor).remember(f"Note {len(times)} of writer {actor}", space="shared:all")
                acknowledged.append(saved.memory_id)
            except memvouch.MemvouchError:
                errors += 1
            times.append(time.perf_counter() - started)
    return acknowledged, times, errors


if __name__ == "__main__":
    main()
