"""How often `Saved.may_replace` names what a new memory made untrue.

    python -m benchmarks.may_replace [--timelines FOLDER] [--memora FOLDER] [--embedder none]

The folders are those of `benchmarks.timelines`. Each of the user's messages, or each of Memora's statements, is stored
by `remember`. A change counts as named if a stale memory is suggested for a message that states the new value. A write
with no labelled change may still make one, so the share of those that get a suggestion overstates the false ones.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import memvouch
from benchmarks.locomo import read_lines


class Story(NamedTuple):
    items: list[dict[str, Any]]  # The arguments of `remember`.
    changes: list[tuple[set[int], set[int]]]  # For each change, the positions of its stale and its current items.


def timelines(folder: Path) -> Iterator[Story]:
    for path in sorted(folder.glob("*.json")):
        timeline = json.loads(path.read_text(encoding="utf-8"))
        places = {turn["id"]: place for place, turn in enumerate(timeline["turns"])}
        changed = (question for question in timeline["questions"] if question["type"] == "current")
        yield Story(
            [{"text": turn["user"], "at": turn["at"], "thread": "chat"} for turn in timeline["turns"]],
            [({places[n] for n in each["stale"]}, {places[n] for n in each["current"]}) for each in changed],
        )


def memora(folder: Path) -> Iterator[Story]:
    for path in sorted(folder.glob("*.facts.jsonl")):
        facts = read_lines(path)
        places = {ref: place for place, fact in enumerate(facts) for ref in fact["metadata"]["refs"]}
        questions = read_lines(path.with_name(path.name.replace(".facts.", ".questions.")))
        pairs = {(change["stale"], change["current"]) for row in questions for change in row.get("changes", ())}
        yield Story(facts, [({places[stale]}, {places[current]}) for stale, current in sorted(pairs)])


def measure(stories: Iterable[Story], embedder: str) -> None:
    count = Counter[str]()
    for story in stories:
        with memvouch.open(":memory:", embedder=embedder) as store:
            saved = [store.actor("user").remember(**item) for item in story.items]
        for stale, current in story.changes:
            ids = {saved[place].memory_id for place in stale}
            count["named"] += any(ids.intersection(saved[place].may_replace) for place in current)
            count["first"] += any(ids.intersection(saved[place].may_replace[:1]) for place in current)
        changing = {place for _, current in story.changes for place in current}
        others = [each for place, each in enumerate(saved) if place not in changing]
        count.update(changes=len(story.changes), others=len(others))
        count["suggested"] += sum(bool(each.may_replace) for each in others)
    for label, part, whole in (
        ("changes whose stale memory is named", "named", "changes"),
        ("  and named first", "first", "changes"),
        ("other writes that get a suggestion", "suggested", "others"),
    ):
        print(f"  {label:38}{count[part]:4} of {count[whole]:<4}{count[part] / count[whole]:5.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--timelines", type=Path, metavar="FOLDER")
    parser.add_argument("--memora", type=Path, metavar="FOLDER")
    parser.add_argument("--embedder", default="default")
    options = parser.parse_args()
    for folder, stories in ((options.timelines, timelines), (options.memora, memora)):
        if folder:
            print(folder)
            measure(stories(folder), options.embedder)


if __name__ == "__main__":
    main()
