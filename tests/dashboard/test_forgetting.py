from concurrent.futures import ThreadPoolExecutor

import pytest

import memvouch
from tests.dashboard.browsing import EVERY_RIGHT, listed, receipts_on

FOR_GOOD = "Forget them for good"


@pytest.fixture
def visitor(sign_in):
    return sign_in("ana")


def test_forgetting_says_what_else_will_go_and_its_receipt_cannot_be_lost(visitor, replica, store, ana):
    saved = ana.remember("I live in Graz")
    ana.update(saved.memory_id, "I live in Linz")
    ana.remember("Send post to Austria", derived_from=[saved.memory_id])
    ana.remember("Tea is at five")
    asked = visitor.open("forget", id=saved.memory_id)
    assert "version 1 I live in Graz derived Send post to Austria" in asked.text
    assert len(list(ana.memories())) == 3

    pages = [each.press(asked, "Forget 2 memories") for each in (visitor, visitor, replica(visitor))]
    pages += [visitor.open(name, id=saved.memory_id) for name in ("forget", "memory")]

    receipts = [receipt for page in pages for receipt in receipts_on(page)]
    assert [(memvouch.verify_receipt(each, store.public_key), each["erased_count"]) for each in receipts] == [
        (True, 2)
    ] * 5
    assert listed(visitor.open("search")) == ["Tea is at five"]


@pytest.mark.parametrize("change", ["derive", "update", "update the derived"])
def test_forgetting_asks_again_if_anything_would_go_that_was_not_shown(visitor, ana, change):
    saved = ana.remember("I live in Graz").memory_id
    derived = ana.remember("Send post to Austria", derived_from=[saved]).memory_id
    asked = visitor.open("forget", id=saved)
    if change == "derive":
        ana.remember("Something unseen", derived_from=[saved])
    else:
        ana.update(saved if change == "update" else derived, "Something unseen")
    again = visitor.press(asked, "Forget 2 memories")
    assert (again.status, "Something unseen" in again.text, len(list(ana.memories())) >= 2) == (409, True, True)
    assert "memories were erased" in visitor.press(again, again.main.all("button")[0].text).text


@pytest.mark.parametrize("signed_in", ["ben", "ana"])
def test_a_person_is_forgotten_after_a_preview_and_a_double_click_keeps_the_receipt(sign_in, store, ana, signed_in):
    ana.remember("I live in Graz")
    visitor = sign_in(signed_in, *EVERY_RIGHT)
    asked = visitor.open(visitor.open("data", as_="ana").link("Forget ana…"))
    assert ("1 memory: their own" in asked.text, "I live in Graz" in asked.text) == (True, True)
    assert visitor.press(asked, FOR_GOOD, name="anna").status == 409
    ana.remember("Tea is at five")
    asked = visitor.press(asked, FOR_GOOD, name="ana")
    assert (asked.status, len(list(ana.memories()))) == (409, 2)

    with visitor.http, ThreadPoolExecutor() as pool:
        pages = list(pool.map(lambda _: visitor.press(asked, FOR_GOOD, name="ana"), range(2)))
        pages.append(visitor.press(asked, FOR_GOOD, name="ana"))

    [receipt], *others = map(receipts_on, pages)
    assert (others, memvouch.verify_receipt(receipt, store.public_key)) == ([[receipt]] * 2, True)
    assert (receipt["actor"]["person_id"], receipt["erased_count"], "ana" in store.actors()) == ("ana", 2, False)


def test_both_rights_let_an_administrator_forget_an_agents_memory(sign_in, felix):
    saved, visitor = felix.remember("A refund needs a fax"), sign_in("ben", *EVERY_RIGHT)
    page = visitor.open("memory", as_="agent:felix", id=saved.memory_id)
    visitor.press(visitor.open(page.link("Forget")), "Forget 1 memory")
    assert list(felix.memories()) == []


def test_a_long_preview_can_still_be_paged_after_it_has_changed(sign_in, ana):
    saved = ana.remember("Tea is at five")
    ana.remember_many({"text": f"Note {n}", "derived_from": [saved.memory_id], "dedupe": False} for n in range(30))
    visitor = sign_in("ana")
    form = visitor.open("forget", id=saved.memory_id)
    ana.update(saved.memory_id, "Tea is at six")
    again = visitor.press(form, "Forget 31 memories")
    assert visitor.open(again.link("Next")).text.count("Note") == 5
