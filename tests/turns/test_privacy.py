from datetime import timedelta
from functools import partial

import pytest

from memvouch import Conflict, Denied, NotFound
from tests.agents.helpers import held_of
from tests.support.checks import raises
from tests.turns.helpers import STAGES, dialogue, files_in, take_turn

SECRET = "quokka"


@pytest.fixture
def confided(store, felix):
    """Ana has put the secret in every place that a turn draws on."""
    felix.set_user_profile("ana", {"pet": SECRET})
    felix.working("ana").put("pet", SECRET, pinned=True)
    with felix.turn(user="ana", text=f"My pet is a {SECRET}", physio_state={"near": SECRET}) as turn:
        turn.context(max_tokens=500)
        turn.remember(f"Her pet is a {SECRET}", pinned=True)
        turn.reply(f"A pet {SECRET}!", atmosphere=SECRET, intent=f"feed the {SECRET}")
    greta = store.agent("greta")
    greta.working("ana").put("vet", f"for the {SECRET}")
    felix.accept(greta.handoff("felix", user="ana", reason=SECRET, goal=SECRET).handoff_id)
    greta.handoff("felix", user="ana", reason=SECRET)
    felix.append_to_buffer("open", STAGES[0] | {"text": f"The pet {SECRET} is ill"})


def all_shown_for(agent, user):
    _, context = take_turn(agent, user, "What about my pet?")
    others = (agent.get_user_profile(user), agent.inbox(user), agent.handoffs(user=user), agent.open_buffers(user))
    return repr((context, agent.bootstrap(user), agent.working(user).snapshot(), others))


def test_one_users_state_and_words_never_reach_anothers_turn(confided, felix):
    for other in ("ben", "Ana", "ana ", "an%"):
        assert SECRET not in all_shown_for(felix, other)
    assert not felix.recall(SECRET)
    assert take_turn(felix, "ana", "What about my pet?")[1].text.count(SECRET) == 12


@pytest.mark.local
def test_forget_actor_removes_all_of_it_and_nothing_of_others(confided, store, felix, tmp_path):
    take_turn(felix, "ben", "Hello", "Hi")
    frame_id = felix.get_recent_history("ana")[0].frame_id
    store.forget_actor("ana")
    felix.export_turns(tmp_path / "out")
    assert SECRET not in repr((held_of(store, felix.id), held_of(store, "agent:greta"), files_in(tmp_path / "out")))
    assert SECRET not in all_shown_for(felix, "ana")
    assert dialogue(felix, "ben") == [("Hello", "Hi")]
    with pytest.raises(NotFound):
        felix.frames.get(frame_id)
    assert store.verify().ok


def test_turn_that_is_under_way_cannot_write_a_forgotten_user_back(store, felix):
    with felix.turn(user="ana", text="Forget me") as turn:
        store.forget_actor("ana")
        for call in (turn.reply, turn.remember, partial(turn.context, max_tokens=500)):
            with raises(NotFound, "turn_not_found"):
                call("Goodbye, Ana")
    store.flush()
    assert "ana" not in store.actors()


def test_later_stage_or_episode_of_another_user_is_refused(felix):
    felix.append_to_buffer("c1", STAGES[0])
    for stage in STAGES[1:]:
        with raises(Conflict, "turn_taken"):
            felix.append_to_buffer("c1", stage | {"user": "ben"})
        felix.append_to_buffer("c1", stage | {"user": "ana"})
    felix.write_episode("ana", "Hello", "Hi", context_id="c2")
    with raises(Conflict, "turn_taken"):
        felix.write_episode("ben", "Hello", "Hi", context_id="c2")


def test_bootstrap_in_a_buffer_keeps_nothing_that_is_erased_later(felix, ana):
    felix.set_user_profile("ana", {"pet": SECRET})
    past = felix.write_episode("ana", SECRET, "Noted", active_intent=SECRET, physio_state={"near": SECRET})
    felix.append_to_buffer("c1", STAGES[0] | {"start": felix.bootstrap("ana", {"heart_rate": 70})})
    ana.forget(past.message_id)
    felix.forget_user_profile("ana")
    assert felix.get_buffer("c1").stages[0]["start"] == {
        "current_physio_state": {"heart_rate": 70},
        "recent_history": [{"context_id": past.context_id, "message_id": past.message_id, "reply_id": past.reply_id}],
    }


def test_users_cannot_meet_through_an_id(felix):
    felix.append_to_buffer("c1", STAGES[0])
    with raises(Conflict, "turn_taken"):
        felix.append_to_buffer("c1", STAGES[0] | {"user": "ben"})
    with raises(Conflict, "turn_taken"):
        felix.write_episode("ben", "Hello", "Hi", context_id="c1")
    replies = [take_turn(felix, user, "Hello", f"Hi {user}", request_id="r1")[0].response for user in ("ana", "ben")]
    assert replies == ["Hi ana", "Hi ben"]


