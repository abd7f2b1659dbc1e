import json

import pytest

import memvouch


@pytest.fixture
def visitor(sign_in):
    return sign_in("ana")


def listed(page):
    return [link.text for link in page.main.all("a", class_="text")]


def receipts_on(page):
    return [json.loads("".join(block.words)) for block in page.main.all("pre")]


def test_a_search_gives_recalls_hits_with_each_signals_part(visitor, ana):
    for text in ("Order RX-4471 has arrived", "The order was late", "Tea is at five"):
        ana.remember(text)
    page, hits = visitor.open(q="order RX-4471"), ana.recall("order RX-4471")
    assert listed(page) == [hit.text for hit in hits] == ["Order RX-4471 has arrived", "The order was late"]
    why = page.main.all("dl", class_="why")[0].text
    assert why.startswith(f"Score {hits[0].score:.2f}")
    assert f"identifier {hits[0].why['identifier']:.2f}" in why
    assert "Nothing matches" in visitor.open(q="order", kind="message").text


@pytest.mark.parametrize("query", [{}, {"q": "note"}])
def test_paging_shows_each_memory_once(visitor, ana, query):
    ana.remember_many({"text": f"note {number}", "dedupe": False} for number in range(60))
    pages = [visitor.open(**query)]
    while following := pages[-1].link("Next"):
        pages.append(visitor.open(following))
    assert [len(listed(page)) for page in pages] == [25, 25, 10]
    assert {text for page in pages for text in listed(page)} == {f"note {number}" for number in range(60)}
    assert "Nothing more" in visitor.open(q="note", page=4).text


def test_a_memory_shows_its_versions_receipts_and_uses(visitor, store, ana, felix, clock):
    ana.remember("I work at Acme", key="job")
    clock.advance(days=1)
    saved = ana.remember("I work at Birch", key="job")
    ana.outcome("success", frame_id=ana.recall("work").frame_id)
    with felix.turn(user="ana", text="Where do I work?") as turn:
        turn.context(max_tokens=500)
        turn.reply("At Birch, you said.")
    page = visitor.open("memory", id=saved.memory_id)
    assert "Version 2 2025-06-02 12:00 by ana current I work at Birch" in page.text
    assert "Version 1 2025-06-01 12:00 by ana I work at Acme" in page.text
    assert [memvouch.verify_receipt(receipt, store.public_key) for receipt in receipts_on(page)] == [True, True]
    assert "Selected in 1 frame" in page.text
    assert "At Birch, you said." in page.text


@pytest.mark.parametrize("config", [{"timezone": "Asia/Tokyo"}])
def test_times_are_in_the_stores_zone_even_at_the_end_of_the_calendar(visitor, ana):
    ana.remember("Now")
    late = ana.remember("Not yet", at="9999-12-31T20:00Z")
    assert "Now 2025-06-01 21:00" in visitor.open().text
    assert "Not yet Dated 9999-12-31" in visitor.open("memory", id=late.memory_id).text


def test_a_correction_adds_a_version_with_the_line_breaks_that_were_typed(visitor, ana):
    saved = ana.remember("Tea is at five")
    form = visitor.open("correct", id=saved.memory_id)
    assert "Saved as a new version" in visitor.press(form, "Save the correction", text="Tea:\r\nat six").text
    assert [each.text for each in ana.history(saved.memory_id)] == ["Tea is at five", "Tea:\nat six"]


def test_a_correction_overwrites_no_one_and_what_was_typed_is_kept(visitor, ana):
    saved = ana.remember("Tea is at five")
    form = visitor.open("correct", id=saved.memory_id)
    ana.update(saved.memory_id, "Tea is at four")
    again = visitor.press(form, "Save the correction", text="Tea is at six")
    assert (again.status, listed(again), again.main.all("textarea")[0].text) == (
        409,
        ["Tea is at four"],
        "Tea is at six",
    )
    assert visitor.press(again, "Save the correction", text=" ").status == 400
    assert ana.get(saved.memory_id).text == "Tea is at four"


def test_a_reader_of_a_space_can_neither_correct_nor_forget(visitor, store, ben):
    store.spaces.create("shared:home", {"ana": "read", "ben": "write"})
    saved = ben.remember("The key is in the pot", space="shared:home")
    refused = visitor.press(visitor.open("correct", id=saved.memory_id), "Save the correction", text="Changed")
    assert (refused.status, visitor.open("forget", id=saved.memory_id).status) == (403, 403)


def test_forgetting_says_what_else_will_go_and_gives_a_receipt(visitor, store, ana):
    saved = ana.remember("I live in Graz")
    ana.update(saved.memory_id, "I live in Linz")
    ana.remember("Send post to Austria", derived_from=[saved.memory_id])
    ana.remember("Tea is at five")
    asked = visitor.open("forget", id=saved.memory_id)
    assert "1 other version or wording of it. derived Send post to Austria" in asked.text
    assert len(list(ana.memories())) == 3
    [receipt] = receipts_on(visitor.press(asked, "Forget 2 memories"))
    assert (memvouch.verify_receipt(receipt, store.public_key), receipt["erased_count"]) == (True, 2)
    assert listed(visitor.open()) == ["Tea is at five"]


def test_forgetting_asks_again_if_more_would_go_than_was_listed(visitor, ana):
    saved = ana.remember("I live in Graz")
    asked = visitor.open("forget", id=saved.memory_id)
    ana.remember("Send post to Austria", derived_from=[saved.memory_id])
    again = visitor.press(asked, "Forget 1 memory")
    assert (again.status, "Send post to Austria" in again.text, len(list(ana.memories()))) == (409, True, 2)
    assert "2 memories were erased" in visitor.press(again, "Forget 2 memories").text


def test_approval_clears_the_queue_but_only_of_the_version_that_was_seen(visitor, ana):
    saved = ana.remember("My badge is B-20931", obligations=["mask:badge"])
    stale = visitor.open("review")
    assert "My badge is B-20931" in stale.text
    ana.update(saved.memory_id, "My badge is B-30000")
    assert (visitor.press(stale, "Approve").status, len(ana.flagged())) == (409, 1)
    assert "Nothing awaits review" in visitor.press(visitor.open("review"), "Approve").text
    assert ana.flagged() == []


def test_a_persons_view_is_kept_through_links_and_forms(sign_in, store):
    person, visitor = "bea & co/?#", sign_in("agent:felix", "act_for_users")
    store.actor(person).remember("Tea is at five")
    memory = visitor.open(visitor.open(as_=person).link("Tea is at five"))
    visitor.press(visitor.open(memory.link("Correct")), "Save the correction", text="Tea is at six")
    assert [(each.text, each.author) for each in store.actor(person).memories()] == [("Tea is at six", person)]


def test_a_memorys_page_shows_all_that_its_envelope_gave(visitor, store):
    intent = {
        "content": "A walk",
        "context": {"place": "<b>park</b>"},
        "attachments": [{"url": "local://photo"}],
        "temporal": {"duration_minutes": 47.5},
    }
    store.write({"actor": {"person_id": "ana"}, "write_intent": intent, "salience": {"urgency": 0.25}})

    page = visitor.open(visitor.open().link("A walk"))

    for shown in ('"place": "<b>park</b>"', '"url": "local://photo"', "Minutes 47.5", '"urgency": 0.25'):
        assert shown in page.text
