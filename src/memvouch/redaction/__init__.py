"""Finds secrets and personal data in a document and rewrites them, as its obligations demand. No I/O."""

from memvouch.redaction.obligations import DEFAULT_OBLIGATIONS
from memvouch.redaction.redactor import Redacted, Redactor

__all__ = ["DEFAULT_OBLIGATIONS", "Redacted", "Redactor"]
