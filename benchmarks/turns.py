"""What a turn costs, and whether `bootstrap` slows down as turns pile up.

    python -m benchmarks.turns FOLDER [--turns 100000] [--location postgresql://...]

FOLDER holds the LoCoMo files, whose messages are the turns' words. One agent has all the turns with one user, which is
the hard case. The times that are compared are taken in alternation, so that a busy machine affects both alike.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from itertools import count, cycle, islice
from pathlib import Path

import memvouch
from benchmarks.locomo import trials
from benchmarks.timing import seconds, summary, verdict

USER, FEW, BATCH, TURNS_PER_THREAD = "ana", 1000, 500, 20


def fill(agent, texts, turns):
    words, numbers = cycle(texts), count()
    episodes = (
        {
            "text": next(words),
            "response": next(words),
            "thread": f"chat-{number // TURNS_PER_THREAD}",
            "interpersonal_atmosphere": "friendly",
            "active_intent": f"catch up, part {number}",
            "physio_state": {"heart_rate": 60 + number % 30},
        }
        for number in islice(numbers, turns)
    )
    while batch := list(islice(episodes, BATCH)):
        agent.write_episodes(USER, batch)
    agent.set_user_profile(USER, {"name": "Ana", "tone": "brief"})


def time_bootstrap(open_store, texts, turns, samples):
    with open_store("few") as few, open_store("many") as many:
        agents = {FEW: few.agent("felix"), turns: many.agent("felix")}
        started = time.perf_counter()
        for size, agent in agents.items():
            fill(agent, texts, size)
        print(f"stored {sum(agents):,} turns in {time.perf_counter() - started:.0f} s")
        times = defaultdict(list)
        for _ in range(samples):
            for size, agent in agents.items():
                times[size].append(seconds(agent.bootstrap, USER))
    p95 = {size: statistics.quantiles(taken, n=20)[-1] for size, taken in times.items()}
    for size, taken in times.items():
        print(f"bootstrap at {size:,} turns: {summary(taken)}")
    print(f"  p95 in ms: {verdict(p95[turns] * 1000, at_most=5)}")
    print(f"  p95 over that at {FEW:,}: {verdict(p95[turns] / p95[FEW], at_most=2)}")


def time_turns(open_store, texts, facts, max_tokens, samples):
    times = defaultdict(list)

    def whole_turn(text, response, *, with_context):
        with agent.turn(user=USER, text=text) as turn:
            if with_context:
                times["  of which the context"].append(seconds(lambda: turn.context(max_tokens=max_tokens)))
            turn.reply(response, atmosphere="friendly", intent="catch up")

    with open_store("turns") as store:
        agent, user, words = store.agent("felix"), store.actor(USER), cycle(reversed(texts))
        fill(agent, texts, FEW)
        for fact in facts[:samples]:
            times["remember"].append(seconds(user.remember, fact))
            for name, with_context in (("turn without a context", False), ("turn with a context", True)):
                said = next(words), next(words)
                times[name].append(seconds(lambda: whole_turn(*said, with_context=with_context)))  # noqa: B023
    remember = statistics.median(times["remember"])
    print(f"remember: {summary(times['remember'])}")
    for name in ("turn without a context", "turn with a context"):
        ratio = verdict(statistics.median(times[name]) / remember, at_most=6)
        print(f"{name}: {summary(times[name])}; in remembers: {ratio}")
    print(f"  of which the context of {max_tokens:,} tokens: {summary(times['  of which the context'])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--max-tokens", type=int, default=1500)
    parser.add_argument("--location", help="an empty PostgreSQL database; by default, SQLite in a temporary folder")
    options = parser.parse_args()

    texts = defaultdict(list)
    for trial in trials(options.folder):
        texts[trial.setting] += (memory["text"] for memory in trial.memories)
    with tempfile.TemporaryDirectory() as scratch:

        def open_store(name):
            return memvouch.open(options.location or Path(scratch, name), tenant=name, embedder="none")

        time_turns(open_store, texts["messages"], texts["facts"], options.max_tokens, options.samples)
        time_bootstrap(open_store, texts["messages"], options.turns, options.samples)


if __name__ == "__main__":
    main()
