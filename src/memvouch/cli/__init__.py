"""The command line. It turns arguments into calls on the public API, and results into text or JSON."""

from memvouch.cli.app import main

__all__ = ["main"]
