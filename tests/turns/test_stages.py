from concurrent.futures import ThreadPoolExecutor

import pytest

from memvouch import Conflict, InvalidInput, NotFound
from tests.agents.helpers import CARD, held_of
from tests.support.checks import raises, texts
from tests.turns.helpers import STAGES, dialogue


def append(agent, *stages, context_id="c1"):
    for stage in stages:
        agent.append_to_buffer(context_id, stage)


def test_first_turn_starts_neutral_and_with_no_intent(felix):
    assert felix.bootstrap("ana", {"heart_rate": 80}).to_dict() == {
        "last_turn_physio_state": None,
        "current_physio_state": {"heart_rate": 80},
        "user_profile": {},
        "interpersonal_atmosphere": "neutral",
        "previous_intent": None,
        "recent_history": [],
    }


def test_only_the_commit_changes_where_the_next_turn_starts(store, felix):
    felix.set_user_profile("ana", {"tone": "brief"})
    append(felix, *STAGES)
    assert felix.bootstrap("ana").previous_intent is None
    turn = felix.commit_context("c1")
    start = felix.bootstrap("ana")
    assert (start.interpersonal_atmosphere, start.previous_intent) == ("playful", "plan the reunion")
    assert (start.last_turn_physio_state, start.user_profile) == ({"heart_rate": 64}, {"tone": "brief"})
    assert start.recent_history == (turn,)
    assert (turn.text, turn.response, turn.incomplete) == ("Any news on the reunion?", "The hall is booked.", False)
    assert store.verify().ok


@pytest.mark.parametrize(("before", "early"), [(0, 1), (0, 2), (1, 2)])
def test_stages_come_in_order(felix, before, early):
    append(felix, *STAGES[:before])
    with raises(Conflict, "stage_out_of_order"):
        append(felix, STAGES[early])


def test_repeated_stage_replaces_the_earlier_one(felix, ana):
    again = ({"text": "And the party?"}, {"active_intent": "plan a party"}, {"response": "It is on Friday."})
    append(felix, *STAGES, *(stage | change for stage, change in zip(STAGES, again, strict=True)))
    assert felix.commit_context("c1").active_intent == "plan a party"
    assert sorted(texts(ana.memories())) == ["And the party?", "It is on Friday."]


def test_commit_happens_once_and_ends_the_turn(store, felix):
    append(felix, *STAGES)
    felix.working("ana").put("hall", "booked")
    assert felix.commit_context("c1") == felix.commit_context("c1")
    assert (len(dialogue(felix, "ana")), felix.working("ana").snapshot().tick) == (1, 1)
    for stage in STAGES:
        with raises(Conflict, "turn_committed"):
            append(felix, stage)


def test_turn_that_lacks_a_stage_commits_only_by_force_and_keeps_the_state(felix):
    felix.write_episode("ana", "Hello", "Hi", interpersonal_atmosphere="warm", active_intent="say hello")
    append(felix, STAGES[0])
    with raises(Conflict, "turn_incomplete"):
        felix.commit_context("c1")
    assert felix.commit_context("c1", force=True).incomplete
    start = felix.bootstrap("ana")
    assert (start.interpersonal_atmosphere, start.previous_intent) == ("warm", "say hello")


def test_atmosphere_lasts_until_it_is_reported_again_and_intent_for_one_turn(felix):
    felix.write_episode("ana", "Hello", "Hi", interpersonal_atmosphere="warm", active_intent="say hello")
    felix.write_episode("ana", "Well", "Yes?")
    start = felix.bootstrap("ana")
    assert (start.interpersonal_atmosphere, start.previous_intent) == ("warm", None)


def test_older_turn_never_overwrites_a_newer_one(felix):
    append(felix, *STAGES)
    felix.write_episode("ana", "Forget that", "Done", interpersonal_atmosphere="tense", active_intent="cancel")
    felix.commit_context("c1")
    felix.write_episode("ana", "Long ago", "Indeed", active_intent="reminisce", at="2020-01-01")
    start = felix.bootstrap("ana")
    assert (start.interpersonal_atmosphere, start.previous_intent) == ("tense", "cancel")
    assert texts(start.recent_history) == ["Forget that", "Any news on the reunion?", "Long ago"]


def test_maintain_commits_stale_buffers_as_incomplete(store, felix, clock):
    append(felix, STAGES[0])
    clock.advance(minutes=61)
    append(felix, STAGES[0], context_id="fresh")
    assert store.maintain().done["stale_turns"] == 1
    assert [(turn.context_id, turn.incomplete) for turn in felix.get_recent_history("ana")] == [("c1", True)]
    assert [buffer.context_id for buffer in felix.open_buffers()] == ["fresh"]


def test_other_keys_are_kept_and_everything_is_redacted(store, felix):
    append(felix, *(stage | {"note": f"card {CARD}", "step": 7} for stage in STAGES))
    felix.write_episode("ana", f"Use {CARD}", f"Using {CARD}", active_intent=f"pay with {CARD}")
    felix.set_user_profile("ana", {"card": CARD})
    assert [(stage["step"], stage["note"][:5]) for stage in felix.get_buffer("c1").stages] == [(7, "card ")] * 3
    assert CARD not in held_of(store, "ana")


def test_racing_writers_of_one_turn_leave_one_message_and_one_reply(felix, ana):
    with ThreadPoolExecutor(4) as pool:
        for stage in STAGES:
            list(pool.map(lambda stage: append(felix, stage), [stage] * 4))
        list(pool.map(felix.commit_context, ["c1"] * 4))
    assert (len(dialogue(felix, "ana")), len(list(ana.memories()))) == (1, 2)


def test_history_is_newest_first_and_narrows_by_thread(felix):
    felix.write_episodes("ana", [{"text": f"q{n}", "response": "a", "thread": f"t{n % 2}"} for n in range(12)])
    assert texts(felix.get_recent_history("ana")) == ["q11", "q10", "q9", "q8", "q7"]
    assert texts(felix.get_recent_history("ana", 2, thread="t0")) == ["q10", "q8"]


def test_episodes_are_stored_all_or_none_and_once_for_each_id(felix):
    good = {"text": "Hello", "response": "Hi", "context_id": "c1"}
    with raises(InvalidInput, "missing_field"):
        felix.write_episodes("ana", [good, {"text": "No reply"}])
    assert dialogue(felix, "ana") == []
    assert felix.write_episode("ana", **good) == felix.write_episode("ana", **good)
    assert dialogue(felix, "ana") == [("Hello", "Hi")]


def test_bad_stage_is_refused_and_changes_nothing(felix):
    append(felix, *STAGES)
    before = felix.get_buffer("c1")
    for stage in [
        None,
        {"stage": 4},
        {"stage": True},
        {"stage": 1, "user": "ana"},
        STAGES[0] | {"text": " "},
        STAGES[0] | {"user": "agent:greta"},
        STAGES[0] | {"physio_state": 70},
        STAGES[0] | {"physio_state": {"heart_rate": float("nan")}},
        STAGES[0] | {"at": "soon"},
        STAGES[0] | {"extra": object()},
        STAGES[1] | {"active_intent": 5},
        STAGES[2] | {"emotion": (10_000, 0, 0)},
    ]:
        with pytest.raises(InvalidInput):
            append(felix, stage)
    assert felix.get_buffer("c1") == before


def test_unknown_turn_is_not_found(felix):
    for call in (felix.commit_context, felix.get_buffer, felix.resume, felix.context_of):
        with raises(NotFound, "turn_not_found"):
            call("nothing")
