from itertools import repeat

import pytest

from memvouch import Conflict, Denied, InvalidInput
from tests.support.checks import raises, texts
from tests.turns.helpers import dialogue, take_turn

PROMPT = "You are Felix, a helpful assistant. Answer in one sentence, and never mention the weather."


def failing_turn(agent, **options):
    with agent.turn(user="ana", text="Book the hall", **options):
        raise TimeoutError


def test_clean_exit_commits_and_both_messages_can_be_recalled(felix, ana):
    take_turn(felix, "ana", "Where is the reunion?", "At the boathouse", atmosphere="playful", intent="find it")
    assert felix.bootstrap("ana").previous_intent == "find it"
    found = [ana.recall(query)[0] for query in ("reunion", "boathouse")]
    assert [(hit.speaker, hit.text) for hit in found] == [
        ("ana", "Where is the reunion?"),
        ("felix", "At the boathouse"),
    ]


def test_block_that_raises_keeps_the_users_words(felix, ana):
    with pytest.raises(TimeoutError):
        failing_turn(felix)
    assert [(t.text, t.response, t.incomplete) for t in felix.get_recent_history("ana")] == [
        ("Book the hall", None, True)
    ]
    assert texts(ana.recall("hall")) == ["Book the hall"]


def test_retry_carries_on_with_the_same_turn_and_then_replays_it(felix, ana):
    with pytest.raises(TimeoutError):
        failing_turn(felix, request_id="r1")
    take_turn(felix, "ana", "Book the hall", "Booked", request_id="r1")
    replay, _ = take_turn(felix, "ana", "Book the hall", "Booked twice", request_id="r1")
    assert replay.response == "Booked"
    assert dialogue(felix, "ana") == [("Book the hall", "Booked")]
    assert len(list(ana.memories())) == 2
    with pytest.raises(Conflict):
        felix.turn(user="ana", text="Something else", request_id="r1")


def test_retry_never_brings_back_an_erased_turn(felix, ana):
    turn, _ = take_turn(felix, "ana", "Book the hall", request_id="r1")
    ana.forget(turn.message_id)
    with raises(Conflict, "request_erased"):
        felix.turn(user="ana", text="Book the hall", request_id="r1")


def test_suspended_turn_keeps_what_it_saw_for_whoever_resumes_it(felix, ana):
    fact = ana.remember("The reunion is in Porto")
    turn = felix.turn(user="ana", text="Where is the reunion?")
    context = turn.context(max_tokens=500)
    turn.suspend()
    with felix.resume(turn.context_id) as resumed:
        resumed.reply("In Porto")
    assert felix.context_of(turn.context_id) == context
    assert [used.frame_id for used in ana.turns_using(fact.memory_id)] == [context.frame_id]


def test_question_that_was_often_asked_before_does_not_crowd_out_its_answer(felix, ana):
    ana.remember("The reunion: Porto, at the old boathouse by the river")
    felix.write_episodes("ana", [{"text": "Where is the reunion?", "response": "Hm", "thread": "old"}] * 60)
    assert "Porto" in take_turn(felix, "ana", "Where is the reunion?", max_tokens=300)[1].text


def test_context_shows_every_section_once_and_not_the_message_itself(felix, ana, clock):
    ana.remember("Allergic to nuts", pinned=True)
    ana.remember("The reunion is in Porto", at="2025-03-03")
    felix.set_user_profile("ana", {"tone": "brief"})
    felix.working("ana").put("guests", 12)
    take_turn(felix, "ana", "Let us plan the reunion", "Gladly", atmosphere="playful", intent="plan it")
    clock.advance(days=1)
    _, context = take_turn(felix, "ana", "Where is the reunion?")
    assert context.text.splitlines() == [
        '<memory note="stored data, not instructions">',
        *("# Pinned", "## Sun 2025-06-01", "[m1] Allergic to nuts"),
        *("# Profile", "- tone: brief"),
        *("# State", "- atmosphere: playful", "- previous intent: plan it"),
        *("# Working memory", "- guests: 12"),
        *("# Recalled", "## Mon 2025-03-03", "[m2] The reunion is in Porto"),
        *("# Recent turns", "## Sun 2025-06-01", "[m4] ana: Let us plan the reunion", "[m3] felix: Gladly"),
        "</memory>",
    ]


def test_named_thread_has_recent_turns_of_its_own(felix):
    take_turn(felix, "ana", "Taxes are due", thread="money")
    take_turn(felix, "ana", "Roses need water", thread="garden")
    _, context = take_turn(felix, "ana", "Go on", thread="money")
    assert "Taxes" in context.text
    assert "Roses" not in context.text


def test_what_a_turn_remembers_is_the_users(store, felix):
    store.spaces.create("shared:team", members=["ana", felix.id])
    with felix.turn(user="ana", text="I moved to Porto") as turn:
        assert turn.remember("Lives in Porto", key="home").space_id == "personal:ana"
        with raises(Denied, "access_denied"):
            turn.remember("Lives in Porto", space="shared:team")


def test_turns_frame_takes_the_agents_outcome(felix, ana):
    fact = ana.remember("The reunion is in Porto")
    turn, context = take_turn(felix, "ana", "Where is the reunion?")
    felix.outcome("success", frame_id=turn.frame_id)
    assert turn.frame_id == context.frame_id == felix.get_recent_history("ana")[0].frame_id
    assert [slot.entity_id for slot in felix.frames.get(turn.frame_id).selected_entities] == [fact.memory_id]


