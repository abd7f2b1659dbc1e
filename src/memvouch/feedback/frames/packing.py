"""Columns as bytes. Nothing is rounded."""

import re
import zlib
from collections.abc import Iterable
from typing import Literal, Self

import numpy as np
from msgspec import Struct

from memvouch.feedback.frames.table import Array

_END = b"\xff"  # UTF-8 never has this byte.
_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}")
_SHORT = 64  # Fewer values than this are not worth the time to pack.
_SAMPLE = 4096
_WORTHWHILE = 0.9


class Packed(Struct, array_like=True, gc=False):
    """One column, as it is stored. `form` says how to read its `chunks`."""

    form: Literal["raw", "same", "planes", "words", "texts", "uuids"]
    length: int
    chunks: list[bytes]
    dtype: str = ""
    base: int = 0


class Words:
    """A list of texts that can be searched without being taken apart."""

    def __init__(self, joined: bytes) -> None:
        self._joined = joined
        self.nbytes = len(joined)

    @classmethod
    def of(cls, words: Iterable[str]) -> Self:
        return cls(_join(words))

    def code_of(self, word: str) -> int | None:
        start = self._joined.find(_END + word.encode() + _END)
        return None if start < 0 else self._joined.count(_END, 0, start)

    def tolist(self) -> list[str]:
        return [word.decode() for word in self._joined.split(_END)[1:-1]]


def pack_words(words: Iterable[str]) -> Packed:
    joined = _join(words)
    return Packed("words", len(joined), [_compressed(joined)])


def pack_raw(column: Array) -> Packed:
    """Packs a column uncompressed, for those that a new process must read at once and that would shrink little."""
    return Packed("raw", len(column), [column.tobytes()], column.dtype.str)


def pack(column: Array) -> Packed:
    """Packs a column in the smallest form that is worth the time."""
    length, dtype = len(column), column.dtype
    if dtype.kind == "O":
        return _pack_texts(column.tolist())
    if length < _SHORT:
        return pack_raw(column)
    bits = column.view(f"<u{dtype.itemsize}")
    base = bits.min()
    size = (int(bits.max() - base).bit_length() + 7) // 8
    if not size:
        return Packed("same", length, [column[:1].tobytes()], dtype.str)
    # A number's high bytes vary little, and its low bytes may be noise, so each byte's plane is treated by itself.
    planes = (bits - base).view(np.uint8).reshape(length, -1)
    return Packed("planes", length, [_compressed(planes[:, at].tobytes()) for at in range(size)], dtype.str, int(base))


def unpack(packed: Packed) -> Array | Words:
    chunks, length = packed.chunks, packed.length
    match packed.form:
        case "raw":
            return np.frombuffer(chunks[0], packed.dtype)
        case "same":
            return np.broadcast_to(np.frombuffer(chunks[0], packed.dtype), length)
        case "planes":
            size = np.dtype(packed.dtype).itemsize
            planes = np.zeros((length, size), np.uint8)
            for at, chunk in enumerate(chunks):
                planes[:, at] = np.frombuffer(_decompressed(chunk, length), np.uint8)
            bits = planes.reshape(-1).view(f"<u{size}")
            bits += packed.base
            return bits.view(packed.dtype)
        case "words":
            return Words(_decompressed(chunks[0], length))
        case "texts":
            return np.array(Words(_decompressed(chunks[0], length)).tolist(), object)
        case "uuids":
            plain = chunks[0].hex(" ", 16).split()
            return np.array([f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}" for h in plain], object)


def _pack_texts(texts: list[str]) -> Packed:
    if all(map(_UUID.fullmatch, texts)):
        return Packed("uuids", len(texts), [bytes.fromhex("".join(texts).replace("-", ""))])
    joined = _join(texts)
    return Packed("texts", len(joined), [_compressed(joined)])


def _join(words: Iterable[str]) -> bytes:
    return _END.join([b"", *map(str.encode, words), b""])


def _compressed(plain: bytes) -> bytes:
    """Compresses the bytes if that is worthwhile. The result is shorter if, and only if, it is compressed."""
    sample = plain[:_SAMPLE]
    if len(plain) < _SAMPLE or len(zlib.compress(sample, 1)) > _WORTHWHILE * len(sample):
        return plain
    return min(plain, zlib.compress(plain, 1), key=len)


def _decompressed(chunk: bytes, length: int) -> bytes:
    return chunk if len(chunk) == length else zlib.decompress(chunk, bufsize=length)
