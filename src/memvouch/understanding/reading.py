"""Reads a sentence into a *reading*: a record of fixed size, which is all that it takes to compare it with others."""

import re
import struct
from collections.abc import Mapping, Sequence
from itertools import pairwise
from zlib import crc32

import numpy as np

from memvouch._util.memo import Memo
from memvouch.text.analyzer import Analyzer
from memvouch.text.english import CHANGES, foreign_function_words
from memvouch.text.sentences import Span
from memvouch.understanding import network
from memvouch.understanding.cues import cues, given_up
from memvouch.understanding.network import Array, Network
from memvouch.understanding.sentences import Passage, Sentence, sentence, spans
from memvouch.understanding.topics import CHANGE, FACT, KINDS, SUBJECTS, TOPIC_NAMES

TOP_TOPICS, MOST_WORDS = 4, 16
_SHORT_TEXT = 240  # Characters.
_CLEAR, _NONE = 0.6, TOPIC_NAMES.index("none")
FULL = 255  # A chance of 1.

READING = np.dtype(
    [
        ("seq", "<i8"),  # Of the entry. The index fills this in, and `voice`.
        ("voice", "<u4"),  # A hash of whose words they are.
        ("span", "<u2", 2),
        ("words", "<u2", MOST_WORDS),  # See `Reader._code`. Zero fills the rest.
        ("name", "<u2"),  # The word of the name with which it opens, as "Ana lives in Oslo" does, or zero.
        ("ended", "u1"),  # So many of the first words are what it gives up: "Redis" in "We no longer use Redis".
        ("marks", "u1"),
        ("cues", "u1"),  # See `cues.cues`.
        ("aside", "u1"),
        ("topics", "u1", TOP_TOPICS),  # The likeliest first.
        ("topic_chances", "u1", TOP_TOPICS),
        ("subjects", "u1", len(SUBJECTS)),
        ("kinds", "u1", len(KINDS)),
        ("gist", "i1", network.GIST_SIZE),
        ("meaning", "u1", network.WORD_SIZE // 8),  # The packed signs of its vectors' direction, or zero.
    ]
)
_WORDING = struct.Struct(f"<12x{2 + MOST_WORDS + 1}H2B")  # Up to "marks".
_FIRST_LABELS = np.array([network.TOPIC.start, network.SUBJECT.start, network.KIND.start])
_HEAD_OF_LABEL = _FIRST_LABELS.searchsorted(np.arange(network.KIND.stop), "right") - 1
# The bits of "marks".
EMBEDDED, FOREIGN, CHANGE_WORD, MESSAGE, IN_LONG_TEXT, ADDITIVE = 1, 2, 4, 8, 16, 32
# The classes of words, which are the two lowest bits of their codes.
COMMON, UNCOMMON, RARE, FIGURE = range(4)

_FIGURE = re.compile(
    r".*\d|(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|januari|februari|march|april|june|juli|august|septemb|octob"
    r"|novemb|decemb|two|three|four|five|six|seven|eight|nine|ten|eleven|twelv)$"
)
_OPENING_NAME = re.compile(r"(?:[Mm]y \w+ )?([A-Z][a-z]+)(?:['’]s\b|(?: [A-Z]\w+)?(?: now| just)? [a-z]+(?:s|ed)\b)")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\0-ɏ]")


