"""A context never shows an outdated statement without what replaced it."""

import random
import re

import pytest

from tests.turns.helpers import take_turn

OLD, NEW, WHERE = "I live in Ghent.", "I moved to Leeds.", "Where do I live?"
FILLER = " ".join(f"Point {word} of that plan is still open." for word in "abcdefghijklmnopqrstuvwxyz")


@pytest.fixture
def location(folder):
    return str(folder)


@pytest.fixture
def store(open_store):
    return open_store()


def labelled(context):
    """Checks that each line with the old town points to a line with the new, and returns how many there are."""
    lines = dict(re.findall(r"^\[(m\d+)\] (.*)", context.text, re.MULTILINE))
    old = [line for line in lines.values() if "Ghent" in line]
    for line in old:
        assert NEW in lines[re.match(r"\(likely outdated by (m\d+) of 2025-06-01\)", line)[1]]
    return len(old)


@pytest.mark.parametrize("pinned", [False, True])
def test_under_any_budget_the_old_statement_comes_only_with_the_new(ana, pinned):
    ana.remember(OLD, at="2025-01-05", pinned=pinned)
    ana.remember(f"{FILLER[:370]} {NEW} {FILLER}", at="2025-06-01")
    contexts = {tokens: ana.context("Do I live in Ghent?", max_tokens=tokens) for tokens in range(10, 500, 7)}
    assert all(context.tokens <= tokens for tokens, context in contexts.items())
    assert {labelled(context) for context in contexts.values()} == {0, 1}
    assert "2025-01-05" in contexts[493].text


def test_neighbour_and_a_reply_that_echoes_it_are_labelled(ana):
    ana.remember("The gate code is 4471.", thread="chat", at="2025-01-05")
    ana.remember(OLD, thread="chat", at="2025-01-05")
    ana.remember("Ghent has lovely canals.", thread="chat", speaker="assistant", at="2025-01-05")
    ana.remember(NEW, thread="later", at="2025-06-01")
    assert labelled(ana.context("gate code")) >= 1
    assert labelled(ana.context("lovely canals")) == 2


def test_recent_turn_is_labelled_and_shown_again_so_until_its_successor_is_erased(ana, felix):
    take_turn(felix, "ana", OLD, "Ghent is lovely.", at="2025-01-05")
    moved = ana.remember(NEW, at="2025-06-01")
    turn, context = take_turn(felix, "ana", "What is the capital of Peru?")
    assert labelled(context) == 2
    assert felix.context_of(turn.context_id).text == context.text
    ana.forget(moved.memory_id)
    again = felix.context_of(turn.context_id).text
    assert OLD in again
    assert not re.search("outdated|Leeds|2025-06-01", again)


@pytest.mark.parametrize("seed", range(5))
def test_every_label_points_to_a_line_of_the_context_whatever_replaces_what(open_store, seed):
    chance, ana = random.Random(seed), open_store(embedder="none").actor("ana")
    successors, ids = {}, []
    for day in range(1, 13):
        old = [each for each in chance.sample(ids, min(len(ids), 2)) if each not in successors]
        text = f"The locker was number {day}00. {FILLER[: chance.choice([0, 100, 900])]}"
        ids.append(ana.remember(text, at=f"2025-01-{day:02}", replaces=old, thread=str(day)).memory_id)
        successors |= dict.fromkeys(old, ids[-1])
    outdated = 0
    for tokens in range(30, 900, 45):
        context = ana.context("What was the locker's number before?", max_tokens=tokens)
        assert context.tokens <= tokens
        for short, memory_id in context.citations.items():
            if memory_id in successors:
                label = re.search(rf"^\[{short}\] \(likely outdated by (.*?)\)", context.text, re.MULTILINE)
                assert successors[memory_id] in map(context.citations.get, re.findall(r"m\d+", label[1]))
                outdated += 1
    assert outdated


def test_holdout_never_hides_only_the_new_statement(open_store):
    ana = open_store(config={"lift": {"holdout_rate": 0.5}}).actor("ana")
    ana.remember(OLD, at="2025-01-05")
    ana.remember(NEW, at="2025-06-01")
    assert {labelled(ana.context(WHERE)) for _ in range(40)} == {0, 1}


def test_question_about_the_past_gets_a_replaced_memory_with_its_successor(ana):
    old = ana.remember(OLD, at="2025-01-05")
    ana.remember(NEW, at="2025-06-01", replaces=[old.memory_id])
    assert labelled(ana.context(WHERE)) == 0
    assert labelled(ana.context("Where did I live before?")) == 1


def test_successor_that_the_reader_may_not_see_is_not_hinted_at(store, ana, ben):
    store.spaces.create("shared:home", members=["ana", "ben"])
    old = ana.remember(OLD, at="2025-01-05", space="shared:home")
    ana.remember(NEW, at="2025-06-01", replaces=[old.memory_id])
    text = ben.context("Who lives in Ghent?").text
    assert OLD in text
    assert not re.search("outdated|Leeds", text)
