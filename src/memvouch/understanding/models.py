"""Loads the fitted weights that the package ships."""

import zlib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np

from memvouch.understanding.comparing import Judge
from memvouch.understanding.network import Array, Network
from memvouch.understanding.reading import Reader

FILE = files(__package__).joinpath("weights.msgpack")


class Matrix(msgspec.Struct):
    """An array, stored as whole numbers of one or two bytes and their unit."""

    shape: tuple[int, ...]
    dtype: str
    unit: float
    data: bytes

    def array(self) -> Array:
        array: Array = np.frombuffer(self.data, self.dtype).reshape(self.shape) * np.float32(self.unit)
        return array


class Stored(msgspec.Struct):
    vocabulary: list[str]
    word_classes: dict[str, int]
    weights: dict[str, dict[str, Matrix]]  # Of "network", and of each judge.


class Models(NamedTuple):
    reader: Reader
    answers: Judge
    replaces: Judge


@cache
def fitted() -> Models:
    stored = msgspec.msgpack.decode(FILE.read_bytes(), type=Stored)
    weights = {model: {name: each.array() for name, each in own.items()} for model, own in stored.weights.items()}
    reader = Reader(Network(weights.pop("network"), stored.vocabulary), stored.word_classes)
    return Models(reader, **{name: Judge(own) for name, own in weights.items()})


@cache
def stamp() -> str:
    """Returns a name for the weights, so that what was read with others is read again."""
    return f"{zlib.crc32(FILE.read_bytes()):08x}"
