"""The `[lift]` table of the configuration."""

from memvouch.model.settings import Settings


class LiftSettings(Settings, frozen=True, kw_only=True):
    pass
