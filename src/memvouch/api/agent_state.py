"""An agent's working memory, records and handoffs."""

from memvouch.api.handle import Handle


class StateCalls(Handle):
    pass
