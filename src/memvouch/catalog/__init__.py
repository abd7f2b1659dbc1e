"""Keeps each space's index in step with the ledger: stored vectors and segments, and the copy in memory."""
