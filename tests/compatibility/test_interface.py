from tests.compatibility.interface import current, pinned


def test_all_that_a_release_offered_is_still_offered():
    assert sorted(pinned() - current()) == []


def test_all_that_is_offered_is_pinned():
    assert sorted(current() - pinned()) == [], "Run: python -m tests.compatibility.interface --write"
