"""The official client, made synchronous, and holding every result to its tool's output schema."""

import json
import os
import re
import sys
from contextlib import contextmanager
from datetime import datetime

import jsonschema
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

FORMATS = jsonschema.FormatChecker()


@FORMATS.checks("date-time", raises=ValueError)
def _is_rfc_3339(text):
    """jsonschema passes any text as a date-time unless an optional package is installed."""
    return datetime.fromisoformat(text) and re.fullmatch(r"[\d-]{10}T[\d:]{8}(\.\d+)?(Z|[+-]\d\d:\d\d)", text)


class Session:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}
        self.called = set()

    def send(self, tool, /, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def __call__(self, tool, /, **arguments):
        result = self.send(tool, **arguments)
        assert not result.is_error, result.content[0].text
        jsonschema.validate(result.structured_content, self.tools[tool].output_schema, format_checker=FORMATS)
        assert json.loads(result.content[0].text) == result.structured_content
        self.called.add(tool)
        return result.structured_content

    def refusal(self, tool, /, **arguments):
        result = self.send(tool, **arguments)
        assert result.is_error
        return result.content[0].text

    def recalled(self, query, **arguments):
        return [hit["text"] for hit in self("recall", query=query, **arguments)["hits"]]


@contextmanager
def connect(server, **options):
    client = Client(server, read_timeout_seconds=120, **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Session(portal, client)


def command(folder, *arguments, embedder="none"):
    return [
        sys.executable,
        "-m",
        "memvouch",
        "mcp",
        f"--store={folder}",
        f"--embedder={embedder}",
        *map(str, arguments),
    ]


def subprocess_of(words, **environment):
    return StdioServerParameters(command=words[0], args=words[1:], env={**os.environ, **environment})
