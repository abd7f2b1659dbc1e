"""The `[frames]` table of the configuration."""

from memvouch.model.settings import Settings


class FrameSettings(Settings, frozen=True, kw_only=True):
    pass
