from tests.server.walking import furnish, requests

# These put the same value in place again, which the ledger notes.
SET_AGAIN = ("/reply", "/context", "/policy")


def test_a_retry_with_an_idempotency_key_writes_nothing_on_any_route(api, store):
    ids = furnish(store) | {"memory_id": store.agent("felix").remember("Mine").memory_id, "items": [{"text": "Tea"}]}
    felix, retried = api("agent:felix", "admin", "act_for_users"), 0
    for number, (route, arguments) in enumerate(requests(felix.http, ids)):
        if route.startswith("GET") or route.endswith(SET_AGAIN):
            continue
        request = route, {"Idempotency-Key": f"key-{number}"}, arguments
        if felix.send_arguments(*request).is_success:
            written = store.checkpoint().seq
            felix.send_arguments(*request)
            assert store.checkpoint().seq == written, route
            retried += 1
    assert retried > 20


def test_forgetting_by_filter_refuses_the_key_because_a_retry_would_erase_more(api):
    assert api("ana").fails("POST /v1/forget", {"Idempotency-Key": "k"}, where={}) == (400, "idempotency_unsupported")
