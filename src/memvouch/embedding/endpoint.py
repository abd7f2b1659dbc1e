"""A model behind an OpenAI-compatible `/embeddings` endpoint."""

from collections.abc import Sequence

import msgspec

from memvouch._util.http import LONGEST_WAIT, Endpoint
from memvouch.config import EmbedderSettings
from memvouch.embedding.model import Cooldown, Encoding, bad_output, unit_rows
from memvouch.types.errors import Unavailable

COOLDOWN_SECONDS = 30

_LONGEST_WAIT_OF_A_QUERY = 2.0  # In seconds. Someone is waiting for it, and can be answered by words alone.
_NEVER_TOO_LONG = 128  # In characters. A text this short was refused for another reason.


class _Item(msgspec.Struct):
    embedding: list[float]
    index: int | None = None  # Gemini leaves out the first.


class _Answer(msgspec.Struct):
    data: list[_Item]


class EndpointModel:
    """Sends texts to the endpoint in batches, and checks that its vectors match them and keep one size."""

    def __init__(self, model: str, settings: EmbedderSettings) -> None:
        self.name = f"openai:{model}"
        self._model = model
        self._batch_size = settings.batch_size
        self._endpoint = Endpoint(settings, "embedder", "/embeddings")
        self._cooldown = Cooldown(COOLDOWN_SECONDS)
        self._dim: int | None = None

    def encode(self, texts: Sequence[str], *, query: bool = False) -> list[Encoding]:
        """Halves what is refused, since servers have limits that they tell only in prose.

        A server that takes 10 texts is sent 64, 32, 16 and 8, and from then on 8. A text that is refused on its own is
        cut short, as a local model would cut it.
        """
        inputs = [text or " " for text in texts]  # OpenAI refuses a whole batch for one empty text.
        encodings: list[Encoding] = []
        size, was_cut = self._batch_size, False
        while batch := inputs[len(encodings) : len(encodings) + size]:
            if (answer := self._post(batch, query)) is not None:
                encodings += self._encodings_in(answer, len(batch))
            elif len(batch) > 1:
                size = (len(batch) + 1) // 2
            elif len(batch[0]) > _NEVER_TOO_LONG:
                inputs[len(encodings)], was_cut = batch[0][: len(batch[0]) // 2], True
            else:
                raise Unavailable(
                    "embedder_failed",
                    "The embedding endpoint refused even one short text. Check the model and the key.",
                )
        if not was_cut:  # Every text was taken as it is, so only their number can have been at fault.
            self._batch_size = min(size, self._batch_size)
        return encodings

    def _post(self, batch: list[str], query: bool) -> bytes | None:
        body = {"model": self._model, "input": batch}  # Floats are the default, and Voyage refuses a request for them.
        with self._cooldown.attempt():
            return self._endpoint.post(body, longest_wait=_LONGEST_WAIT_OF_A_QUERY if query else LONGEST_WAIT)

    def _encodings_in(self, answer: bytes, count: int) -> list[Encoding]:
        try:
            items = msgspec.json.decode(answer, type=_Answer).data
        except (msgspec.DecodeError, UnicodeError):
            raise bad_output("an answer that is not in OpenAI's format") from None
        by_index = {place if item.index is None else item.index: item.embedding for place, item in enumerate(items)}
        if len(items) != count or by_index.keys() != set(range(count)):
            raise bad_output("vectors that do not pair up with the texts")
        vectors = unit_rows([by_index[index] for index in range(count)], count, self._dim)
        self._dim = vectors.shape[1]
        return [Encoding(vector) for vector in vectors]
