"""Reading events by the page, and managing sinks and dead letters."""

from collections.abc import Callable
from itertools import islice

from memvouch.config import check_sink_name
from memvouch.engine import Engine
from memvouch.events import dead_letters
from memvouch.events.cursors import describe_sinks
from memvouch.events.delivery import Receiver
from memvouch.events.hub import calling
from memvouch.types.checks import check_count, check_flag, check_name, check_text, is_number
from memvouch.types.errors import InvalidInput
from memvouch.types.events import DeadLetter, Event, EventPage, SinkInfo


class Outbox:
    """Reads events by the page, and manages sinks and dead letters. It is `Store.outbox`.

    A sink is a named receiver whose place among the events is stored, so it misses nothing while no process runs. Add
    it at each start: a name that the store knows resumes where it stopped. An event that a sink or a subscriber keeps
    failing to take becomes a dead letter.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __repr__(self) -> str:
        return f"<Outbox of {self._engine.location}>"

    # Reading

    def read(self, after: int = 0, topic: str = "*", *, limit: int = 100, wait_seconds: float = 0) -> EventPage:
        """Reads a page of events.

        Args:
            after: The number of the last event already seen. 0 starts at the oldest event that is kept.
            topic: A case-sensitive glob that selects topics, such as `memory.space.*`.
            limit: The most events to return.
            wait_seconds: How long to wait for an event, if there is none yet.

        Returns:
            The events in order, and the cursor to pass as the next `after`.

        Raises:
            InvalidInput: `cursor_pruned` if the event that follows `after` has been pruned.
        """
        if not is_number(wait_seconds) or not wait_seconds >= 0:
            raise InvalidInput("invalid_number", "wait_seconds cannot be used. Pass a number, 0 or more.")
        return self._engine.events.read_page(
            check_count(after, "after"), check_name(topic, "topic"), check_count(limit, "limit", 1), wait_seconds
        )

    def last_seq(self) -> int:
        """Returns the number of the newest event. Read after it to see only what happens from now on."""
        return self._engine.events.last_seq()

    # Sinks

    def add_sink(
        self, name: str, handler: Callable[[Event], object], *, topic: str = "*", from_start: bool = False
    ) -> None:
        """Delivers events to a function, in order and at least once.

        Args:
            name: The sink's name: up to 64 letters, digits, `_`, `.` and `-`.
            handler: A function that takes an event. The event counts as delivered when it returns without raising.
            topic: A case-sensitive glob that selects topics, such as `memory.space.*`.
            from_start: Starts a new sink at the oldest event that is kept, rather than at the next one.

        Raises:
            InvalidInput: `invalid_sink_name` or `invalid_handler` if the name or the handler cannot be used.
            Conflict: `sink_exists` if this store handle already delivers to a sink of that name.
        """
        self._add(name, calling(handler), topic, from_start)

    def add_webhook(self, name: str, url: str, *, secret: str, topic: str = "*", from_start: bool = False) -> None:
        """Posts each event to a URL, signed so that `memvouch.verify_webhook` can check it.

        Args:
            name: The sink's name: up to 64 letters, digits, `_`, `.` and `-`.
            url: The HTTP or HTTPS endpoint. Only a 2xx answer counts as delivered.
            secret: The key to sign with: `whsec_` and then random bytes in base64, as Standard Webhooks defines.
            topic: A case-sensitive glob that selects topics, such as `memory.space.*`.
            from_start: Starts a new sink at the oldest event that is kept, rather than at the next one.

        Raises:
            InvalidInput: `invalid_sink_name`, `invalid_url` or `invalid_secret` if one of them cannot be used.
            Conflict: `sink_exists` if this store handle already delivers to a sink of that name.
        """
        from memvouch.events.sinks import Webhook  # Its HTTP client is slow to import.

        self._add(name, Webhook(url, secret, self._engine.config.events.timeout_seconds), topic, from_start)

    def add_redis_stream(
        self,
        name: str,
        url: str,
        *,
        stream: str = "memvouch",
        max_length: int | None = None,
        topic: str = "*",
        from_start: bool = False,
    ) -> None:
        """Appends each event to a Redis stream. It needs the extra `redis`.

        Args:
            name: The sink's name: up to 64 letters, digits, `_`, `.` and `-`.
            url: The server, such as `redis://host:6379/0`.
            stream: The stream's key.
            max_length: Has Redis trim the stream to about this many entries. By default it is never trimmed.
            topic: A case-sensitive glob that selects topics, such as `memory.space.*`.
            from_start: Starts a new sink at the oldest event that is kept, rather than at the next one.

        Raises:
            InvalidInput: `invalid_sink_name` or `invalid_url` if one of them cannot be used; `missing_extra` if the
                Redis client is not installed.
            Conflict: `sink_exists` if this store handle already delivers to a sink of that name.
        """
        from memvouch.events.sinks import RedisStream

        longest = None if max_length is None else check_count(max_length, "max_length", 1)
        timeout = self._engine.config.events.timeout_seconds
        receiver = RedisStream(check_text(url, "url"), check_name(stream, "stream"), longest, timeout)
        self._add(name, receiver, topic, from_start)

    def remove_sink(self, name: str) -> None:
        """Stops a sink's deliveries in every process, and drops its place and its dead letters.

        Args:
            name: The sink's name.

        Raises:
            NotFound: `sink_not_found` if there is no such sink.
        """
        self._engine.events.remove_sink(check_sink_name(name))

    def sinks(self) -> list[SinkInfo]:
        """Returns every sink that the store knows, whichever process added it, with how far behind it is and why."""
        with self._engine.ledger.view() as view:
            return describe_sinks(view)

    def deliver(self) -> None:
        """Starts the sinks that the configuration names, and returns once the events that are due have been tried.

        It does so even if the setting `events.deliver` is off.
        """
        self._engine.events.deliver()

    # Dead letters. `sink` is a sink's name or a subscription's.

    def dead_letters(self, sink: str | None = None, *, limit: int | None = None) -> list[DeadLetter]:
        """Returns the events that a sink or a subscriber would not take.

        Args:
            sink: Lists only those of the sink or the subscription with this name.
            limit: The most dead letters to return.
        """
        name = None if sink is None else _checked_sink(sink)
        most = None if limit is None else check_count(limit, "limit")
        with self._engine.ledger.view() as view:
            return list(islice(dead_letters.read(view, name), most))

    def retry(self, sink: str | None = None, seq: int | None = None) -> int:
        """Queues dead letters for one more attempt, by whichever process runs their sink.

        Args:
            sink: Retries only those of the sink or the subscription with this name.
            seq: Retries only the event with this number.

        Returns:
            The number of dead letters that were queued.
        """
        name = None if sink is None else _checked_sink(sink)
        return self._engine.events.retry_dead_letters(name, _checked_seq(seq))

    def discard(self, sink: str, seq: int | None = None) -> int:
        """Drops the dead letters of a sink.

        Args:
            sink: The name of the sink or the subscription.
            seq: Drops only the event with this number.

        Returns:
            The number of dead letters that were dropped.
        """
        name, number = _checked_sink(sink), _checked_seq(seq)
        return self._engine.ledger.commit(lambda work: dead_letters.discard(work.session, name, number))

    def _add(self, name: str, receiver: Receiver, topic: str, from_start: bool) -> None:
        self._engine.events.add_sink(
            check_sink_name(name), receiver, check_name(topic, "topic"), from_start=check_flag(from_start, "from_start")
        )


def _checked_sink(sink: object) -> str:
    name = check_text(sink, "sink")
    if not name.isprintable():
        raise InvalidInput("invalid_sink_name", "No sink has such a name. List the dead letters to see their sinks.")
    return name


def _checked_seq(seq: object) -> int | None:
    return None if seq is None else check_count(seq, "seq", 1)
