"""The part of an assistant's long reply that the model reads. The index has all of its words regardless.

Replies are nine tenths of a chat, and their vectors add little: the user's message and the reply's opening tell what it
is about, and most of the rest says that again. So the model reads the opening, and then the sentences that have the
most words found nowhere else in the reply. Of a page on packing a tent, that keeps "Renew your passport first."
"""

import re
from collections import Counter

from memvouch.index.vectors import passages
from memvouch.text.sentences import sentence_spans

_OPENING_BYTES, _REST_BYTES = 480, 400
DIGEST_BYTES = _OPENING_BYTES + _REST_BYTES  # Of a reply of usual length.

_LEAST_SHARE = 1 / 16  # Of a very long reply, so much is read.
_LONGEST_SENTENCE = 300
_FEW_WORDS = 3  # It is added to each sentence's words, so that a short one does not win by a single word.
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)")
_WORD_START = re.compile(r"\b[^\W\d_]{3,5}")  # It stands in for a stem, in any language.


def digest(text: str, speaker: str | None) -> list[str]:
    """Returns the passages to embed for a reply. A short one is read whole."""
    size = len(text.encode())
    if size <= DIGEST_BYTES:
        return passages(text, speaker)
    opening = passages(text[: 2 * _OPENING_BYTES], None, _OPENING_BYTES)[0]
    rest = _CODE.sub("", text[len(opening) :] if opening.count("```") % 2 == 0 else "```" + text[len(opening) :])
    sentences = dict.fromkeys(rest[start:end] for start, end in sentence_spans(rest, _LONGEST_SENTENCE))
    counts = Counter(_WORD_START.findall(text.lower()))

    def novelty(sentence: str) -> float:
        words = _WORD_START.findall(sentence.lower())
        return sum(counts[word] == 1 for word in words) / (len(words) + _FEW_WORDS)

    kept, room = set(), max(_REST_BYTES, size * _LEAST_SHARE)
    for sentence in sorted(sentences, key=novelty, reverse=True):
        if (needed := len(sentence.encode()) + 1) <= room:
            kept.add(sentence)
            room -= needed
    chosen = " ".join(sentence for sentence in sentences if sentence in kept)
    return [passage for part in (opening, chosen) if part for passage in passages(part, speaker)]
