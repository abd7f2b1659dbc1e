import pytest

import memvouch
from tests.dashboard.browsing import EVERY_RIGHT, listed, receipts_on


@pytest.fixture
def visitor(sign_in):
    return sign_in("ana")


def test_a_search_gives_recalls_hits_with_each_signals_part(visitor, ana):
    for text in ("Order RX-4471 has arrived", "The order was late", "Tea is at five"):
        ana.remember(text)
    page, hits = visitor.open("search", q="order RX-4471"), ana.recall("order RX-4471")
    assert listed(page) == [hit.text for hit in hits] == ["Order RX-4471 has arrived", "The order was late"]
    why = page.main.all("dl", class_="why")[0].text
    assert why.startswith(f"Score {hits[0].score:.2f}")
    assert f"identifier {hits[0].why['identifier']:.2f}" in why
    assert "identifier It has a code or a file name" in page.text
    assert "Nothing matches" in visitor.open("search", q="order", kind="message").text


@pytest.mark.parametrize("query", [{}, {"q": "note"}])
def test_paging_shows_each_memory_once(visitor, ana, query):
    ana.remember_many({"text": f"note {number}", "dedupe": False} for number in range(60))
    pages = [visitor.open("search", **query)]
    while following := pages[-1].link("Next"):
        pages.append(visitor.open(following))
    assert [len(listed(page)) for page in pages] == [25, 25, 10]
    assert {text for page in pages for text in listed(page)} == {f"note {number}" for number in range(60)}
    assert listed(visitor.open(visitor.open(pages[2].link("Previous")).link("Previous"))) == listed(pages[0])
    assert pages[0].link("Previous") is None
    assert "Nothing more" in visitor.open("search", q="note", page=4).text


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
    assert "Now 2025-06-01 21:00" in visitor.open("search").text
    assert "Not yet Dated 9999-12-31" in visitor.open("memory", id=late.memory_id).text


def test_a_request_gets_its_exact_context_with_the_reason_for_each_line(visitor, ana):
    ana.remember("I take my tea black", pinned=True)
    ana.remember("Always answer briefly.", thread="chat")
    ana.remember("The ferry leaves from pier 4")
    page = visitor.open("try", q="Where does the ferry leave?", tokens=300)
    assert ana.frames.coverage().frames == 0
    context = ana.context("Where does the ferry leave?", max_tokens=300)
    assert "".join(page.main.all("pre")[0].words) == context.text
    assert f"{context.tokens} of 300 tokens" in page.text
    for line in ("tea black Pinned.", "briefly. Standing instruction.", "pier 4 Matches."):
        assert line in page.text
    assert "nothing fits in 1 token" in visitor.open("try", q="ferry", tokens=1).text


def test_an_empty_view_offers_those_who_have_something(sign_in, ana):
    ana.remember("Tea is at five")
    visitor = sign_in("me", *EVERY_RIGHT)
    assert "Nothing lasting is known" in visitor.open(visitor.open().link("View ana")).text
    assert listed(visitor.open(visitor.open("search").link("View ana"))) == ["Tea is at five"]
    misspelt = visitor.open("frames", as_="anna")
    assert ("knows nobody called anna" in misspelt.text, misspelt.link("View ana")) == (True, "/dashboard?as=ana")


def test_a_damaged_memory_gives_a_page_that_says_so(sign_in, open_store, store, sql):
    with open_store(embedder="none") as other:
        saved = other.actor("ana").remember("Tea is at five")
        other.actor("ana").remember("Coffee is at ten")
    visitor = sign_in("ana", "admin")
    sql(f"UPDATE mv_bodies SET sealed = substr(sealed, 2) WHERE seq = {saved.receipt.seq}")
    pages = [visitor.open(), visitor.open("search"), visitor.open("memory", id=saved.memory_id)]
    assert {(page.status, "is damaged" in page.text) for page in pages} == {(409, True)}
    assert (
        "Verification found"
        in visitor.press(visitor.open(pages[0].link("Verify the ledger")), "Verify everything").text
    )


def test_a_persons_view_is_kept_through_links_and_forms(sign_in, store):
    person, visitor = "bea & co/?#", sign_in("agent:felix", "act_for_users")
    store.actor(person).remember("Tea is at five")
    memory = visitor.open(visitor.open("search", as_=person).link("Tea is at five"))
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

    page = visitor.open(visitor.open("search").link("A walk"))

    for shown in ('"place": "<b>park</b>"', '"url": "local://photo"', "Minutes 47.5", '"urgency": 0.25'):
        assert shown in page.text


def test_forgetting_a_damaged_memory_gives_its_owner_their_pages_back(sign_in, open_store, store, sql):
    with open_store(embedder="none") as other:
        saved = other.actor("ana").remember("Tea is at five")
        other.actor("ana").remember("Coffee is at ten")
        other.actor("ana").recall("tea")
    visitor = sign_in("ana")
    sql(f"UPDATE mv_bodies SET sealed = substr(sealed, 2) WHERE seq = {saved.receipt.seq}")
    assert "A damaged memory" in visitor.open("frames").text
    assert sign_in("ben").open("forget", id=saved.memory_id).status == 404

    asking = visitor.open(visitor.open("search").link("Forget the damaged memory…"))
    assert "1 memory was erased" in visitor.press(asking, "Forget 1 memory").text
    assert (listed(visitor.open("search")), store.verify().problems) == (["Coffee is at ten"], ())
