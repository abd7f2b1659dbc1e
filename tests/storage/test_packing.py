"""What is packed comes back byte for byte, for good, and its size tells nothing of what texts have in common."""

import hashlib
import random
from base64 import b64decode
from datetime import UTC, datetime

import msgspec
import pytest
import rfc8785

from memvouch.ledger import outbox, packing
from memvouch.ledger.episode import Episode, Header, stored_form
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


def test_the_words_that_stored_data_refers_to_never_change():
    numbered = " ".join(map(packing.spelled_out, range(17))).encode()
    digests = [hashlib.sha256(words).hexdigest()[:16] for words in (packing._TURN_WORDS, outbox._WORDS, numbered)]
    assert digests == ["4c240af86b327428", "b02f0e2609d25034", "70e36ed18d2973d5"]


def header_with(time, decision):
    ids = {name: f"{number:024x}" for number, name in enumerate(("space", "actor", "subject"))}
    hashes = {"prev": f"sha256:{'ab' * 32}", "body": f"sha256:{'cd' * 32}"}
    return Header(v=1, seq=7, time=time, kind="memory", op="merge", epoch=1, decision=decision, **ids, **hashes)


@pytest.mark.parametrize("decision", [{}, {"version": 2, "origin": 2**40, "wording": True, "rivals": [3, 5]}])
@pytest.mark.parametrize(
    "time",
    ["2025-06-01T12:00:00Z", "2025-06-01T12:00:00.500000Z", "1969-12-31T23:59:59.000001Z", "2999-01-01T00:00:00Z"],
)
def test_a_packed_header_has_the_hash_of_its_json(time, decision):
    header = header_with(datetime.fromisoformat(time), decision)
    fields = {name: value for name, value in msgspec.structs.asdict(header).items() if value} | {"time": time}
    assert len(stored_form(header)) < len(rfc8785.dumps(fields)) / 2
    expected = Episode(header, f"sha256:{hashlib.sha256(rfc8785.dumps(fields)).hexdigest()}")
    assert Episode.parse(7, stored_form(header)) == expected


def test_an_edit_that_leaves_a_headers_hash_alone_leaves_its_fields_alone():
    now, reply = datetime.now(UTC), "6b35f21f151a2326cabe2939"
    genuine = Episode.parse(7, stored_form(header_with(now, {"reply": reply})))
    # JSON spells bytes in base64, so these have the same JSON as the id.
    assert Episode.parse(7, stored_form(header_with(now, {"reply": b64decode(reply)}))) == genuine
