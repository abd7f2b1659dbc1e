import sys
from contextlib import suppress
from itertools import count

import pytest

import memvouch
from memvouch.exchange.falkordb import GraphExport, export_to_falkordb
from memvouch.exchange.falkordb import export as graph_export
from memvouch.exchange.falkordb.connection import Graph
from tests.support.falkordb import falkordb_server
from tests.support.redis import redis_server
from tests.support.servers import free_port


@pytest.fixture
def location(folder):
    return str(folder)


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


@pytest.fixture
def export(store, url, client):
    yield lambda graph="memvouch", **options: export_to_falkordb(store, url, graph, **options)
    for name in set(client.list_graphs()) - {"questions"}:
        client.select_graph(name).delete()


@pytest.fixture
def rows(client):
    return lambda query, graph="memvouch": client.select_graph(graph).query(query).result_set


@pytest.fixture
def contents(rows):
    """All of a graph, without its internal ids."""

    def contents(graph="memvouch"):
        nodes = rows("MATCH (n) RETURN labels(n), properties(n)", graph)
        edges = rows("MATCH (a)-[r]->(b) RETURN a.frame_id, type(r), coalesce(b.name, b.key), properties(r)", graph)
        return sorted(repr([*row[:-1], sorted(row[-1].items())]) for row in nodes + edges)

    return contents


def test_a_frame_becomes_nodes_and_edges(felix, clock, export, rows):
    frame = felix.frames.select({"a": 0.9, "b": 1e-7}, stimulus_id="s1", channel="chat", budget=1e22).frame_id
    clock.advance(minutes=3)
    felix.outcome("success", frame_id=frame, kind="incident.resolved", outcome_id="o1")

    assert export() == GraphExport(frames_added=1, outcomes_added=1)
    assert rows("MATCH (f:Frame) RETURN f.frame_id, f.citizen_id, f.budget_allocated, f.archived_at") == [
        [frame, "felix", 1e22, None]
    ]
    selected = rows("MATCH (:Frame)-[s:SELECTED]->(e:SubEntity) RETURN e.name, s.rank, s.energy ORDER BY s.rank")
    assert selected == [["a", 1, 0.9], ["b", 2, 1e-7]]
    assert rows("MATCH (:Frame)-[:TRIGGERED_BY]->(s:Stimulus) RETURN s.stimulus_id, s.channel") == [["s1", "chat"]]
    assert rows("MATCH (:Frame)-[l:LED_TO]->(o:Outcome) RETURN l.latency_ms, l.confidence, o.type, o.outcome_id") == [
        [180_000, 1.0, "incident.resolved", "o1"]
    ]
    indexed = dict(rows("CALL db.indexes() YIELD label, properties"))
    assert set(indexed) == {"Frame", "SELECTED", "SubEntity", "Stimulus", "Outcome"}
    assert {"citizen_id", "timestamp_ms"} <= set(indexed["Frame"])
    assert export() == GraphExport()


def test_only_the_window_and_the_actors_are_added(felix, ana, export, rows):
    frames = [felix.frames.select({"a": 1}, at=f"2025-05-2{day}").frame_id for day in range(4)]
    ana.frames.select({"hers": 1}, at="2025-05-21")
    felix.outcome("success", frame_id=frames[1], outcome_id="late")
    felix.outcome("success", frame_id=frames[0], outcome_id="of another frame")

    export(actors=["agent:felix"], since="2025-05-21", until="2025-05-23")
    assert rows("MATCH (f:Frame) RETURN f.frame_id ORDER BY f.timestamp_ms") == [[frames[1]], [frames[2]]]
    assert rows("MATCH (o:Outcome) RETURN o.outcome_id") == [["late"]]


def test_archival_and_deletion_follow(open_store, felix, clock, export, rows):
    for days in (60, 20, 20):
        felix.outcome("success", frame_id=felix.frames.select({"a": 2, f"{clock.now:%b}": 1}).frame_id)
        clock.advance(days=days)
    export()
    open_store(embedder="none", config={"frames": {"cold_after_days": 90}}).maintain()

    assert export() == GraphExport(frames_updated=1, frames_removed=1, outcomes_removed=1)
    assert rows(
        "MATCH (f:Frame)-[s]->(:SubEntity {name: 'a'}) "
        "RETURN type(s), f.archived_at IS NULL, f.selections_snapshot ORDER BY f.timestamp_ms"
    ) == [["WAS_SELECTED", False, ["a", "Jul"]], ["SELECTED", True, None]]
    assert rows("MATCH (e:SubEntity) RETURN e.name ORDER BY e.name") == [["Aug"], ["Jul"], ["a"]]


