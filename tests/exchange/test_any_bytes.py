"""Whatever a file holds, the result is a report or a clear error."""

import json
import random
import zipfile

import pytest

import memvouch
from memvouch.exchange import export_lines, import_files
from tests.exchange import samples
from tests.exchange.samples import json_lines, load, stream, zipped

ROUNDS = 30
SPLINTERS = [*(bytes([byte]) for byte in b'"\n\r,;\t[]{}\\#-:\x00\xff\xe9'), b"\\ud800", b"1e999", b"```", b"\xff\xfe"]
VALUES = [
    None,
    True,
    -1,
    1e300,
    10**30,
    float("nan"),
    "",
    "\ud800",
    "\0",
    "9999-12-31T23:59-23:00",
    [],
    [[]],
    {},
    {"": 1},
]

RECORDS = {
    "chatgpt": [samples.CHATGPT],
    "claude": [samples.CLAUDE],
    "transcript": samples.TRANSCRIPT,
    "log": [samples.LOG],
    "claude notes": [samples.CLAUDE_MEMORIES, samples.CLAUDE_PROJECT, samples.DESIGN_CHAT],
    "mem0": samples.MEM0,
    "mcp": json.loads("[" + samples.MCP.replace("}\n{", "},{").replace("}{", "},{") + "]"),
    "plain": [
        {"text": "a", "date": "1/2/25", "time": "9:00", "ttl": "3d", "about": ["b"], "pinned": 1, "key": "k", "x": 1},
        {"text": "b", "expires_at": "2999-01-01", "request_id": "r", "user_id": "u", "metadata": {}, "dedupe": True},
    ],
}
FILES = {
    **{f"{name}.json": json.dumps(records).encode() for name, records in RECORDS.items()},
    "lines.jsonl": json_lines(*samples.TRANSCRIPT).encode(),
    "table.csv": samples.TABLE.encode(),
    "wide.csv": samples.TABLE.encode("utf-16"),
    "notes.md": samples.NOTES.encode(),
    "notes.txt": samples.NOTES.encode(),
    "chat.txt": samples.WHATSAPP.encode(),
    "nested.zip": zipped({"a.zip": zipped({"b.csv": samples.TABLE}, zipfile.ZIP_STORED)}, zipfile.ZIP_STORED),
    "export.zip": zipped({"é.csv": samples.TABLE, "b.md": samples.NOTES}),
}


def damaged(data, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        piece = chance.choice([b"", chance.choice(SPLINTERS), chance.randbytes(1)])
        data = data[:at] + piece + data[at + chance.choice([0, len(piece), len(piece), 9, 1000]) :]
    return data


def altered(value, chance):
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.1:
        return chance.choice(VALUES)
    copy = value.copy()
    place = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[place] = altered(copy[place], chance)
    return copy


def refusal(store, content, name=None, **options):
    try:
        load(store, content, name, **options)
    except memvouch.MemvouchError as error:
        return error.message
    return None


@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes(scratch, name):
    chance = random.Random(name)
    options = [{}, {"skip_bad": True}, *({"format": format} for format in ("json", "csv", "markdown"))]
    refusals = [refusal(scratch, damaged(FILES[name], chance), name, **chance.choice(options)) for _ in range(ROUNDS)]
    assert all(message.startswith(name) for message in refusals if message)
    assert None in refusals


@pytest.mark.parametrize("name", [*RECORDS, "export"])
def test_values_of_the_wrong_kind_are_found_before_anything_is_stored(scratch, name):
    source = scratch.actor("ben").remember("a", key="k", about=["ben"]).memory_id
    scratch.actor("ben").update(scratch.actor("ben").remember("b", derived_from=[source]).memory_id, "c")
    chance, records = random.Random(name), RECORDS.get(name) or list(export_lines(scratch, "ben"))
    for round in range(ROUNDS):
        before = scratch.status().episodes
        content = json.dumps(altered(records, chance))
        if message := refusal(scratch, content, "a.json", date_order="dmy", actor=f"reader {round}"):
            assert (message[:6], scratch.status().episodes) == ("a.json", before)


@pytest.mark.parametrize("piece", ["[", '{"a":', " ", "- ", "#", "# a ", "`", '"', "\n", "/", ",", "9"])
@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.md", "a"])
def test_long_runs_end(scratch, piece, name):
    report = import_files(scratch, [stream(piece * 20_000, name), stream("Tea")], actor="ana", skip_bad=True)
    assert report.stored + report.bad <= 2
