"""Import and export, built on the public API. A reader turns one format into entries, and the importer stores them."""

from memvouch.exchange.exporter import export_lines
from memvouch.exchange.importer import Importer, ImportOptions, import_files
from memvouch.exchange.report import BadRow, ImportReport

__all__ = ["BadRow", "ImportOptions", "ImportReport", "Importer", "export_lines", "import_files"]
