"""The settings of a store, with one class for each table of `memvouch.toml`.

`Config` is the root, and `load_config` reads it. Every setting has a default, so a store needs no configuration. No
setting holds a secret, since the file may be committed: one that ends in `_env` names the variable that does.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, time, tzinfo
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import SplitResult, urlsplit
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Meta, field

from memvouch._util.decoding import Undecodable, decode
from memvouch.types.checks import expand_home
from memvouch.types.errors import InvalidInput

Fraction = Annotated[float, Meta(ge=0, le=1)]
HoldoutRate = Annotated[float, Meta(ge=0, lt=1)]
Weight = Annotated[float, Meta(ge=0, le=100)]
Positive = Annotated[int, Meta(ge=1, le=10**9)]
Duration = Annotated[float, Meta(gt=0, le=10**6)]
Timeout = Annotated[float, Meta(gt=0, le=3600)]
Text = Annotated[str, Meta(min_length=1, max_length=2048)]

ConfigSource = Mapping[str, Any] | str | PathLike[str] | None

# The ages that apply to frames where the settings give none.
WARM_AFTER_DAYS = 30
OLD_AFTER_DAYS = 90

_BACKSLASH_ADVICE = "A backslash in double quotes is an escape. Put a Windows path in single quotes."
# What a line that is not TOML may look like, and how to put it right. The first that matches is given.
_TOML_MISTAKES = (
    (r"^[^\"'#]*[\u2018-\u201f]|[\u2018-\u201f]\s*$", 'Replace the curly quotes with straight ones (").'),
    (r"[\xa0\u200b\u3000]", "Replace the special space with a plain one."),
    (r'"[^"]*\\', _BACKSLASH_ADVICE),
    (r"=\s*(True|False|TRUE|FALSE|[Yy]es|[Nn]o|on|off)\s*(#|$)", "Write true or false, in lower case."),
    (r"=\s*(None|null|nil)?\s*(#|$)", "Leave the line out to get the default."),
    (r"=\s*(?!true|false)[A-Za-z~./]", "Put the text in quotes."),
    (r"^\s*[\w.]+\s*:", "Write name = value."),
)
# "C:\temp\frames" is valid TOML, for a name with a tab and a form feed in it.
_MISREAD_PATH = re.compile(r'\s*(\w+\.)*(model|reranker|cold_location|mirror_file)\s*=\s*"([^"\\]|\\\\)*\\[befnrt]')


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table of the configuration. A misspelt name is an error, never ignored."""


class EmbedderSettings(Settings, frozen=True, kw_only=True):
    """`[embedder]`: which model turns text into vectors, and how it is run.

    Attributes:
        model: The model that the embedder "default" stands for.
        query_prefix: Text to put before each query, for a model that was trained so, such as E5's "query: ".
        passage_prefix: Text to put before each stored passage, such as E5's "passage: ".
        threads: How many threads an ONNX model uses. By default it is one for each core, up to 8.
        base_url: The address of an OpenAI-compatible endpoint.
        api_key_env: The environment variable that holds the endpoint's key.
        timeout_seconds: How long the endpoint may stay silent.
        batch_size: The most texts in one request to the endpoint.
    """

    model: str = "default"
    query_prefix: str = ""
    passage_prefix: str = ""
    threads: Positive | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    timeout_seconds: Timeout = 30.0
    batch_size: Positive = 64


class SearchSettings(Settings, frozen=True, kw_only=True):
    """`[search]`: the search index.

    Attributes:
        stemmer: The name of a Snowball stemmer, or "none". Every process that opens the store should have the same one.
        reranker: A cross-encoder's name or folder, or "none". It reorders the best hits, at some cost in time.
        cache_megabytes: How much memory each open tenant may use for indexes.
    """

    stemmer: str = "english"
    reranker: str = "none"
    cache_megabytes: Positive = 1024


class DedupeSettings(Settings, frozen=True, kw_only=True):
    """`[dedupe]`: what happens to a fact that is like one already stored.

    Attributes:
        strategy: What a merge does.
        merge_above: The cosine above which two facts may merge.
        link_from: The cosine from which two facts are linked as related.
        window_hours: How far back a similar fact is looked for.
        max_candidates: Among how many facts a similar one is looked for.
    """

    strategy: Literal["append_context", "keep_first", "link_only"] = "append_context"
    merge_above: Fraction = 0.9
    link_from: Fraction = 0.8
    window_hours: Duration = 168
    max_candidates: Positive = 4096


