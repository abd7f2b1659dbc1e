"""Makes groups of the plainest sentences, by filling fixed frames from `attributes.tsv`.

Written lines vary so much that few of them are as plain as "I live in Oslo" and "I moved to Rome", which is how tools
and extractors store facts. These groups are fitted on, but never counted in a held-out figure.
"""

import random
import re
from pathlib import Path
from typing import NamedTuple

from memvouch.understanding.topics import TOPIC_NAMES, TOPICS
from training.examples import Group, Line

_GROUPS = 5  # For each row, and as many again for one with events.
_NAMES = ("Dana", "Lee", "Omar", "Kim", "Ruth", "Ivan", "Noor", "Theo")
_NAMES += ("Alice", "Bob", "Mina", "Carlos", "Grace", "Hugo", "Yuki", "Femi")
_OTHERS = {
    "partner": ("wife", "husband", "partner"),
    "child": ("son", "daughter"),
    "parent": ("mum", "dad", "mother"),
    "sibling": ("sister", "brother"),
    "other": ("friend", "colleague", "neighbour"),
}

# Frames are in the first person. {is} and {was} are the predicate with the new and the old value.
_FACTS = (
    "My {noun} is {new}",
    "My {noun} is {new}",
    "{new} is my {noun}",
    "{noun}: {new}",
    "I {is}",
    "I {is}",
    "I {is}",
    "I currently {is}",
)
_CHANGES = (
    *("My {noun} is now {new}", "My new {noun} is {new}", "My {noun} changed to {new}", "{new} is my {noun} now"),
    *(
        "My {noun} has changed from {old} to {new}",
        "Actually my {noun} is {new}, not {old}",
        "I now {is}",
        "I {is} now",
    ),
    *(
        "Update: my {noun} is {new}",
        "These days I {is}",
        "From now on my {noun} is {new}",
        "I switched from {old} to {new}",
    ),
)
_ENDINGS = (
    *("I no longer {was}", "I used to {was_}, but not any more", "I used to {was_}, but now I {is}"),
    *("I used to {was_}, but lately I {is} instead", "It's no longer true that I {was}"),
)
_SWAPS = (
    *(
        "I replaced {old} with {new}",
        "Switched to {new}",
        "I migrated from {old} to {new}",
        "I moved my {noun} to {new}",
    ),
    *("Use {new} instead of {old}", "Do not use {old} any more, only {new}", "I dropped {old} in favour of {new}"),
)
_MOVES = ("My {noun} was moved to {new}", "My {noun} has been pushed to {new}", "I changed my {noun} to {new}")
_ADDITIONS = ("I also {is}", "I {is} too", "I {is}", "I {is}")
_LOOK_ALIKES = (
    *(
        ("w", frame)
        for frame in ("I would like to {is_} one day", "I might {is_} next year", "Maybe my {noun} should be {new}")
    ),
    *(("w", frame) for frame in ("I wish my {noun} was {new}", "I am thinking about switching to {new}")),
    *(("w", frame) for frame in ("I turned down {new}", "I decided not to {is_}", "I said no to {new}")),
    *(("w", frame) for frame in ("I was going to {is_}, but changed my mind", "My switch to {new} is off")),
    *(("t", frame) for frame in ("Just for this week, my {noun} is {new}", "I {is} for a few days only")),
    *(("p", frame) for frame in ("Years ago my {noun} was {new}", "Long ago I used to {is_}")),
)
# These name the attribute and give it no value.
_REMARKS = (
    *("My {noun} is great", "My {noun} is a nightmare", "I am fed up with my {noun}", "My {noun} is fine now"),
    *("I have a problem with my {noun}", "My {noun} is causing trouble again", "I forgot about my {noun}"),
    *("My {noun} matters a lot", "I have a new question about my {noun}", "I complained about my {noun}"),
    *("My {noun} now annoys me", "I now keep a note of my {noun}", "My {noun} is now sorted out by email"),
)
_REPEATS = (
    *("I still {is}", "My {noun} is still {new}", "I am glad that I {is}", "As I said, I {is}", "I {is}, remember"),
    *("I am happy with {new}", "{new} suits me", "I am sticking with {new}", "I like having {new} as my {noun}"),
)
_QUESTIONS = (
    "What is my {noun}?",
    "What's my current {noun}?",
    "my {noun}",
    "Remind me of my {noun}",
    "Do I still {was_}?",
)
_PAST = (
    "What was my previous {noun}?",
    "What was my {noun} before?",
    "What was my old {noun}?",
    "What did my {noun} use to be?",
)
_IRREGULAR = {"am": "is", "have": "has", "do": "does", "go": "goes", "study": "studies", "was": "was"}
_VERB = re.compile(r"\bI ((?:(?:now|also|currently|no longer|never|always|really|just|finally) )*)(\w+)")


class Attribute(NamedTuple):
    topic: str
    nouns: list[str]
    predicates: list[str]
    events: list[str]
    questions: list[str]
    values: list[str]


