"""The `[events]` table of the configuration."""

from memvouch.model.settings import Settings


class EventSettings(Settings, frozen=True, kw_only=True):
    pass
