"""What lets a person check and correct what is held: previews, dates, rejected guesses, history and past turns."""

from datetime import timedelta

import pytest

import memvouch
from memvouch import InvalidInput, NotFound


def past(actor):
    return [(e.text, e.outdated_by, e.replaced_by) for e in actor.profile(outdated=True)]


def test_a_rejected_guess_no_longer_labels_orders_or_displaces(ana):
    ghent = ana.remember("I live in Ghent.", at="2024-01-01")
    leeds = ana.remember("I moved to Leeds.", at="2025-01-01")
    assert past(ana) == [(leeds.text, None, None), (ghent.text, leeds.memory_id, None)]

    ana.update(leeds.memory_id, additive=True)
    ana.update(leeds.memory_id, pinned=False)

    assert ana.get(leeds.memory_id).additive
    assert past(ana) == [(leeds.text, None, None), (ghent.text, None, None)]
    assert [hit.outdated_by for hit in ana.recall("Where do I live?")] == [None, None]
    assert "outdated" not in ana.context("Where do I live?").text
    york = ana.remember("I moved to York.")
    assert [entry.text for entry in ana.profile()] == [york.text]


def test_the_profiles_past_has_replaced_memories_and_a_keys_earlier_values(ana):
    ghent = ana.remember("I live in Ghent.", at="2023-01-01")
    leeds = ana.remember("I live in Leeds.", at="2024-01-01", replaces=[ghent.memory_id])
    york = ana.remember("I live in York.", at="2025-01-01", replaces=[leeds.memory_id])
    for year, size in ((2020, "37"), (2020, "38"), (2024, "39")):
        shoes = ana.remember(size, key="shoes", at=f"{year}-01-01").memory_id
    assert past(ana) == [
        (york.text, None, None),
        (leeds.text, york.memory_id, york.memory_id),
        (ghent.text, leeds.memory_id, leeds.memory_id),
        ("39", None, None),
        ("38", shoes, shoes),
    ]
    assert [entry.text for entry in ana.profile()] == [york.text, "39"]


@pytest.mark.parametrize("key", [None, "trip"])
@pytest.mark.parametrize(("wrong", "right"), [("2025-05-01", "2025-02-01"), ("2025-09-01", "2025-03-01")])
def test_a_corrected_date_outranks_the_wrong_one_for_good(ana, clock, key, wrong, right):
    saved = ana.remember("The trip was to Gratz", key=key, at=wrong)
    ana.update(saved.memory_id, "The trip was to Graz", at=right, corrects_date=True)
    ana.update(saved.memory_id, pinned=True)
    for _ in range(2):
        found = [ana.get(saved.memory_id), *ana.memories(), *ana.recall("trip")]
        assert [(each.text, each.at.date().isoformat()) for each in found] == [("The trip was to Graz", right)] * 3
        clock.advance(days=200)
    with pytest.raises(InvalidInput, match="right one"):
        ana.update(saved.memory_id, "Linz", corrects_date=True)


def test_correcting_a_date_leaves_a_keys_other_values_where_they_were(ana, clock):
    ana.remember("Acme", key="job", at="2020-01-01")
    job = ana.remember("Brich", key="job", at="2022-01-01").memory_id
    ana.remember("Cedar", key="job", at=clock.now + timedelta(days=30))

    ana.update(job, "Birch", at="2023-01-01", corrects_date=True)
    assert [entry.text for entry in ana.profile(outdated=True)] == ["Birch", "Acme"]
    assert [each.text for each in ana.memories(as_of="2022-06-01")] == ["Acme"]

    ana.update(job, at="2019-01-01", corrects_date=True)
    assert [entry.text for entry in ana.profile(outdated=True)] == [ana.get(job).text, "Birch"] == ["Acme", "Birch"]
    clock.advance(days=31)
    assert ana.get(job).text == "Cedar"


