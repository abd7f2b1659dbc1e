"""The `[turns]` table of the configuration."""

from memvouch.model.settings import Settings


class TurnSettings(Settings, frozen=True, kw_only=True):
    pass
