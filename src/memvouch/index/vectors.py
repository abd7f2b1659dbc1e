"""An entry's vectors: which texts are embedded, how the result is packed, and how a segment holds it.

The packed row of one entry is little-endian:

    u16 dim, u16 width, u32 count
    i8[count][dim]     vectors, each scaled so that its largest component is 127; only their direction counts
    u16[count]         how many word vectors belong to each
    u8[words][width]   word vectors: the signs of a word's first `8 * width` components, most significant bit first

The first vector stands for the whole entry. A text of several passages has one more for each, and these hold the words.
"""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from memvouch.embedding.model import Encoding
from memvouch.index.arrays import Array, Floats, Ints, Mask, sizes_of, starts_of
from memvouch.text.english import word_set
from memvouch.understanding.sentences import OPENING, Passage

_HEADER = struct.Struct("<HHI")
WORD_BITS = 256  # More rank no better.

# Small models read about 256 tokens. That is some 800 characters of English, but only 250 of Chinese.
_PASSAGE_BYTES = 720
_OVERLAP = 8  # A passage repeats this fraction of the one before, so that a cut cannot hide a phrase.
_BREAKS = (re.compile(r"(?s).*(?:[.!?]\s|[。！？\n])"), re.compile(r"(?s).*\s"))
_WORD = re.compile(r"[^\W_]+")

# Nearly every text has these, so their vectors would cost a third of the row and tell no two texts apart.
_FILLER = word_set("""
    a about all also am an and any are as at be been but by can could d did do does for from had has have he her here
    hey hi him his how i if in is it its just ll m me my of oh on or our re really s she so some such t than that the
    their them then there these they this those to too us ve very was we were what when where which who why will with
    would wow yeah you your
""")


