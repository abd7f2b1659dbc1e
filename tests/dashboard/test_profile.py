import pytest

from tests.dashboard.browsing import listed

GHENT, LEEDS = "I live in Ghent.", "I moved to Leeds."


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def visitor(sign_in):
    return sign_in("ana")


@pytest.fixture
def moved(ana):
    ana.remember("Always answer briefly.", thread="chat", at="2025-01-01")
    return [
        ana.remember(text, thread="chat", at=at).memory_id
        for text, at in ((GHENT, "2025-01-05"), (LEEDS, "2025-05-05"))
    ]


def test_it_opens_on_each_entry_with_its_date_its_source_and_what_it_replaced(visitor, moved):
    page = visitor.open()
    assert listed(page) == ["Always answer briefly.", LEEDS]
    assert f"{LEEDS} 2025-05-05 Said in a conversation Correct Forget probably replaced {GHENT} 2025-01-05" in page.text
    assert LEEDS in visitor.open(page.link("Said in a conversation")).text
    timeline = visitor.open(page.link("History"))
    assert (listed(timeline), "holds now" in timeline.text) == ([LEEDS, GHENT], True)
    assert "There is something on Standing instructions, home" in visitor.open("topic", name="hmoe").text


def test_a_guess_is_confirmed_once(visitor, replica, ana, moved):
    page = visitor.open()
    for each in (visitor, replica(visitor)):
        after = each.press(page, "Confirm the change")
    assert (ana.get(moved[0]).replaced_by, ana.get(moved[1]).version) == (moved[1], 2)
    assert (f"Forget replaced {GHENT}" in after.text, after.main.all("button")) == (True, [])


def test_a_guess_is_rejected_and_that_can_be_undone(visitor, replica, ana, moved):
    page = visitor.open("topic", name="home")
    for each in (visitor, replica(visitor)):
        assert each.press(page, "Both still hold").text.count("holds now") == 2
    assert ana.get(moved[1]).version == 2
    visitor.press(visitor.open("memory", id=moved[1]), "Undo that")
    assert listed(visitor.open())[1:] == [LEEDS]


def test_an_empty_profile_reads_well_for_the_default_actor(sign_in, ana):
    ana.remember("Tea is at five")
    page = sign_in("me", "admin", "act_for_users").open()
    assert ("What “me” remembers" in page.text, "you can take. <a" in page.response.text) == (True, True)
