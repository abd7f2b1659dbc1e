"""Finds a local model's files, in a folder or in a repository of the Hugging Face Hub.

A repository is downloaded once. From then on, neither the network nor the hub's client is used.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memvouch.embedding.model import model_unavailable
from memvouch.types.checks import expand_home
from memvouch.types.errors import InvalidInput, Unavailable

DEFAULT_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Pinned, so that the default model's name stands for the same vectors on every machine.
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

TOKENIZER = "tokenizer.json"

# Picks from a model's files those that one runtime needs, ending with the weights; or none, if it cannot run them.
Selection = Callable[[Collection[str]], list[str]]

_DEFAULT_GRAPH = "onnx/model_quantized.onnx"
_CONFIGURATION = (
    "config.json",
    "tokenizer_config.json",
    "sentence_bert_config.json",
    "modules.json",
    "1_Pooling/config.json",
)

_REPOSITORY_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_USUAL_GRAPHS = ("onnx/model.onnx", "model.onnx", _DEFAULT_GRAPH, "model_quantized.onnx")
_SAMPLES, _SAMPLE_BYTES = 256, 256


@dataclass(frozen=True, slots=True)
class ModelSource:
    """Where a model comes from: a folder, or else the repository called `name`."""

    name: str
    folder: Path | None = None


def source_named(name: str, default_owner: str | None = None) -> ModelSource:
    folder = expand_home(name)
    if name and name != DEFAULT_REPOSITORY and os.path.isdir(folder):  # noqa: PTH112 - False for any unusable path.
        return ModelSource(f"folder:{_fingerprint(folder)}", folder.resolve())
    repository = f"{default_owner}/{name}" if default_owner and "/" not in name else name
    if not _REPOSITORY_NAME.fullmatch(repository):
        raise InvalidInput(
            "unknown_embedder",
            f'The embedder {name[:200]!r} is neither a folder nor a model\'s name. Pass "default", "none", a folder, '
            'a Hugging Face name such as "intfloat/e5-small-v2", "sentence-transformers:NAME" or "openai:MODEL".',
        )
    return ModelSource(repository)


def files_in(folder: Path) -> list[str]:
    """Returns the files of a model's folder, named as a repository would list them."""
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())


def onnx_files(files: Collection[str]) -> list[str]:
    """Selects the files for onnxruntime, with the full-precision graph where there is a choice."""
    graphs = [name for name in _USUAL_GRAPHS if name in files] or sorted(f for f in files if f.endswith(".onnx"))
    if not graphs or TOKENIZER not in files:
        return []
    weights = [name for name in files if name.startswith(graphs[0]) and name != graphs[0]]  # Of a graph over 2 GB.
    return [*(name for name in (*_CONFIGURATION, TOKENIZER) if name in files), *weights, graphs[0]]


def default_files(files: Collection[str]) -> list[str]:
    """Selects the default model's small graph, whatever others lie beside it."""
    return onnx_files([name for name in files if name == _DEFAULT_GRAPH or not name.endswith(".onnx")])


def torch_files(files: Collection[str]) -> list[str]:
    """Selects the files for sentence-transformers, without the same weights in other formats."""
    own = [name for name in files if not name.startswith(("onnx/", "openvino/"))]
    weights = [name for name in own if name.endswith(".safetensors")] or [
        name for name in own if "pytorch_model" in name and name.endswith(".bin")
    ]
    return [*(name for name in own if name.endswith((".json", ".txt", ".model"))), *weights] if weights else []


def _fingerprint(folder: Path) -> str:
    """Names a model by its content, so that it can be moved. Samples stand in for files too big to read at once."""
    files = files_in(folder)
    selected = onnx_files(files) or torch_files(files)
    if not selected:
        raise InvalidInput(
            "not_a_model",
            f"{folder} holds neither an .onnx file with a tokenizer.json nor PyTorch weights. "
            "Pass the folder of a sentence model.",
        )
    digest = hashlib.sha256()
    for name in selected:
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


def cache_folder(repository: str) -> Path:
    """Returns the repository's place in the hub's cache, whose layout is documented and shared by all its clients."""
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return expand_home(os.path.expandvars(cache)) / f"models--{repository.replace('/', '--')}"


def cached(repository: str, select: Selection) -> Path | None:
    """Returns the folder with the selected files, or None if the hub must be asked.

    Other programs share the cache, and fetch only what they need. A model that lacks its configuration would run and
    give wrong vectors, so each of those files must be here, or be known not to exist.
    """
    snapshot = _snapshot(repository, select)
    if snapshot is None or repository == DEFAULT_REPOSITORY:  # Its configuration says only what is assumed without it.
        return snapshot
    is_whole = all((snapshot / name).is_file() or _absence(snapshot, name).is_file() for name in _CONFIGURATION)
    return snapshot if is_whole else None


def download(repository: str, select: Selection) -> Path | None:
    """Fills the cache, with progress on standard error. Returns None if the repository has no such files."""
    import huggingface_hub
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled

    revision = DEFAULT_REVISION if repository == DEFAULT_REPOSITORY else "main"
    if partial := _snapshot(repository, select):  # Stored vectors may have come from these weights.
        revision = partial.name
    cache = cache_folder(repository).parent
    try:
        # Unlike a download, this call does not retry, so a machine that is offline learns so at once.
        listing = huggingface_hub.model_info(
            repository, revision=revision, timeout=huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT
        )
        files = select([sibling.rfilename for sibling in listing.siblings or ()])
        if files and sys.stderr and not are_progress_bars_disabled():
            print(f"Downloading the model {repository} to {cache}. This happens once.", file=sys.stderr)
        for name in files:
            huggingface_hub.hf_hub_download(repository, name, revision=revision, cache_dir=cache)
    except Exception as error:  # The errors are those of the client's HTTP library, which differs by version.
        raise _download_failed(repository, error) from error
    if snapshot := _snapshot(repository, select):
        with suppress(OSError):  # A cache that is read-only costs a question to the hub in each process.
            for absence in (_absence(snapshot, name) for name in _CONFIGURATION if name not in files):
                absence.parent.mkdir(parents=True, exist_ok=True)
                absence.touch()
    return snapshot


def _snapshot(repository: str, select: Selection) -> Path | None:
    """Returns the cached revision's folder, if it has the weights. A download fetches them last."""
    root = cache_folder(repository)
    try:
        revision = DEFAULT_REVISION if repository == DEFAULT_REPOSITORY else (root / "refs/main").read_text().strip()
    except OSError:
        return None
    snapshot = root / "snapshots" / revision
    return snapshot if select(files_in(snapshot)) else None


def _absence(snapshot: Path, name: str) -> Path:
    """Returns the empty file by which the hub's cache records that a revision has no file of this name."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / name


def turn_off_telemetry() -> None:
    """Stops the hub's client and onnxruntime from reporting usage. Call it before either is imported."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def _download_failed(repository: str, error: Exception) -> Unavailable:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        cause, step = f"the hub answered {status}", "the model's name and HF_TOKEN"
    elif status:
        cause, step = f"the hub answered {status}", "again later, with HF_TOKEN set for a higher rate limit"
    elif isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        cause, step = error.strerror, f"that {cache_folder(repository).parent} can be written"
    else:
        cause, step = type(error).__name__, "the connection and HF_HUB_OFFLINE"
    return model_unavailable(
        f"The model {repository} is missing or incomplete on this machine, and could not be downloaded ({cause}). "
        f'Check {step}, or name a model\'s folder, or "none".'
    )
