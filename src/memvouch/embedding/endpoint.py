"""A model behind an OpenAI-compatible `/embeddings` endpoint."""

import http.client
import json
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Sequence
from time import sleep

import msgspec

from memvouch.embedding.encoding import Encoding
from memvouch.embedding.failure import Cooldown, model_unavailable
from memvouch.embedding.vectors import bad_output, unit_rows
from memvouch.model.embedder_settings import EmbedderSettings
from memvouch.model.errors import InvalidInput, Unavailable

RETRY_WAITS = (0.25, 1.0)
LONGEST_WAIT = 10.0
COOLDOWN_SECONDS = 30

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_STATUSES_OF_BAD_INPUT = (400, 413, 422)


class _Item(msgspec.Struct):
    embedding: list[float]
    index: int | None = None


class _Answer(msgspec.Struct):
    data: list[_Item]


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following a redirect would hand the key to a host that nobody configured."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


class EndpointModel:
    def __init__(self, model: str, settings: EmbedderSettings) -> None:
        self.name = f"openai:{model}"
        self._model = model
        self._settings = settings
        self._url = _embeddings_url(settings.base_url)
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._cooldown = Cooldown(COOLDOWN_SECONDS)
        self._dim: int | None = None

    def encode(self, texts: Sequence[str], *, query: bool = False) -> list[Encoding]:
        size = self._settings.batch_size
        batches = (texts[start : start + size] for start in range(0, len(texts), size))
        return [encoding for batch in batches for encoding in self._encode_batch(batch)]

    def _encode_batch(self, texts: Sequence[str]) -> list[Encoding]:
        request = urllib.request.Request(self._url, self._body(texts), self._headers())
        with self._cooldown.attempt():
            answer = self._post(request)
        if answer is None:
            raise Unavailable(
                "embedder_failed",
                "The embedding endpoint refused the input. Check the model's name, and lower embedder.batch_size.",
            )
        try:
            items = msgspec.json.decode(answer, type=_Answer).data
        except (msgspec.DecodeError, UnicodeError):
            raise bad_output("an answer that is not in OpenAI's format") from None
        by_index = {place if item.index is None else item.index: item.embedding for place, item in enumerate(items)}
        if len(items) != len(texts) or by_index.keys() != set(range(len(texts))):
            raise bad_output("vectors that do not pair up with the texts")
        vectors = unit_rows([by_index[index] for index in range(len(texts))], len(texts), self._dim)
        self._dim = vectors.shape[1]
        return [Encoding(vector) for vector in vectors]

    def _body(self, texts: Sequence[str]) -> bytes:
        inputs = [text or " " for text in texts]  # OpenAI refuses a whole batch for one empty text.
        return json.dumps({"model": self._model, "input": inputs, "encoding_format": "float"}).encode()

    def _headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "User-Agent": "memvouch"}
        if not self._settings.api_key_env:
            return headers
        key = os.environ.get(self._settings.api_key_env, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            # The setting is not quoted: it is an easy mistake to put the key itself there.
            raise model_unavailable(
                "The environment variable named by embedder.api_key_env holds no usable key. Set it to the key."
            )
        return headers | {"Authorization": f"Bearer {key}"}

    def _post(self, request: urllib.request.Request) -> bytes | None:
        """The answer, or `None` if the fault lies in these texts. An error's body may quote them, and is never read."""
        waits = list(RETRY_WAITS)
        while True:
            asked_wait = ""
            try:
                with self._opener.open(request, timeout=self._settings.timeout_seconds) as response:
                    return bytes(response.read())
            except urllib.error.HTTPError as error:
                error.close()
                if error.code in _STATUSES_OF_BAD_INPUT:
                    return None
                cause, may_pass = f"answered {error.code}", error.code in _PASSING_STATUSES
                asked_wait = error.headers.get("Retry-After", "")
            except (OSError, ValueError, http.client.HTTPException) as error:
                reason = getattr(error, "reason", error)
                # A second wait as long as the first would stall the caller for little hope.
                cause, may_pass = f"gave no answer ({type(reason).__name__})", not isinstance(reason, TimeoutError)
            if not (may_pass and waits):
                raise model_unavailable(
                    f"The embedding endpoint at {request.host} {cause}. "
                    "Check that it is running, and check embedder.base_url, the key and the model's name."
                )
            sleep(min(max(waits.pop(0), float(asked_wait) if asked_wait.isdecimal() else 0), LONGEST_WAIT))


def _embeddings_url(base_url: str | None) -> str:
    try:
        url = urllib.parse.urlsplit(base_url or "")
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
    except ValueError:
        usable = False
    if not usable:
        raise InvalidInput(
            "invalid_base_url",
            'An "openai:" embedder needs embedder.base_url: an http or https address with no password in it, '
            'such as "http://localhost:11434/v1". Set it in the configuration.',
        )
    return url._replace(path=url.path.rstrip("/").removesuffix("/embeddings") + "/embeddings").geturl()