def test_a_preview_is_what_would_be_stored_and_stores_nothing(ana):
    typed = "Mail ana@example.com, card 4111 1111 1111 1111"
    flagged = ana.remember("My badge is B-20931", obligations=["mask:badge"]).memory_id
    previews = [ana.preview(typed), ana.preview(typed, memory_id=flagged)]
    assert [memory.version for memory in ana.memories()] == [1]
    assert previews == [ana.remember(typed).text, ana.update(flagged, typed).text]
    assert ["example.com" in each for each in previews] == [True, False]


def test_an_approved_memory_keeps_only_the_obligations_that_can_be_met(ana):
    saved = ana.remember("My badge is B-20931", obligations=["mask:badge", "mask:pii:phone_numbers"])
    ana.approve(saved.memory_id)
    corrected = ana.update(saved.memory_id, "Mail ana@example.com or call +44 20 7946 0958")
    assert ("ana@example.com" in corrected.text, "7946" in corrected.text, corrected.flags) == (True, False, ())


def test_an_erasures_receipt_can_be_had_again(store, ana, ben):
    saved, kept = ana.remember("I live in Graz"), ana.remember("Tea is at five")
    ana.update(saved.memory_id, "I live in Linz")
    ana.remember("Send post to Austria", derived_from=[saved.memory_id])
    first = ana.forget(saved.memory_id).receipt

    again = ana.erasure_receipt(saved.memory_id)

    assert memvouch.verify_receipt(again, store.public_key)
    assert again.to_dict() | {"signature": None} == first.to_dict() | {"signature": None}
    for reader, memory_id in ((ben, saved.memory_id), (ana, kept.memory_id), (ana, "nonsense")):
        with pytest.raises(NotFound):
            reader.erasure_receipt(memory_id)


def test_a_context_says_why_each_line_is_there_and_need_leave_no_frame(ana):
    texts = {"pinned": "I take my tea black", "standing": "Always answer briefly.", "profile": "I'm allergic to nuts."}
    for reason, text in texts.items():
        ana.remember(text, pinned=reason == "pinned")
    for number in range(4):
        ana.remember(f"The restaurant on pier {number} is good for dinner", dedupe=False)
    context = ana.context("Suggest a restaurant for dinner", record=False)
    reasons = {ana.get(context.citations[short]).text: reason for short, reason in context.reasons.items()}
    assert {text: reasons.pop(text) for text in texts.values()} == {text: reason for reason, text in texts.items()}
    assert (set(reasons.values()), context.frame_id, ana.frames.coverage().frames) == ({"match"}, None, 0)


def test_a_past_turn_has_the_wording_of_its_time_and_counts_what_is_gone(ana, ben, felix):
    june, graz = ana.remember("The trip is in June"), ana.remember("The trip goes to Graz")
    felix.remember("Trips earn us a commission")
    with felix.turn(user="ana", text="What of the trip?") as turn:
        turn.context(min_score=0)
        turn.reply("All is booked")
    ana.update(june.memory_id, "The trip is in July")
    ana.forget(graz.memory_id)

    agents, users = felix.in_view(turn.message_id), ana.in_view(turn.message_id)

    assert ({each.text for each in agents.memories}, agents.missing) == ({june.text, "Trips earn us a commission"}, 1)
    assert ([each.text for each in users.memories], users.missing) == ([june.text], 2)
    assert ("commission" in agents.context.text, "commission" in users.context.text) == (True, False)
    assert ana.in_view(users.reply_id) == users
    with pytest.raises(NotFound):
        ben.in_view(turn.message_id)


def test_a_turn_that_used_bootstrap_had_the_recent_turns_in_view(ana, felix):
    felix.write_episode("ana", "Hello", "Good morning")
    with felix.turn(user="ana", text="Again") as turn:
        turn.bootstrap()
        turn.reply("Yes")
    seen = ana.in_view(turn.message_id)
    assert (seen.context.text, {each.text for each in seen.memories}) == ("", {"Hello", "Good morning"})


def test_emotion_can_be_read_without_what_a_handoff_repeats(felix):
    felix.record_emotion((9999, 0, 0), user="ana")
    felix.handoff("iris", reason="Closing time")
    assert [each.r for each in felix.emotional()] == [9999, 0]
    assert [each.r for each in felix.emotional(repeats=False)] == [9999]
