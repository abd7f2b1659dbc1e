"""Where a local model's files are: in a folder, or in a repository of the Hugging Face Hub."""

import hashlib
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from memvouch.model.errors import InvalidInput

DEFAULT_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
DEFAULT_GRAPH = "onnx/model_quantized.onnx"
# Pinned, so that the default model's name stands for the same vectors on every machine.
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

TOKENIZER = "tokenizer.json"
CONFIGURATION = (
    "config.json",
    "tokenizer_config.json",
    "sentence_bert_config.json",
    "modules.json",
    "1_Pooling/config.json",
)

_REPOSITORY_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_USUAL_GRAPHS = ("onnx/model.onnx", "model.onnx", DEFAULT_GRAPH, "model_quantized.onnx")
_SAMPLES, _SAMPLE_BYTES = 256, 256


@dataclass(frozen=True, slots=True)
class Source:
    """A folder, or else the repository called `name`."""

    name: str
    folder: Path | None = None


def source_named(name: str, default_owner: str | None = None) -> Source:
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises for an unknown user.
    if name and name != DEFAULT_REPOSITORY and os.path.isdir(folder):  # noqa: PTH112 - False for any unusable path.
        return Source(f"folder:{_fingerprint(folder)}", folder.resolve())
    repository = f"{default_owner}/{name}" if default_owner and "/" not in name else name
    if not _REPOSITORY_NAME.fullmatch(repository):
        raise InvalidInput(
            "unknown_embedder",
            f'The embedder {name[:200]!r} is neither a folder nor a model\'s name. Pass "default", "none", a folder, '
            'a Hugging Face name such as "intfloat/e5-small-v2", "sentence-transformers:NAME" or "openai:MODEL".',
        )
    return Source(repository)


def files_in(folder: Path) -> list[str]:
    """The files of a model's folder, named as a repository would list them."""
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())


def graph_among(files: Collection[str]) -> str | None:
    """The ONNX file to run: the full-precision one where there is a choice."""
    graphs = [name for name in _USUAL_GRAPHS if name in files] or sorted(f for f in files if f.endswith(".onnx"))
    return graphs[0] if graphs else None


def files_of_graph(graph: str, files: Collection[str]) -> list[str]:
    """What running `graph` takes, ending with the graph itself. A large graph keeps its weights beside it."""
    weights = [name for name in files if name.startswith(graph) and name != graph]
    return [*(name for name in (*CONFIGURATION, TOKENIZER) if name in files), *weights, graph]


def is_torch_weights(name: str) -> bool:
    return name.endswith((".safetensors", ".bin"))


def _fingerprint(folder: Path) -> str:
    """Names a model by its content, so that it can be moved. Samples stand in for files too big to read at once."""
    files = files_in(folder)
    graph = graph_among(files)
    weights = list(filter(is_torch_weights, files))
    if not graph and not weights:
        raise InvalidInput(
            "not_a_model", f"{folder} holds no .onnx, .safetensors or .bin file. Pass the folder of a sentence model."
        )
    digest = hashlib.sha256()
    for name in files_of_graph(graph, files) if graph else [*(f for f in CONFIGURATION if f in files), *weights]:
        try:
            with (folder / name).open("rb", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                digest.update(size.to_bytes(8))
                for offset in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                    file.seek(offset)
                    digest.update(file.read(_SAMPLE_BYTES))
        except OSError as error:
            raise InvalidInput(
                "not_a_model", f"{folder / name} cannot be read: {error.strerror}. Check its permissions."
            ) from None
    return digest.hexdigest()[:16]
