"""Scores recall through the public interface, with default settings.

python -m benchmarks.recall_quality LOCOMO_FOLDER [--embedder none] [--settings messages facts]
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import memvouch
from benchmarks import everyday, locomo
from benchmarks.locomo import READER, Question, Trial

CUTS = (1, 5, 10)
MIN_SCORES = (0.1, 0.2, 0.3, 0.4, 0.5)
SPACE = "shared:trial"


@dataclass(frozen=True)
class Answer:
    question: Question
    hits: Sequence[memvouch.Hit]

    def recall(self, cut: int, min_score: float = 0) -> float:
        return self.question.recall(hit.metadata["refs"] for hit in self.hits[:cut] if hit.score >= min_score)

    def is_empty(self, min_score: float) -> bool:
        return not self.hits or self.hits[0].score < min_score


def answers(trial: Trial, questions: Sequence[Question], embedder: str) -> list[Answer]:
    with tempfile.TemporaryDirectory() as folder, memvouch.open(folder, embedder=embedder) as store:
        store.spaces.create(SPACE, members=sorted({READER, *(question.asker for question in questions)}))
        store.actor(READER).remember_many([memory | {"space": SPACE} for memory in trial.memories])
        found = [Answer(q, store.actor(q.asker).recall(q.text, limit=max(CUTS))) for q in questions]
    if embedder != "none" and any(answer.hits.degraded for answer in found):
        raise SystemExit("The model did not answer, so these figures would not be its own. Run `memvouch doctor`.")
    return found


def print_recall(by_setting: dict[str, list[Answer]]) -> None:
    _heading("Setting", "Questions", *(f"R@{cut}" for cut in CUTS), "R@10 by category")
    for setting, found in by_setting.items():
        categories = sorted({answer.question.category for answer in found} - {0})
        by_category = [_percent(a.recall(10) for a in found if a.question.category == c) for c in categories]
        _row(setting, len(found), *(_percent(a.recall(cut) for a in found) for cut in CUTS), " / ".join(by_category))


def print_min_scores(related: dict[str, list[Answer]], unrelated: dict[str, list[Answer]]) -> None:
    _heading("Setting", "min_score", "Unrelated, no hits", "Answerable, no hits", "R@10")
    for setting, found in related.items():
        for least in MIN_SCORES:
            empty = (_percent(answer.is_empty(least) for answer in part) for part in (unrelated[setting], found))
            _row(setting, least, *empty, _percent(answer.recall(10, least) for answer in found))


def _percent(values) -> str:
    return f"{100 * mean(values):.1f}"


def _heading(*cells: str) -> None:
    print()
    _row(*cells)
    _row(*["---"] * len(cells))


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embedder", default="default")
    parser.add_argument("--settings", nargs="+", choices=[*locomo.SETTINGS, "everyday"], help="default: all")
    arguments = parser.parse_args()
    trials = locomo.trials(arguments.folder) + everyday.trials()
    related, unrelated = defaultdict(list), defaultdict(list)
    for trial in trials:
        if trial.questions and (not arguments.settings or trial.setting in arguments.settings):
            for answer in answers(trial, trial.questions + everyday.unrelated(trial, trials), arguments.embedder):
                (related if answer.question.evidence else unrelated)[trial.setting].append(answer)
    print_recall(related)
    print_min_scores(related, unrelated)


if __name__ == "__main__":
    main()
