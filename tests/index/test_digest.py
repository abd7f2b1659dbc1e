import random

import pytest

from memvouch.index.digest import DIGEST_BYTES, digest
from tests.support.embedders import WordHashes

ADVICE = "".join(f"Step {n}: review the budget, and then share the plan with your team.\n" for n in range(40))
DETAIL = "Ibuprofen usually eases a migraine within an hour."
LONG = f"Here is how to plan the project.\n{ADVICE}{DETAIL}\n{ADVICE}"


def test_a_short_reply_is_read_whole():
    assert digest("Take the ferry.", "assistant") == ["assistant: Take the ferry."]


def test_a_long_reply_is_read_by_its_opening_and_what_it_says_only_once():
    opening, rest = digest(LONG + "```\nfrobnicate(quux, zebra)\n```", None)
    assert LONG.startswith(opening)
    assert DETAIL in rest
    assert "frobnicate" not in rest
    assert len(opening + rest) <= DIGEST_BYTES


def test_any_reply_has_a_digest_of_bounded_size():
    chance, pieces = random.Random(0), ["word ", "x" * 900, "```", "\n", ". ", "東京です。", "🙂", " ", "é"]
    for _ in range(200):
        some = chance.sample(pieces, chance.randint(1, 4))
        text = "a" + "".join(chance.choices(some, k=chance.choice([5, 300])))[:20_000]
        read = digest(text, None)
        assert read[0].startswith("a")
        assert sum(len(part.encode()) for part in read) <= 1.4 * (DIGEST_BYTES + len(text.encode()) / 16)


@pytest.mark.parametrize(
    ("fields", "is_read_whole"),
    [
        ({"speaker": "assistant", "thread": "t"}, False),
        ({"speaker": "user", "thread": "t"}, True),
        ({"speaker": "document", "thread": "t"}, True),
        ({"speaker": "assistant"}, True),
        ({}, True),
    ],
)
def test_only_an_assistants_messages_are_shortened(open_store, fields, is_read_whole):
    model = WordHashes(dim=16)
    open_store(embedder=model).actor("ana").remember(LONG, **fields)
    assert (sum(map(len, model.seen)) > len(LONG)) == is_read_whole


@pytest.mark.slow
@pytest.mark.parametrize("speaker", ["assistant", "user"])
def test_a_detail_deep_in_a_long_message_is_found_by_its_meaning(ana, speaker):
    texts = [ADVICE, LONG, f"Here is how to run a meeting.\n{ADVICE}"]
    ana.remember_many([{"text": text, "speaker": speaker, "thread": str(n)} for n, text in enumerate(texts)])
    assert DETAIL in ana.recall("medicine for headaches")[0].text
