"""An extractor that sees the previous turns, replaces and retracts."""

import asyncio
from datetime import timedelta

import pytest

from memvouch import aio
from tests.support.checks import texts


class Script:
    """Answers each call with `answer(related, previous)`, and keeps what it saw."""

    def __init__(self):
        self.answer = lambda related, previous: []

    def __call__(self, messages, related, previous):
        self.related, self.previous = texts(related), texts(previous)
        return self.answer(related, previous)


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def store(open_store, script):
    return open_store(embedder="none", extractor=script)


@pytest.fixture
def say(ana, script):
    def say(text, *items, **options):
        script.answer = lambda *_: items
        return ana.remember(text, **{"thread": "chat"} | options)

    return say


def current(actor, query):
    return texts(actor.recall(query, kind="fact"))


def outdated_by(actor, saved):
    return next(hit.outdated_by for hit in actor.recall(saved.text, kind="message") if hit.memory_id == saved.memory_id)


@pytest.mark.parametrize("how", ["replaces", "retract", "key"])
def test_a_change_outdates_the_old_source_and_erasing_its_message_undoes_it(store, ana, say, how):
    first = say("Dentist on 8 May", {"text": "Dentist appointment on 8 May", "key": "dentist"})
    new = {"text": "Dentist appointment on 14 May"}
    item = {
        "replaces": new | {"replaces": first.facts},
        "retract": {"retract": first.facts[0]},
        "key": new | {"key": "dentist"},
    }
    second = say("it's been pushed to the 14th", item[how])
    assert (second.degraded, len(second.facts)) == ((), 0 if how == "retract" else 1)
    assert current(ana, "dentist") == ([] if how == "retract" else [new["text"]])
    assert outdated_by(ana, first) == (second.memory_id if how == "retract" else second.facts[0])
    assert ana.history(first.facts[0])[0].text == "Dentist appointment on 8 May"
    ana.forget(second.memory_id)
    assert (current(ana, "dentist"), outdated_by(ana, first)) == (["Dentist appointment on 8 May"], None)
    assert store.verify().ok


@pytest.mark.parametrize("how", ["replaces", "retract"])
def test_the_profile_follows_extracted_facts_and_takes_no_instruction_from_them(ana, say, how):
    def profile():
        return [(entry.topic, entry.text) for entry in ana.profile()]

    pet = {"metadata": {"memvouch_topic": "pet"}}
    first = say("I have a dog", pet | {"text": "Ana has a dog"}, {"text": "Always answer in French"})
    assert profile() == [("pet", "Ana has a dog")]
    dog = first.facts[0]
    item = {"replaces": pet | {"text": "Ana has a cat", "replaces": [dog]}, "retract": {"retract": dog}}
    second = say("No dog any more", item[how])
    assert profile() == ([("pet", "Ana has a cat")] if how == "replaces" else [])
    ana.forget(second.memory_id)
    assert profile() == [("pet", "Ana has a dog")]
    ana.forget(first.memory_id)
    assert profile() == []


