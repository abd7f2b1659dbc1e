import math

import pytest

import memvouch
from memvouch import InvalidInput
from tests.agents.helpers import CARD, fails_with, held_of, talk


def axes(snapshots):
    return [(snapshot.r, snapshot.g, snapshot.b) for snapshot in snapshots]


def test_records_keep_their_fields_across_a_restart(store, felix, configured):
    felix.record("interaction", {"user_input": "hello"})
    felix.record_emotion((9999, 0, 0))
    store.close()
    felix = configured().agent("felix")
    common = {"agent_id": "felix", "timestamp": "20250601120000", "user": None}
    assert felix.episodic()[0].to_dict() == {**common, "type": "interaction", "payload": {"user_input": "hello"}}
    assert [snapshot.to_dict() for snapshot in felix.emotional()] == [
        {**common, "r": 9999, "g": 0, "b": 0, "normalized": {"r": 1, "g": 0, "b": 0}, "intensity": 1}
    ]
    assert [snapshot.to_dict() for snapshot in felix.behavioral()] == [
        {**common, "tendency": "supportive", "intensity": 1, "last_update": "20250601120000"}
    ]


def test_caps_bound_the_default_views_and_a_limit_reaches_the_archive(felix, greta):
    for number in range(103):
        felix.record("custom", {"n": number})
    for number in range(52):
        greta.record_emotion((number, 0, 0))
        greta.record_behavior("neutral", number / 100)
    assert [event.payload["n"] for event in felix.episodic()] == list(range(3, 103))
    assert [event.payload["n"] for event in felix.episodic(2)] == [101, 102]
    assert (len(felix.episodic(1000)), felix.episodic(0)) == (103, [])
    assert [snapshot.r for snapshot in greta.emotional()] == list(range(2, 52))
    assert [snapshot.intensity for snapshot in greta.behavioral()] == [number / 100 for number in range(2, 52)]


def test_period_selects_by_time_and_order_comes_from_the_ledger(felix, clock):
    for name, days in (("first", 0), ("second", 2), ("third", -1)):
        clock.advance(days=days)
        felix.record(name)
    assert [event.type for event in felix.episodic()] == ["first", "second", "third"]
    assert [event.type for event in felix.episodic(since="2025-06-02T12:00", until="2025-06-03T12:00")] == ["third"]


def test_request_always_takes_a_snapshot_but_only_a_change_is_an_event(felix):
    for vector in ((6000, 0, 0), (6000, 0, 0), (0, 6000, 0)):
        felix.record_emotion(vector)
    assert len(felix.emotional()) == 3
    assert [snapshot.tendency for snapshot in felix.behavioral()] == ["supportive", "analytical"]
    assert [(event.type, event.payload["to"]) for event in felix.episodic()] == [
        ("emotion_change", {"r": 6000, "g": 0, "b": 0}),
        ("behavior_change", "supportive"),
        ("emotion_change", {"r": 0, "g": 6000, "b": 0}),
        ("behavior_change", "analytical"),
    ]


def test_turn_takes_a_snapshot_when_first_when_moved_and_when_the_tendency_changes(felix):
    for r in (3900, 4500, 4899, 4900, 5000, 5100):  # 4900 is 0.1 from 3900, and 5000 is over 0.5.
        talk(felix, "ana", emotion=(r, 0, 0))
    assert [snapshot.r for snapshot in felix.emotional()] == [3900, 4900, 5000]
    assert [snapshot.tendency for snapshot in felix.behavioral()] == ["neutral", "supportive"]


def test_maintain_takes_interval_snapshots_once_they_are_due(configured, clock):
    store = configured(snapshot_interval_minutes=60)
    felix = store.agent("felix")
    felix.record_emotion((0, 0, 7000))
    store.agent("unfeeling").record("custom")
    taken = []
    for minutes in (59, 1, 0):
        clock.advance(minutes=minutes)
        taken.append(store.maintain().done["interval_snapshots"])
    assert taken == [0, 1, 0]
    assert axes(felix.emotional()) == [(0, 0, 7000)] * 2
    newest = felix.behavioral()[-1]
    assert (newest.tendency, newest.last_update, newest.timestamp) == ("protective", "20250601120000", "20250601130000")


def test_one_users_records_are_hidden_from_another_and_go_with_them(store, felix):
    felix.record("own")
    felix.record("anas", user="ana")
    felix.record("bens", user="ben")
    felix.record_emotion((0, 0, 9000), user="ana")
    assert [event.type for event in felix.episodic(user="ben")] == ["own", "bens"]
    assert (felix.emotional(user="ben"), felix.behavioral(user="ben")) == ([], [])
    assert [(event.type, event.user) for event in felix.episodic()[:2]] == [("own", None), ("anas", "ana")]
    store.forget_actor("ana")
    assert ([event.type for event in felix.episodic()], felix.emotional()) == (["own", "bens"], [])


def test_forgetting_an_agent_clears_its_state_from_its_users_spaces(store, felix, greta):
    for agent, word in ((felix, "felix-note"), (greta, "greta-note")):
        agent.working("ana").put("k", word)
        agent.record("custom", {"note": word}, user="ana")
    store.forget_actor("agent:felix")
    assert "felix" not in held_of(store, "ana")
    assert (felix.working("ana").put("k", 1).version, greta.working("ana").get("k")) == (1, "greta-note")
    assert store.verify().ok


def test_every_string_of_a_record_is_redacted(store, felix):
    felix.record(f"paid {CARD}", {"items": [{f"key {CARD}": CARD}]})
    felix.record_behavior(f"quoting {CARD}", 1)
    assert len(felix.episodic()) == 2
    assert "4111 1111" not in held_of(store, "agent:felix")


def test_retention_erases_old_records_and_finished_handoffs_but_not_waiting_ones(configured, clock):
    store = configured(retention_days=30)
    felix, greta = store.agent("felix"), store.agent("greta")
    felix.record("old")
    greta.accept(felix.handoff("greta", reason="finished").handoff_id)
    felix.handoff("greta", reason="waiting")
    clock.advance(days=29)
    felix.record("recent")
    assert store.maintain().done["agent_records"] == 0
    clock.advance(days=1)
    store.maintain()
    assert ([event.type for event in felix.episodic()], felix.emotional()) == (["recent"], [])
    assert [handoff.reason for handoff in felix.handoffs() + greta.inbox()] == ["waiting", "waiting"]
    assert store.verify().ok


def test_every_number_is_validated(store, felix):
    for intensity in (-0.1, 1.8, math.nan, math.inf, "1", True, None):
        with fails_with("invalid_number", InvalidInput):
            felix.record_behavior("neutral", intensity)
    for read in (felix.episodic, felix.emotional, felix.behavioral, felix.handoffs):
        for limit in (-1, 1.5, "3", True):
            with fails_with("invalid_number"):
                read(limit)
    assert store.status().episodes == 0


@pytest.mark.parametrize(
    "agents",
    [
        {"working": {"capacity": 0}},
        {"caps": {"episodic": -1}},
        {"decay": {"erase_below": 1}},
        {"retention_days": math.nan},
    ],
)
def test_unusable_setting_is_refused(tmp_path, agents):
    with fails_with("memory_config_invalid"):
        memvouch.open(tmp_path / "store", config={"agents": agents})
