import pytest

from memvouch.server.dashboard.pages import administration


@pytest.fixture
def visitor(sign_in):
    return sign_in("ana", "admin")


def test_verifying_passes_a_sound_ledger_and_names_what_was_changed(visitor, store, ana, sql):
    ana.remember("Tea is at five")
    page = visitor.open("ledger")
    assert store.checkpoint().episode_hash in page.text
    assert "and no problem" in visitor.press(page, "Verify everything").text
    sql("INSERT INTO mv_tokens SELECT tenant, 'forged', actor, sealed FROM mv_tokens")
    assert "found 1 problem. token_changed" in visitor.press(page, "Verify everything").text


def test_dead_letters_are_retried_one_by_one_or_all(visitor, store, ana):
    taken, is_down = [], True

    def deliver(event):
        if is_down:
            raise ConnectionError
        taken.append(event.seq)

    store.outbox.add_sink("crm", deliver, topic="token.*")
    for _ in range(3):
        store.tokens.create("ben")
    store.flush()
    seqs, page = [letter.event.seq for letter in store.outbox.dead_letters()], visitor.open("dead-letters")
    assert (page.text.count("token.created to crm"), "ConnectionError" in page.text) == (3, True)
    failed = visitor.press(page, "Retry")
    assert ("1 event failed again" in failed.text, "caught up" in failed.text) == (True, False)
    is_down = False
    assert "1 event was delivered" in visitor.press(failed, "Retry").text
    assert taken == seqs[:1]
    for _ in range(2):
        assert "2 events were delivered" in visitor.press(page, "Retry all").text
    assert taken == seqs
    assert "nothing left to retry" in visitor.press(failed, "Retry all").text


def test_a_retry_that_no_process_takes_up_is_said_to_be_waiting(visitor, open_store, config, monkeypatch):
    monkeypatch.setattr(administration, "_RETRY_SECONDS", 0)
    with open_store(embedder="none", config=config) as other:
        other.outbox.add_sink("crm", lambda event: 1 / 0, topic="token.*")
        other.tokens.create("ben")
        other.flush()
    assert "1 event is queued, and not tried yet" in visitor.press(visitor.open("dead-letters"), "Retry").text


def test_the_list_of_actors_holds_only_those_that_the_token_may_know_and_view(sign_in, ben, felix):
    ben.remember("Hello")
    felix.remember("Hello")

    def offered(*rights):
        return [link.text for link in sign_in("ana", *rights).open("actors").main.all("a")]

    assert offered("act_for_users") == ["ana"]
    assert offered("admin") == ["ana", "agent:felix"]
    assert offered("admin", "act_for_users") == ["ana", "agent:felix", "ben"]
