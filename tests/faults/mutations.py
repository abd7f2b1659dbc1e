"""Seeded damage to bytes and to JSON values."""

import copy
import random

from tests.faults.harness import ROUNDS

ODD_VALUES = (
    *(None, True, 0, -1, 1.5, 2**63, -(2**63) - 1, 10**400, 1e308, float("nan"), float("inf")),
    *("", " ", "\0", "/", "~nobody-at-all", "\ud83d", "é" * 2000, "9999-12-31T23:59:59-23:59", "0001-01-01"),
    *([], [[]], [None], ["x", 1], {}, {"": {}}, {"x": None}, {1: 2}, b"bytes"),
)
_ODD_BYTES = (b"\0", b"\xff", b"\n", b'"', b"-", b"9" * 30, b"9" * 5000, b"null", b"[" * 5000, b"\\ud83d", b"\\u0000")


def damaged_bytes(whole, count, seed):
    rng = random.Random(seed)
    yield b""
    for _ in range(count * ROUNDS):
        at, run = rng.randrange(len(whole)), rng.choice((1, 1, 4, 64))
        damaged = rng.choice(
            (
                whole[:at],
                whole[:at] + whole[at + run :],
                whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :],
                whole[:at] + rng.randbytes(run) + whole[at + run :],
                whole[:at] + rng.choice(_ODD_BYTES) + whole[at:],
            )
        )
        if damaged != whole:  # A random byte may be the one that was there.
            yield damaged


def damaged_values(whole, count, seed):
    """Copies in which one part is gone, or is something odd."""
    rng, paths = random.Random(seed), list(_paths(whole))
    for _ in range(count * ROUNDS):
        *way, last = rng.choice(paths)
        holder = value = copy.deepcopy(whole)
        for step in way:
            holder = holder[step]
        if rng.random() < 0.1:
            del holder[last]
        else:
            holder[last] = copy.deepcopy(rng.choice(ODD_VALUES))
        yield value


def _paths(value):
    steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for step in steps:
        yield (step,)
        yield from ((step, *rest) for rest in _paths(value[step]))
