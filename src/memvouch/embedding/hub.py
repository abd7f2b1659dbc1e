"""Fetches a model from the Hugging Face Hub once. From then on, neither the network nor the hub's client is used."""

import os
from pathlib import Path

from memvouch.embedding.failure import model_unavailable
from memvouch.embedding.files import (
    DEFAULT_GRAPH,
    DEFAULT_REPOSITORY,
    DEFAULT_REVISION,
    TOKENIZER,
    files_in,
    files_of_graph,
    graph_among,
)
from memvouch.model.errors import Unavailable


def cached_snapshot(repository: str) -> Path | None:
    """The repository's folder in the hub's cache, whose layout is documented and shared by all its clients."""
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    root = Path(os.path.expandvars(cache)).expanduser() / f"models--{repository.replace('/', '--')}"
    try:
        revision = DEFAULT_REVISION if repository == DEFAULT_REPOSITORY else (root / "refs/main").read_text().strip()
    except OSError:
        return None
    snapshot = root / "snapshots" / revision
    return snapshot if snapshot.is_dir() else None


def cached_graph(repository: str) -> tuple[Path, str] | None:
    """The cached folder and its ONNX file. A download fetches that file last, so nothing else is missing."""
    snapshot = cached_snapshot(repository)
    files = files_in(snapshot) if snapshot else []
    graph = _graph_of(repository, files)
    return (snapshot, graph) if snapshot and graph else None


def download_graph(repository: str) -> tuple[Path, str] | None:
    """Like `cached_graph`, with a progress bar on standard error. `None` if the repository has no ONNX model."""
    turn_off_telemetry()
    import huggingface_hub

    revision = DEFAULT_REVISION if repository == DEFAULT_REPOSITORY else "main"
    try:
        # Unlike a download, this call does not retry, so a machine that is offline learns so at once.
        listing = huggingface_hub.model_info(
            repository, revision=revision, timeout=huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT
        )
        files = [sibling.rfilename for sibling in listing.siblings or ()]
        graph = _graph_of(repository, files)
        if graph is None:
            return None
        paths = [
            huggingface_hub.hf_hub_download(repository, name, revision=revision)
            for name in files_of_graph(graph, files)
        ]
    except Exception as error:  # The errors are those of the client's HTTP library, which differs by version.
        raise download_failed(repository, error) from error
    return Path(paths[-1]).parents[graph.count("/")], graph


def download_failed(repository: str, error: Exception) -> Unavailable:
    status = getattr(getattr(error, "response", None), "status_code", None)
    cause = f"the hub answered {status}" if status else type(error).__name__
    step = "the model's name and HF_TOKEN" if status in (401, 403, 404) else "the connection and HF_HUB_OFFLINE"
    return model_unavailable(
        f"The model {repository} is not on this machine and could not be downloaded ({cause}). "
        f'Check {step}, or set the embedder to a model\'s folder, or to "none".'
    )


def turn_off_telemetry() -> None:
    """The hub's client and onnxruntime both report usage by default, and read these when first imported."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def _graph_of(repository: str, files: list[str]) -> str | None:
    if TOKENIZER not in files:
        return None
    return graph_among([name for name in files if repository != DEFAULT_REPOSITORY or name == DEFAULT_GRAPH])