def groups() -> list[Group]:
    chance = random.Random(0)
    rows = [row.split("\t") for row in Path(__file__).with_name("attributes.tsv").read_text().splitlines()[1:]]
    attributes = [Attribute(topic, *(cell.split(";") if cell else [] for cell in cells)) for topic, *cells in rows]
    return [_group(each, chance) for each in attributes for _ in range(_GROUPS * (1 + bool(each.events)))]


def _group(attribute: Attribute, chance: random.Random) -> Group:
    topic, nouns, predicates, events, questions, values = attribute
    adds_up, noun = nouns[0].startswith("+"), chance.choice(nouns).lstrip("+")
    software = TOPIC_NAMES.index("prog_language") <= TOPIC_NAMES.index(topic) < TOPIC_NAMES.index("other")
    joint = TOPICS[topic].joint
    old, new, third = chance.sample(values, 3)
    if software and not predicates and TOPICS[topic].single:
        predicates = [f"use {{}} for {noun}", f"use {{}} as my {noun}"]
    person = "we" if software and joint else chance.choice(["I"] * 5 + ["User"] + [chance.choice(_NAMES)] * 2)
    subject = "other" if person in _NAMES else "me"

    def line(
        code: str, frames: list[str], value: str, who: str = person, about: str = subject, noun: str = noun
    ) -> list[Line]:
        usable = [
            each
            for each in frames
            if (predicates or not re.search("{is|{was", each)) and not (adds_up and "{noun}" in each and code[0] != "q")
        ]
        if not usable:
            return []
        predicate = chance.choice(predicates or [""])
        fields = {"is": predicate.format(value), "was": predicate.format(old)}
        fields |= {name + "_": re.sub("^am", "be", text) for name, text in fields.items()}
        text = _said_of(chance.choice(usable).format(noun=noun, old=old, new=value, **fields), who, chance)
        return [Line(code, topic, about, typed(text, chance), ())]

    told = ["I " + event.replace("[]", "{old}").replace("{}", "{new}") for event in events]
    changes = [*_ENDINGS, *told * 3] + (
        [] if adds_up else [*_CHANGES, *(_SWAPS * 2 if software else _MOVES * (not predicates))]
    )
    about = chance.choice(list(_OTHERS))
    other = (
        chance.choice([name for name in _NAMES if name != person])
        if about == "other" and chance.random() < 0.6
        else "my " + chance.choice(_OTHERS[about])
    )
    code, frame = chance.choice(_LOOK_ALIKES)
    alikes = [line(code, [frame], third)]
    if chance.random() < 0.5:
        alikes.append([each._replace(topic="other") for each in line("of", _REMARKS, third)])
    if not joint:
        alikes.append(line(*chance.choice([("of", _FACTS), ("oc", changes)]), third, other, about))
    if adds_up:
        alikes.append(line("of", _ADDITIONS, third))
    elif not predicates and len(nouns) > 2:  # These nouns are different attributes, and not names for one.
        alikes.append(
            line(
                *chance.choice([("of", _FACTS), ("oc", changes)]),
                third,
                noun=chance.choice([each for each in nouns if each != noun]),
            )
        )
    change = line("n", _FACTS, new) if not adds_up and chance.random() < 0.3 else line("c", changes, new)
    rest = [change, *alikes]
    chance.shuffle(rest)
    asked = line("q", _QUESTIONS, old) + line("q", questions, old) + line("qp", _PAST, old) * (chance.random() < 0.5)
    first = line("f", _FACTS, old) + line("a", _REPEATS, old) * (chance.random() < 0.4)
    lines = asked + first + [each for lines in rest for each in lines]
    return Group(topic, subject, lines, repr(lines))


def typed(text: str, chance: random.Random) -> str:
    """Gives a sentence its capital, and half of the time a full stop."""
    return text[0].upper() + text[1:] + chance.choice(("", ".")) * text[-1].isalnum()


def _said_of(text: str, who: str, chance: random.Random) -> str:
    """Turns a sentence in the first person into one about `who`: "I live in Oslo" into "Dana lives in Oslo"."""
    if who == "I":
        return text.replace("I am ", chance.choice(("I am ", "I'm ")))
    if who == "we":
        text = re.sub(
            r"\b[Mm]y\b", chance.choice(("our", "the")), text.replace("I am", "I are").replace("m I ", "re I ")
        )
        return re.sub(r"\bI\b", "we", text)
    text, inverted = re.subn(
        r"\b([Dd]o|[Aa]m|[Cc]an|did) I\b", lambda verb: f"{_IRREGULAR.get(verb[1].lower(), verb[1])} {who}", text
    )
    if not inverted:
        text = _VERB.sub(lambda verb: f"{who} {verb[1]}{_third_person(verb[2])}", text)
    changed = re.sub(
        r"\b[Mm]y\b(?! (?:{})\b)".format(who.removeprefix("my ")), "their" if who in text else f"{who}'s", text
    )
    return changed if who in changed else f"{who}: {changed}"


def _third_person(verb: str) -> str:
    unchanged = re.fullmatch(
        r"\w*[^e]ed|would|might|can\w*|must|got|left|quit|sold|bought|went|gave|had|became|broke|split|lost|came|outgrew",
        verb,
    )
    return verb if unchanged else _IRREGULAR.get(verb, verb + ("es" if verb.endswith("sh") else "s"))
