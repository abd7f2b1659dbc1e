"""Reads a stored header as docs/storage-format.md describes it, with none of the product's code."""

import json

import msgspec

FIELDS = ("seq", "prev", "time", "kind", "op", "space", "actor", "subject", "epoch", "body", "decision")
WORDS = "memory create update turn_opening turn_reasoning turn_answer turn stage commit"


def header_fields(stored):
    if bytes(stored).startswith(b"{"):
        return json.loads(bytes(stored))
    fields = dict(zip(FIELDS, msgspec.msgpack.decode(stored), strict=True))
    fields |= {name: fields[name].hex() for name in ("space", "actor", "subject")}
    fields |= {name: f"sha256:{fields[name].hex()}" for name in ("prev", "body")}
    numbered = dict(enumerate(WORDS.split(), start=8))
    fields |= {name: numbered.get(fields[name], fields[name]) for name in ("kind", "op")}
    fields["time"] = fields["time"].isoformat().replace("+00:00", "Z")
    return {"v": 1, **{name: value for name, value in fields.items() if value}}
