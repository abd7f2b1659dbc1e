"""How much of a LoCoMo question's evidence a context holds, by budget.

    python -m benchmarks.context_coverage FOLDER [--conversations N] [--embedder none] [--in-turns]

Each conversation's messages go into one space. A piece of evidence counts only if its whole text is in the context.
With --in-turns each question opens a turn, so the questions before it are stored too, and compete for the room.
"""

import argparse
import time
from pathlib import Path
from statistics import fmean, median

import memvouch
from benchmarks.locomo import Trial, trials

TARGET_TOKENS, TARGET = 2000, 0.91


def measure(
    trial: Trial, embedder: str, budgets: list[int], *, in_turns: bool
) -> dict[int, list[tuple[float, int, float]]]:
    """For each budget and question: the share of its evidence, the number of memories, and the seconds taken."""
    results: dict[int, list[tuple[float, int, float]]] = {budget: [] for budget in budgets}
    with memvouch.open(":memory:", embedder=embedder) as store:
        reader = store.actor(trial.questions[0].asker)
        saved = reader.remember_many(trial.memories)
        sources = {result.memory_id: memory for result, memory in zip(saved, trial.memories, strict=True)}
        for question in trial.questions:
            turn = store.agent("felix").turn(user=reader.id, text=question.text) if in_turns else None
            for budget in budgets:
                started = time.perf_counter()
                context = (turn or reader).context(question.text, max_tokens=budget)
                seconds = time.perf_counter() - started
                if len(context.text) > 4 * budget:
                    raise SystemExit(f"A context of {len(context.text)} characters is over {budget} tokens.")
                words = " ".join(context.text.split())
                held = (sources[memory_id] for memory_id in context.memory_ids if memory_id in sources)
                whole = [memory["metadata"]["refs"] for memory in held if " ".join(memory["text"].split()) in words]
                results[budget].append((question.recall(whole), len(whole), seconds))
            if turn:
                turn.reply("Let me look that up.")
                turn.commit()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--conversations", type=int, help="use only the first N")
    parser.add_argument("--embedder", default="default")
    parser.add_argument("--in-turns", action="store_true")
    parser.add_argument("--budgets", type=int, nargs="+", default=[500, 1000, TARGET_TOKENS, 4000])
    options = parser.parse_args()

    chosen = [trial for trial in trials(options.folder) if trial.setting == "messages"][: options.conversations]
    measured = [measure(trial, options.embedder, options.budgets, in_turns=options.in_turns) for trial in chosen]
    print(f"{len(chosen)} conversations, {sum(len(trial.questions) for trial in chosen)} questions")
    print("tokens  evidence  memories  median ms")
    for budget in options.budgets:
        shares, counts, seconds = zip(*(row for results in measured for row in results[budget]), strict=True)
        target = f"  (target: at least {TARGET:.0%})" if budget == TARGET_TOKENS else ""
        print(f"{budget:6}  {fmean(shares):8.1%}  {fmean(counts):8.1f}  {median(seconds) * 1000:9.1f}{target}")


if __name__ == "__main__":
    main()
