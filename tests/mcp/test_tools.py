import json
import re
from datetime import datetime, timedelta

import jsonschema
import pytest
from mcp import MCPError

import memvouch
from tests.mcp.clients import FORMATS

MEMORY_TOOLS = {"remember", "recall", "context", "profile", "list_memories", "update", "forget", "outcome"}


def test_a_person_is_not_offered_an_agents_tools(session):
    ana = session("ana")
    assert set(ana.tools) == MEMORY_TOOLS
    assert ana.refusal("inbox").startswith("[not_an_agent]")


def test_a_hit_that_was_probably_replaced_names_its_successor(session):
    ana = session("ana")
    old, new = (ana("remember", text=text)["memory_id"] for text in ("I live in Ghent", "I moved to Leeds"))
    hits = ana("recall", query="Where do I live?")["hits"]
    assert [(hit["memory_id"], hit.get("outdated_by")) for hit in hits] == [(new, None), (old, new)]


def test_every_tool_and_argument_is_described_in_a_plain_schema(session):
    for tool in session("agent:felix", acts_for_users=True).tools.values():
        assert tool.title
        assert len(tool.description) > 40
        for schema in (tool.input_schema, tool.output_schema):
            jsonschema.Draft202012Validator.check_schema(schema)
            assert schema["type"] == "object"
            assert "$ref" not in json.dumps(schema)
        assert all(argument["description"] for argument in tool.input_schema["properties"].values())
        assert "null" not in json.dumps(tool.input_schema)


def test_the_hints_tell_what_reads_and_what_destroys(session, store):
    felix = session("agent:felix")
    reading = {name for name, tool in felix.tools.items() if tool.annotations.read_only_hint}
    destroying = {name for name, tool in felix.tools.items() if tool.annotations.destructive_hint}
    assert reading == {"recall", "context", "profile", "list_memories", "working_read", "inbox"}
    assert destroying == {"forget", "working_put", "working_delete", "accept_handoff"}

    felix("remember", text="The build takes ten minutes")
    episodes = store.status().episodes
    for name in reading:
        felix(name, **dict.fromkeys(felix.tools[name].input_schema["required"], "build"))
    assert store.status().episodes == episodes


@pytest.mark.parametrize("name", ["actor", "user_id", "tenant", "user"])
def test_no_argument_names_the_actor(session, store, name):
    ana = session("ana")
    assert name in ana.refusal("remember", text="Ben likes jazz", **{name: "ben"})
    assert store.actors() == []


def test_another_actors_memory_is_out_of_reach(session, ben):
    theirs = ben.remember("Ben likes jazz").memory_id
    ana = session("ana")
    assert ana.recalled("jazz") == []
    assert ana.refusal("forget", memory_id=theirs) == ana.refusal("forget", memory_id="0" * 24)
    assert ana.refusal("remember", text="Ben hates jazz", space="personal:ben").startswith("[access_denied]")
    assert [memory.text for memory in ben.memories()] == ["Ben likes jazz"]


def test_a_list_or_an_object_sent_as_json_text_is_accepted(session, ana):
    client = session("ana")
    saved = client("remember", text="Ben runs the rota", metadata='{"n": 3}', about='["ben", "cy"]', pinned="true")
    memory = ana.get(saved["memory_id"])
    assert (memory.metadata, memory.about, memory.pinned) == ({"n": 3}, ("ben", "cy"), True)
    assert client.recalled("rota", where='{"n": {"gte": 3}}', limit="1") == ["Ben runs the rota"]
    assert client.recalled("rota", where='{"n": {"gte": 4}}') == []


def test_text_that_looks_like_json_stays_text(session):
    felix = session("agent:felix")
    for text in ('["a", "b"]', '{"a": 1}', "null", "42", "true"):
        assert felix("remember", text=text, key=text)["text"] == text
        assert felix("forget", key=text)["count"] == 1
        assert felix("working_put", key="note", value=text)["value"] == text


def test_a_null_is_an_argument_left_out_and_a_lone_string_is_a_list_of_one(session, ana):
    saved = session("ana")("remember", text="Ben runs the rota", about="ben", derived_from=None, pinned=None, key=None)
    assert ana.get(saved["memory_id"]).about == ("ben",)


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("remember", {}, "`text`"),
        ("remember", {"text": None}, "$.text"),
        ("remember", {"text": "x", "metadata": "{broken"}, "$.metadata"),
        ("remember", {"text": "x", "about": '["ben"'}, "$.about"),
        ("remember", {"text": "x", "at": "soon"}, "[invalid_time]"),
        ("remember", {"text": "x", "ttl": "a while"}, "ttl"),
        ("recall", {"query": "x", "limit": 0}, "$.limit"),
        ("recall", {"query": "x", "where": {"n": {"near": 1}}}, "operator"),
        ("forget", {}, "[invalid_selector]"),
        ("outcome", {"outcome_type": "great"}, "$.outcome_type"),
    ],
)
def test_bad_input_is_a_result_that_says_what_is_wrong(session, ana, tool, arguments, expected):
    assert expected in session("ana").refusal(tool, **arguments)
    assert list(ana.memories()) == []


