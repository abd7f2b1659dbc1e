"""How often `outdated_by` marks a statement that still holds, and how often one that does not.

    python -m benchmarks.timelines.labels [--embedder none] [--failures]

Each row of `pairs.tsv` has a question, the statement that answers it, and a later one. Only in a row of the kind
`change` does the later replace the earlier. The rows are model-written and model-labelled, and no fit sees them.
Each pair is stored alone, as facts and as messages. It counts as marked if the earlier has `outdated_by` when the
question is asked, or when the later statement's opening is the query.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import memvouch

KINDS = {
    "attribute": "another attribute of the same thing",
    "declined": "declined, called off or only considered",
    "another's": "someone else's",
    "passing": "temporary, long ago, repeated or additional",
    "change": "a true change",
}


def outcome(user: memvouch.Actor, row: dict[str, str], thread: str | None) -> tuple[bool, bool]:
    """Returns whether the earlier statement is marked, and whether the later one comes first."""
    earlier, later = user.remember_many({"text": row[when], "thread": thread} for when in ("earlier", "later"))
    asked, echoed = (user.recall(query, record=False) for query in (row["question"], row["later"][:80]))
    is_marked = any(hit.outdated_by for hit in [*asked, *echoed] if hit.memory_id == earlier.memory_id)
    return is_marked, asked[0].memory_id == later.memory_id


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embedder", default="default")
    parser.add_argument("--failures", action="store_true", help="list each pair that comes out wrongly")
    options = parser.parse_args()
    outcomes = defaultdict(list)
    lines = Path(__file__).with_name("pairs.tsv").read_text(encoding="utf-8").splitlines()
    with memvouch.open(":memory:", embedder=options.embedder) as store:
        for number, row in enumerate(csv.DictReader(lines, delimiter="\t")):
            for thread in (None, "chat"):
                outcomes[row["kind"]].append(found := outcome(store.actor(f"user-{number}-{thread}"), row, thread))
                if options.failures and set(found) != {row["kind"] == "change"}:
                    print(*row.values(), sep=" | ")
    rows = {meaning: outcomes[kind] for kind, meaning in KINDS.items()}
    rows["all that change nothing"] = [each for kind in KINDS if kind != "change" for each in outcomes[kind]]
    for meaning, found in rows.items():
        marked, passed = (sum(each) / len(found) for each in zip(*found, strict=True))
        print(f"  {meaning:46}{len(found):4} cases: {marked:4.0%} marked, {passed:4.0%} with the later one first")


if __name__ == "__main__":
    main()
