"""Makes what the ledger stores compact. Hashes and proofs are of the JSON, which comes back exactly.

Compression can leak through encryption: if a secret and someone else's text are compressed together, the size tells how
much they have in common. So no text in a body is ever compressed, only fields' names, ids and numbers.
"""

import zlib
from collections.abc import Container

import msgspec

_DEFLATED = b"\x01"  # No JSON starts with it, and none holds the separator.
_SEPARATOR = b"\0"
_GAP = msgspec.Raw(b"%s")

# It is part of the storage format, and must never change.
_TURN_WORDS = (
    b']],"reasons":["pinned","standing","profile","successor","possible_change","preference","neighbour",'
    b'"match","match","recent","recent"],'
    b'"spaces":%s,"at":%s,"incomplete":true,"emotion":%s}{"agent":%s,"context_id":%s,"data":%s,"user":%s,"message_id":"'
    b'","thread":%s,"is_threaded":true}"user":%s,"thread":%s,"message_id":"","reply_id":"","frame_id":"frame_01'
    b'","place":[,"furthest":[,"saw":["","seen":{"memory_ids":[""],"context":[[6,,0,],[5,]],"frame_id":"frame_01'
)

# Stored headers and receipts have these by number, so add to them only at the end.
_COMMON = (
    *("default", "user_input", "agent", "import", "space_resolution", "redaction", "deduplication", "encoding"),
    *("memory", "create", "update", "turn_opening", "turn_reasoning", "turn_answer", "turn", "stage", "commit"),
)
_NUMBERS = {word: number for number, word in enumerate(_COMMON)}

_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def shortened(word: str) -> int | str:
    """Returns the number that stands for a common word, or any other word itself."""
    return _NUMBERS.get(word, word)


def spelled_out(stored: int | str) -> str:
    """Undoes `shortened`. Raises `IndexError` for a number that stands for nothing."""
    return _COMMON[stored] if isinstance(stored, int) else stored


def deflate(data: bytes, words: bytes, *, bare: bool = False) -> bytes:
    """Compresses a few hundred bytes that draw on `words`. zlib's usual tables take longer to clear than to use."""
    compressor = zlib.compressobj(wbits=-11 if bare else 11, memLevel=4, zdict=words)
    return compressor.compress(data) + compressor.flush()


def pack_body(encoded: bytes, generated: Container[str]) -> bytes:
    """Returns the stored form of a body's JSON. `generated` names the fields that hold only ids and numbers.

    With `saw` among those, `{"agent":"felix","saw":[...]}` becomes `{"agent":%s,"saw":[...]}`, deflated, and `"felix"`.
    """
    if not generated:
        return encoded
    fields = _fields_of(encoded)  # An imported id may hold anything, and a "%" in the outline would pass for a gap.
    given = {name: value for name, value in fields.items() if name not in generated or b"%" in bytes(value)}
    outline = msgspec.json.encode(fields | dict.fromkeys(given, _GAP))
    return _DEFLATED + deflate(outline, _TURN_WORDS, bare=True) + _SEPARATOR.join(map(bytes, given.values()))


def unpack_body(packed: bytes) -> bytes:
    """Returns the JSON that `pack_body` was given."""
    if not packed.startswith(_DEFLATED):
        return packed
    inflater = zlib.decompressobj(-11, _TURN_WORDS)
    outline = inflater.decompress(packed[1:])
    return outline % tuple(filter(None, inflater.unused_data.split(_SEPARATOR)))
