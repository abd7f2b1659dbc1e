"""What a turn costs, and whether `bootstrap` slows down as turns pile up.

    python -m benchmarks.turns FOLDER [--turns 100000] [--history 1000] [--location postgresql://...]

FOLDER holds the LoCoMo files, whose messages are the turns' words. One agent has all the turns with one user, which is
the hard case. The times that are compared are taken in alternation, so that a busy machine affects both alike.
Once the corpus runs out, further turns are spliced from halves of its messages. With --repeats it is said again,
which is the worst case for a context: it searches again when most of its hits are the same words.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

import memvouch
from benchmarks.locomo import trials
from benchmarks.timing import seconds, summary, verdict
from memvouch.embedding import load_model

USER, FEW, BATCH, TURNS_PER_THREAD, RUN = "ana", 1000, 500, 20, 25


def spliced(texts):
    """The texts, and then ever new ones: the first half of one with the second half of another."""
    halves = [(words[: len(words) // 2], words[len(words) // 2 :]) for words in map(str.split, texts)]
    yield from texts
    for shift in count(1):
        yield from (" ".join(first + halves[(n + 37 * shift) % len(halves)][1]) for n, (first, _) in enumerate(halves))


def fill(agent, words, turns):
    numbers = count()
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
            fill(agent, spliced(texts), size)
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


class Memoised:
    """The default model, which looks up any text that it has met before."""

    def __init__(self):
        self._model, self._known = load_model("default"), {}
        self.name, self.dim = "memoised", len(self.encode(["any text"])[0].vector)

    def encode(self, texts, *, query=False):
        if new := [text for text in texts if (text, query) not in self._known]:
            self._known |= zip(((text, query) for text in new), self._model.encode(new, query=query), strict=True)
        return [self._known[text, query] for text in texts]

    def embed(self, texts):
        return np.array([encoding.vector for encoding in self.encode(texts)])


def time_turns(store, texts, facts, max_tokens, history, repeats):
    agent, user, words = store.agent("felix"), store.actor(USER), cycle(reversed(texts))
    times = defaultdict(list)

    def whole_turn(text, response, with_context):
        with agent.turn(user=USER, text=text) as turn:
            if with_context:
                turn.context(max_tokens=max_tokens)
            turn.reply(response, atmosphere="friendly", intent="catch up")

    fill(agent, cycle(texts) if repeats else spliced(texts), history)
    # In runs, because a call that reads the index first adds to it what the calls before it wrote.
    for start in range(0, len(facts), RUN):
        run = facts[start : start + RUN]
        times["remember"] += (seconds(user.remember, fact) for fact in run)
        for name, with_context in (("turn with a context", True), ("turn without a context", False)):
            times[name] += (seconds(whole_turn, next(words), next(words), with_context) for _ in run)
    return times


def report_turns(title, times):
    remember = times.pop("remember")
    print(f"{title}\n  remember: {summary(remember)}")
    for name, taken in times.items():
        ratio = statistics.median(taken) / statistics.median(remember)
        print(f"  {name}: {summary(taken)}; in remembers: {verdict(ratio, at_most=6)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--history", type=int, default=FEW, help="turns stored before whole turns are timed")
    parser.add_argument("--repeats", action="store_true", help="fill that history with the same texts again")
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--max-tokens", type=int, default=1500)
    parser.add_argument("--location", help="an empty PostgreSQL database; by default, SQLite in a temporary folder")
    options = parser.parse_args()

    texts = defaultdict(list)
    for trial in trials(options.folder):
        texts[trial.setting] += (memory["text"] for memory in trial.memories)
    messages = texts["messages"]
    with tempfile.TemporaryDirectory() as scratch:

        def open_store(name, embedder="none"):
            return memvouch.open(options.location or Path(scratch, name), tenant=name, embedder=embedder)

        run = partial(
            time_turns,
            texts=messages,
            facts=texts["facts"][: options.samples],
            max_tokens=options.max_tokens,
            history=options.history,
            repeats=options.repeats,
        )
        model = Memoised()
        with open_store("rehearsal", model) as store:
            run(store, history=0)  # The model meets every text that will be timed.
        with open_store("vectors", model) as store:
            report_turns("With the default model, its own time excluded", run(store))
        with open_store("words") as store:
            report_turns("With no model", run(store))
        time_bootstrap(open_store, messages, options.turns, options.samples)


if __name__ == "__main__":
    main()
