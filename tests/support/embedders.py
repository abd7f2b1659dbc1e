"""Small embedders whose behaviour a test can steer."""

import zlib

import numpy as np


class WordHashes:
    """Texts are close when they share words. Raises on any text that holds a word in `refuses`."""

    def __init__(self, name="word-hashes", dim=384, refuses=()):
        self.name, self.dim, self.refuses = name, dim, set(refuses)
        self.seen = []
        self.before_embedding = lambda texts: None

    def embed(self, texts):
        self.before_embedding(texts)
        if any(word in text for text in texts for word in self.refuses):
            raise RuntimeError("cannot embed")
        self.seen += texts
        return np.array([sum(map(self._word, text.lower().split())) for text in texts])

    def _word(self, word):
        return np.random.default_rng(zlib.crc32(f"{self.name} {word}".encode())).normal(size=self.dim)
