"""Models that run in this process. Each is loaded once, on first use, however many stores and threads use it."""

import importlib.util
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memvouch.embedding import hub
from memvouch.embedding.encoding import Encoding
from memvouch.embedding.failure import Cooldown, embedder_failed, model_unavailable
from memvouch.embedding.files import Source, files_in, graph_among, is_torch_weights
from memvouch.embedding.recipe import read_recipe
from memvouch.model.errors import Unavailable

RETRY_SECONDS = 300

Encoder = Callable[[Sequence[str]], list[Encoding]]


class _Slot:
    def __init__(self) -> None:
        self.encoder: Encoder | None = None
        self.lock = threading.Lock()
        self.cooldown = Cooldown(RETRY_SECONDS)


_SLOTS: dict["LocalModel", _Slot] = {}


@dataclass(frozen=True, slots=True)
class LocalModel:
    source: Source
    threads: int | None
    use_torch: bool

    @property
    def name(self) -> str:
        return f"sentence-transformers:{self.source.name}" if self.use_torch else self.source.name

    def encode(self, texts: Sequence[str], *, query: bool = False) -> list[Encoding]:
        if not texts:
            return []
        encoder = self._encoder()
        try:
            return encoder(texts)
        except Unavailable:
            raise
        except Exception as error:  # noqa: BLE001 - The runtimes' errors share no narrower base.
            raise embedder_failed(error) from None

    def _encoder(self) -> Encoder:
        slot = _SLOTS.get(self) or _SLOTS.setdefault(self, _Slot())
        with slot.lock:
            if slot.encoder is None:
                with slot.cooldown.attempt():
                    slot.encoder = self._load()
            return slot.encoder

    def _load(self) -> Encoder:
        hub.turn_off_telemetry()
        try:
            return (None if self.use_torch else self._load_onnx()) or self._load_torch()
        except Unavailable:
            raise
        except Exception as error:
            place = self.source.folder or hub.cached_snapshot(self.source.name) or self.source.name
            raise model_unavailable(
                f"The model at {place} could not be loaded ({type(error).__name__}: {str(error)[:200]}). "
                "If its files are damaged, remove them and fetch them again."
            ) from error

    def _load_onnx(self) -> Encoder | None:
        if self.source.folder:
            graph = graph_among(files_in(self.source.folder))
            found = (self.source.folder, graph) if graph else None
        else:
            found = hub.cached_graph(self.source.name)
            if found is None and not self._cached_for_torch():
                found = hub.download_graph(self.source.name)
        recipe = found and read_recipe(*found)
        if not recipe:
            return None
        from memvouch.embedding.onnx_encoder import OnnxEncoder

        return OnnxEncoder(recipe, self.threads)

    def _load_torch(self) -> Encoder:
        if not _has_sentence_transformers():
            reason = "" if self.use_torch else "has no complete ONNX export, so it "
            raise model_unavailable(
                f"The model {self.source.folder or self.source.name} {reason}needs sentence-transformers. "
                "Install it with: pip install 'memvouch[sentence-transformers]'"
            )
        from memvouch.embedding.torch_encoder import TorchEncoder

        return TorchEncoder(str(self.source.folder or self.source.name))

    def _cached_for_torch(self) -> bool:
        snapshot = hub.cached_snapshot(self.source.name)
        return bool(snapshot and any(map(is_torch_weights, files_in(snapshot))) and _has_sentence_transformers())


def _has_sentence_transformers() -> bool:
    return importlib.util.find_spec("sentence_transformers") is not None
