"""Makes families of plain groups, each about one thing from `things.tsv` and a few of its `aspects.tsv`.

"The party is in Bruges" has most of the words of "The party is on Friday" and of "The party is a surprise", and
replaces neither. Nor does it replace "The recital is in Tulsa". It takes many such cases to outweigh shared words.
"""

import random
from pathlib import Path

from training.examples import Group, Line
from training.frames import typed

_FAMILIES = 3  # For each thing.
_ASPECTS = 3  # In each family.
_NOT_DONE = ("Maybe {}", "I wish {}", "It would be good if {}", "There was a rumour that {}, but it was false")


def groups() -> list[Group]:
    chance = random.Random(0)
    aspects = {name: cells for [name], *cells in _rows("aspects.tsv")}
    found = []
    for things, names, remarks, events, parts in _rows("things.tsv"):
        for number, thing in enumerate(things * _FAMILIES):
            chosen, other = chance.sample(names, _ASPECTS), chance.choice([each for each in things if each != thing])
            family = [_group(thing, aspects[name], chance) for name in chosen]
            family.append(_group(other, aspects[chosen[0]], chance))
            for code, frames in (("of", remarks), ("oc", events)):
                text = chance.choice(frames).format(it=thing, part=chance.choice(parts))
                lines = chance.choice(family).lines
                lines.insert(chance.randint(1, len(lines)), Line(code, "other", "me", typed(text, chance), ()))
            found += [group._replace(family=f"{thing} {number}") for group in family]
    return found


def _rows(name: str) -> list[list[list[str]]]:
    rows = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()[1:]
    return [[cell.split(";") if cell else [] for cell in row.split("\t")] for row in rows]


def _group(thing: str, aspect: list[list[str]], chance: random.Random) -> Group:
    [topic], questions, facts, changes, values = aspect
    old, new, third = chance.sample(values, 3)

    def line(code: str, frames: list[str], value: str, around: str = "{}") -> Line:
        text = chance.choice(frames).replace("[]", old).format(value, it=thing)
        return Line(code, topic, "me", typed(around.format(text), chance), ())

    lines = [line("q", questions, old), line("f", facts, old)]
    if changes and chance.random() < 0.75:
        lines.append(line("c", changes, new) if chance.random() < 0.75 else line("n", facts, new))
    if chance.random() < 0.1:
        lines.append(line("w", facts, third, chance.choice(_NOT_DONE)))
    return Group(topic, "me", lines)
