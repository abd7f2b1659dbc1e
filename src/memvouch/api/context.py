"""Memories as text for a prompt."""

from memvouch.api.handle import Handle


class ContextCalls(Handle):
    pass
