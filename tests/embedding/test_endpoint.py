import json
import threading
import time
import traceback
from email.utils import formatdate

import numpy as np
import pytest

import memvouch
from memvouch._util import http
from memvouch.embedding import EmbedderSettings, load_model
from memvouch.embedding import model as failure
from memvouch.types.errors import InvalidInput, Unavailable

SECRET = "my diagnosis"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(http, "sleep", waits.append)
    return waits


def by_length(request):
    """Gives a text the vector (its length, 1), and lists the last text first."""
    texts = json.loads(request.body)["input"]
    return 200, {}, {"data": [{"index": i, "embedding": [len(text), 1]} for i, text in enumerate(texts)][::-1]}


def model_at(server, **settings):
    return load_model("openai:org/small:v1", EmbedderSettings(base_url=f"{server.url}/v1/", **settings))


def test_texts_go_in_batches_with_the_key_and_come_back_in_order(serve, monkeypatch):
    monkeypatch.setenv("TEST_EMBEDDING_KEY", "made-up\n")
    server = serve(by_length)
    encodings = model_at(server, batch_size=2, api_key_env="TEST_EMBEDDING_KEY").encode(["a", "bbb", "éé"])
    expected = [np.array([n, 1]) / np.hypot(n, 1) for n in (1, 3, 2)]
    np.testing.assert_allclose([encoding.vector for encoding in encodings], expected, 1e-6)
    assert [json.loads(request.body)["input"] for request in server.requests] == [["a", "bbb"], ["éé"]]
    first = server.requests[0]
    assert (first.path, first.headers["Authorization"]) == ("/v1/embeddings", "Bearer made-up")
    assert json.loads(first.body)["model"] == "org/small:v1"


def test_no_key_is_sent_unless_the_settings_name_one(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    server = serve(by_length)
    model_at(server).encode(["a"])
    assert "Authorization" not in server.requests[0].headers


def test_a_missing_key_is_reported_before_any_text_is_sent(serve):
    server = serve(by_length)
    with pytest.raises(Unavailable, match="api_key_env"):
        model_at(server, api_key_env="TEST_UNSET_KEY").encode(["a"])
    assert server.requests == []


def test_passing_faults_are_retried_after_the_wait_that_was_asked_for(serve, waits):
    faults = [(503, {}, b""), (429, {"Retry-After": "3"}, b"")]
    server = serve(lambda request: faults.pop(0) if faults else by_length(request))
    assert len(model_at(server).encode(["a"])) == 1
    assert waits == [0.25, 3]


@pytest.mark.parametrize(("status", "requests"), [(500, 3), (409, 3), (522, 3), (401, 1), (302, 1), (400, 2)])
def test_a_failing_endpoint_is_left_alone_unless_the_texts_were_at_fault(serve, status, requests):
    server = serve(lambda request: (status, {"Location": "/elsewhere"}, request.body))
    model = model_at(server)
    for _ in range(2):
        with pytest.raises(Unavailable) as raised:
            model.encode([SECRET])
        assert SECRET not in "".join(traceback.format_exception(raised.value))
    assert len(server.requests) == requests


def failing_once(serve, status, headers):
    faults = [(status, headers, b"")]
    return serve(lambda request: faults.pop() if faults else by_length(request))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "25"}, 25),
        ({"Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "8", "retry-after-ms": "7250"}, 7.25),
        *(({"Retry-After": junk}, 0.25) for junk in ("soon", "nan", "-1", "²", "Mon, 1 Jan 99999 00:00:00 GMT")),
        ({"Retry-After": formatdate(0, usegmt=True)}, 0.25),
    ],
)
def test_each_form_of_retry_after_is_honoured(serve, waits, headers, seconds):
    model_at(failing_once(serve, 429, headers)).encode(["a"])
    assert waits == [seconds]


def test_retry_after_may_be_a_date(serve, waits, monkeypatch):
    monkeypatch.setattr(http, "time", lambda: 1_000_000_000)
    model_at(failing_once(serve, 503, {"Retry-After": "Sun, 09 Sep 2001 01:47:10 GMT"})).encode(["a"])
    assert waits == [30]


@pytest.mark.parametrize(("asked", "query", "pause"), [("600", False, 600), ("45", True, 45), ("9" * 400, False, 3600)])
def test_a_wait_too_long_to_sit_out_is_kept_without_the_caller(serve, waits, monkeypatch, asked, query, pause):
    server = failing_once(serve, 429, {"Retry-After": asked})
    model, start = model_at(server), time.monotonic()

    def encode_after(seconds):
        for module in (http, failure):
            monkeypatch.setattr(module, "monotonic", lambda: start + seconds)
        return model.encode(["a"], query=query)

    for seconds in (0, 35):
        with pytest.raises(Unavailable, match=f"a wait of {pause - seconds} seconds"):
            encode_after(seconds)
    assert (len(server.requests), waits) == (1, [])
    assert len(encode_after(pause + 30)) == 1


