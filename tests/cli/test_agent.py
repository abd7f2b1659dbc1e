import pytest


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


@pytest.fixture
def felix(store):
    felix = store.agent("felix")
    felix.write_episode("ana", "Where is my parcel?", "On its way", active_intent="track it", emotion=(8000, 0, 0))
    felix.working("ana").put("parcel", {"id": 7})
    felix.record("error", {"tool": "tracker"}, user="ben")
    felix.remember("Parcels take two days")
    felix.handoff("greta", reason="Needs a refund", user="ana", open_items=["Call the depot"])
    return felix


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["list"], "felix\ngreta"),
        (["show", "felix", "--user", "ana"], "track it"),
        (["show", "agent:greta"], "1 handoff"),
        (["turns", "felix", "--user", "ana"], "On its way"),
        (["working", "felix", "--user", "ana"], '{"id": 7}'),
        (["episodic", "felix"], "2025-06-01 12:00Z"),
        (["emotional", "felix"], "8000"),
        (["behavioral", "felix"], "supportive"),
        (["handoffs", "felix"], "Needs a refund"),
        (["inbox", "greta"], "Open: Call the depot"),
        (["decay", "felix"], "0.50"),
    ],
)
def test_each_view_is_shown_to_people_and_as_json(felix, run, arguments, shown):
    assert shown in run("agent", *arguments).out
    assert run("agent", *arguments, "--json").json


def test_user_and_limit_narrow_a_view(felix, run):
    assert [event["type"] for event in run("agent", "episodic", "felix", "--user", "ben", "--json").json] == ["error"]
    assert run("agent", "episodic", "felix", "--limit", 1, "--json").json == [felix.episodic()[-1].to_dict()]
    assert "invalid_number" in run("agent", "episodic", "felix", "--limit", -1, status=2).err


def test_turns_are_exported_and_what_one_saw_is_shown(felix, run, tmp_path):
    with felix.turn(user="ana", text="How long do parcels take?") as turn:
        seen = turn.context(max_tokens=500).text
    assert turn.context_id in run("agent", "turns", "felix", "--user", "ana").out
    assert run("agent", "saw", "felix", turn.context_id).out == seen + "\n"
    assert "2 turns with 1 user" in run("agent", "export-turns", "felix", tmp_path / "out").out
    assert "track it" in (tmp_path / "out" / "episodic_index.jsonl").read_text()


def test_mistyped_agent_is_an_error_and_not_an_empty_list(felix, run):
    assert "agent_not_found" in run("agent", "inbox", "gerta", status=1).err


def test_stored_text_cannot_command_the_terminal(felix, run):
    felix.working().put("\x1b[2J", "[bold]\x1b]0;title\x07")
    shown = run("agent", "working", "felix").out
    assert "\x1b" not in shown
    assert "[bold]" in shown


def test_exported_tree_verifies_with_no_store_until_it_is_changed(store, felix, run, tmp_path):
    tree, key, nowhere = tmp_path / "tree", tmp_path / "key.pem", tmp_path / "nowhere"
    key.write_text(store.public_key)
    assert run("agent", "export", "felix", tree, "--user", "ana", "--lattice", "--json").json["lattice_hash"]
    assert "intact and signed" in run("agent", "verify", tree, "--public-key", key, "--store", nowhere).out
    (tree / "memory" / "working.json").write_text("{}")
    assert "working_snapshot_invalid" in run("agent", "verify", tree, status=3).out
    assert not nowhere.exists()


def test_open_turn_is_shown_with_the_id_that_resumes_it(felix, run):
    turn = felix.turn(user="ben", text="Is anyone there?")
    shown = run("agent", "open-turns", "felix").out
    assert "ben: Is anyone there?" in shown
    assert turn.context_id in shown
    assert run("agent", "open-turns", "felix", "--user", "ana", "--json").json == []


@pytest.mark.parametrize("view", ["turns", "handoffs"])
def test_a_sentence_stays_on_one_line_of_a_narrow_terminal(felix, run, monkeypatch, view):
    sentence = "The parcel came a week late and soaked"
    felix.write_episode("ana", sentence, "Sorry", interpersonal_atmosphere="tense", active_intent="get a refund for it")
    felix.handoff("greta", reason=sentence, user="ana")
    for name, value in {"TTY_COMPATIBLE": "1", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)
    assert sentence in run("agent", view, "felix", "--user", "ana").out
