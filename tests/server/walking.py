"""A request for every route of the application, so that a new route is tested without being listed."""

import re
from functools import cache
from urllib.parse import quote

from memvouch.api.operations import OPERATIONS
from memvouch.server import operator
from memvouch.server.openapi import openapi_document
from tests.server.clients import OPERATOR_SECRET, Client

PRIVATE = "zanzibar"  # In all that ana has stored, and in no request.
# The dashboard has sessions, and a walk of its own.
DASHBOARD = {"/", "/sign-in", "/dashboard", "/dashboard/sign-out", "/dashboard/upload", "/dashboard/{page:path}"}
OPEN = {"/healthz", "/openapi.json", *DASHBOARD}


@cache
def the_document():
    return openapi_document(OPERATIONS, operator.OPERATIONS)


def entitled(client, path):
    """Returns the client, or the operator if no tenant's token reaches the path."""
    return Client(client.http, OPERATOR_SECRET) if operator.PATHS.fullmatch(path) else client


def furnish(store):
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
    felix.frames.select({"planner": 1.0}, user=f"{PRIVATE}-friend")
    store.flush()
    return {
        **dict.fromkeys(("query", "text", "key", "response", "reason", "type", "tendency", "name", "sink"), "trip"),
        "messages": [{"role": "user", "content": "trip"}],
        **dict.fromkeys(("a", "b", "entity", "value", "topic", "to_agent"), "trip"),
        **{name: {} for name in ("profile", "payload", "receipt", "candidates", "metadata", "versions")},
        **{name: [] for name in ("items", "episodes", "events", "request_ids")},
        "keys": ["trip"],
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
        "seq": 1,
        "episode_hash": "trip",
        "secret": "trip",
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
    for method, path, values, required, optional in operations(http, ids):
        named = optional & {"user", "memory_id", "frame_id"}
        for names in [required, required | named] if named else [required]:
            yield route_of(method, path, values), {name: values[name] for name in names}


def route_of(method, path, values):
    return f"{method} " + re.sub(r"{(\w+)}", lambda name: quote(values[name[1]], safe=""), path)


def operations(http, ids):
    """Deletions come last, so that the others find what they name."""
    document = the_document()
    assert {route.path for route in http.app.routes} - {"/mcp", "/openapi.json", *DASHBOARD} <= set(document["paths"])
    found = [(method.upper(), path, each) for path, item in document["paths"].items() for method, each in item.items()]
    for method, path, operation in sorted(found, key=lambda each: each[0] == "DELETE"):
        if path in OPEN:
            continue
        values = ids | {"id": "shared:home" if "spaces" in path else "ana"}
        values |= {"actor": {"person_id": "ana"}} if path == "/v1/write" else {}
        required, optional = arguments_of(operation, document)
        yield method, path, values, required | (optional & {"agent_id", "seconds"}), optional - {"seconds"}


def arguments_of(operation, document):
    query = [each for each in operation.get("parameters", ()) if each.get("in") == "query"]
    names, required = {each["name"] for each in query}, {each["name"] for each in query if each["required"]}
    if body := operation.get("requestBody"):
        schema = document["components"]["schemas"][body["content"]["application/json"]["schema"]["$ref"].split("/")[-1]]
        names, required = set(schema["properties"]), set(schema["required"])
    return required, names - required
