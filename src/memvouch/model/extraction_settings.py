"""The `[extraction]` table of the configuration."""

from memvouch.model.settings import Settings


class ExtractionSettings(Settings, frozen=True, kw_only=True):
    pass
