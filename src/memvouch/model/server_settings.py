"""The `[server]` table of the configuration."""

from memvouch.model.settings import Settings


class ServerSettings(Settings, frozen=True, kw_only=True):
    pass
