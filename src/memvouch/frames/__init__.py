"""Frames and outcomes."""