def test_turn_reads_the_users_and_the_agents_spaces_or_only_those_named(store, felix, ana, ben):
    for writer, text in ((ana, "Ana's parcel is late"), (felix, "A parcel takes two days"), (ben, "Ben's parcel")):
        writer.remember(text)
    felix.set_user_profile("ana", {"tone": "brief"})
    for spaces, expected in ((None, [True, True, True, False]), ([felix.id], [False, False, True, False])):
        text = take_turn(felix, "ana", "The parcel?", spaces=spaces)[1].text
        assert [word in text for word in ("late", "brief", "two days", "Ben's")] == expected
    with pytest.raises(Denied):
        felix.turn(user="ana", text="The parcel?", spaces=["personal:ben"])


@pytest.mark.local
def test_erased_fact_is_nowhere_and_the_erasure_lists_the_replies_that_saw_it(open_store, store, felix, ana, tmp_path):
    take_turn(felix, "ana", "Hello", "Hi", thread="before")
    fact = ana.remember(f"The pet is a {SECRET}")
    turns = [take_turn(felix, "ana", "What is the pet?", "A marsupial")[0] for _ in range(2)]
    copies = {"recalled": ana.recall("pet"), "prompt": ana.context("pet", max_tokens=500)}
    for stage in (STAGES[0], STAGES[1] | copies, STAGES[2]):
        felix.append_to_buffer("c1", stage)
    felix.commit_context("c1")
    felix.handoff("greta", user="ana", reason="Needs a vet", memories=[fact])
    felix.export_turns(tmp_path / "out")
    using = ana.turns_using(fact.memory_id)
    assert [turn.context_id for turn in using] == ["c1", turns[1].context_id, turns[0].context_id]
    assert SECRET in felix.context_of(turns[0].context_id).text

    assert sorted(ana.forget(fact.memory_id).replies) == sorted(turn.reply_id for turn in using)
    store.close()
    store = open_store(embedder="none")
    felix = store.agent("felix")
    felix.export_turns(tmp_path / "out")
    felix.export_tree(tmp_path / "out", user="ana")
    seen = [(felix.context_of(turn.context_id), felix.get_buffer(turn.context_id)) for turn in using]
    shown = (seen, all_shown_for(felix, "ana"), store.agent("greta").inbox(), held_of(store, "ana"))
    assert SECRET not in repr((shown, files_in(tmp_path / "out")))


def test_what_a_turn_saw_is_shown_as_it_was_less_what_has_gone(store, felix, ana, clock):
    store.spaces.create("shared:family", members=["ana", "ben"])
    erased, changed = ana.remember("The reunion is secret"), ana.remember("The reunion is in Porto")
    ana.remember("The reunion code is blue", ttl=timedelta(hours=1))
    store.actor("ben").remember("The reunion costs plenty", space="shared:family")
    felix.set_user_profile("ana", {"tone": "brief"})
    turn, context = take_turn(felix, "ana", "The reunion?")
    ana.update(changed.memory_id, "The reunion is in Faro")
    felix.set_user_profile("ana", {"tone": "chatty"})
    assert felix.context_of(turn.context_id) == context

    ana.forget(erased.memory_id)
    store.spaces.remove_member("shared:family", "ana")
    felix.forget_user_profile("ana")
    clock.advance(hours=2)
    gone = ("secret", "blue", "plenty", "Profile", "brief")
    assert all(word in context.text for word in gone)
    left = [line for line in context.text.splitlines() if not any(word in line for word in gone)]
    assert felix.context_of(turn.context_id).text.splitlines() == left


def test_uses_of_a_shared_memory_are_listed_to_each_user_alone(store, felix, ana, ben):
    fact = felix.remember("A parcel takes two days")
    for user in ("ana", "ben"):
        take_turn(felix, user, "The parcel?")
    users = [[turn.user for turn in reader.turns_using(fact.memory_id)] for reader in (ana, ben, felix)]
    assert users == [["ana"], ["ben"], ["ben", "ana"]]
    assert store.agent("greta").turns_using(fact.memory_id) == []


def test_erasing_a_message_takes_its_turn_and_state_and_erasing_a_reply_only_that(felix, ana):
    first = felix.write_episode("ana", "Hello", "Hi", interpersonal_atmosphere="warm")
    second = felix.write_episode("ana", f"My {SECRET}", "Oh", interpersonal_atmosphere=SECRET, active_intent=SECRET)
    ana.forget(second.message_id)
    ana.forget(first.reply_id)
    assert dialogue(felix, "ana") == [("Hello", None)]
    assert felix.bootstrap("ana").interpersonal_atmosphere == "warm"
    assert SECRET not in all_shown_for(felix, "ana")


def test_erased_turn_cannot_finish_another_users_that_took_its_id(store, felix):
    felix.append_to_buffer("c1", STAGES[0])
    turn = felix.resume("c1")
    store.forget_actor("ana")
    felix.append_to_buffer("c1", STAGES[0] | {"user": "ben"})
    for call in (partial(turn.reply, SECRET), turn.commit):
        with raises(NotFound, "turn_not_found"):
            call()
    assert [len(buffer.stages) for buffer in felix.open_buffers("ben")] == [1]
