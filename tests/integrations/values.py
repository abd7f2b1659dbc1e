"""Values that a careless store would change, and a way to see that nothing of a value is left."""

import json
import random

CARD = "4111 1111 1111 1111"

AWKWARD_TEXTS = [
    "",
    " \n\t",
    "nul\0 and \x1b[31m and \r\n and \u2028",
    "é e\u0301 👩‍👩‍👧 \u202eevil \ufeff \ufffc 名前",
    "cut emoji \ud83d, and two halves \ud83d\ude00",
    f"pay with {CARD}, SSN 078-05-1120, password=hunter2!x",
    "[CARD] [REDACTED]",
]


def nested(depth):
    value = "core"
    for _ in range(depth):
        value = {"in": [value]}
    return value


def large_text():
    """Too long for one memory, however it is compressed."""
    return random.Random(1).randbytes(600_000).hex(" ", 4)


def awkward_values():
    return [
        {},
        {"z": 1, "a": {"y": None, "b": []}, "": "", "a.b": 1, "$gt": 2},
        {"ints": [0, -1, 2**64, -(10**400), 4111111111111111], "huge": 10**400},
        {"floats": [1.0, -0.0, 0.1, 1e308, 5e-324, float("inf")], "nan": float("nan"), "flag": True},
        {"password": "swordfish", "api_key": "sk-" + "aB3" * 16, CARD: "as a key"},
        {text: text for text in AWKWARD_TEXTS},
        nested(200),
        {"text": large_text()},
    ]


def exact(value):
    """Unlike ==, this tells 1 from 1.0 and True, and sees the order of keys."""
    return json.dumps(value, ensure_ascii=False)


def memories_held(store):
    """What an export finds, earlier versions included."""
    return [memory for actor in store.actors() for memory in store.export_actor(actor).to_dict()["memories"]]
