"""Imports memories from files, and exports all that a store holds of one actor.

An import starts in `importer.py`. `inputs` finds the files, `readers` turn each into rows, `conversations` keeps chats
in order, `request_ids` makes the rows repeatable, and `destination` stores them. Documents go through `documents`, and
memvouch's own exports through `copying`. An export starts in `exporter.py`, and `writers` has its formats.

A new importer is one small reader and one line in a table: see `readers.records` for another product's JSON, and
`readers` for a new syntax.
"""

from memvouch.exchange.exporter import export_file, export_lines
from memvouch.exchange.importer import BadRow, ImportReport, import_files

__all__ = ["BadRow", "ImportReport", "export_file", "export_lines", "import_files"]
