from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from memvouch.embedding import EmbedderSettings, load_model

TEXTS = [
    "Mom's birthday is on March 3",
    "The deploy failed because the disk was full, and nobody noticed until the morning. " * 3,
    "ok",
    "",
    "I adopted a puppy 🐶 in 東京",
]


@pytest.fixture(scope="module")
def model():
    model = load_model("default")
    model.encode(["Downloads the model if need be."])
    return model


def test_meaning_is_matched_without_a_shared_word(model):
    vectors = np.array([encoding.vector for encoding in model.encode(TEXTS)])
    queries = model.encode(["my mother turns sixty", "server storage outage", "new dog"], query=True)
    assert [int(np.argmax(vectors @ query.vector)) for query in queries] == [0, 1, 4]
    assert (vectors.shape, vectors.dtype) == ((5, 384), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_vector_is_the_same_alone_in_bulk_and_from_many_threads(model):
    with ThreadPoolExecutor(4) as pool:
        alone = [encodings[0] for encodings in pool.map(model.encode, [[text] for text in TEXTS])]
    for one, other in zip(alone, model.encode(TEXTS), strict=True):
        np.testing.assert_array_equal(one.vector, other.vector)
        np.testing.assert_array_equal(one.token_vectors, other.token_vectors)


def test_token_spans_point_into_the_text(model):
    text = "🐶 Café [SEP] open"
    (encoding,) = model.encode([text])
    assert [text[start:end] for start, end in encoding.token_spans] == ["🐶", "Café", "[", "SEP", "]", "open"]
    np.testing.assert_allclose(np.linalg.norm(encoding.token_vectors, axis=1), np.ones(6), atol=1e-5)


def test_a_long_text_is_cut_to_what_the_model_takes(model):
    assert model.encode(["word " * 200_000])[0].token_vectors.shape == (510, 384)


def test_prefixes_reach_the_model_and_stay_out_of_the_tokens(model):
    prefixed = load_model("default", EmbedderSettings(query_prefix="query: ", passage_prefix="passage: "))
    for query, full_text in [(True, "query: red car"), (False, "passage: red car")]:
        (encoding,) = prefixed.encode(["red car"], query=query)
        np.testing.assert_array_equal(encoding.vector, model.encode([full_text])[0].vector)
        assert encoding.token_spans.tolist() == [[0, 3], [4, 7]]
        assert len(encoding.token_vectors) == 2


@pytest.mark.usefixtures("model")
def test_runtimes_are_imported_late_and_the_hub_client_not_at_all_once_cached(run_python):
    code = """
import os
imported = lambda: sorted({"onnxruntime", "tokenizers", "huggingface_hub"} & sys.modules.keys())
def watch(event, arguments):
    if event.startswith("socket."):
        print(event)
    if event == "import" and arguments[0] == "onnxruntime":
        print("telemetry off:", os.getenv("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
model = load_model("default")
print(model.name, imported())
model.encode(["hello"])
print(imported())
"""
    done = run_python(code)
    assert done.stdout == "Xenova/all-MiniLM-L6-v2 []\ntelemetry off: 1\n['onnxruntime', 'tokenizers']\n"
    assert done.stderr == ""


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="Native threads are counted through /proc.")
@pytest.mark.usefixtures("model")
def test_many_stores_starting_at_once_share_one_session_and_leave_no_threads(run_python):
    code = """
import os, time
from concurrent.futures import ThreadPoolExecutor
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
sessions, open_session = [], onnxruntime.InferenceSession
onnxruntime.InferenceSession = lambda *args, **kwargs: sessions.append(1) or open_session(*args, **kwargs)
threads = lambda: len(os.listdir("/proc/self/task"))
before = threads()
with ThreadPoolExecutor(8) as pool:
    list(pool.map(lambda _: load_model("default").encode(["one", "two", "three"]), range(40)))
deadline = time.monotonic() + 5  # A joined thread leaves /proc a moment later.
while threads() > before and time.monotonic() < deadline:
    time.sleep(0.01)
print(len(sessions), threads() - before)
"""
    assert run_python(code).stdout == "1 0\n"
