"""What the mind is built on."""

from dataclasses import dataclass

from memvouch.ledger.ledger import Ledger
from memvouch.model.config import Config
from memvouch.recall.searcher import Searcher
from memvouch.redaction import Redactor
from memvouch.steward.eraser import Eraser
from memvouch.steward.gate import Gate
from memvouch.steward.writer import Writer


@dataclass(frozen=True, slots=True)
class Services:
    config: Config
    ledger: Ledger
    gate: Gate
    redactor: Redactor
    writer: Writer
    eraser: Eraser
    searcher: Searcher
