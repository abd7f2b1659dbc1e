"""Every route of the application, called with the ids of someone else's things."""

import re
from urllib.parse import quote

import pytest

from tests.server.clients import Client

PRIVATE = "zanzibar"  # In all that ana has stored, and in no request.
OPEN = {"/healthz", "/openapi.json"}
EVERY_RIGHT = ("admin", "act_for_users")


@pytest.fixture
def ids(store):
    """Stores ana's things, and gives a value for every argument that a route requires."""
    ana, felix = store.actor("ana"), store.agent("felix")
    store.spaces.create("shared:home", ["ana", f"{PRIVATE}-friend"])
    saved = ana.remember(f"The trip goes to {PRIVATE}", key="trip")
    ana.remember(f"The trip home from {PRIVATE}", space="shared:home")
    frame = ana.frames.select({PRIVATE: 1.0})
    ana.outcome("success", frame_id=frame.frame_id, outcome_id="booked", kind=PRIVATE)
    felix.write_episode("ana", f"A trip to {PRIVATE}?", f"Yes, {PRIVATE}")
    felix.set_user_profile("ana", {"likes": PRIVATE})
    felix.working("ana").put("trip", PRIVATE)
    felix.record("note", {"about": PRIVATE}, user="ana")
    felix.record_behavior(PRIVATE, 1, user="ana")
    handoff = store.agent("iris").handoff("felix", reason=PRIVATE, user="ana")
    turn = felix.turn(user="ana", text=f"More on the trip to {PRIVATE}")
    store.flush()
    return {
        **dict.fromkeys(("query", "text", "key", "response", "reason", "type", "tendency", "name", "sink"), "trip"),
        **dict.fromkeys(("a", "b", "entity", "value", "topic", "to_agent"), "trip"),
        **{name: {} for name in ("profile", "payload", "receipt", "candidates")},
        **{name: [] for name in ("items", "episodes", "events")},
        "memory_id": saved.memory_id,
        "context_id": turn.context_id,
        "frame_id": frame.frame_id,
        "handoff_id": handoff.handoff_id,
        "token_id": store.tokens.create("ana", label=PRIVATE).token_id,
        "outcome_id": "booked",
        "outcome_type": "success",
        "user": "ana",
        "actor": "ana",
        "agent_id": "felix",
        "max_tokens": 500,
        "intensity": 1,
        "vector": [1, 2, 3],
        "seconds": 0,
        "start": "2025-06-01",
        "end": "2025-06-02",
        "stage_data": {"stage": 2},
        "write_intent": {"content": "trip"},
    }


def requests(http, ids):
    """Each operation with its required arguments, and again with the optional ones that name something."""
    document = http.get("/openapi.json").json()
    assert {route.path for route in http.app.routes} - {"/mcp", "/openapi.json"} <= set(document["paths"])
    operations = [
        (method.upper(), path, each) for path, item in document["paths"].items() for method, each in item.items()
    ]
    for method, path, operation in sorted(operations, key=lambda each: each[0] == "DELETE"):
        if path in OPEN:
            continue
        values = ids | {"id": "shared:home" if "spaces" in path else "ana"}
        values |= {"actor": {"person_id": "ana"}} if path == "/v1/write" else {}
        route = f"{method} " + re.sub(r"{(\w+)}", lambda name: quote(values[name[1]], safe=""), path)  # noqa: B023
        required, optional = arguments_of(operation, document)
        named = optional & {"user", "memory_id", "frame_id"}
        for names in [required, required | named] if named else [required]:
            yield route, {name: values[name] for name in names | (optional & {"agent_id", "seconds"})}


def arguments_of(operation, document):
    query = [each for each in operation.get("parameters", ()) if each.get("in") == "query"]
    names, required = {each["name"] for each in query}, {each["name"] for each in query if each["required"]}
    if body := operation.get("requestBody"):
        schema = document["components"]["schemas"][body["content"]["application/json"]["schema"]["$ref"].split("/")[-1]]
        names, required = set(schema["properties"]), set(schema["required"])
    return required, names - required