def passages(text: str, speaker: str | None, most_bytes: int = _PASSAGE_BYTES) -> list[str]:
    """Splits an entry's text into the overlapping passages that are embedded. A short text is one passage."""
    prefix = _prefix(speaker)
    found: list[str] = []
    start = 0
    while True:
        window = text[start : start + most_bytes].encode()[:most_bytes].decode(errors="ignore")
        if start + len(window) >= len(text):
            return [*found, prefix + window]
        end = _last_break(window, len(window) // 2, len(window))
        found.append(prefix + window[:end])
        overlap = end // _OVERLAP
        start += _last_break(window, end - 2 * overlap, end - overlap)


def _prefix(speaker: str | None) -> str:
    return f"{speaker}: " if speaker else ""


def _last_break(text: str, start: int, end: int) -> int:
    """Returns where the last sentence in this range ends, or else the last word, or else the range."""
    for pattern in _BREAKS:
        if match := pattern.match(text, start, end):
            return match.end()
    return end


def word_vectors(text: str, encoding: Encoding, width: int | None = WORD_BITS) -> tuple[list[str], NDArray[np.float32]]:
    """Returns the words of a text that are not filler, each with the sum of its tokens' vectors."""
    if encoding.token_vectors is None or encoding.token_spans is None:
        return [], np.empty((0, 0), np.float32)
    words: list[str] = []
    firsts: list[int] = []
    reached = -1
    for token, (start, end) in enumerate(encoding.token_spans.tolist()):
        piece = text[start:end].lstrip()  # Some tokenizers count the space before a word as its own.
        alphabetic = piece.isalnum() and piece < "\u0e00"  # Later scripts may not separate words.
        if alphabetic and end - len(piece) == reached:
            words[-1] += piece
        else:
            words.append(piece)
            firsts.append(token)
        reached = end if alphabetic else -1
    firsts.append(len(encoding.token_spans))
    kept = [i for i, word in enumerate(words) if word[:1].isalnum() and word.lower() not in _FILLER]
    tokens = encoding.token_vectors[:, :width]
    vectors = tokens[[firsts[i] for i in kept]]
    for row, i in enumerate(kept):
        for token in range(firsts[i] + 1, firsts[i + 1]):
            vectors[row] += tokens[token]
    return [words[i] for i in kept], vectors


def pack(passages: Sequence[str], encodings: Sequence[Encoding]) -> bytes:
    """Returns the packed row for an entry's passages and their encodings."""
    vectors = [encoding.vector for encoding in encodings]
    words = [np.packbits(word_vectors(*pair)[1] > 0, axis=1) for pair in zip(passages, encodings, strict=True)]
    counts = [len(bits) for bits in words]
    if len(vectors) > 1:
        vectors, counts = [np.mean(vectors, axis=0), *vectors], [0, *counts]
    header = _HEADER.pack(len(vectors[0]), max(bits.shape[1] for bits in words), len(vectors))
    sizes = struct.pack(f"<{len(counts)}H", *counts)
    return b"".join([header, *map(_quantise, vectors), sizes, *(bits.tobytes() for bits in words)])


def _quantise(vector: NDArray[np.float32]) -> bytes:
    scaled: NDArray[np.float32] = vector * (127 / (float(np.abs(vector).max()) or 1))
    return np.rint(scaled).astype(np.int8).tobytes()


def whole(packed: bytes, number: int = 0) -> NDArray[np.float32]:
    """Returns the unit vector that stands for the whole entry, or for the passage of this number."""
    dim, _, _ = _HEADER.unpack_from(packed)
    vector = np.frombuffer(packed, np.int8, dim, _HEADER.size + number * dim).astype(np.float32)
    return vector / np.float32(np.sqrt(vector @ vector) or 1)


def _codes(packed: bytes) -> tuple[int, bytes]:
    """Returns how many vectors a row holds, and their bytes."""
    dim, _, count = _HEADER.unpack_from(packed)
    return count, packed[_HEADER.size : _HEADER.size + count * dim]


def word_bits(packed: bytes, vector: int) -> bytes:
    """Returns the word vectors that belong to one of a row's vectors."""
    dim, width, count = _HEADER.unpack_from(packed)
    sizes_at = _HEADER.size + count * dim
    if count == 1:
        return packed[sizes_at + 2 :]
    *before, size = struct.unpack_from(f"<{vector + 1}H", packed, sizes_at)
    start = sizes_at + 2 * count + sum(before) * width
    return packed[start : start + size * width]


def opening(text: str, speaker: str | None, packed: bytes) -> list[Passage]:
    """Returns the default model's vectors for the passages of a text's opening, each with its place in the text.

    The places of words are not stored, so they are found again. Where the model's tokenizer counted otherwise, as it
    may beside an emoji, the vectors are spread evenly over the words.
    """
    parts, prefix = passages(text[: 2 * OPENING], speaker), len(_prefix(speaker))
    found, start = [], -1
    for number, part in enumerate(parts, len(parts) > 1):
        start = text.find(part[prefix:], start + 1)
        if start >= OPENING:
            break
        bits = np.frombuffer(word_bits(packed, number), np.uint8).reshape(-1, WORD_BITS // 8)
        words = [start - prefix + word.start() for word in _WORD.finditer(part) if word[0].lower() not in _FILLER]
        if len(words) != len(bits):
            words = [words[n * len(words) // len(bits)] if words else start for n in range(len(bits))]
        found.append(Passage(start, whole(packed, number), words, bits))
    return found


def sign_bits(matrix: Array) -> Array:
    """Returns the signs of each row as a column of 64-bit words, so that one word of every vector lies together."""
    count, dim = matrix.shape
    signs = np.zeros((count, dim + -dim % 64), np.bool_)
    np.greater(matrix, 0, out=signs[:, :dim])
    return np.ascontiguousarray(np.packbits(signs, axis=1).view("<u8").T)


def differing_bits(signs: Array, column: Array, out: Array | None = None) -> Array:
    """Returns Hamming distances. The share of signs that differ estimates the angle between vectors, over pi."""
    distances: Array = np.add.reduce(np.bitwise_count(signs ^ column), axis=0, dtype=np.int16, out=out)
    return distances


class VectorBlock(NamedTuple):
    """The vectors of a segment's entries: sign bits to search, and bytes to score what that finds.

    Every entry has at least one vector, all zero if the model has not seen it. Its first is for the whole text.
    """

    starts: Ints  # Each entry's part of the other arrays.
    codes: Array
    scales: Floats  # What brings each row of `codes` to unit length; zero for a missing vector.
    signs: Array
    total: Floats  # The sum of the entries' first vectors.

    @classmethod
    def build(cls, packed: Sequence[bytes | None]) -> Self:
        parsed = [_codes(row) if row else None for row in packed]
        dim = _one_dim({len(row[1]) // row[0] for row in parsed if row})
        counts = [row[0] if row else 1 for row in parsed]
        data = b"".join(row[1] if row else bytes(dim) for row in parsed)
        return cls._of(starts_of(counts), np.frombuffer(data, np.int8).reshape(sum(counts), dim))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        dim = _one_dim({part.dim for part in parts})
        parts = [p if p.dim == dim else cls._of(p.starts, np.zeros((len(p.codes), dim), np.int8)) for p in parts]
        return cls(
            starts_of(np.concatenate([sizes_of(part.starts) for part in parts])),
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.scales for part in parts]),
            np.concatenate([part.signs for part in parts], axis=1),
            sum((part.total for part in parts[1:]), parts[0].total),
        )

    def keeping(self, kept: Mask) -> Self:
        sizes = sizes_of(self.starts)
        return self._of(starts_of(sizes[kept]), self.codes[kept.repeat(sizes)])

    def replacing(self, rows: Ints, others: Self) -> Self:
        """Returns the block with the entries of `others` in the place of these rows."""
        both, count = self.merge([self, others]), len(self.starts) - 1
        sources = np.arange(count)
        sources[rows] = count + np.arange(len(rows))
        sizes = sizes_of(both.starts)[sources]
        starts = starts_of(sizes)
        return self._of(starts, both.codes[np.arange(starts[-1]) + (both.starts[sources] - starts[:-1]).repeat(sizes)])

    @property
    def dim(self) -> int:
        return int(self.codes.shape[1])

    @property
    def has_passages(self) -> bool:
        return len(self.codes) >= len(self.starts)

    @classmethod
    def _of(cls, starts: Ints, codes: Array) -> Self:
        floats = codes.astype(np.float32)
        lengths = np.sqrt(np.vecdot(floats, floats))
        scales = (lengths > 0) / np.maximum(lengths, 1)
        firsts = starts[:-1]
        return cls(starts, codes, scales, sign_bits(codes), scales[firsts] @ floats[firsts])


def _one_dim(dims: set[int]) -> int:
    if len(dims - {0}) > 1:
        raise ValueError("vectors of different models cannot share a segment")
    return max(dims, default=0)