class LoadSettings(Settings, frozen=True, kw_only=True):
    """`[load]`: the limits that keep a process working under overload.

    Attributes:
        max_concurrent_writes: With this many writes under way, every further one is turned away.
        breaker_failures: How many failures in a row open a circuit breaker.
        breaker_reset_seconds: How long a breaker stays open before it tries again.
        lock_timeout_seconds: How long a call waits for a lock or a connection before it raises `Unavailable`.
        connections: The size of a process's PostgreSQL pool.
    """

    max_concurrent_writes: Positive = 256
    breaker_failures: Positive = 5
    breaker_reset_seconds: Duration = 30
    lock_timeout_seconds: Duration = 60
    connections: Positive = 16


class SinkSettings(Settings, frozen=True, kw_only=True, tag_field="type"):
    """`[events.sinks.NAME]`: what every kind of sink has. Its `type` says which kind it is.

    Attributes:
        topic: A glob for the topics that the sink receives.
        from_start: Whether a new sink starts with the oldest event that is kept, and not with the next one.
    """

    topic: Text = "*"
    from_start: bool = False


class WebhookSettings(SinkSettings, frozen=True, kw_only=True, tag="webhook"):
    """A sink that posts each event to a URL.

    Attributes:
        url: Where to post.
        secret_env: The environment variable that holds the secret with which requests are signed.
    """

    url: Text
    secret_env: Text

    def __post_init__(self) -> None:
        parse_webhook_url(self.url)


class RedisSettings(SinkSettings, frozen=True, kw_only=True, tag="redis"):
    """A sink that appends each event to a Redis stream.

    Attributes:
        url: The server's URL.
        url_env: The environment variable that holds the URL, for one with a password in it.
        stream: The name of the stream.
        max_length: About how many entries the stream keeps. By default it keeps all.
    """

    url: Text | None = None
    url_env: Text | None = None
    stream: Text = "memvouch"
    max_length: Positive | None = None

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("a Redis sink takes either url or url_env")