class Reader:
    """Makes readings with a network, and with a table of how common each word was in its training data."""

    def __init__(self, network: Network, word_classes: Mapping[str, int]) -> None:
        self.network = network
        self._word_classes = word_classes
        self._codes = Memo(self._code)

    def read(self, sentence: Sentence, analyzer: Analyzer) -> Array:
        """Returns an array that holds the sentence's reading."""
        return self.read_all([sentence], analyzer)

    def read_all(self, sentences: Sequence[Sentence], analyzer: Analyzer) -> Array:
        """Returns the reading of each sentence.

        The network knows only English. Of a sentence in another language, the reading has the words, and whether one of
        them tells of a change.
        """
        wordings = [self._wording(sentence, analyzer) for sentence in sentences]
        english = [each for each, wording in zip(sentences, wordings, strict=True) if not wording[-1] & FOREIGN]
        guesses = iter(self._guesses(english) if english else ())
        # Joining the bytes is several times quicker than assigning each field.
        data = bytearray()
        for wording in wordings:
            marks = wording[-1]
            data += wording
            data += _UNREAD[bool(marks & CHANGE_WORD)] if marks & FOREIGN else next(guesses).data
        return np.frombuffer(data, READING)

    def read_texts(self, texts: Sequence[tuple[str, Sequence[Passage]]], analyzer: Analyzer) -> tuple[Array, list[int]]:
        """Returns the readings of the texts' sentences, and the number of the text that each belongs to.

        A text that is short and on one matter has one reading for all of it: "Got a new prescription. Losartan. Is
        grapefruit all right?" makes sense only as a whole. That takes the span of the sentence that is clear by itself,
        if there is one.
        """
        cut = [_cut(text) for text, _ in texts]
        sentences = [
            sentence(text, span, passages)
            for (text, passages), (own, whole) in zip(texts, cut, strict=True)
            for span in own + whole
        ]
        readings = self.read_all(sentences, analyzer)
        topics, is_clear = readings["topics"][:, 0].tolist(), _are_clear(readings).tolist()
        kept: list[int] = []
        numbers: list[int] = []
        end = 0
        for number, ((text, _), (own, whole)) in enumerate(zip(texts, cut, strict=True)):
            start, end = end, end + len(own) + len(whole)
            places = range(start, start + len(own))
            clear = [place for place in places if is_clear[place]]
            if len(text) > _SHORT_TEXT:
                readings["marks"][start:end] |= IN_LONG_TEXT
            elif whole and all(topics[place] == topics[end - 1] for place in clear):
                places = range(end - 1, end)
                if len(clear) == 1:
                    readings["span"][end - 1] = sentences[clear[0]].span
            kept += places
            numbers += [number] * len(places)
        return readings.take(kept), numbers

    def _wording(self, sentence: Sentence, analyzer: Analyzer) -> bytes:
        """Returns the fields up to "marks", which need no network."""
        text = sentence.text
        terms = analyzer.terms(text)
        codes = set(map(self._codes.__getitem__, terms))
        ended = codes.intersection(map(self._codes.__getitem__, analyzer.terms(given_up(text))))
        words = sorted(codes, key=lambda code: (code not in ended, -(code & 3), code))[:MOST_WORDS]
        words += [0] * (MOST_WORDS - len(words))
        marks = CHANGE_WORD * (not CHANGES.isdisjoint(terms))
        marks |= FOREIGN if self._is_foreign(text, analyzer) else EMBEDDED * (sentence.vector is not None)
        return _WORDING.pack(*sentence.span, *words, self._name(text, analyzer), min(len(ended), MOST_WORDS), marks)

    def _guesses(self, sentences: Sequence[Sentence]) -> Array:
        """Returns a row of bytes for each sentence, with the fields from "cues" on."""
        cued = [cues(sentence.text) for sentence in sentences]
        outputs = self.network.outputs(sentences, cued)
        logits = outputs[:, : network.KIND.stop]
        powers = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
        chances = powers * (FULL / np.add.reduceat(powers, _FIRST_LABELS, axis=1)).take(_HEAD_OF_LABEL, axis=1) + 0.5
        topics = (-logits[:, network.TOPIC]).argsort(axis=1)[:, :TOP_TOPICS]
        labels = [
            np.array(cued)[:, None],
            FULL / 2 * (1 + np.tanh(outputs[:, network.ASIDE] / 2)),
            topics,
            chances[np.arange(len(topics))[:, None], topics],
            chances[:, network.SUBJECT.start :],
        ]
        directions = [_directions(outputs[:, network.GIST]), _meanings(sentences)]
        return np.concatenate([np.concatenate(labels, axis=1), *directions], axis=1, dtype=np.uint8, casting="unsafe")

    def _name(self, text: str, analyzer: Analyzer) -> int:
        name = _OPENING_NAME.match(text)
        if name is None or name[1] == "User":
            return 0
        return next((code for code in map(self._code, analyzer.terms(name[1])) if code & 3 in (UNCOMMON, RARE)), 0)

    def _is_foreign(self, text: str, analyzer: Analyzer) -> bool:
        """Whether it is in another script, has another language's function words, or has mostly unknown words."""
        if not text.isascii() and 4 * len(_OTHER_SCRIPT.findall(text)) > len(text):
            return True
        words = analyzer.words(text)
        unknown = self.network.unknown(words)
        # Names are unknown in any language, so one of the words must be written in lower case.
        if 2 * len(unknown) > len(words) > 2 and any(word in text for word in unknown):
            return True
        return bool(unknown and foreign_function_words(words))

    def _code(self, term: str) -> int:
        """Returns 14 bits of a term's hash, which are never all zero, and then two for its class."""
        word_class = self._word_classes.get(term)
        if word_class is None:
            word_class = FIGURE if _FIGURE.match(term) else RARE
        return (crc32(term.encode(errors="replace")) % 0x3FFF + 1) << 2 | word_class


