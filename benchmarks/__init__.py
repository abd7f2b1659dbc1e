"""Measurements of memvouch. Run one with `python -m benchmarks.NAME`."""