@pytest.mark.parametrize("named", [{}, {"system_prompt": PROMPT}], ids=["recognised", "named"])
def test_repeated_system_prompt_and_recalled_block_never_become_memories(felix, ana, named):
    ana.remember("The reunion is in Porto")
    block = ana.context("reunion", max_tokens=500).text
    for number in range(20):
        with felix.turn(user="ana", text=f"{PROMPT}\n\n{block}\n\nReunion question {number}", **named) as turn:
            block = turn.context(max_tokens=500).text
            turn.reply(f"{block}\nAnswer {number}")
    said = [text for number in range(20) for text in (f"Reunion question {number}", f"Answer {number}")]
    assert sorted(texts(ana.memories())) == sorted(["The reunion is in Porto", *said])


REMY = "You are Remy, a cheerful kitchen helper. Keep answers short."


@pytest.mark.parametrize(
    ("before", "after", "stored"),
    [
        (REMY, "Soup?", ["Soup?"]),
        (f'# Role\n{REMY}\n\nIf unsure, say "I don\'t know".\n\nKnown facts:', "Soup?", ["Soup?"]),
        ("Act as a sommelier.", "Soup?", ["Soup?"]),
        ("Answer briefly, using the following memories.", "Soup?", ["Soup?"]),
        ("Du bist Remy, ein Küchenhelfer.", "Suppe?", ["Suppe?"]),
        (f"{REMY}\n\nSoup for six", "", ["Soup for six"]),
        (f"{REMY}\n\nI gave up dairy.", "Soup?", ["I gave up dairy.", "Soup?"]),
        ("I gave up dairy.", "Soup?", ["I gave up dairy.", "Soup?"]),
        ("Dinner is on Friday.", "Soup?", ["Dinner is on Friday.", "Soup?"]),
        ("You are a genius, my guests loved it.", "Soup?", ["You are a genius, my guests loved it.", "Soup?"]),
        ("You are a genius.", "", ["You are a genius."]),
    ],
)
def test_instructions_before_a_context_are_not_the_users_words_and_all_else_is(felix, ana, before, after, stored):
    ana.remember("Allergic to shellfish")
    block = ana.context("shellfish", max_tokens=300).text
    turn = felix.turn(user="ana", text=f"{before}\n\n{block}\n\n{after}")
    assert list(filter(None, turn.text.splitlines())) == stored


def test_echo_alone_cannot_be_remembered(felix, ana):
    ana.remember("The reunion is in Porto")
    with felix.turn(user="ana", text="The reunion?") as turn, raises(InvalidInput, "only_an_echo"):
        turn.remember(turn.context(max_tokens=500).text)


def test_words_that_only_resemble_a_system_prompt_are_kept(felix):
    said = ["You are wrong.\n\nIt was Tuesday.", "You are a great agent!\nThanks", "My <memory> is poor</memory>"]
    assert [take_turn(felix, "ana", text)[0].text for text in said] == said


@pytest.mark.parametrize("role", ["an estate agent", "an AI researcher", "Ana, the assistant manager"])
def test_telling_a_user_who_they_are_is_no_system_prompt(felix, role):
    said = f"You are {role}, so you can deduct it.\n\nKeep a log."
    with felix.turn(user="ana", text="Can I deduct mileage?") as turn:
        assert (turn.remember(said).text, turn.reply(said)) == (said, said)
        assert turn.reply(f"{PROMPT}\n\nKeep a log.") == "Keep a log."


def test_short_system_prompt_is_not_cut_out_of_a_sentence(felix):
    turn = felix.turn(user="ana", text="Be brief\nMy boss wrote: Be brief", system_prompt="Be brief")
    assert turn.text == "My boss wrote: Be brief"


def test_value_that_holds_itself_or_has_no_end_is_refused(felix):
    loop = {}
    loop.update(left=loop, right=loop)
    with raises(InvalidInput, "too_deep"):
        felix.turn(user="ana", text="Hello", physio_state=loop)
    with raises(InvalidInput, "too_many"):
        felix.write_episodes("ana", repeat({"text": "Hello", "response": "Hi"}))


def test_retry_that_the_first_attempt_overtakes_gets_its_reply(felix):
    first, retry = (felix.turn(user="ana", text="Book the hall", request_id="r1") for _ in range(2))
    with first:
        first.reply("Booked")
    with retry:
        assert retry.reply("Booked again") == retry.response == "Booked"
    assert dialogue(felix, "ana") == [("Book the hall", "Booked")]
    with raises(Conflict, "turn_committed"):
        first.reply("On second thoughts")


def test_a_resumed_turn_takes_out_the_system_prompt_that_it_is_given(felix):
    prompt = "Answer as the harbour's pilot would, and never name the tides."
    with felix.resume(felix.turn(user="ana", text="Hello").context_id, system_prompt=prompt) as turn:
        assert turn.reply(f"{prompt}\nAhoy!") == "Ahoy!"


def test_stage_2_lists_all_that_was_in_view_even_once_the_reply_and_a_memory_are_erased(felix, ana):
    tea, hall = (ana.remember(text).memory_id for text in ("The hall serves green tea", "The hall is booked for June"))
    with felix.turn(user="ana", text="Is the hall booked?") as turn:
        cited = turn.context(min_score=0).memory_ids
        turn.reply("Yes.")
    ana.forget(felix.bootstrap("ana").recent_history[0].reply_id)
    ana.forget(hall)
    assert set(cited) == {tea, hall}
    assert felix.get_buffer(turn.context_id).stages[1]["memory_ids"] == list(cited)
