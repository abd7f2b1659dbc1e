import sys

import pytest

from tests.events.receivers import COMMITTED, Inbox, always, write


@pytest.fixture(params=["subscriber", "sink"])
def attach(request):
    """Retries work the same for both. Returns the name that dead letters are filed under."""

    def attach(store, handler, topic=COMMITTED):
        if request.param == "subscriber":
            return store.subscribe(topic, handler).name
        store.outbox.add_sink("crm", handler, topic=topic)
        return "crm"

    return attach


def test_one_failure_is_retried_at_once(store, attach):
    inbox = Inbox(lambda event: len(inbox.offered) == 1)
    attach(store, inbox)

    first, second = write(store, 2)
    store.flush()

    assert inbox.offered == [first, first, second]


def test_pauses_double_up_to_a_limit_and_later_events_wait_their_turn(open_store, attach, clock):
    store, inbox = open_store(backoff_seconds=10, max_backoff_seconds=40, max_attempts=6), Inbox(always)
    attach(store, inbox)
    first, second = write(store, 2)
    inbox.refuses = lambda event: event.payload["memory_id"] == first
    store.flush()

    for attempts, longest_pause in enumerate([10, 20, 40, 40], start=2):
        clock.advance(seconds=longest_pause * 0.49)
        store.flush()
        assert inbox.offered == [first] * attempts
        clock.advance(seconds=longest_pause * 0.51)
        store.flush()

    assert inbox.offered == [first] * 6 + [second]
    assert [(letter.event.seq, letter.attempts) for letter in store.outbox.dead_letters()] == [(4, 6)]


def test_sinks_that_failed_together_do_not_come_back_together(store):
    for name in "abcd":
        store.outbox.add_sink(name, Inbox(always))

    write(store)
    store.flush()

    assert len({sink.retry_at for sink in store.outbox.sinks()}) > 2


def test_a_dead_letter_is_delivered_by_a_retry_even_after_pruning(open_store, attach, clock):
    store, inbox = open_store(max_attempts=2), Inbox(always)
    name = attach(store, inbox)
    first, second = write(store, 2)
    store.flush()
    original = store.events(topic=COMMITTED)
    clock.advance(days=8)
    assert store.maintain().done["events_pruned"] == 8
    assert [(letter.sink, letter.event) for letter in store.outbox.dead_letters()] == [(name, e) for e in original]

    inbox.mend()
    assert store.outbox.retry(name, 8) == 1
    store.flush()
    assert inbox.taken == [second]
    assert store.outbox.retry() == 1
    store.flush()

    assert inbox.taken == [second, first]
    assert store.outbox.dead_letters() == []


def test_a_retry_that_fails_is_one_more_attempt(open_store, attach):
    store, inbox = open_store(max_attempts=2), Inbox(always)
    attach(store, inbox)
    write(store)
    store.flush()

    store.outbox.retry()
    store.flush()
    store.flush()

    [letter] = store.outbox.dead_letters()
    assert (len(inbox.offered), letter.attempts, letter.queued) == (3, 3, False)


def test_a_retry_waits_for_its_receiver_to_come_back(open_store, attach):
    with open_store(max_attempts=1) as earlier:
        attach(earlier, Inbox(always))
        written = write(earlier)
    store, inbox = open_store(), Inbox()

    store.outbox.retry()
    assert [letter.queued for letter in store.outbox.dead_letters()] == [True]
    attach(store, inbox)
    store.flush()

    assert inbox.taken == written


def test_a_retry_reaches_only_the_subscriber_that_failed(open_store):
    store, healthy, failing = open_store(max_attempts=1), Inbox(), Inbox(always)
    store.subscribe(COMMITTED, healthy)
    store.subscribe(COMMITTED, failing)
    written = write(store)
    store.flush()

    failing.mend()
    store.outbox.retry()
    store.flush()

    assert healthy.taken == failing.taken == written


def test_dead_letters_are_listed_and_discarded_by_sink_and_number(open_store):
    store = open_store(max_attempts=1)
    for name in ("a", "b"):
        store.outbox.add_sink(name, Inbox(always), topic=COMMITTED)
    write(store, 3)
    store.flush()

    assert [letter.event.seq for letter in store.outbox.dead_letters("b", limit=2)] == [4, 8]
    assert [store.outbox.discard("a"), store.outbox.discard("b", 8), store.outbox.discard("b", 8)] == [3, 1, 0]
    assert [(letter.sink, letter.event.seq) for letter in store.outbox.dead_letters()] == [("b", 4), ("b", 12)]
    assert open_store(tenant="other").outbox.dead_letters() == []


def test_only_the_class_of_an_exception_is_kept_or_logged(open_store, attach, sql, caplog):
    store = open_store(max_attempts=1)
    attach(store, Inbox(always))

    write(store)
    store.flush()

    assert [letter.reason for letter in store.outbox.dead_letters()] == ["RuntimeError"]
    assert "RuntimeError at receivers.py:" in caplog.text
    assert "pelican" not in caplog.text + repr(sql("SELECT * FROM mv_dead_letters") + sql("SELECT * FROM mv_sinks"))


def test_a_handler_that_exits_has_merely_failed(open_store):
    store = open_store(max_attempts=1)
    store.subscribe(COMMITTED, sys.exit)

    write(store, 2)
    store.flush()

    assert [letter.reason for letter in store.outbox.dead_letters()] == ["SystemExit"] * 2


def test_erasure_takes_dead_letters_along_but_not_the_word_of_it(open_store):
    store = open_store(max_attempts=1)
    store.outbox.add_sink("crm", Inbox(always))
    [erased, kept], [bens] = write(store, 2), write(store, actor="ben")
    store.spaces.create("shared:home")
    store.flush()

    def waiting():
        store.flush()
        return {letter.event.payload.get("memory_id", letter.event.topic) for letter in store.outbox.dead_letters()}

    assert waiting() == {erased, kept, bens, "memory.space.created"}
    store.actor("ana").forget(erased)
    assert waiting() == {kept, bens, "memory.space.created", "memory.erased"}
    store.spaces.delete("shared:home")
    store.forget_actor("ana")
    assert waiting() == {bens, "memory.erased"}
    erasures = [letter.event.payload for letter in store.outbox.dead_letters() if "memory_ids" in letter.event.payload]
    assert [(payload["memory_ids"], payload["actor_id"]) for payload in erasures[::2]] == [
        ([erased], None),
        ([kept], None),
    ]


def test_a_changed_dead_letter_is_reported_and_holds_up_nothing(open_store, sql):
    store, inbox = open_store(max_attempts=1), Inbox(always)
    store.outbox.add_sink("crm", inbox, topic=COMMITTED)
    _, second = write(store, 2)
    store.flush()
    inbox.mend()

    sql("UPDATE mv_dead_letters SET seq = 3 WHERE seq = 4")
    store.outbox.retry()
    store.flush()
    later = write(store)
    store.flush()

    assert inbox.taken == [second, *later]
    assert [problem.code for problem in store.verify().problems] == ["dead_letter_changed"]
    assert store.outbox.discard("crm", 3) == 1
    assert store.verify().ok
