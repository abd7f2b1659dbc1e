"""remember, recall, list, get, update, history and forget."""

import io
import sys
from datetime import datetime, timedelta

import pytest

from memvouch.cli import main


def texts(finished):
    return [memory["text"] for memory in finished.json]


def remember(run, *arguments):
    return run("remember", *arguments, "--json").json["memory_id"]


def test_what_is_remembered_is_recalled_with_its_whole_id(run):
    tea = remember(run, "I take my tea black")
    remember(run, "The bike is in the shed")

    hit = run("recall", "tea", "--json").json[0]
    assert (hit["memory_id"], hit["text"], hit["author"]) == (tea, "I take my tea black", "me")
    assert tea in run("recall", "tea").out.split()


def test_a_hit_that_was_probably_replaced_names_its_successor(run):
    old, new = remember(run, "I live in Ghent"), remember(run, "I moved to Leeds")

    hits = run("recall", "Where do I live?", "--json").json
    assert [(hit["memory_id"], hit["outdated_by"]) for hit in hits] == [(new, None), (old, new)]
    assert f"outdated by {new}" in run("recall", "Where do I live?").out


def test_every_argument_of_remember_reaches_the_memory(run):
    source = remember(run, "A source")
    options = {
        "--key": "plan",
        "--at": "2025-03-03T14:30+01:00",
        "--speaker": "Ana",
        "--about": "ben",
        "--derived-from": source,
        "--obligation": "mask:pii:email",
        "--ttl": "2d",
        "--space": "personal:me",
        "--metadata": '{"tags": ["a"]}',
    }
    pairs = ("-m", "n=3", "-m", "zip=007", "-m", "v=1.10", "-m", "done=true")
    remember(run, "Write to ben@example.com", *(word for pair in options.items() for word in pair), *pairs, "--pinned")

    memory = run("get", "--key", "plan", "--json").json
    assert memory["text"] == "Write to [EMAIL]"
    assert memory["metadata"] == {"tags": ["a"], "n": 3, "zip": "007", "v": "1.10", "done": True}
    assert (memory["at"], memory["speaker"], memory["pinned"]) == ("2025-03-03T14:30:00+01:00", "Ana", True)
    assert (memory["about"], memory["derived_from"]) == (["ben"], [source])
    lifetime = datetime.fromisoformat(memory["expires_at"]) - datetime.fromisoformat(memory["recorded_at"])
    assert lifetime == timedelta(days=2)


def test_a_repeated_fact_merges_unless_told_not_to(run):
    first = remember(run, "Tea is at five")
    assert f"Merged into {first}" in run("remember", "Tea is at five").out
    assert remember(run, "Tea is at five", "--no-dedupe") != first


def test_a_request_id_makes_a_message_safe_to_repeat(run):
    for _ in range(2):
        remember(run, "ok", "--thread", "t", "--request-id", "r1")
    assert texts(run("list", "--json")) == ["ok"]


def test_a_dash_reads_standard_input(run):
    run("remember", "-", stdin="\ufeffZoë's first line\nand her second\r\n")
    assert texts(run("list", "--json")) == ["Zoë's first line\nand her second"]
    assert "wrong_encoding" in run("remember", "-", stdin=b"Zo\xeb", status=2).err


def test_actors_agents_and_tenants_are_kept_apart(run, monkeypatch):
    remember(run, "of the person", "--actor", "felix")
    remember(run, "of the agent", "--actor", "agent:felix")
    remember(run, "of another tenant", "--actor", "felix", "--tenant", "acme")

    assert run("list", "--actor", "agent:felix", "--json").json[0]["space_id"] == "agent:felix"
    monkeypatch.setenv("MEMVOUCH_ACTOR", "felix")
    assert texts(run("list", "--json")) == ["of the person"]
    monkeypatch.setenv("MEMVOUCH_TENANT", "acme")
    assert texts(run("list", "--json")) == ["of another tenant"]