def test_an_unknown_tool_is_a_protocol_error(session):
    with pytest.raises(MCPError, match="no such tool"):
        session("ana").send("memorize", text="x")


def test_a_bug_shows_no_content(session, monkeypatch, caplog):
    def fail(self, text, **arguments):
        raise RuntimeError(text)

    monkeypatch.setattr(memvouch.Actor, "remember", fail)
    refusal = session("ana").refusal("remember", text="The safe is behind the painting")
    assert "RuntimeError" in refusal
    assert "RuntimeError" in caplog.text
    assert "painting" not in refusal + caplog.text


def test_times_carry_the_writers_offset_and_one_without_would_fail_the_schema(session):
    ana = session("ana")
    ana("remember", text="Moved to Pune", at="2021-03-04T10:00:00+05:30")
    ana("remember", text="Moved to Leeds", at="2020-01-02")
    found = ana("recall", query="moved")
    offsets = {hit["text"]: datetime.fromisoformat(hit["at"]).utcoffset() for hit in found["hits"]}
    assert offsets == {"Moved to Pune": timedelta(hours=5, minutes=30), "Moved to Leeds": timedelta()}

    found["hits"][0]["at"] = "2020-01-02T00:00:00"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(found, ana.tools["recall"].output_schema, format_checker=FORMATS)


def test_recall_can_look_back_and_a_ttl_runs_out(session, ana):
    client = session("ana")
    client("remember", text="I work at Acme", key="job", at="2020-01-01")
    client("remember", text="I work at Birch", key="job", at="2020-04-01")
    assert client.recalled("work") == ["I work at Birch"]
    assert client.recalled("work", as_of="2020-02-01") == ["I work at Acme"]
    assert client.recalled("work", until="2020-02-01") == client.recalled("work", since="2020-05-01") == []
    brief = ana.get(client("remember", text="The lift is out", ttl="12h")["memory_id"])
    assert brief.expires_at - brief.recorded_at == timedelta(hours=12)


def test_an_outcome_is_linked_to_the_recall_that_it_names(session, ana):
    client = session("ana")
    client("remember", text="Run the linter first")
    frame_id = client("recall", query="linter")["frame_id"]
    client("outcome", outcome_type="failure", frame_id=frame_id, kind="tests")
    assert [(link.outcome_type, link.kind) for link in ana.frames.get(frame_id).outcomes] == [("failure", "tests")]


def test_a_stale_write_to_working_memory_is_a_conflict(session):
    felix = session("agent:felix")
    felix("working_put", key="plan", value="first", if_version=0)
    felix.refusal("working_put", key="plan", value="second", if_version=0)
    felix.refusal("working_delete", key="plan", if_version=7)
    assert [entry["value"] for entry in felix("working_read")["entries"]] == ["first"]


def test_an_agent_reaches_its_users_records_only_with_the_right(session, store):
    store.agent("felix").working("ana").put("plan", "Ana's plan")
    sent = store.agent("iris").handoff("felix", reason="Ana's refund", user="ana")
    plain, trusted = session("agent:felix"), session("agent:felix", acts_for_users=True)

    assert not any("user" in tool.input_schema["properties"] for tool in plain.tools.values())
    for tool, arguments in {
        "working_read": {},
        "working_put": {"key": "plan", "value": "mine"},
        "working_delete": {"key": "plan"},
        "handoff": {"to_agent": "iris", "reason": "Back to you"},
    }.items():
        assert plain.refusal(tool, user="ana", **arguments).startswith("[access_denied]")
    assert (plain("working_read"), plain("inbox"), plain.recalled("plan")) == ({"entries": []}, {"handoffs": []}, [])
    unknown = plain.refusal("accept_handoff", handoff_id="0" * 24)
    assert plain.refusal("accept_handoff", handoff_id=sent.handoff_id) == unknown

    assert trusted("working_read", user="ana")["entries"][0]["value"] == "Ana's plan"
    assert [waiting["user"] for waiting in trusted("inbox")["handoffs"]] == ["ana"]
    assert trusted("accept_handoff", handoff_id=sent.handoff_id)["reason"] == "Ana's refund"


def test_the_manual_has_a_row_for_every_tool_with_its_arguments(session, request):
    page = (request.config.rootpath / "docs" / "tools.md").read_text(encoding="utf-8")
    for name, tool in session("agent:felix").tools.items():
        [row] = [line for line in page.splitlines() if line.startswith(f"| `{name}` |")]
        assert re.findall(r"`(\w+)`", row.split("|")[2]) == list(tool.input_schema["properties"])
