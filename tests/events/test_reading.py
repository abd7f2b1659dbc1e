import threading

import pytest

import memvouch
from memvouch import IntegrityError, InvalidInput
from tests.events.receivers import COMMITTED, Inbox, always, write


def test_a_write_is_announced_in_four_numbered_steps(store, ana, clock):
    saved = ana.remember("Tea at four")

    events = store.events()

    steps = ["initiated", "space_resolved", "redacted", "committed"]
    assert [(event.seq, event.topic) for event in events] == [
        (seq, f"cognitive.memory.write.{step}") for seq, step in enumerate(steps, 1)
    ]
    assert {event.at for event in events} == {clock.now}
    expected = {"memory_id": saved.memory_id, "actor_id": "ana", "space_id": "personal:ana", "operation": "create"}
    assert expected.items() <= events[-1].payload.items()


def test_events_are_chosen_by_cursor_and_glob(store):
    write(store, 2)

    assert [event.seq for event in store.events(after=6)] == [7, 8]
    assert [event.seq for event in store.events(topic="*.committed")] == [4, 8]
    assert store.events(topic="COGNITIVE.*") == store.events(after=8) == store.events(after=1000) == []


def test_ids_stay_the_same_and_differ_between_tenants(open_store):
    first, second = open_store(), open_store(tenant="other")
    write(first)
    write(second)

    assert open_store().events() == first.events()
    assert len({event.id for event in first.events() + second.events()}) == 8


def test_an_erased_name_is_gone_from_earlier_events(store):
    write(store)

    store.forget_actor("ana")

    [event] = store.events(topic=COMMITTED)
    assert (event.payload["actor_id"], event.payload["space_id"]) == (None, None)


def test_pages_cover_a_large_commit_once(store, ana):
    saved = ana.remember_many({"text": f"Line {n}", "thread": "t"} for n in range(300))

    seen, cursor = [], 0
    while (page := store.outbox.read(cursor, COMMITTED, limit=70)).events:
        assert len(page.events) == min(70, 300 - len(seen))
        seen, cursor = seen + [event.payload["memory_id"] for event in page.events], page.cursor

    assert seen == [each.memory_id for each in saved]


def test_a_page_moves_its_cursor_past_other_topics(store):
    write(store, 2)

    page = store.outbox.read(topic="memory.erased")

    assert (page.events, page.cursor, store.outbox.last_seq()) == ((), 8, 8)


def test_a_read_can_wait_for_another_handles_event(open_store):
    reader, writer = open_store(poll_seconds=0.01), threading.Timer(0.05, write, [open_store()])
    assert reader.outbox.read(wait_seconds=0.02).events == ()

    writer.start()
    page = reader.outbox.read(topic=COMMITTED, wait_seconds=30)
    writer.join()

    assert [event.seq for event in page.events] == [4]


@pytest.mark.parametrize(
    "arguments", [{"after": -1}, {"topic": ""}, {"limit": 0}, {"wait_seconds": float("nan")}, {"wait_seconds": "1"}]
)
def test_a_bad_read_is_refused(store, arguments):
    with pytest.raises(InvalidInput):
        store.outbox.read(**arguments)


def test_maintain_prunes_only_what_is_older_than_the_retention(store, clock):
    write(store, 2)
    clock.advance(days=2)
    write(store)
    clock.advance(days=6)

    assert store.maintain().done["events_pruned"] == 8
    assert [event.seq for event in store.events()] == [event.seq for event in store.events(after=8)] == [9, 10, 11, 12]
    assert store.verify().ok


@pytest.mark.parametrize("later_writes", [0, 1])
def test_a_pruned_cursor_is_an_error(store, clock, later_writes):
    write(store)
    clock.advance(days=8)
    store.maintain()
    write(store, later_writes)

    with pytest.raises(InvalidInput, match=r"cursor_pruned.*Events 4 to 4 "):
        store.events(after=3)
    assert [event.seq for event in store.events(after=4)] == [5, 6, 7, 8] * later_writes


def test_a_clock_that_went_back_leaves_no_gap(store, clock):
    write(store)
    clock.advance(days=-30)
    write(store)
    clock.advance(days=30)

    assert store.maintain().done["events_pruned"] == 0


def test_events_are_kept_for_an_absent_sink_until_it_is_removed(open_store, clock):
    with open_store() as earlier:
        earlier.outbox.add_sink("crm", Inbox())
        write(earlier)
        earlier.flush()
    store = open_store()
    write(store, 2)
    clock.advance(days=8)

    assert store.maintain().done["events_pruned"] == 4
    store.outbox.remove_sink("crm")
    assert store.maintain().done["events_pruned"] == 8


def test_a_subscriber_in_another_handle_is_told_of_what_was_pruned_before_it(open_store, clock, caplog):
    store, other, inbox = open_store(poll_seconds=1000), open_store(), Inbox(always)
    store.subscribe(COMMITTED, inbox)
    write(store)
    store.flush()
    inbox.mend()
    clock.advance(days=8)

    other.maintain()
    later = write(store)
    store.flush()

    assert inbox.taken == later
    assert "Events 4 to 4 were pruned" in caplog.text


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        ("UPDATE mv_outbox SET created_us = 1 WHERE last_seq = 8", "event_changed"),
        ("DELETE FROM mv_outbox WHERE last_seq = 8", "event_missing"),
        ("DELETE FROM mv_outbox WHERE last_seq = 12", "event_missing"),
    ],
)
def test_a_damaged_outbox_is_reported_and_never_read_past(store, sql, damage, code):
    write(store, 3)

    sql(damage)

    with pytest.raises(IntegrityError, match=code):
        store.events()
    assert [problem.code for problem in store.verify().problems] == [code]


@pytest.mark.parametrize("history", ["new", "pruned", "restored"])
@pytest.mark.parametrize("rows", ["last_seq > 0", "last_seq = (SELECT min(last_seq) FROM mv_outbox)"])
def test_events_that_are_deleted_do_not_pass_for_pruned(store, clock, location, sql, tmp_path, history, rows):
    write(store)
    if history == "pruned":
        clock.advance(days=8)
        store.maintain()
    elif history == "restored":
        memvouch.restore(store.backup(tmp_path / "backup").path, location, replace=True)
    write(store, 2)
    assert store.verify().ok

    sql(f"DELETE FROM mv_outbox WHERE {rows}")

    assert [problem.code for problem in store.verify().problems] == ["event_missing"]
