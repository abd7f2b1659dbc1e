from collections.abc import Callable
from typing import Any

from memvouch.ledger.part import Part
from memvouch.mind.services import Services

Extractor = Callable[..., Any]


class Extraction(Part):
    def __init__(self, services: Services, extractor: Extractor | None) -> None:
        pass