class EventSettings(Settings, frozen=True, kw_only=True):
    """`[events]`: how long events are kept, and how they are delivered.

    Attributes:
        retention_days: How long an event stays in the outbox.
        max_attempts: How often delivery of an event is tried before it becomes a dead letter.
        backoff_seconds: The wait after the first failed attempt. Later waits grow.
        max_backoff_seconds: The longest wait between attempts.
        timeout_seconds: How long a sink may stay silent.
        lease_seconds: How long after a delivering process dies another takes over its sinks.
        poll_seconds: How often to look for events that other processes wrote.
        deliver: Whether this process delivers to the sinks.
        sinks: The sinks, by name.
    """

    retention_days: Duration = 7
    max_attempts: Positive = 8
    backoff_seconds: Duration = 1
    max_backoff_seconds: Duration = 60
    timeout_seconds: Duration = 10
    lease_seconds: Annotated[float, Meta(ge=2, le=10**6)] = 60
    poll_seconds: Duration = 0.25
    deliver: bool = True
    sinks: dict[str, WebhookSettings | RedisSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.sinks:
            check_sink_name(name)


class TurnSettings(Settings, frozen=True, kw_only=True):
    """`[turns]`: agents' turns.

    Attributes:
        recent_turns: How many earlier turns a turn's context holds.
        stale_after_minutes: How long an unfinished turn may lie untouched before `maintain` commits it.
    """

    recent_turns: Positive = 5
    stale_after_minutes: Duration = 60


class WorkingSettings(Settings, frozen=True, kw_only=True):
    """`[agents.working]`: an agent's working memory.

    Attributes:
        capacity: The most entries that it holds.
        ttl_ticks: After how many ticks without being touched an entry is dropped, unless it is pinned.
        history_days: How long a value is kept after it has left working memory.
    """

    capacity: Positive = 64
    ttl_ticks: Positive = 8
    history_days: Annotated[float, Meta(ge=0, le=10**5)] = 7


class CapSettings(Settings, frozen=True, kw_only=True):
    """`[agents.caps]`: how many records a view shows when it is given no limit.

    Attributes:
        episodic: The limit for an agent's events.
        emotional: The limit for its emotional snapshots.
        behavioral: The limit for its behavioral snapshots.
        handoffs: The limit for handoffs, across all agents.
    """

    episodic: Positive = 100
    emotional: Positive = 50
    behavioral: Positive = 50
    handoffs: Positive = 200


class DecaySettings(Settings, frozen=True, kw_only=True):
    """`[agents.decay]`: erasing memories as they lose their importance.

    Attributes:
        spaces: Globs for the spaces in which memories decay. Nothing decays outside them.
        half_life_days: The time in which a memory's retention score halves, before the weights apply.
        erase_below: The retention score under which `maintain` erases a memory.
        relevance_weight: How much a memory's priority and outcomes slow or speed its decay.
        access_weight: How much being recalled slows it.
        emotion_weight: How much its author's emotion at the time of writing slows it.
    """

    spaces: tuple[str, ...] = ()
    half_life_days: Duration = 30
    erase_below: Annotated[float, Meta(gt=0, lt=1)] = 0.1
    relevance_weight: Weight = 1
    access_weight: Weight = 1
    emotion_weight: Weight = 1


class LatticeSettings(Settings, frozen=True, kw_only=True):
    """`[agents.lattice]`: the lattice of an agent's exported file tree.

    Attributes:
        enabled: Whether an exported tree has a lattice.
        window: How many of the newest records it covers. With a full working memory, the default makes `max_items`.
        max_items: The most items that it may have. An export that would have more is refused.
        max_bytes: The most bytes that it may have.
    """

    enabled: bool = False
    window: int = 192
    max_items: int = 256
    max_bytes: int = 262_144

    def __post_init__(self) -> None:
        for name in ("window", "max_items", "max_bytes"):
            if type(value := getattr(self, name)) is not int or value < 1:
                raise InvalidInput(
                    "memory_lattice_config_invalid",
                    f"The lattice's {name} cannot be used. Give a whole number, 1 or more.",
                )


class AgentSettings(Settings, frozen=True, kw_only=True):
    """`[agents]`: agents' state. Its tables are described by their own classes.

    Attributes:
        retention_days: The age at which `maintain` erases an agent's events and snapshots. By default they are kept.
        snapshot_interval_minutes: How old an agent's last snapshots may be before `maintain` takes new ones.
        mirror_file: A file that gains a line of episode hashes for each commit, for other programs to follow.
    """

    retention_days: Duration | None = None
    snapshot_interval_minutes: Duration | None = None
    mirror_file: Annotated[str, Meta(pattern=r"^[^\x00]+$")] | None = None
    working: WorkingSettings = field(default_factory=WorkingSettings)
    caps: CapSettings = field(default_factory=CapSettings)
    decay: DecaySettings = field(default_factory=DecaySettings)
    lattice: LatticeSettings = field(default_factory=LatticeSettings)


class FrameSettings(Settings, frozen=True, kw_only=True):
    """`[frames]`: recording frames, linking outcomes to them, and retention.

    Attributes:
        record_recalls: Whether each recall, context and turn makes a frame.
        queue_size: The most frames that may wait to be stored.
        queue_wait_seconds: How long `emit` waits for room in the queue.
        flush_seconds: The longest that a frame waits for its batch.
        cache_megabytes: How much memory opened blocks of frames may use.
        lookback_minutes: How far back an outcome that names no frame looks for one.
        link_above: The confidence above which such an outcome is linked to a frame.
        max_links: The most frames that one outcome is linked to.
        warm_after_days: The age at which frames drop each entity's numbers. By default they keep them.
        cold_after_days: The age at which frames leave the database. With no `cold_location`, they are deleted.
        cold_location: A folder or an s3:// URL to which old frames are moved.
        announce_each_frame: Whether retention gives `frame.archived` and `frame.deleted` events.
    """

    record_recalls: bool = True
    queue_size: Positive = 10_000
    queue_wait_seconds: Duration = 5
    flush_seconds: Duration = 1
    cache_megabytes: Positive = 256
    lookback_minutes: Duration = 30
    link_above: Fraction = 0.3
    max_links: Positive = 10
    warm_after_days: Duration | None = None
    cold_after_days: Duration | None = None
    cold_location: str | None = None
    announce_each_frame: bool = False

    @property
    def hot_days(self) -> float:
        return self.warm_after_days or WARM_AFTER_DAYS

    @property
    def leave_after_days(self) -> float | None:
        """The age at which frames leave the database, or None if they stay."""
        if self.cold_after_days is None and self.cold_location is not None:
            return OLD_AFTER_DAYS
        return self.cold_after_days

    def __post_init__(self) -> None:
        if (days := self.leave_after_days) is not None and days < self.hot_days:
            raise ValueError("cold_after_days is less than warm_after_days")
        if (place := self.cold_location) is not None:
            if not is_cold_location(place):
                raise ValueError("cold_location is neither a folder nor an s3:// URL")
            if not (place.startswith("s3://") or expand_home(place).is_absolute()):
                raise ValueError("cold_location must be an absolute path, since maintain may run from any folder")


class LiftSettings(Settings, frozen=True, kw_only=True):
    """`[lift]`: measuring whether a memory helps.

    Attributes:
        holdout_rate: The chance that a recall hides a would-be hit, to see what happens without it.
        learning: Whether ranking uses what the holdout has shown.
    """

    holdout_rate: HoldoutRate = 0.0
    learning: bool = False


class ExtractionSettings(Settings, frozen=True, kw_only=True):
    """`[extraction]`: extracting facts from messages.

    Attributes:
        defer: Whether to leave the work to `flush` and `maintain`, so that no write waits for a model.
        batch_size: The most messages that one call of the extractor is given.
        batch_characters: The most characters that one call is given. A longer message goes alone, whole.
        related: How many related facts one call is given.
        lease_seconds: How long other workers leave a batch to the one that took it.
        model: The model of the built-in extractor, such as "ollama:qwen3". Setting it turns that extractor on.
        base_url: The address of the endpoint that serves the model, if it is not the provider's usual one.
        api_key_env: The environment variable that holds the endpoint's key, if it is not the provider's usual one.
        timeout_seconds: How long the endpoint may stay silent.
        instructions: Text to add to the built-in prompt.
    """

    defer: bool = False
    batch_size: Annotated[int, Meta(ge=1, le=500)] = 20
    batch_characters: Positive = 16_000
    related: Annotated[int, Meta(ge=0, le=500)] = 10
    lease_seconds: Duration = 600
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    timeout_seconds: Timeout = 120.0
    instructions: str | None = None


class ServerSettings(Settings, frozen=True, kw_only=True):
    """`[server]`: the HTTP server.

    Attributes:
        max_body_bytes: The largest body that a request may have.
        requests_per_second: The steady rate that each token is allowed, in each process.
        request_burst: How many requests a token may make at once before that rate applies.
        allowed_origins: Other sites whose pages may call /mcp.
        max_open_tenants: How many tenants stay open when they are not in use.
        maintain_at: When the nightly `maintain` runs, in the configured time zone.
        shutdown_seconds: How long requests get to finish when the server stops.
    """

    max_body_bytes: Positive = 8 * 2**20
    requests_per_second: Duration = 1000
    request_burst: Positive = 2000
    allowed_origins: tuple[str, ...] = ()
    max_open_tenants: Positive = 128
    maintain_at: time = time(3)
    shutdown_seconds: Duration = 10


class Config(Settings, frozen=True, kw_only=True):
    """All the settings of a store. Each table is described by its own class.

    Attributes:
        timezone: The zone of dates, and of times with no offset. Opening a store fills in the zone that it recorded.
    """

    timezone: str | None = None
    embedder: EmbedderSettings = field(default_factory=EmbedderSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    dedupe: DedupeSettings = field(default_factory=DedupeSettings)
    load: LoadSettings = field(default_factory=LoadSettings)
    events: EventSettings = field(default_factory=EventSettings)
    turns: TurnSettings = field(default_factory=TurnSettings)
    agents: AgentSettings = field(default_factory=AgentSettings)
    frames: FrameSettings = field(default_factory=FrameSettings)
    lift: LiftSettings = field(default_factory=LiftSettings)
    extraction: ExtractionSettings = field(default_factory=ExtractionSettings)
    server: ServerSettings = field(default_factory=ServerSettings)

    def __post_init__(self) -> None:
        try:
            _ = self.zone
        except (KeyError, ValueError, OSError):
            msgspec.structs.force_setattr(self, "timezone", _zone_spelt_like(self.timezone or ""))
        if self.lift.holdout_rate and not self.frames.record_recalls:
            raise ValueError("lift.holdout_rate needs frames.record_recalls, since a frame records what was withheld")

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone is None or self.timezone == "UTC" else ZoneInfo(self.timezone)


def load_config(source: ConfigSource) -> Config:
    """Returns the settings in a mapping or a TOML file, or the defaults for None.

    Raises:
        InvalidInput: If the file cannot be read, or a name or a value is wrong.
    """
    try:
        values = _read_toml(expand_home(source)) if isinstance(source, str | PathLike) else source
        return msgspec.convert({} if values is None else values, Config)
    except (msgspec.ValidationError, ValueError, RecursionError) as error:  # Also a bad path.
        code = "memory_lattice_config_invalid" if "at `$.agents.lattice" in str(error) else "memory_config_invalid"
        advice = _what_was_meant(str(error)) or "See docs/configuration.md."
        place = f" in {source}" if isinstance(source, str | PathLike) else ""
        raise InvalidInput(code, f"The configuration{place} cannot be used: {error}. {advice}") from None


def check_sink_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise InvalidInput("invalid_sink_name", "The sink's name cannot be used. Pass up to 64 letters, digits and _.-")
    return name


def parse_webhook_url(url: object) -> SplitResult:
    """Returns the parts of a webhook's URL. The error does not quote it, since a URL can hold a token."""
    if isinstance(url, str) and re.fullmatch(r"[!-~]+", url):
        with suppress(ValueError):
            parts = urlsplit(url)
            has_address = parts.hostname and parts.hostname.encode("idna") and parts.port != 0
            if parts.scheme in ("http", "https") and has_address and parts.username is None:
                return parts
    raise InvalidInput(
        "invalid_url",
        "The webhook's URL cannot be used. Write https://host/path in ASCII, with no spaces, user name or password.",
    )


def is_cold_location(text: str) -> bool:
    """Tells whether a text could be a folder or an s3:// URL."""
    scheme, is_url, rest = text.partition("://")
    return bool(scheme) and "\0" not in text and (not is_url or (scheme == "s3" and bool(rest.strip("/"))))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        lines = re.split(r"\r\n?|\n", decode(path.read_bytes()))  # TOML itself refuses a lone CR.
    except Undecodable as error:
        raise InvalidInput("memory_config_invalid", f"{path}, line {error.line}: {error}. Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInput(
            "memory_config_read_failed", f"{path} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from None
    for number, line in enumerate(lines, 1):
        if _MISREAD_PATH.match(line):
            raise InvalidInput("memory_config_invalid", f"{path}, line {number}: {_BACKSLASH_ADVICE}")
    try:
        return tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput("memory_config_invalid", f"{path}, {_explained(str(error), lines)}") from None


def _explained(complaint: str, lines: list[str]) -> str:
    """Returns the line and cause of the parser's complaint. The line is not quoted, since a URL can hold a token."""
    cause, _, place = complaint.rpartition(" (at ")
    number = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines)
    advice = (advice for pattern, advice in _TOML_MISTAKES if re.search(pattern, lines[number - 1][:500]))
    return f"line {number}: {cause}. {next(advice, 'See docs/configuration.md.')}"


def _zone_spelt_like(name: str) -> str:
    """Returns "America/New_York" for "america/new york". For "New York" alone, it raises and suggests that."""
    zones = {zone.lower(): zone for zone in sorted(available_timezones())}
    spelt = name.strip().lower().replace(" ", "_")
    if spelt in zones:
        return zones[spelt]
    near = [zone for zone in zones if zone.endswith(f"/{spelt}")] or get_close_matches(spelt[:80], zones, 1, 0.8)
    raise ValueError(f'{name!r} is not a time zone such as "{zones[near[0]] if near else "Europe/Oslo"}"')


def _what_was_meant(complaint: str) -> str | None:
    """Suggests the right setting for a name that is misspelt, or stands in the wrong table."""
    if not (unknown := re.search(r"unknown field `(\w{1,80})`", complaint)):
        return None
    known = list(_names_in(Config()))
    closest = get_close_matches(unknown[1], {name for name, _ in known}, n=1, cutoff=0.8)
    return f"Did you mean {' or '.join(path for name, path in known if name in closest)}?" if closest else None


def _names_in(table: Settings, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields the name of each setting and table, with its dotted path."""
    for name, value in msgspec.structs.asdict(table).items():
        yield name, prefix + name
        if isinstance(value, Settings):
            yield from _names_in(value, f"{prefix}{name}.")