def as_own(question: Array) -> Array:
    """Turns "Where does Ana live?" into a question about the speaker, so that what Ana says of herself answers it."""
    subjects = question["subjects"][0]
    subjects[0], subjects[-1] = min(int(subjects[0]) + int(subjects[-1]), FULL), 0
    return question


def _cut(text: str) -> tuple[list[Span], list[Span]]:
    """Returns the spans of a text's sentences, and the span of them all if they may be read as one."""
    found = spans(text)
    if len(found) < 2 or len(text) > _SHORT_TEXT:
        return found, []
    quotes = any(text[end:start].strip() for (_, end), (start, _) in pairwise(found))
    return found, [] if quotes else [(found[0][0], found[-1][1])]


def _are_clear(readings: Array) -> Array:
    """Marks the sentences that are probably facts or changes, on a topic of which there is little doubt."""
    states = readings["kinds"][:, FACT] + readings["kinds"][:, CHANGE].astype(np.int32)
    clear: Array = (states * readings["topic_chances"][:, 0] > _CLEAR * FULL**2) & (readings["topics"][:, 0] != _NONE)
    return clear


def is_figure(term: str) -> bool:
    return _FIGURE.match(term) is not None


def _meanings(sentences: Sequence[Sentence]) -> Array:
    """Returns the signs of each sentence's direction, in which its words count as much as its passage."""
    parts = np.zeros((len(sentences), 2, network.WORD_SIZE), np.float32)
    for part, (_, _, vector, word_bits) in zip(parts, sentences, strict=True):
        if vector is not None and word_bits is not None:
            part[0], part[1] = np.add.reduce(network.signs(word_bits)), vector[: network.WORD_SIZE]
    return np.packbits(np.add.reduce(_units(parts), axis=1) > 0, axis=1)


def _units(vectors: Array) -> Array:
    units: Array = vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-9)[..., None]
    return units


def _directions(vectors: Array) -> Array:
    """Scales each vector to a length of 127, so that each component fits in a byte."""
    directions: Array = np.rint(_units(vectors) * 127).astype(np.int8)
    return directions


def _unread(kind: int) -> bytes:
    """Returns the fields from "cues" on, for a sentence of which only the kind is known."""
    reading = np.zeros(1, READING)
    reading["kinds"][0, kind] = FULL
    return reading.tobytes()[_WORDING.size :]


_UNREAD = _unread(FACT), _unread(CHANGE)