def test_a_server_that_says_not_to_retry_is_believed(serve):
    with pytest.raises(Unavailable, match="answered 429"):
        model_at(failing_once(serve, 429, {"x-should-retry": "false"})).encode(["a"])


def refusing(serve, is_refused, status=400, message="refused"):
    refusal = status, {}, {"error": {"message": message}}
    return serve(lambda request: refusal if is_refused(json.loads(request.body)) else by_length(request))


def lengths(encodings):
    return [round(encoding.vector[0] / encoding.vector[1]) for encoding in encodings]


def test_voyage_is_not_asked_for_floats(serve):
    voyage = refusing(serve, lambda body: body.get("encoding_format") not in (None, "base64"))
    assert lengths(model_at(voyage).encode(["abc"])) == [3]


def test_gemini_may_leave_out_the_first_index(serve):
    gemini = serve(lambda request: (200, {}, {"data": [{"embedding": [5, 1]}, {"index": 1, "embedding": [7, 1]}]}))
    assert lengths(model_at(gemini).encode(["a", "b"])) == [5, 7]


@pytest.mark.parametrize(("most", "status", "refused", "size"), [(32, 413, 1, 32), (32, 422, 1, 32), (10, 400, 3, 8)])
def test_a_servers_limit_on_a_batch_is_found_once(serve, most, status, refused, size):
    server = refusing(serve, lambda body: len(body["input"]) > most, status)
    model = model_at(server)
    for _ in range(2):
        assert lengths(model.encode(["a" * n for n in range(1, 65)])) == list(range(1, 65))
    assert len(server.requests) == refused + 2 * 64 // size


@pytest.mark.parametrize(("status", "message"), [(413, "too many tokens"), (500, "input is too large to process")])
def test_a_text_over_the_servers_limit_is_cut_and_later_batches_stay_whole(serve, status, message):
    server = refusing(serve, lambda body: max(map(len, body["input"])) > 300, status, message)
    model = model_at(server)
    assert lengths(model.encode(["a", "b" * 1000, "cc"])) == [1, 250, 2]
    server.requests.clear()
    model.encode(["a"] * 64)
    assert len(server.requests) == 1


def test_a_text_that_is_never_taken_does_not_shrink_later_batches(serve):
    server = refusing(serve, lambda body: "bad" in body["input"])
    model = model_at(server)
    with pytest.raises(Unavailable, match="embedder_failed"):
        model.encode(["a", "bad", "c"])
    server.requests.clear()
    model.encode(["a"] * 64)
    assert len(server.requests) == 1


def test_a_memory_of_more_passages_than_a_request_may_hold_gets_its_vectors(serve):
    server = refusing(serve, lambda body: len(body["input"]) > 10)
    with memvouch.open(":memory:", embedder="openai:small", config={"embedder": {"base_url": server.url}}) as store:
        saved = store.actor("ana").remember(" ".join(f"Hive {n} was full of honey." for n in range(700)))
    assert len(json.loads(server.requests[0].body)["input"]) > 10
    assert saved.degraded == ()


def test_a_silent_endpoint_times_out(serve):
    release = threading.Event()
    server = serve(lambda request: release.wait() and by_length(request))
    with pytest.raises(Unavailable, match="TimeoutError"):
        model_at(server, timeout_seconds=0.05).encode(["a"])
    release.set()


@pytest.mark.parametrize("headers", [{}, {"Content-Length": "unknown"}])
def test_an_answer_that_is_too_long_is_refused(serve, monkeypatch, headers):
    server = serve(lambda request: (200, headers, {"data": [{"embedding": [1] * 100}]}))
    assert len(model_at(server).encode(["a"])) == 1
    monkeypatch.setattr(http, "LONGEST_ANSWER", 100)
    with pytest.raises(Unavailable, match="over 100 bytes"):
        model_at(server).encode(["a"])


def test_a_stopped_endpoint_is_unavailable(serve):
    server = serve(by_length)
    server.shutdown()
    server.server_close()
    with pytest.raises(Unavailable, match="ConnectionRefusedError"):
        model_at(server).encode(["a"])


@pytest.mark.parametrize(
    "body",
    [b"<html>", b"\xff", {"data": []}, {"data": [{"embedding": []}]}, {"data": [{"index": 4, "embedding": [1]}]}],
)
def test_a_malformed_answer_is_unavailable(serve, body):
    with pytest.raises(Unavailable, match="bad_embedding"):
        model_at(serve(lambda request: (200, {}, body))).encode(["a"])


def test_vectors_that_change_size_are_refused(serve):
    sizes = [2, 3]
    model = model_at(serve(lambda request: (200, {}, {"data": [{"embedding": [1] * sizes.pop()}]})))
    model.encode(["a"])
    with pytest.raises(Unavailable, match="bad_embedding"):
        model.encode(["a"])


@pytest.mark.parametrize("url", [None, "localhost:80/v1", "ftp://localhost", "http://[", "http://me:pw@localhost"])
def test_an_unusable_base_url_is_refused_at_once(url):
    with pytest.raises(InvalidInput, match="invalid_base_url"):
        load_model("openai:small", EmbedderSettings(base_url=url))
