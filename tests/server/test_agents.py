import re

import pytest


@pytest.fixture
def felix(api):
    return api("agent:felix", "act_for_users")


def test_a_turn_over_four_requests_keeps_what_it_was_shown(felix, api):
    ana = api("ana")
    memory_id = ana("POST /v1/memories", text="The reunion is in June")["memory_id"]
    started = felix("POST /v1/agent/turns", {"Idempotency-Key": "m1"}, user="ana", text="News on the reunion?")
    assert felix("POST /v1/agent/turns", {"Idempotency-Key": "m1"}, user="ana", text="News on the reunion?") == started
    turn = f"/v1/agent/turns/{started['context_id']}"
    context = felix(f"POST {turn}/context", max_tokens=500)
    assert memory_id in context["memory_ids"]
    assert felix(f"POST {turn}/memories", text="Ana plans the reunion")["space_id"] == "personal:ana"
    assert felix(f"POST {turn}/reply", response="In June", intent="inform") == {"response": "In June"}
    past = felix(f"POST {turn}/commit")
    assert (past["frame_id"], past["incomplete"], past["active_intent"]) == (context["frame_id"], False, "inform")
    assert ana(f"GET /v1/memories/{memory_id}/turns")["items"] == [past]
    assert felix("GET /v1/agent/users/ana/bootstrap")["recent_history"] == [past]
    felix("POST /v1/outcomes", outcome_type="success", frame_id=past["frame_id"])
    assert memory_id in [row["memory_id"] for row in felix("GET /v1/reports/lift")["rows"]]


def test_working_memory_travels_with_a_handoff_that_is_accepted_once(felix, api):
    felix("PUT /v1/agent/working/order", value={"id": 7}, user="ana")
    assert felix.fails("GET /v1/agent/working/order")[0] == 404
    sent = felix("POST /v1/agent/handoffs", to_agent="iris", reason="Billing", user="ana")
    accept, iris = f"POST /v1/agent/handoffs/{sent['handoff_id']}/accept", api("agent:iris", "act_for_users")
    assert api("agent:iris").fails(accept)[0] == 404
    assert iris("GET /v1/agent/inbox")["items"] == [sent]
    iris(accept)
    assert iris.fails(accept) == (409, "handoff_accepted")
    assert iris("GET /v1/agent/working/order", user="ana")["value"] == {"id": 7}


def test_an_agent_with_no_rights_keeps_its_own_state(api):
    felix, iris = api("agent:felix"), api("agent:iris")
    felix("POST /v1/agent/episodic", type="note", payload={"n": 1})
    assert [event["payload"] for event in felix("GET /v1/agent/episodic")["items"]] == [{"n": 1}]
    sent = felix("POST /v1/agent/handoffs", to_agent="iris", reason="Yours")
    assert iris(f"POST /v1/agent/handoffs/{sent['handoff_id']}/accept")["accepted_at"]
    assert api("ana").fails("GET /v1/agent/working") == (403, "not_an_agent")


def test_an_agent_emits_only_its_own_frames(api, clock):
    felix = api("agent:felix")
    entities = [{"entity_id": "planner", "energy": 1.0}]
    frame = {"citizen_id": "felix", "timestamp_ms": int(clock().timestamp() * 1000), "selected_entities": entities}
    felix("POST /v1/emit", topic="wm.emit", payload=frame)
    assert felix.fails("POST /v1/emit", topic="wm.emit", payload=frame | {"citizen_id": "iris"})[0] == 403
    assert felix("GET /v1/reports/co-selection", a="planner", b="critic")["frames_a"] == 1
    report = felix(
        "GET /v1/reports/activation", entity="planner", start="2025-06-01", end="2025-06-02", bucket_size="12h"
    )
    assert [row["activations"] for row in report["rows"]] == [0, 1]


def test_backfill_takes_events_and_never_a_file_name(api, tmp_path):
    (path := tmp_path / "events.jsonl").touch()
    assert api("root", "admin").fails("POST /v1/frames/backfill", events=str(path)) == (400, "invalid_request")


@pytest.mark.parametrize(
    ("log", "field"),
    [("episodic", "events"), ("emotional", "snapshots"), ("behavioral", "snapshots"), ("handoffs", "handoffs")],
)
def test_the_pack_routes_read_by_get_and_by_post(felix, api, store, log, field):
    agent = store.agent("felix")
    for vector in ((9000, 0, 0), (0, 9000, 0)):
        agent.record_emotion(vector)
        agent.handoff("iris", reason="Yours")
    expected = [record.to_dict() for record in getattr(agent, log)(1)]
    path, asked = f"/pack/memory/{log}", {"agent_id": "felix", "limit": 1}
    for answer in (
        felix(f"GET {path}", **asked),
        felix(f"POST {path}", **asked),
        felix.send(f"POST {path}", data=asked).json(),
        api("root", "admin").send(f"POST {path}", params=asked).json(),
    ):
        assert re.fullmatch(r"\d{14}", answer.pop("timestamp"))
        assert answer == {"status": "ok", "agent_id": "felix", field: expected, "count": 1}
    missing = felix.send(f"GET {path}")
    assert (missing.status_code, missing.json()["status"]) == (400, "error")
    assert "agent_id" in missing.json()["message"]


def test_a_limit_counts_only_the_records_that_the_token_may_see(api, store):
    agent, felix = store.agent("felix"), api("agent:felix")
    for number, user in enumerate([None] * 3 + ["ana"] * 20):
        agent.record("note", {"n": number}, user=user)
    assert [event["payload"]["n"] for event in felix("GET /v1/agent/episodic", limit=2)["items"]] == [1, 2]
    assert felix("GET /pack/memory/episodic", agent_id="felix", limit=5)["count"] == 3
    assert "--actor agent:NAME" in api("felix").send("GET /pack/memory/episodic?agent_id=felix").json()["message"]


def test_a_frame_names_its_user_only_to_a_token_that_acts_for_users(felix, api, store):
    frame_id = store.agent("felix").frames.select({"planner": 1.0}, user="ana").frame_id
    for client, user in ((felix, "ana"), (api("agent:felix", "admin"), None)):
        assert client(f"GET /v1/frames/{frame_id}")["user"] == client("GET /v1/frames")["items"][0]["user"] == user
