"""One setting names the model. The servers are on loopback, and no request is made to a provider's own address."""

import json

import pytest

import memvouch
from memvouch.config import ExtractionSettings
from memvouch.extraction.providers import PROVIDERS, _base_url, _key_source
from memvouch.integrations.mem0 import Memory
from tests.extraction.models import completion
from tests.support.checks import raises, texts
from tests.support.webhooks import webhook_server

FACTS = '{"facts": [{"text": "Ana keeps bees", "topic": "Hobby"}]}'
MESSAGE = {
    "type": "message",
    "content": [{"type": "thinking", "thinking": '{"facts": []}', "signature": ""}, {"type": "text", "text": FACTS}],
    "stop_reason": "end_turn",
}


@pytest.fixture
def location(folder):
    return str(folder)


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every provider has a key, and those that read an address from a variable have the server's."""
    with webhook_server() as server:
        server.answer = completion(FACTS)
        for name, provider in PROVIDERS.items():
            if provider.key_variable:
                monkeypatch.setenv(provider.key_variable, f"key-of-{name}")
            if provider.url_variable:
                monkeypatch.setenv(provider.url_variable, server.url + "/v1" * (name == "openai"))
        for variable in ("OLLAMA_API_KEY", "OPENROUTER_API_KEY"):
            monkeypatch.delenv(variable)
        yield server


def extract(store):
    ana = store.actor("ana")
    ana.remember("I keep bees", thread="chat")
    return [(fact.text, fact.metadata) for fact in ana.memories(kind="fact")]


def keys_in(request):
    return {name.lower(): value for name, value in request.headers.items() if "key-of" in value}


@pytest.mark.parametrize(
    ("model", "path", "keys"),
    [
        ("openai:gpt-5-mini", "/v1/chat/completions", {"authorization": "Bearer key-of-openai"}),
        ("anthropic:claude-haiku-4-5", "/v1/messages", {"x-api-key": "key-of-anthropic"}),
        ("ollama:qwen3:8b", "/v1/chat/completions", {}),
    ],
)
@pytest.mark.parametrize("way", ["argument", "setting"])
def test_one_setting_names_the_model_and_only_its_own_key_is_sent(open_store, server, model, path, keys, way):
    if path == "/v1/messages":
        server.answer = json.dumps(MESSAGE).encode()
    options = {"extractor": model} if way == "argument" else {"config": {"extraction": {"model": model}}}
    assert extract(open_store(embedder="none", **options)) == [("Ana keeps bees", {"memvouch_topic": "hobby"})]
    [request] = server.requests
    assert (request.path, request.json["model"], keys_in(request)) == (path, model.partition(":")[2], keys)


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_request_is_what_the_providers_own_client_sends(open_store, server, provider):
    library = pytest.importorskip(provider)
    extract(open_store(embedder="none", extractor=f"{provider}:small"))
    with library.Client() as client:
        calls = client.messages if provider == "anthropic" else client.chat.completions
        calls.with_raw_response.create(**server.requests[0].json)
    ours, theirs = server.requests
    assert (ours.path, ours.json) == (theirs.path, theirs.json)
    assert ours.headers.get("Anthropic-Version") == theirs.headers.get("anthropic-version")


@pytest.mark.parametrize("model", ["small", "qwen3:8b", *(f"{name}:small" for name in PROVIDERS)])
def test_an_address_in_the_settings_gets_no_key_that_was_not_named_for_it(open_store, server, model):
    extract(open_store(embedder="none", extractor=model, config={"extraction": {"base_url": server.url}}))
    assert [keys_in(request) for request in server.requests] == [{}]


def test_another_model_does_not_take_the_configured_ones_address_or_key(open_store, server):
    table = {"model": "small", "base_url": f"{server.url}/other", "api_key_env": "GROQ_API_KEY", "instructions": "Hm."}
    extract(open_store(embedder="none", extractor="ollama:qwen3", config={"extraction": table}))
    [request] = server.requests
    assert (request.path, keys_in(request)) == ("/v1/chat/completions", {})
    assert request.json["messages"][0]["content"].endswith("Hm.")


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
        ("https://API.anthropic.com./v1", "ANTHROPIC_API_KEY"),
        ("http://api.openai.com/v1", None),
    ],
)
def test_a_providers_host_is_given_no_other_providers_key(url, variable):
    assert _key_source("openai", url, ExtractionSettings())[0] == variable


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":8080", "http://127.0.0.1:8080/v1"),
        ("box", "http://box:11434/v1"),
        ("https://box/ollama/", "https://box/ollama/v1"),
    ],
)
def test_ollamas_variable_is_read_in_all_its_forms(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert _base_url("ollama", None) == url


def test_a_missing_key_keeps_the_message_and_sends_nothing(open_store, server, caplog):
    table = {"model": "openai:small", "api_key_env": "sk-a-key-by-mistake"}
    assert extract(open_store(embedder="none", config={"extraction": table})) == []
    assert (server.requests, "api_key_env" in caplog.text, "by-mistake" in caplog.text) == ([], True, False)


@pytest.mark.parametrize("model", ["qwen3", "olama:qwen3", "ollama:", ""])
def test_a_model_with_no_provider_or_address_is_refused(open_store, model):
    with raises(memvouch.InvalidInput, "invalid_base_url"):
        open_store(embedder="none", extractor=model)


@pytest.mark.parametrize(
    ("provider", "given", "keys"),
    [
        ("openai", {}, {"authorization": "Bearer key-of-openai"}),
        ("openai", {"openai_base_url": "{}/v1", "api_key": "key-of-mine"}, {"authorization": "Bearer key-of-mine"}),
        ("ollama", {"ollama_base_url": "{}"}, {}),
        ("lmstudio", {"lmstudio_base_url": "{}/v1"}, {}),
    ],
)
def test_mem0s_llm_is_translated(server, provider, given, keys):
    settings = {"model": "small", "temperature": 0.1} | {name: text.format(server.url) for name, text in given.items()}
    config = {"llm": {"provider": provider, "config": settings}, "custom_instructions": "Hm."}
    with pytest.warns(UserWarning, match="not used: temperature"):
        memory = Memory.from_config(config | {"location": ":memory:", "embedder": "none"})
    with memory:
        memory.add("I keep bees", user_id="ana")
        [item] = memory.search("bees", user_id="ana")["results"]
        assert (item["memory"], item["metadata"]) == ("Ana keeps bees", None)
        assert texts(memory.store.actor("ana").memories(kind="message")) == ["I keep bees"]
    [request] = server.requests
    assert (request.path, request.json["model"], keys_in(request)) == ("/v1/chat/completions", "small", keys)
    assert request.json["messages"][0]["content"].endswith("Hm.")


def test_geminis_key_may_be_in_either_of_googles_variables(monkeypatch):
    source = "gemini", PROVIDERS["gemini"].base_url, ExtractionSettings()
    assert _key_source(*source) == ("GOOGLE_API_KEY", True)
    monkeypatch.delenv("GOOGLE_API_KEY")
    assert _key_source(*source) == ("GEMINI_API_KEY", True)
