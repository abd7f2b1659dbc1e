"""The `[embedder]` table of the configuration."""

from typing import Annotated

import msgspec

_Positive = Annotated[int, msgspec.Meta(ge=1)]


class EmbedderSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Which model turns text into vectors, and how it is run."""

    model: str = "default"

    # Put before each text, for models that were trained so, such as E5's "query: " and "passage: ".
    query_prefix: str = ""
    passage_prefix: str = ""

    # ONNX models only. `None` leaves the number of threads to the runtime.
    threads: _Positive | None = None

    # OpenAI-compatible endpoints only. The key itself never stands in a file that may be committed.
    base_url: str | None = None
    api_key_env: str | None = None
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 30.0
    batch_size: _Positive = 64
