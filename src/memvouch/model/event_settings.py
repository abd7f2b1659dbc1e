"""The `[events]` table of the configuration."""

from typing import Annotated

from msgspec import Meta, field

from memvouch.model.settings import Duration, Positive, Settings

SINK_NAME = r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z"

Text = Annotated[str, Meta(min_length=1, max_length=2048)]


class SinkSettings(Settings, frozen=True, kw_only=True, tag_field="type"):
    topic: Text = "*"
    from_start: bool = False


class WebhookSettings(SinkSettings, frozen=True, kw_only=True, tag="webhook"):
    url: Text
    secret_env: Text


class RedisSettings(SinkSettings, frozen=True, kw_only=True, tag="redis"):
    url: Text | None = None
    url_env: Text | None = None
    stream: Text = "memvouch"
    max_length: Positive | None = None

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("a Redis sink takes either url or url_env")


class EventSettings(Settings, frozen=True, kw_only=True):
    retention_days: Duration = 7
    max_attempts: Positive = 8
    backoff_seconds: Duration = 1
    max_backoff_seconds: Duration = 60
    timeout_seconds: Duration = 10
    lease_seconds: Annotated[float, Meta(ge=2, le=10**6)] = 60
    poll_seconds: Duration = 0.25
    deliver: bool = True
    sinks: dict[Annotated[str, Meta(pattern=SINK_NAME)], WebhookSettings | RedisSettings] = field(default_factory=dict)
