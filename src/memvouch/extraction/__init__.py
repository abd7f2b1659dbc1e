"""Turning messages into facts, with a function that the user supplies."""
