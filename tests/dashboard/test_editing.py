import random

import pytest

from memvouch.server.dashboard.differences import differences
from tests.dashboard.browsing import EVERY_RIGHT

SAVE = "Save the correction"


@pytest.fixture
def visitor(sign_in):
    return sign_in("ana")


def marked(page, tag):
    return [each.text for each in page.main.all(tag)]


def test_a_memory_is_added_once_however_often_its_form_is_sent(visitor, replica, ana):
    form, typed = visitor.open("add"), {"text": "39", "key": "shoes", "at": "2024-03-05T10:00"}
    pages = [each.press(form, "Save the memory", **typed) for each in (visitor, visitor, replica(visitor))]
    assert ["Saved as a new memory" in page.text for page in pages] == [True] * 3
    assert [(each.text, each.at.day) for each in ana.history(key="shoes")] == [("39", 5)]


def test_a_refused_memory_comes_back_with_what_was_typed(visitor):
    page = visitor.press(visitor.open("add"), "Save the memory", text="Tea is at five", space="shared:none", key="tea")
    assert (page.status, marked(page, "textarea")) == (403, ["Tea is at five"])
    assert page.main.all("input", name="key")[0].attributes["value"] == "tea"


def test_a_correction_adds_one_version_with_the_line_breaks_that_were_typed(visitor, replica, ana):
    saved = ana.remember("Tea is at five")
    form = visitor.open("correct", id=saved.memory_id)
    for each in (visitor, visitor, replica(visitor)):
        assert "Saved as a new version" in each.press(form, SAVE, text="Tea:\r\nat six").text
    assert [each.text for each in ana.history(saved.memory_id)] == ["Tea is at five", "Tea:\nat six"]


@pytest.mark.parametrize("key", [None, "trip"])
@pytest.mark.parametrize("at", ["2020-03-05T10:00:07+09:00", "2025-09-01T00:00:00+00:00"])
def test_a_correction_keeps_its_date_and_outlasts_it(visitor, ana, clock, at, key):
    saved = ana.remember("The trip is to Gratz", at=at, key=key)
    form = visitor.open("correct", id=saved.memory_id)
    shown = form.main.all("input", name="at")[0].attributes["value"]
    assert "Saved as a new version." in visitor.press(form, SAVE, text="The trip is to Graz", at=shown).text
    clock.advance(days=200)
    memory = ana.get(saved.memory_id)
    assert (memory.text, memory.at.isoformat()) == ("The trip is to Graz", at)


@pytest.mark.parametrize("at", ["2019-01-02T03:04", "2026-01-02T03:04"])
def test_a_date_can_be_corrected_either_way(visitor, ana, at):
    saved = ana.remember("The trip is to Graz", at="2024-01-01")
    visitor.press(visitor.open("correct", id=saved.memory_id), SAVE, text=saved.text, at=at)
    assert ana.get(saved.memory_id).at.isoformat().startswith(at)


def test_two_corrections_of_a_long_memory_show_their_differences_in_full(visitor, ana):
    long = "".join(f"We talked of plan {number}. " for number in range(400)) + "Tea is at five."
    saved = ana.remember("Monday. " + long)
    form = visitor.open("correct", id=saved.memory_id)
    ana.update(saved.memory_id, "Monday. " + long.replace("five", "four"))
    again = visitor.press(form, SAVE, text="Friday. " + long)
    assert (again.status, marked(again, "textarea")) == (409, ["Friday. " + long])
    assert (marked(again, "del"), marked(again, "ins")) == (["five", "Monday", "four"], ["four", "Friday", "five"])
    assert ["autofocus" in page.main.all("textarea")[0].attributes for page in (form, again)] == [True, False]
    assert visitor.press(again, SAVE, text=" ").status == 400
    assert ana.get(saved.memory_id).version == 2


def test_differences_give_back_both_texts():
    chance = random.Random(0)
    for size in (0, 1, 5, 40, 4000) * 10:
        old, new = ("".join(chance.choices(["a", "b ", " ", "é.", "\n"], k=chance.randint(0, size))) for _ in range(2))
        pieces = list(differences(old, new))
        assert ["".join(text for kind, text in pieces if kind != other) for other in ("added", "removed")] == [old, new]


