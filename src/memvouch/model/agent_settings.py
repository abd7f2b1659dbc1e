"""The `[agents]` table of the configuration."""

from memvouch.model.settings import Settings


class AgentSettings(Settings, frozen=True, kw_only=True):
    pass