def walk(client, ids, only=""):
    for route, arguments in requests(client.http, ids):
        if route.startswith(only):
            yield route, client.send_arguments(route, None, arguments)


def holdings(store):
    return [
        store.export_actor("ana").to_dict() | {"exported_at": None},
        store.spaces.get("shared:home"),
        store.tokens.list("ana"),
    ]


@pytest.mark.parametrize("secret", ["", "mv_ZGVmYXVsdA_" + "0" * 64, "mv_bm9ib2R5_" + "0" * 64])
def test_without_a_good_token_every_route_answers_401(http, store, ids, secret):
    answers = [response for _, response in walk(Client(http, secret or "none"), ids)]
    if not secret:
        paths = [re.sub(r"{\w+}", "x", route.path) for route in http.app.routes if route.path not in OPEN]
        answers = [http.request(method, path) for path in [*paths, "/unknown"] for method in ("GET", "POST", "DELETE")]
    assert len(answers) > 100
    assert {(answer.status_code, answer.headers["www-authenticate"]) for answer in answers} == {(401, "Bearer")}
    assert store.tenants() == ["default"]


@pytest.mark.parametrize(
    ("actor", "rights", "tenant"),
    [
        ("ben", (), None),
        ("agent:other", (), None),
        ("agent:felix", (), None),
        ("ana", EVERY_RIGHT, "elsewhere"),
        ("agent:felix", EVERY_RIGHT, "elsewhere"),
    ],
)
def test_no_route_shows_or_changes_what_is_someone_elses(api, store, ids, actor, rights, tenant):
    before, client, statuses = holdings(store), api(actor, *rights, tenant=tenant), set()
    for route, response in walk(client, ids):
        assert PRIVATE not in response.text, route
        assert response.status_code < 500, route
        statuses.add(response.status_code)
        if response.status_code == 401:  # It has just forgotten its own actor.
            client.secret = api(actor, *rights, tenant=tenant).secret
    assert 200 in statuses
    assert holdings(store) == before


def test_the_walk_reaches_what_it_looks_for_when_the_token_is_the_owners(api, ids):
    answers = [each for actor in ("ana", "agent:felix") for each in walk(api(actor, *EVERY_RIGHT), ids, only="GET")]
    assert len({route for route, response in answers if PRIVATE in response.text}) >= 20
    assert [route for route, response in answers if response.status_code == 400] == []


@pytest.mark.parametrize(("right", "other"), [EVERY_RIGHT, EVERY_RIGHT[::-1]])
def test_neither_right_implies_the_other(api, ids, right, other):
    paths = {"admin": r"/v1/(spaces|actors|tokens|events|sinks|dead|verify|checkpoint|status|maintain|rebuild|signing)"}
    needing = re.compile(paths.get(right, r"/v1/agent/(turns|users)"))
    client, refused = api("agent:felix", other), []
    for route, arguments in requests(client.http, ids):
        if needing.search(route) or (right == "act_for_users" and "user" in arguments):
            refused.append(client.fails(route, **arguments))
    assert len(refused) > 20
    assert set(refused) == {(403, "right_required")}


def test_another_actors_things_look_like_things_that_do_not_exist(api, ids):
    made_up = {name: ids[name][:-1] + "01"[ids[name][-1] == "0"] for name in ("memory_id", "context_id", "handoff_id")}
    compared = 0
    for client in (api("ben"), api("agent:other", "act_for_users")):
        pairs = zip(requests(client.http, ids), requests(client.http, ids | made_up), strict=True)
        for real, unreal in pairs:
            if real != unreal:
                answers = [client.send_arguments(route, None, arguments) for route, arguments in (real, unreal)]
                assert len({(answer.status_code, answer.text) for answer in answers}) == 1, real
                compared += 1
    assert compared > 30