@pytest.mark.parametrize("page", ["add", "correct"])
def test_what_redaction_would_change_is_shown_before_it_is_saved(visitor, ana, page):
    saved, typed = ana.remember("Tea is at five"), "Pay with 4111 1111 1111 1111"
    asked = visitor.press(
        visitor.open(page, id=saved.memory_id), "Save the memory" if page == "add" else SAVE, text=typed
    )
    assert (marked(asked, "ins"), [each.text for each in ana.memories()]) == (["[CARD]"], [saved.text])
    assert visitor.press(asked, "Save it as shown", text=typed + " and 5555 5555 5555 4444").status == 422
    assert "Pay with [CARD]" in visitor.press(asked, "Save it as shown", text=typed).text


def test_a_flagged_memory_would_mask_an_address_until_it_is_approved(visitor, ana):
    saved, typed = ana.remember("My badge is B-20931", obligations=["mask:badge"]), "Mail ana@example.com"
    assert marked(visitor.press(visitor.open("correct", id=saved.memory_id), SAVE, text=typed), "ins") == ["[EMAIL]"]
    visitor.press(visitor.open("review"), "Approve")
    visitor.press(visitor.open("correct", id=saved.memory_id), SAVE, text=typed)
    assert (ana.get(saved.memory_id).text, ana.flagged()) == (typed, [])


def test_an_approval_is_of_the_version_that_was_seen_and_names_who_gave_it(sign_in, replica, ana):
    visitor = sign_in("ben", *EVERY_RIGHT)
    saved = ana.remember("My badge is B-20931, mail ana@example.com", obligations=["mask:badge"])
    stale = visitor.open("review", as_="ana")
    assert ("has no detector" in stale.text, "and masked: email" in stale.text) == (True, True)
    ana.update(saved.memory_id, "My badge is B-30000")
    assert (visitor.press(stale, "Approve").status, len(ana.flagged())) == (409, 1)
    page = visitor.open("review", as_="ana")
    for each in (visitor, replica(visitor)):
        assert "Nothing awaits review" in each.press(page, "Approve").text
    history = visitor.open("memory", as_="ana", id=saved.memory_id).text
    assert "Version 3 2025-06-01 12:00 by ben current An approval, with no change of wording. It had been" in history


def test_a_reader_of_a_space_is_offered_no_change(visitor, store, ben):
    store.spaces.create("shared:home", {"ana": "read", "ben": "write"})
    saved = ben.remember("The key is in the pot", space="shared:home", obligations=["mask:key"])
    for page in (visitor.open("memory", id=saved.memory_id), visitor.open("review")):
        assert (saved.text in page.text, page.link("Correct"), page.link("Forget")) == (True, None, None)
        assert page.main.all("button") == []
    assert [visitor.open(name, id=saved.memory_id).status for name in ("correct", "forget")] == [403, 403]


def test_a_version_that_is_not_current_says_why(visitor, ana):
    ana.remember("38", key="shoes", at="2020-01-01")
    saved = ana.remember("39", key="shoes", at="2024-01-01")
    for at, why in (("2010-01-01T00:00", "an earlier value"), ("2040-01-01T00:00", "takes effect on its date")):
        assert why in visitor.press(visitor.open("add"), "Save the memory", text="40", key="shoes", at=at).text
    page = visitor.press(visitor.open("correct", id=saved.memory_id), SAVE, text="39", at="2019-01-01T00:00")
    assert ("an earlier value" in page.text, ana.get(key="shoes").text) == (True, "38")


def test_a_key_with_several_values_still_to_come_can_be_corrected(visitor, ana):
    ana.remember("Oslo", key="city", at="2040-01-01")
    saved = ana.remember("Liam", key="city", at="2041-01-01")
    assert visitor.press(visitor.open("correct", id=saved.memory_id), SAVE, text="Lima").status == 200
    assert [each.text for each in ana.history(saved.memory_id)] == ["Oslo", "Liam", "Lima"]


@pytest.mark.parametrize("mishap", ["erased", "revoked", "signed in again", "damaged"])
def test_what_was_typed_comes_back_whatever_stops_its_form(sign_in, visitor, store, ana, sql, mishap):
    saved = ana.remember("Tea is at five")
    form = visitor.open("correct", id=saved.memory_id)
    if mishap == "erased":
        ana.forget(saved.memory_id)
    elif mishap == "revoked":
        store.tokens.revoke(visitor.token.token_id)
    elif mishap == "damaged":
        later = ana.update(saved.memory_id, "Tea is at four")
        sql(f"UPDATE mv_bodies SET sealed = substr(sealed, 2) WHERE seq = {later.receipt.seq}")
    else:
        visitor = sign_in("ana")
    page = visitor.press(form, SAVE, text="Tea is at </textarea> six")
    assert (page.status >= 400, marked(page, "textarea")) == (True, ["Tea is at </textarea> six"])