def test_any_export_carries_every_erasure(store, ana, felix, export, contents):
    secret, kept = (ana.remember(text).memory_id for text in ("Tea with Zed", "Tea at five"))
    ana.outcome("success", frame_id=ana.recall("tea").frame_id, attributed_entities=[secret])
    felix.outcome("failure", frame_id=felix.frames.select({"grudge": 1}, user="ben", stimulus_id="row").frame_id)
    store.agent("retired").frames.select({"relic": 1})
    traces = [secret, "'ben'", "grudge", "'row'", "failure", "retired", "relic"]
    export()
    assert [trace for trace in traces if trace not in str(contents())] == []

    ana.forget(secret)
    store.forget_actor("ben")
    store.forget_actor("agent:retired")
    export(actors=[], since="2030-01-01")
    assert [trace for trace in [*traces, kept] if trace in str(contents())] == [kept]


def test_an_export_stopped_anywhere_is_finished_by_the_next(store, felix, clock, export, contents, monkeypatch):
    monkeypatch.setattr(graph_export, "_PAGE", 2)
    write = Graph.run

    for stop_at in count():
        frames = [felix.frames.select({f"e{n}": 1}, user=f"u{stop_at}" if n % 2 else None) for n in range(3)]
        for earlier in felix.frames.history(limit=3):
            felix.outcome("success", frame_id=earlier.frame_id)
        if stop_at:
            store.forget_actor(f"u{stop_at - 1}")
        clock.advance(seconds=1)
        writes = count()

        def stopping(graph, query, *, left=writes, stop_at=stop_at, **parameters):
            if "INDEX" not in query and next(left) == stop_at:
                raise KeyboardInterrupt
            write(graph, query, **parameters)

        finished = None
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Graph, "run", stopping)
            finished = export()
        export()
        export(f"fresh{stop_at}")
        assert contents() == contents(f"fresh{stop_at}")
        assert frames[0].frame_id in str(contents())
        if finished:
            break
    assert stop_at > 3


@pytest.mark.parametrize(
    "name", ['"}) DETACH DELETE n //', "back\\", " padded\x01 ", "a\nb\r\t'`$rows", "nul\0led", "東京 🍵", "\\u0041"]
)
def test_names_stay_names(store, export, rows, name):
    agent = store.agent(name)
    frame = agent.frames.select({name: 1}, channel=name, stimulus_id=name).frame_id
    agent.outcome("success", frame_id=frame, kind=name, outcome_id=name)
    export()
    assert rows(
        "MATCH (e:SubEntity)<--(f:Frame)-->(s:Stimulus), (f)-->(o:Outcome) "
        "RETURN e.name, f.citizen_id, s.channel, s.stimulus_id, o.type, o.outcome_id"
    ) == [[name.replace("\0", "␀")] * 6]
    assert export() == GraphExport()
    store.forget_actor(agent.id)
    assert export() == GraphExport(frames_removed=1, outcomes_removed=1)


def test_a_graph_with_other_data_is_left_alone(felix, url, export, rows, contents):
    rows("CREATE (:Frame {actor_id: 'theirs'})", "theirs")
    felix.frames.select({"a": 1})
    export()
    with memvouch.open(":memory:", embedder="none") as other:
        for graph in ("theirs", "memvouch"):
            before = contents(graph)
            with pytest.raises(memvouch.Conflict, match="graph_in_use"):
                export_to_falkordb(other, url, graph)
            assert contents(graph) == before


def refusal(store, url, **options):
    with pytest.raises(memvouch.MemvouchError) as caught:
        export_to_falkordb(store, url, **options)
    assert "swordfish" not in str(caught.value)
    return caught.value.code


def test_what_cannot_be_done_is_named(store, url, monkeypatch):
    assert refusal(store, "swordfish") == refusal(store, "falkor://127.0.0.1:swordfish") == "invalid_url"
    assert refusal(store, f"falkor://:swordfish@127.0.0.1:{free_port()}") == "falkordb_unreachable"
    assert refusal(store, url, graph="a\nb") == "invalid_graph"
    assert refusal(store, url, since="2025-02-01", until="2025-01-01") == "invalid_window"
    with redis_server() as plain:
        assert refusal(store, plain) == "not_falkordb"
    monkeypatch.setitem(sys.modules, "falkordb", None)
    assert refusal(store, url) == "missing_extra"


def test_a_password_goes_in_the_url(store):
    with falkordb_server("--requirepass", "right") as url:
        assert refusal(store, url) == refusal(store, url.replace("//", "//:swordfish@")) == "falkordb_denied"
        assert export_to_falkordb(store, url.replace("//", "//:right@")) == GraphExport()


def test_a_user_needs_no_admin_rights_and_is_told_which_it_lacks(store, felix, url, client, export):
    felix.frames.select({"a": 0.9}, stimulus_id="s1", channel="chat", budget=1)
    client.execute_command("ACL", "SETUSER", "exporter", "on", ">right", "~own", "+info", "+graph.query")
    url = url.replace("//", "//exporter:right@")
    assert export_to_falkordb(store, url, "own") == GraphExport(frames_added=1)
    with pytest.raises(memvouch.Denied, match=r"GRAPH\.QUERY on the graph's key"):
        export_to_falkordb(store, url, "another")
