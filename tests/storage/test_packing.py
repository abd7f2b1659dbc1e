"""A body comes back byte for byte, and its stored size tells nothing of what callers' texts have in common."""

import random

import msgspec
import pytest

from memvouch.ledger.packing import pack_body, unpack_body

PIECES = ["%s", "%", "%%", "\0", "\x01", '"', "\\", ',"saw":', "é", "😀", "6b35f21f151a2326cabe2939", "", " "]


@pytest.mark.parametrize("seed", range(4))
def test_any_body_comes_back_as_it_was(seed):
    rng = random.Random(seed)

    def text():
        return "".join(rng.choices(PIECES, k=rng.randrange(4)))

    for _ in range(200):
        fields = {"agent": text(), "data": {text(): [text(), 10**30, 0.1]}, "saw": [text()], "place": [1, 2]}
        encoded = msgspec.json.encode(dict(rng.sample(sorted(fields.items()), rng.randrange(5))))
        assert unpack_body(pack_body(encoded, ("saw", "place"))) == encoded


def test_a_right_guess_at_a_secret_takes_as_much_room_as_a_wrong_one():
    def size(guess):
        body = {"thread": guess, "data": {"pin": "my code is 73914620", "intent": guess}, "saw": ["6b35f21f" * 3]}
        return len(pack_body(msgspec.json.encode(body), ("saw",)))

    assert size("my code is 73914620") == size("Qx vbnm kl 58_+!?#&")
