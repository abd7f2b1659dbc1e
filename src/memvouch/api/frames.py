"""Frames and outcomes."""

from memvouch.api.handle import Handle


class OutcomeCalls(Handle):
    pass
