"""An optional reranker has a say in the order of the best hits, and can harm nothing else."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from memvouch import InvalidInput
from tests.support.checks import raises

QUERY = "tea"
NOTES = [f"Note on tea {'leaf ' * n}from shop {chr(ord('a') + n)}{chr(ord('a') + n)}" for n in range(25)]


class Judge:
    def __init__(self, verdict):
        self.verdict, self.seen = verdict, []

    def predict(self, pairs):
        self.seen += pairs
        return [self.verdict(text) for _, text in pairs]


@pytest.fixture
def location(folder):
    return str(folder)


@pytest.fixture
def reader(open_store):
    return lambda reranker, **options: open_store(embedder="none", reranker=reranker, **options).actor("ana")


@pytest.fixture
def plain(reader):
    """The hits without a reranker."""
    reader("none").remember_many({"text": text, "thread": text} for text in NOTES)
    return reader("none").recall(QUERY, limit=25)


def texts(hits):
    return [hit.text for hit in hits]


def favouring(plain):
    """Returns a reranker that puts the second hit first, and the first last."""
    return Judge(lambda text: (text == plain[1].text) - (text == plain[0].text))


def test_a_reranker_moves_hits_and_the_scores_stay_with_the_places(reader, plain):
    hits = reader(favouring(plain)).recall(QUERY, limit=25)
    assert (hits[0].text, sorted(texts(hits))) == (plain[1].text, sorted(NOTES))
    assert [hit.score for hit in hits] == [hit.score for hit in plain]
    assert hits[0].why["reranker"] == pytest.approx(plain[0].score - plain[1].score)
    assert [sum(hit.why.values()) for hit in hits] == pytest.approx([hit.score for hit in hits], abs=0.01)


def test_a_reranker_alone_does_not_decide(reader, plain):
    hits = reader(Judge(lambda text: text == plain[15].text)).recall(QUERY, limit=25)
    assert 0 < texts(hits).index(plain[15].text) < 15


def test_a_context_has_what_the_reranker_put_first(reader, plain):
    ana = reader(favouring(plain))
    budget = next(tokens for tokens in range(10, 200) if ana.context(QUERY, max_tokens=tokens).memory_ids)
    assert ana.context(QUERY, max_tokens=budget + 4).memory_ids == (plain[1].memory_id,)


@pytest.mark.parametrize("seed", range(3))
def test_a_longer_list_begins_with_the_shorter_one(reader, plain, seed):
    ana = reader(Judge(lambda text: random.Random(f"{seed}{text}").random()))
    longest = texts(ana.recall(QUERY, limit=25))
    assert longest != texts(plain)
    assert [texts(ana.recall(QUERY, limit=n)) for n in (1, 5, 20, 21)] == [longest[:n] for n in (1, 5, 20, 21)]


def test_a_reranker_cannot_pass_an_exact_identifier(reader):
    ana = reader(Judge(lambda text: "4471" not in text))
    ana.remember_many({"text": text, "thread": text} for text in ["ORD-4471 is late", *NOTES])
    assert ana.recall("tea ORD-4471")[0].text == "ORD-4471 is late"


def test_a_reranker_reads_the_part_of_a_long_text_that_matches(reader):
    ana = reader(judge := Judge(len))
    ana.remember_many([{"text": "The minutes were approved. " * 400 + "The tea is oolong."}, {"text": "Tea at five"}])
    ana.recall(QUERY)
    assert [len(text) < 2000 for _, text in judge.seen if "oolong" in text] == [True]


def test_no_lock_is_held_while_it_runs_and_what_is_erased_meanwhile_is_not_shown(reader, plain):
    def erase_the_best(text):
        if text == plain[0].text:
            elsewhere.submit(ana.forget, plain[0].memory_id).result(timeout=20)
        return 0

    with ThreadPoolExecutor(1) as elsewhere:
        hits = (ana := reader(Judge(erase_the_best))).recall(QUERY, limit=25)
    assert (sorted(texts(hits)), hits.degraded) == (sorted(texts(plain[1:])), ())


@pytest.mark.parametrize("verdict", [lambda text: {}[text], lambda _: float("nan"), lambda _: [1, 2], str])
def test_a_failure_leaves_the_order_alone_and_says_so_without_quoting(reader, plain, caplog, verdict):
    ana = reader(Judge(verdict))
    hits = ana.recall(QUERY, limit=25)
    assert (texts(hits), hits.degraded) == (texts(plain), ("reranking",))
    assert ana.context(QUERY, max_tokens=200).degraded == ("reranking",)
    assert "without the reranker" in caplog.text
    assert "shop" not in caplog.text


def test_the_configuration_names_a_reranker_unless_the_argument_does(reader, plain, tmp_path):
    (tmp_path / "model.safetensors").write_text("damaged")
    config = {"search": {"reranker": str(tmp_path)}}
    assert reader("default", config=config).recall(QUERY).degraded == ("reranking",)
    assert reader("none", config=config).recall(QUERY).degraded == ()


@pytest.mark.parametrize("reranker", ["", "no such name", 7, len, Judge])
def test_what_cannot_be_a_reranker_is_refused_at_once(reader, reranker):
    with raises(InvalidInput, "invalid_reranker"):
        reader(reranker)
