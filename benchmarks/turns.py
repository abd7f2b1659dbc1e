"""What a turn costs, alone and beside another checkout, and whether `bootstrap` slows down as turns pile up.

    python -m benchmarks.turns FOLDER [--release ../release] [--turns 100000] [--location postgresql://...]

FOLDER holds the LoCoMo files, whose messages are the turns' words. One agent has all the turns with one user, which is
the hard case. The times that are compared are taken in alternation, so that a busy machine affects both alike.
Once the corpus runs out, further turns are spliced from halves of its messages. With --repeats it is said again,
which is the worst case for a context: it searches again when most of its hits are the same words.
`--turns 0` leaves out `bootstrap`. `serve` runs in the other checkout too, so it uses only the public interface.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from unittest import mock

import memvouch
from benchmarks.locomo import trials
from benchmarks.timing import seconds, summary, verdict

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


@contextmanager
def memoised_model():
    """Makes the default model look up any text that it has met. Under another name, a store would do less with it."""
    from memvouch.embedding.local import LocalModel

    run, known = LocalModel.encode, {}

    def encode(model, texts, *, query=False):
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, run(model, new, query=query), strict=True))
        return [known[text] for text in texts]

    with mock.patch.object(LocalModel, "encode", encode):
        yield


def whole_turn(agent, text, response, max_tokens):
    with agent.turn(user=USER, text=text) as turn:
        if max_tokens:
            turn.context(max_tokens=max_tokens)
        turn.reply(response, atmosphere="friendly", intent="catch up")


def time_turns(store, texts, facts, max_tokens, history, repeats):
    agent, user, words = store.agent("felix"), store.actor(USER), cycle(reversed(texts))
    times = defaultdict(list)

    fill(agent, cycle(texts) if repeats else spliced(texts), history)
    # In runs, because a call that reads the index first adds to it what the calls before it wrote.
    for start in range(0, len(facts), RUN):
        run = facts[start : start + RUN]
        times["remember"] += (seconds(user.remember, fact) for fact in run)
        for name, tokens in (("turn with a context", max_tokens), ("turn without a context", 0)):
            times[name] += (seconds(whole_turn, agent, next(words), next(words), tokens) for _ in run)
    return times


def report_turns(title, times):
    remember = times.pop("remember")
    print(f"{title}\n  remember: {summary(remember)}")
    for name, taken in times.items():
        ratio = statistics.median(taken) / statistics.median(remember)
        print(f"  {name}: {summary(taken)}; in remembers: {verdict(ratio, at_most=6)}")


def compare_with(release, options, scratch):
    """Times whole turns, the default model included, in a process for each checkout."""
    with ExitStack() as stack:
        times = {}
        for name, checkout in (("release", release), ("ours", Path(__file__).parents[1])):
            given = (str(options.folder), str(Path(scratch, name)), options.history, options.max_tokens)
            command = [sys.executable, "-c", f"from benchmarks.turns import serve; serve{given}"]
            environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            times[stack.enter_context(subprocess.Popen(command, env=environment, **pipes))] = []
        for _ in range(max(options.samples // RUN, 1)):
            for worker, taken in times.items():
                print(file=worker.stdin, flush=True)
                taken.append(float(worker.stdout.readline()))
    theirs, ours = map(statistics.median, times.values())
    print(f"A turn with a context, in processor time: {theirs * 1000:.1f} ms, now {ours * 1000:.1f}")
    print(f"  ratio: {verdict(ours / theirs, at_most=0.8)}")


def serve(folder, location, history, max_tokens):
    """Answers each line of standard input with the mean processor time of a run of turns."""
    texts = texts_in(Path(folder))["messages"]
    with memvouch.open(location) as store:
        agent, words = store.agent("felix"), cycle(reversed(texts))
        fill(agent, spliced(texts), history)
        whole_turn(agent, next(words), next(words), max_tokens)
        for _ in sys.stdin:
            started = time.process_time()
            for _ in range(RUN):
                whole_turn(agent, next(words), next(words), max_tokens)
            store.flush()
            print((time.process_time() - started) / RUN, flush=True)


def texts_in(folder):
    texts = defaultdict(list)
    for trial in trials(folder):
        texts[trial.setting] += (memory["text"] for memory in trial.memories)
    return texts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--release", type=Path, help="another checkout, to compare a turn's whole time with")
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--history", type=int, default=FEW, help="turns stored before whole turns are timed")
    parser.add_argument("--repeats", action="store_true", help="fill that history with the same texts again")
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--max-tokens", type=int, default=1500)
    parser.add_argument("--location", help="an empty PostgreSQL database; by default, SQLite in a temporary folder")
    options = parser.parse_args()

    texts = texts_in(options.folder)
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
        with memoised_model():
            with open_store("rehearsal", "default") as store:
                run(store, history=0)  # The model meets every text that will be timed.
            with open_store("vectors", "default") as store:
                report_turns("With the default model, its own time excluded", run(store))
        with open_store("words") as store:
            report_turns("With no model", run(store))
        if options.release:
            compare_with(options.release, options, scratch)
        if options.turns:
            time_bootstrap(open_store, messages, options.turns, options.samples)


if __name__ == "__main__":
    main()