def test_the_config_file_sets_the_zone_of_a_bare_time(run, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('timezone = "Asia/Tokyo"')
    remember(run, "Tea", "--at", "2025-03-03T09:00", "--config", config)
    assert run("list", "--json").json[0]["at"] == "2025-03-03T09:00:00+09:00"


@pytest.fixture
def teas(run):
    remember(run, "green tea", "--at", "2025-01-01", "-m", "n=1")
    remember(run, "black tea", "--at", "2025-02-01", "-m", "n=3", "--thread", "t")
    remember(run, "white tea", "--at", "2025-03-01", "-m", "n=5")


@pytest.mark.usefixtures("teas")
@pytest.mark.parametrize("command", [["list"], ["recall", "tea"]], ids=["list", "recall"])
@pytest.mark.parametrize(
    ("narrowing", "colours"),
    [
        (["--where", "n=3"], {"black"}),
        (["--where", '{"n": {"gte": 3}}'], {"black", "white"}),
        (["--thread", "t"], {"black"}),
        (["--kind", "fact"], {"green", "white"}),
        (["--since", "2025-02-01", "--until", "2025-03-01"], {"black"}),
        (["--as-of", "2025-01-15"], {"green"}),
    ],
)
def test_filters_narrow_a_read(run, command, narrowing, colours):
    assert {text.split()[0] for text in texts(run(*command, *narrowing, "--json"))} == colours


@pytest.mark.usefixtures("teas")
def test_list_pages(run):
    [first] = run("list", "--limit", 1, "--json").json
    assert texts(run("list", "--after", first["memory_id"], "--json")) == ["black tea", "white tea"]
    assert texts(run("list", "--newest-first", "-n", 1, "--json")) == ["white tea"]


@pytest.mark.usefixtures("teas")
def test_min_score_cuts_and_explain_shows_the_shares(run):
    best, second, _ = run("recall", "green tea", "--json").json
    between = (best["score"] + second["score"]) / 2
    assert texts(run("recall", "green tea", "--min-score", between, "--json")) == ["green tea"]

    signal = max(best["why"], key=best["why"].get)
    shown = [line.split()[:2] for line in run("recall", "green tea", "-n", 1, "--explain").out.splitlines()]
    assert [signal, f"{best['why'][signal]:.2f}"] in shown


def test_update_adds_a_version_to_the_history(run):
    job = remember(run, "I work at Acme", "--key", "job")
    assert "version 2" in run("update", job, "I work at Birch", "--if-version", 1).out
    assert "Conflict [version_mismatch]" in run("update", job, "At Cedar", "--if-version", 1, status=1).err

    assert texts(run("history", "--key", "job", "--json")) == ["I work at Acme", "I work at Birch"]
    assert "I work at Acme" in run("history", job).out
    assert "I work at Birch" in run("get", job).out


@pytest.mark.usefixtures("teas")
def test_one_memory_is_forgotten_without_asking(run):
    keyed, other = remember(run, "by key", "--key", "k"), remember(run, "by id")
    assert run("forget", "--key", "k", "--json").json["memory_ids"] == [keyed]
    assert "Erased 1 memory" in run("forget", other).out
    assert "NotFound [memory_not_found]" in run("get", other, status=1).err
    assert len(run("list", "--json").json) == 3


@pytest.mark.usefixtures("teas")
@pytest.mark.parametrize(
    ("selector", "left"),
    [(["--all"], 0), (["--whole-actor"], 0), (["--where", "n=1"], 2), (["--since", "2025-02-01"], 1)],
)
def test_mass_erasure_needs_yes(run, selector, left):
    assert "confirmation_required" in run("forget", *selector, status=2, stdin="y\n").err
    assert run("forget", *selector, "--dry-run", "--json").json["count"] == 3 - left
    assert len(run("list", "--json").json) == 3

    run("forget", *selector, "--yes")
    assert len(run("list", "--json").json) == left


@pytest.mark.usefixtures("teas")
@pytest.mark.parametrize(("answer", "status", "left"), [("y\n", 0, 0), ("\n", 1, 3), ("", 1, 3)])
def test_mass_erasure_asks_on_a_terminal(run, monkeypatch, capsys, answer, status, left):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdin", Terminal(answer))
    assert main(["forget", "--all"]) == status
    assert "This erases 3 memories for good" in capsys.readouterr().err
    assert len(run("list", "--json").json) == left


def test_forgetting_a_whole_actor_reaches_what_is_about_them(run):
    remember(run, "Ben's own", "--actor", "ben")
    remember(run, "Ben likes jazz", "--about", "ben")
    remember(run, "I like tea")
    assert run("forget", "--whole-actor", "--actor", "ben", "--yes", "--json").json["count"] == 2
    assert texts(run("list", "--json")) == ["I like tea"]


@pytest.mark.usefixtures("teas")
@pytest.mark.parametrize(
    "selector", [[], ["--all", "--thread", "t"], ["--key", "k", "--all"], ["--whole-actor", "--space", "shared:x"]]
)
def test_forget_wants_exactly_one_selector(run, selector):
    assert "selector]" in run("forget", *selector, "--yes", status=2).err
    assert len(run("list", "--json").json) == 3


def test_get_shows_all_that_an_envelope_gave(run, store):
    intent = {
        "content": "A walk",
        "context": {"place": "park"},
        "attachments": [{"url": "local://photo"}],
        "temporal": {"duration_minutes": 47.5},
    }
    written = store.write({"actor": {"person_id": "me"}, "write_intent": intent, "salience": {"urgency": 0.25}})

    shown = " ".join(run("get", written["memory_formation"]["memory_id"]).out.split())

    assert shown.endswith(
        'Context {"place": "park"} Attachments {"url": "local://photo"} Minutes 47.50 Salience {"urgency": 0.25}'
    )


def test_update_pins_unpins_and_adds_a_key(run):
    memory_id = run("remember", "Tea at five", "--json").json["memory_id"]
    run("update", memory_id, "--pinned", "--key", "tea")
    run("update", memory_id, "Tea at six")
    assert run("get", "--key", "tea", "--json").json["pinned"]
    run("update", memory_id, "--unpinned")
    assert not run("get", "--key", "tea", "--json").json["pinned"]


def test_profile_is_listed(run):
    assert "Nothing lasting" in run("profile").err
    run("remember", "Leeds", "--key", "city", "--at", "2025-03-03")
    topic, date, _, text = run("profile").out.splitlines()[1].split()
    assert (topic, date, text) == ("city", "2025-03-03", "Leeds")


def test_threads_are_listed(run):
    assert "no conversations" in run("threads").err
    run("remember", "Friday?", "--thread", "dinner", "--at", "2025-03-03T18:20")
    assert run("threads").out.splitlines()[1].split() == ["2025-03-03", "18:20", "1", "personal:me", "dinner"]
