"""One module for each format that can be imported."""

from memvouch.exchange.entry import Reader
from memvouch.exchange.readers.json_lines import read_json_lines
from memvouch.exchange.source import Source


def reader_for(source: Source) -> Reader:
    """Where a source's format is told. JSON Lines is the only one, whatever the file is called."""
    return read_json_lines
