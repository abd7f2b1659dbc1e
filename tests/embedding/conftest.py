import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest
import tokenizers
from onnx import TensorProto, helper, numpy_helper

TINY_VECTORS = {"[PAD]": (9, 9), "[CLS]": (0, 2), "[UNK]": (1, 1), "east": (4, 0), "north": (0, 4), "west": (-2, 0)}


@pytest.fixture
def tiny_model(tmp_path):
    """Writes an ONNX model that looks each word up in `TINY_VECTORS`, and takes no token types."""

    def write(name="model", configs=None, pooled_output=False):
        folder = tmp_path / name
        (folder / "1_Pooling").mkdir(parents=True)
        vocabulary = {word: number for number, word in enumerate(TINY_VECTORS)}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 1)])
        tokenizer.save(str(folder / "tokenizer.json"))
        nodes = [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])]
        if pooled_output:
            nodes.append(helper.make_node("ReduceMin", nodes[0].output, ["sentence_embedding"], axes=[1], keepdims=0))
        graph = helper.make_graph(
            nodes,
            "tiny",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT32, ["texts", "tokens"])],
            [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None) for node in nodes],
            [numpy_helper.from_array(np.array([*TINY_VECTORS.values()], np.float32), "table")],
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
        onnx.save(model, folder / "model.onnx")
        for path, content in (configs or {}).items():
            (folder / path).write_text(json.dumps(content))
        return folder

    return write


@pytest.fixture
def serve():
    """Starts a server on loopback. `answer(request)` gives a status, headers and a body; requests are recorded."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def handle(self):
                with suppress(ConnectionError):  # A client that timed out has gone.
                    super().handle()

            def respond(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                self.server.requests.append(self)
                status, headers, body = answer(self)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for header in {"Content-Length": str(len(body)), **headers}.items():
                    self.send_header(*header)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

            do_GET = do_HEAD = do_POST = respond  # noqa: N815

            def log_message(self, *args):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def run_python():
    """Runs code in a new process, where nothing is imported or loaded yet."""

    def run(code, stderr=subprocess.PIPE, **environment):
        kept = {name: value for name, value in os.environ.items() if not name.endswith("DISABLE_TELEMETRY")}
        script = f"import sys\nfrom memvouch.embedding import load_model\n{code}"
        done = subprocess.run(
            [sys.executable, "-c", script], env=kept | environment, stdout=subprocess.PIPE, stderr=stderr, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
