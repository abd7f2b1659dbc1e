import hashlib
import os
import sys

import numpy as np
import pytest

from memvouch.embedding import load_model, local
from memvouch.embedding import model as failure
from memvouch.types.errors import Unavailable

POOLING = "1_Pooling/config.json"
DENSE = {"modules.json": [{"type": "sentence_transformers.models.Dense"}]}


def assert_direction(vector, expected):
    np.testing.assert_allclose(vector, np.divide(expected, np.linalg.norm(expected)), atol=1e-6)


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({}, (2, 2)),
        ({"pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True}, (0, 2)),
        ({"pooling_mode_max_tokens": True}, (4, 2)),
        ({"pooling_mode": "lasttoken"}, (-2, 0)),
    ],
)
def test_pooling_follows_the_configuration_and_ignores_padding(tiny_model, pooling, expected):
    model = load_model(tiny_model(configs={POOLING: pooling}))
    encoding, _ = model.encode(["east west", "north " * 9])  # Its tokens are (0, 2), (4, 0) and (-2, 0).
    assert_direction(encoding.vector, expected)
    assert encoding.token_vectors.tolist() == [[1, 0], [-1, 0]]


def test_a_graph_that_pools_for_itself_is_believed(tiny_model):
    model = load_model(tiny_model(configs=DENSE, pooled_output=True))
    assert_direction(model.encode(["east west"])[0].vector, (-2, 0))


@pytest.mark.parametrize(
    "configs",
    [
        {"sentence_bert_config.json": {"max_seq_length": 4}, "tokenizer_config.json": {"model_max_length": 9}},
        {"tokenizer_config.json": {"model_max_length": 4}},
        {"tokenizer_config.json": {"model_max_length": 1e30}, "config.json": {"max_position_embeddings": 4}},
        {"config.json": {"max_position_embeddings": 6, "model_type": "xlm-roberta"}},
    ],
)
def test_the_longest_input_follows_the_configuration(tiny_model, configs):
    assert len(load_model(tiny_model(configs=configs)).encode(["east " * 20])[0].token_vectors) == 3


def test_results_keep_the_order_of_the_texts_across_batches(tiny_model):
    counts = [number * 7 % 60 for number in range(1100)]
    encodings = load_model(tiny_model()).encode(["east " * count for count in counts])
    for count, encoding in zip(counts, encodings, strict=True):
        assert_direction(encoding.vector, (4 * count, 2))


def test_a_folders_name_survives_a_move_and_notices_a_change(tiny_model, tmp_path):
    name = load_model(tiny_model()).name
    moved = (tmp_path / "model").rename(tmp_path / "elsewhere")
    assert load_model(str(moved)).name == name
    assert load_model(tiny_model("other graph", pooled_output=True)).name != name
    assert load_model(tiny_model("other pooling", {POOLING: {"pooling_mode": "cls"}})).name != name


def test_a_damaged_model_is_unavailable_and_tried_again_only_later(tiny_model, monkeypatch):
    graph = tiny_model() / "model.onnx"
    whole = graph.read_bytes()
    model = load_model(graph.parent)
    graph.write_bytes(whole[:50])
    with pytest.raises(Unavailable, match=r"model_unavailable.*damaged"):
        model.encode(["east"])
    graph.write_bytes(whole)
    with pytest.raises(Unavailable):
        model.encode(["east"])
    later = failure.monotonic() + local.RETRY_SECONDS
    monkeypatch.setattr(failure, "monotonic", lambda: later)
    assert_direction(model.encode(["east"])[0].vector, (4, 2))


def test_a_model_with_steps_outside_its_graph_asks_for_the_extra(tiny_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(Unavailable, match=r'pip install ".\[sentence-transformers\]"'):
        load_model(tiny_model(configs=DENSE)).encode(["east"])


def hub_serving(folder):
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}

    def answer(request):
        if request.path.startswith("/api/"):
            return 200, {}, {"id": "owner/tiny", "siblings": [{"rfilename": name} for name in files]}
        content = files[request.path.partition("/resolve/")[2].partition("/")[2]]
        return 200, {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha256(content).hexdigest()}, content

    return answer


def hub_environment(url, folder):
    return {"HF_ENDPOINT": url, "HF_HOME": str(folder), "HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "0"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="The progress bar needs a pseudo-terminal.")
def test_a_model_is_downloaded_once_with_progress_on_standard_error(tiny_model, serve, run_python, tmp_path):
    import termios

    hub = serve(hub_serving(tiny_model(configs={POOLING: {"pooling_mode": "cls"}})))
    environment = hub_environment(hub.url, tmp_path / "cache")
    code = "print(load_model('owner/tiny').encode(['east'])[0].vector.tolist())"
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    assert run_python(code, stderr=terminal, **environment).stdout == "[0.0, 1.0]\n"
    os.set_blocking(screen, False)
    shown = os.read(screen, 65536).decode(errors="replace")
    os.close(screen)
    os.close(terminal)
    assert "Downloading the model owner/tiny" in shown
    assert "100%" in shown

    hub.requests.clear()
    assert run_python(code, **environment).stdout == "[0.0, 1.0]\n"
    assert hub.requests == []


@pytest.mark.slow
def test_a_model_that_another_program_cached_in_part_is_completed_before_it_runs(
    tiny_model, serve, run_python, tmp_path
):
    hub = serve(hub_serving(tiny_model(configs={POOLING: {"pooling_mode": "cls"}})))
    online = hub_environment(hub.url, tmp_path / "cache")
    offline = online | {"HF_HUB_OFFLINE": "1"}
    fetch = "from huggingface_hub import hf_hub_download as get\nfor name in {}: get('owner/tiny', name)"
    run_python(fetch.format(["model.onnx", "tokenizer.json"]), **online)
    hub.requests.clear()
    code = """
from memvouch.types.errors import Unavailable
try:
    print(load_model("owner/tiny").encode(["east"])[0].vector.tolist())
except Unavailable as error:
    print(error.message)
"""
    assert "incomplete on this machine" in run_python(code, **offline).stdout
    assert run_python(code, **online).stdout == run_python(code, **offline).stdout == "[0.0, 1.0]\n"
    assert all("a" * 40 in request.path for request in hub.requests)  # The weights stay those that were cached.


def test_a_hub_that_refuses_is_asked_once(serve, run_python, tmp_path):
    hub = serve(lambda request: (403, {}, b""))
    code = """
from memvouch.types.errors import Unavailable
for _ in range(3):
    try:
        load_model("default").encode(["hello"])
    except Unavailable as error:
        print(error.code, "403" in error.message)
"""
    assert run_python(code, **hub_environment(hub.url, tmp_path)).stdout == "model_unavailable True\n" * 3
    assert len(hub.requests) == 1
