"""The Cypher on docs/falkordb.md gives the engine's answers."""

import random
import re
from datetime import timedelta
from pathlib import Path

import pytest

import memvouch
from memvouch.exchange.falkordb import export_to_falkordb
from tests.support.clock import Clock

PAGE = (Path(__file__).parents[2] / "docs" / "falkordb.md").read_text(encoding="utf-8")
QUERIES = dict(re.findall(r"### ([^\n]*)\n.*?```cypher\n(.*?)```", PAGE, re.DOTALL))

AWKWARD = 'O\'Neil "x"}) DETACH DELETE f // \\ $a `東京`\n'
ENTITIES = ["Investigator", AWKWARD, "Runtime", "Validator", "Planner", "Critic", "Scribe", "Scout", "Medic"]
DAY_MS = 86_400_000
NOW = Clock().now
NOW_MS = int(NOW.timestamp()) * 1000


def log_of(citizen, draw):
    """Sixty days, with empty frames, withheld entities, shared milliseconds, and named and inferred links."""
    for at in sorted(draw.sample(range(NOW_MS - 60 * DAY_MS, NOW_MS - DAY_MS // 24, 60_000), 250)):
        stamp = {"citizen_id": citizen, "timestamp_ms": at}
        for _ in range(draw.choice([1, 1, 2])):
            names = dict.fromkeys(draw.choices(ENTITIES, range(9, 0, -1), k=draw.choice([0, 2, 3, 5, 30])))
            picks = [{"entity_id": name, "energy": draw.random(), "withheld": draw.random() < 0.1} for name in names]
            context = {"channel": draw.choice(["chat", AWKWARD]), "tool": draw.choice([None, "grep"])}
            metadata = {**context, "avg_energy": draw.random()}
            yield {**stamp, "stimulus_id": f"s{at % 7}", "selected_entities": picks, "metadata": metadata}
        for number in range(draw.choice([0, 1, 2])):
            yield {
                **stamp,
                "timestamp_ms": at + draw.randrange(1, 600_000),
                "outcome_id": f"{at}/{number}",
                "outcome_type": draw.choice(["success", "success", "failure", "neutral"]),
                "kind": draw.choice([None, "success", f"kind{draw.randrange(60)}"]),
                "frame_id": draw.choice([None, f"frame_{citizen}_{at}"]),
            }


@pytest.fixture(scope="module")
def frames(url):
    with memvouch.open(":memory:", embedder="none", clock=Clock()) as store:
        for seed, citizen in enumerate(["felix", "other"]):
            store.agent(citizen).frames.backfill(log_of(citizen, random.Random(seed)))
        store.actor("felix").frames.select({"Investigator": 1.0}, channel="chat")  # A person with the agent's name.
        export_to_falkordb(store, url, "questions")
        store.maintain()
        assert export_to_falkordb(store, url, "questions").frames_updated > 200
        yield store.agent("felix").frames


@pytest.fixture(params=[0, 10, 45], ids=["no frames", "hot", "hot and warm"])
def days(request):
    return request.param


@pytest.fixture
def ask(client, frames, days):
    def ask(question, **parameters):
        [query] = (query for title, query in QUERIES.items() if title.startswith(question))
        window = {"actor": "agent:felix", "since": NOW_MS - days * DAY_MS, "until": NOW_MS + 1}
        result = client.select_graph("questions").ro_query(query, window | parameters)
        return [dict(zip((name for _, name in result.header), row, strict=True)) for row in result.result_set]

    return ask


def assert_same(rows, answers):
    assert len(rows) == len(answers)
    for row, answer in zip(rows, answers, strict=True):
        fields = answer if isinstance(answer, dict) else answer.to_dict()
        assert row == {n: pytest.approx(fields[n]) if isinstance(fields[n], float) else fields[n] for n in row}


PAIRS = pytest.mark.parametrize(("a", "b"), [("Medic", AWKWARD), ("Runtime", "nobody"), ("Scout", "Scout")])
EACH = pytest.mark.parametrize("a", [AWKWARD, "Medic", "nobody"])


def test_every_query_on_the_page_is_tested_here():
    asked = re.findall(r'ask\("(.*?)"', Path(__file__).read_text(encoding="utf-8"))
    assert [title for title in QUERIES if not title.startswith(tuple(asked))] == []
    assert len(QUERIES) == PAGE.count("```cypher")


def test_the_data_leaves_no_answer_empty(frames):
    covered = frames.get_habits(45).coverage
    assert min(covered.hot_frames, covered.warm_frames) > 50
    assert min(len(frames.get_habits(45)), len(frames.get_coalitions("failure", 45))) > 2
    assert 0 < frames.get_pair_report("Medic", AWKWARD, 45).outcome_divergence < 1


@PAIRS
def test_pairs(ask, frames, days, a, b):
    report = frames.get_pair_report(a, b, days)
    assert_same(ask("How often are two", a=a, b=b), [report.co_selection])
    assert_same(ask("Are two entities selected in different", a=a, b=b), [report])
    assert_same(ask("Do two entities lead to different", a=a, b=b), [report])


@EACH
def test_contexts(ask, frames, days, a):
    assert_same(ask("Which channels", a=a), frames.get_context_distribution(a, days))


@EACH
def test_outcome_correlation(ask, frames, days, a):
    answer = frames.get_outcome_correlation(a, "failure", days)
    assert_same(ask("How do things end", a=a, outcome_type="failure"), [answer])


@EACH
def test_activation_over_time(ask, frames, days, a):
    buckets = frames.get_temporal_activation(a, NOW - timedelta(days=days), NOW, "week")
    answers = [{**each.to_dict(), "start_ms": each.start.timestamp() * 1000} for each in buckets if each.activations]
    rows = ask("How has an entity", a=a, bucket_ms=7 * DAY_MS)
    assert_same(rows, [{**answer, "start_ms": round(answer["start_ms"])} for answer in answers])


def test_dominance(ask, frames, days):
    answer = frames.compute_parliament_dominance(days)
    assert_same(ask("Do a few entities"), [answer])
    assert_same(ask("Does one entity keep"), [answer])


@pytest.mark.parametrize("days", [45])
def test_who_was_active(ask, frames):
    for outcome in frames.outcomes()[::10]:
        assert_same(
            ask("Who was active", outcome_id=outcome.outcome_id), frames.get_active_entities(outcome.outcome_id)
        )


def test_coalitions(ask, frames, days):
    assert_same(ask("Which pairs", outcome_type="success"), frames.get_coalitions("success", days))


def test_habits(ask, frames, days):
    assert_same(ask("Which entities lead"), frames.get_habits(days))


def test_likely_entities(ask, frames, days):
    assert_same(ask("Which entities is a stimulus", channel=AWKWARD), frames.get_likely_entities(AWKWARD, days))
