import json

import pytest

from tests.events.receivers import COMMITTED, Inbox, always, write
from tests.support.webhooks import SECRET, webhook_server


@pytest.fixture
def store(open_store):
    return open_store(embedder="none", config={"events": {"max_attempts": 1}})


@pytest.fixture
def server(store, folder, monkeypatch):
    """The configured sink `crm`, which has been waiting since before `store`'s first write."""
    monkeypatch.setenv("CRM_SECRET", SECRET)
    with webhook_server() as server:
        (folder / "memvouch.toml").write_text(
            f'[events]\nmax_attempts = 1\n[events.sinks.crm]\ntype = "webhook"\nurl = "{server.url}"\n'
            f'secret_env = "CRM_SECRET"\ntopic = "{COMMITTED}"\nfrom_start = true\n'
        )
        yield server


def test_list_prints_every_page_or_the_events_asked_for(run, store):
    store.actor("ana").remember_many({"text": f"Line {n}", "thread": "t"} for n in range(130))

    assert run("events", "list", "--json").json == [event.to_dict() for event in store.events()]
    chosen = run("events", "list", "--after", 4, "--topic", "*.committed", "--limit", 2, "--json").json
    assert [event["seq"] for event in chosen] == [8, 12]


def test_a_name_cannot_command_the_terminal(run, store):
    write(store, actor="\x1b[2J[red]ana")

    for out in (run("events", "list").out, run("events", "tail", "--after", 0, "--limit", 1).out):
        assert "[red]ana" in out
        assert "\x1b" not in out


def test_tail_prints_one_object_to_a_line(run, store):
    write(store, 2)

    lines = run("events", "tail", "--after", 5, "--limit", 3, "--json").out.splitlines()

    assert [json.loads(line)["seq"] for line in lines] == [6, 7, 8]


def test_a_pruned_cursor_is_wrong_input(run, store, clock):
    write(store)
    clock.advance(days=8)
    store.maintain()

    assert "cursor_pruned" in run("events", "list", "--after", 1, status=2).err


def test_deliver_sends_what_is_waiting(run, store, server):
    written = write(store, 2)

    [sink] = run("events", "deliver", "--json").json

    assert [request.json["data"]["memory_id"] for request in server.requests] == written
    assert (sink["name"], sink["cursor"], sink["behind"]) == ("crm", 8, 0)


def test_deliver_without_the_secret_says_what_is_missing(run, server, monkeypatch):
    monkeypatch.delenv("CRM_SECRET")

    assert "variable_not_set" in run("events", "deliver", status=2).err


def test_dead_letters_are_listed_retried_and_discarded(run, store, server):
    write(store, 3)
    server.status = 503
    assert "delivery_failed" in run("events", "deliver", status=1).err
    assert run("events", "dead", "list").out.count("http_503") == 3
    assert run("events", "dead", "retry", "--json", status=1).json == {"delivered": 0, "failed": 3, "queued": 0}

    server.status = 200
    assert run("events", "dead", "retry", "crm", "--seq", 8, "--json").json == {
        "delivered": 1,
        "failed": 0,
        "queued": 0,
    }
    assert run("events", "dead", "discard", "crm", "--seq", 4, "--json").json == {"discarded": 1}
    assert "confirmation_required" in run("events", "dead", "discard", "crm", status=2).err
    assert [letter["event"]["seq"] for letter in run("events", "dead", "list", "--json").json] == [12]

    run("events", "dead", "discard", "crm", "--yes")
    assert "dead_letter_not_found" in run("events", "dead", "retry", "crm", status=1).err


def test_a_retry_for_another_programs_sink_is_queued_and_the_sink_can_be_removed(run, store):
    store.outbox.add_sink("app", Inbox(always), topic=COMMITTED)
    write(store)
    store.close()

    assert run("events", "dead", "retry", "--json").json == {"delivered": 0, "failed": 0, "queued": 1}
    assert [(sink["name"], sink["dead_letters"]) for sink in run("events", "sinks", "--json").json] == [("app", 1)]
    run("events", "remove-sink", "app", "--yes")
    assert run("events", "sinks", "--json").json == []
    assert "sink_not_found" in run("events", "remove-sink", "app", "--yes", status=1).err
