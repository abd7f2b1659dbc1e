"""Finds a chat model from a name such as "ollama:qwen3", and asks it a question.

A key from a provider's usual variable goes only to that provider's host, or to the address in that provider's own
variable, unless that is another provider's host. With `OPENAI_API_KEY` set:

    model          address                                         key that is sent
    openai:gpt-5                                                   OPENAI_API_KEY
    openai:gpt-5   OPENAI_BASE_URL=https://gateway.example         OPENAI_API_KEY, as with OpenAI's client
    openai:llama   OPENAI_BASE_URL=https://api.groq.com/openai/v1  GROQ_API_KEY
    openai:gpt-5   base_url = "https://gateway.example"            None, unless `api_key_env` names one
"""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from memvouch.config import ExtractionSettings
from memvouch.extraction.answers import content_of
from memvouch.types.errors import InvalidInput, Unavailable


class Provider(NamedTuple):
    """Where a provider's models are served, and the variables that its own client reads."""

    base_url: str
    key_variable: str | None = None
    url_variable: str | None = None


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "anthropic": Provider("https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "ollama": Provider("http://127.0.0.1:11434", "OLLAMA_API_KEY", "OLLAMA_HOST"),
    "gemini": Provider("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY"),
    "groq": Provider("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "deepseek": Provider("https://api.deepseek.com", "DEEPSEEK_API_KEY", "DEEPSEEK_API_BASE"),
    "xai": Provider("https://api.x.ai/v1", "XAI_API_KEY", "XAI_API_BASE"),
    "together": Provider("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "openrouter": Provider("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "OPENROUTER_API_BASE"),
    "lmstudio": Provider("http://localhost:1234/v1"),
    "vllm": Provider("http://localhost:8000/v1", "VLLM_API_KEY", "VLLM_BASE_URL"),
}
_KEY_VARIABLE_BY_HOST = {"ollama.com": "OLLAMA_API_KEY"} | {
    urlsplit(provider.base_url).hostname: provider.key_variable
    for provider in PROVIDERS.values()
    if provider.base_url.startswith("https:")
}

_OLLAMA_PORT = 11434
_SMALL_WINDOW = 4096  # In tokens. It is Ollama's default, and a request in OpenAI's form cannot raise it.
_LARGE_WINDOW = 32_000
_LONGEST_ANSWER = 4096  # In tokens. Anthropic needs a limit, and Ollama would let a model repeat itself for minutes.


class ChatModel:
    """One model at one address.

    Attributes:
        window: How many tokens a question and its answer may safely take together.
    """

    def __init__(self, settings: ExtractionSettings, api_key: str | None) -> None:
        from memvouch._util.http import Endpoint  # The HTTP client is slow to import.

        self._provider, self._name = _split(settings.model or "", settings.base_url)
        url = _base_url(self._provider, settings.base_url)
        path = "/messages" if self._provider == "anthropic" else "/chat/completions"
        self._endpoint = Endpoint(replace(settings, base_url=url, api_key_env=None), "extraction", path)
        self._api_key, self._api_key_env = api_key, settings.api_key_env
        self._key_variable, self._needs_key = _key_source(self._provider, url, settings)
        is_hosted = self._provider == "anthropic" or (url.startswith("https:") and self._provider != "ollama")
        self.window = _LARGE_WINDOW if is_hosted else _SMALL_WINDOW

    def ask(self, instructions: str, question: str, schema: dict[str, Any]) -> str:
        """Returns the text of the answer. A server that can is asked to keep it to the JSON schema.

        Raises:
            Unavailable: If there is no key, or no whole answer.
        """
        headers = self._headers()
        for body in self._bodies(instructions, {"role": "user", "content": question}, schema):
            if (answer := self._endpoint.post({"model": self._name} | body, headers)) is not None:
                return content_of(answer)
        raise Unavailable(
            "extractor_failed",
            "The endpoint refused the messages. Check the model's name, and lower extraction.batch_characters.",
        )

    def _bodies(self, instructions: str, question: dict[str, str], schema: dict[str, Any]) -> list[dict[str, Any]]:
        """Returns the request, and then a plainer one for a server that refuses its options."""
        if self._provider == "anthropic":
            return [{"system": instructions, "messages": [question], "max_tokens": _LONGEST_ANSWER}]
        plain = {"messages": [{"role": "system", "content": instructions}, question]}
        options: dict[str, Any] = {"response_format": {"type": "json_object"}}
        if self.window == _SMALL_WINDOW:  # Small models need the schema, and the servers that run them enforce one.
            options["response_format"] = {"type": "json_schema", "json_schema": {"name": "facts", "schema": schema}}
        if self._provider == "ollama":  # Thinking would fill the window.
            options |= {"reasoning_effort": "none", "temperature": 0, "max_tokens": _LONGEST_ANSWER}
        return [plain | options, plain]

    def _headers(self) -> dict[str, str]:
        from memvouch._util.http import is_usable_key

        key = (self._api_key or os.environ.get(self._key_variable or "", "")).strip()
        if (key or self._needs_key) and not is_usable_key(key):
            # The setting is not quoted: it is an easy mistake to put the key itself there.
            place = "the variable that extraction.api_key_env names" if self._api_key_env else self._key_variable
            raise Unavailable("model_unavailable", f"There is no usable key for the model. Set {place or 'api_key'}.")
        if self._provider == "anthropic":
            return {"anthropic-version": "2026-10-21"} | ({"x-api-key": key} if key else {})
        return {"Authorization": f"Bearer {key}"} if key else {}


def _split(model: str, base_url: str | None) -> tuple[str | None, str]:
    """Returns the provider, if one is named, and the model's own name. That may have a colon too, as "qwen3:8b" has."""
    provider, _, name = model.partition(":")
    if provider in PROVIDERS and name:
        return provider, name
    if not base_url or not model:
        raise InvalidInput(
            "invalid_base_url",
            'Nothing says where the extractor\'s model is. Name it like "ollama:qwen3", after one of '
            f"{', '.join(PROVIDERS)}, or set extraction.base_url to an OpenAI-compatible endpoint.",
        )
    return None, model


def _base_url(provider: str | None, given: str | None) -> str:
    """Returns the address that the path of a request follows. It may be unusable, for `Endpoint` to refuse."""
    if provider is None:
        return given or ""
    usual = PROVIDERS[provider]
    url = (given or os.environ.get(usual.url_variable or "", "").strip() or usual.base_url).rstrip("/")
    if provider == "ollama" and "://" not in url:  # Its variable may be "0.0.0.0", ":11434" or "box:11434".
        address, slash, path = url.partition("/")
        port = "" if re.search(r":\d+$", address) else f":{_OLLAMA_PORT}"
        url = "http://" + re.sub(r"^(?:0\.0\.0\.0)?(?=:)", "127.0.0.1", address + port) + slash + path
    # The clients of these two take an address without the version.
    return url + "/v1" if provider in ("anthropic", "ollama") and not re.search(r"/v1(?:/|$)", url) else url


def _key_source(provider: str | None, url: str, settings: ExtractionSettings) -> tuple[str | None, bool]:
    """Returns the variable whose key may be sent to this address, and whether a request is useless without it."""
    if settings.api_key_env or provider is None:
        return settings.api_key_env, bool(settings.api_key_env)
    address = urlsplit(url)
    if variable := _KEY_VARIABLE_BY_HOST.get((address.hostname or "").rstrip(".")):
        if variable == "GOOGLE_API_KEY" and not os.environ.get(variable):  # Google's client reads both, in this order.
            variable = "GEMINI_API_KEY"
        return (variable, True) if address.scheme == "https" else (None, False)
    return (None if settings.base_url else PROVIDERS[provider].key_variable), False