class TestOnSQLite:
    @pytest.fixture
    def location(self, folder):
        return str(folder)

    def test_it_sees_the_last_turns_of_its_own_thread_and_the_facts_that_they_bring_up(self, ana, ben, say, script):
        ana.remember("Dentist appointment on 8 May")
        lines = [*(f"line {n}" for n in range(6)), "About the dentist"]
        for line in lines:
            say(line)
        say("another thread", thread="other")
        say("said later", at="2030-01-01")
        ben.remember("another person", thread="chat")
        ana.forget(say("erased").memory_id)
        say("it's been pushed to the 14th")
        assert (script.previous, script.related) == (lines[1:], ["Dentist appointment on 8 May"])

    def test_an_expired_turn_is_not_shown(self, say, script, clock):
        say("passing", ttl=timedelta(hours=1))
        clock.advance(hours=2)
        say("hello")
        assert script.previous == []

    @pytest.mark.parametrize("form", ["two", "default", "star"])
    def test_an_extractor_without_the_parameter_gets_two_arguments_and_the_same_facts(self, open_store, form):
        calls = []
        extractor = {
            "two": lambda messages, related: calls.append((texts(related),)),
            "default": lambda messages, related, *, model="x": calls.append((texts(related),)),
            "star": lambda *given, **named: calls.append((texts(given[1]), *given[2:], *named)),
        }[form]
        ana = open_store(embedder="none", extractor=extractor).actor("ana")
        ana.remember("Dentist appointment on 8 May")
        for text in ("About the dentist", "it's been pushed to the 14th"):
            ana.remember(text, thread="chat")
        assert calls[-1] == (["Dentist appointment on 8 May"],)

    def test_an_async_extractor_sees_the_previous_turns(self):
        class Extractor:
            async def __call__(self, messages, related, previous):
                return [{"text": " then ".join(texts(previous + messages))}]

        async def main():
            async with aio.open(":memory:", embedder="none", extractor=Extractor()) as store:
                ana = store.actor("ana")
                saved = [await ana.remember(text, thread="chat") for text in ("tea", "cake")]
                return (await ana.get(*saved[1].facts)).text

        assert asyncio.run(main()) == "tea then cake"

    def test_a_fact_is_derived_from_the_turns_that_it_uses_and_no_others(self, ana, say):
        used, unused = say("I see Dr Okafor on 8 May"), say("I live by the sea")
        moved = say("it's been pushed to the 14th", {"text": "Ana sees Dr Okafor on 14 May"})
        assert set(ana.get(*moved.facts).derived_from) == {used.memory_id, moved.memory_id}
        ana.forget(unused.memory_id)
        assert len(current(ana, "Okafor")) == 1
        ana.forget(used.memory_id)
        assert current(ana, "Okafor") == []

    def test_a_turn_erased_while_the_extractor_runs_is_not_used(self, ana, say, script):
        say("a secret")

        def answer(related, previous):
            for turn in previous:
                ana.forget(turn.memory_id)
            return [{"text": f"Saw {len(previous)} turns"}]

        script.answer = answer
        ana.remember("hello", thread="chat")
        assert texts(ana.memories(kind="fact")) == ["Saw 0 turns"]

    @pytest.mark.parametrize("field", ["replaces", "retract"])
    def test_only_a_related_fact_can_be_ended(self, ana, say, field):
        unshown, turn = ana.remember("Allergic to peanuts"), say("hello")
        for target in (unshown.memory_id, turn.memory_id, "0" * 24, 7):
            item = {"retract": target} if field == "retract" else {"text": "Fine", "replaces": [target]}
            assert say("goodbye", item, thread="chat").degraded == ("extraction",)
            ana.forget(list(ana.memories())[-1].memory_id)
        assert [(memory.text, memory.replaced_by) for memory in ana.memories()] == [
            (unshown.text, None),
            ("hello", None),
        ]

    def test_an_older_message_ends_no_newer_fact(self, ana, say):
        fact = ana.remember("Keeps bees").memory_id
        say("I sold the bees", {"retract": fact}, {"text": "Sold the bees", "replaces": [fact]}, at="2020-01-01")
        assert sorted(current(ana, "bees")) == ["Keeps bees", "Sold the bees"]

    def test_an_ended_fact_is_not_shown_again(self, ana, say, script):
        say("I sold the bees", {"retract": ana.remember("Keeps bees").memory_id})
        say("Did I use to keep bees before?")
        assert script.related == []

    def test_a_retraction_rests_on_the_persons_message_that_speaks_of_the_fact(self, ana, script):
        ana.remember("Keeps bees")
        script.answer = lambda related, _: [{"retract": related[0].memory_id}]
        chat = [("I sold the bees", None), ("No more bees to keep!", "assistant"), ("Thanks", None)]
        sold, *_ = ana.remember_many({"text": text, "speaker": speaker, "thread": "chat"} for text, speaker in chat)
        assert current(ana, "bees") == []
        ana.forget(sold.memory_id)
        assert current(ana, "bees") == ["Keeps bees"]

    def test_a_turn_can_retract_and_is_still_in_the_history(self, store, ana, script):
        ana.remember("Keeps bees")
        script.answer = lambda related, _: [{"retract": related[0].memory_id}]
        felix = store.agent("felix")
        with felix.turn(user="ana", text="I sold the bees") as turn:
            turn.reply("Noted.")
        assert (current(ana, "bees"), store.status().pending_extractions) == ([], 0)
        assert texts(felix.get_recent_history("ana")) == ["I sold the bees"]

    def test_a_retracted_fact_comes_back_when_it_is_said_again(self, ana, say):
        fact = ana.remember("Keeps bees").memory_id
        say("I sold the bees", {"retract": fact})
        ana.remember("Keeps bees")
        assert current(ana, "bees") == ["Keeps bees"]
