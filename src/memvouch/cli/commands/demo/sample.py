"""Invented data of every kind, for looking round a store."""

import json
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from random import Random
from typing import Any, NamedTuple

from memvouch import Actor, Agent, Event, Store
from memvouch.types.frames import citizen_of, format_frame_id
from memvouch.types.time import to_millis

HOLDOUT_RATE = 0.5
SETTINGS = {"events": {"max_attempts": 1}}

_SEED = 7
_DAYS = 28
_QUESTIONS = 900
# Each turn has the user's words, the reply, the atmosphere, the intent, and the agent's emotion.
_TURNS = (
    ("Can I bring a bike on the night train?", "Yes, with a reservation.", "friendly", "answer", (7000, 2500, 300)),
    ("The booking page keeps failing.", "Let me look at it.", "impatient", "fix the booking", (2500, 7000, 1500)),
    ("It worked, thank you!", "Have a good trip.", "warm", "close the ticket", (8500, 1500, 0)),
    ("I was charged twice for the ticket.", "I'm sorry. Which order?", "tense", "find the charge", (1000, 4000, 6500)),
    ("Order RX-4471.", "I see both charges. I'll ask billing.", "calmer", "get the refund", (4000, 6000, 2000)),
)
# Each turn has its age in days, the user's words, and the reply.
_TRIP = (
    (27, "I live in Ghent.", "Noted. I'll plan your trips from Ghent."),
    (27, "Always answer briefly.", "I will."),
    (24, "I'm allergic to shellfish.", "I'll keep that in mind for meals."),
    (19, "I moved to Leeds.", "Congratulations on the move!"),
    (18, "Plan a trip to Vienna from where I live.", "From Leeds: London, Brussels, and then the night train."),
    (18, "Suggest a dinner for the first evening.", "Schnitzel near the opera. It has no shellfish."),
)


class Topic(NamedTuple):
    """A kind of question that the help desk gets, with the notes that are recalled for it."""

    channel: str
    question: str
    success: float  # The chance of it when no note is shown.
    notes: dict[str, float]  # What each adds to that chance.


TOPICS = (
    Topic("chat", "login fails", 0.4, {"Clear cookies if login fails": 0.5, "The login page is blue": 0}),
    Topic("email", "refund", 0.9, {"A refund needs a fax": -0.5, "Refund forms are in English": 0}),
    Topic("phone", "dispute", 0.2, {"Any dispute goes to Legal": 0}),
)


class HelpDesk:
    """A simulated help desk. One of its notes helps, one harms, and one is only recalled for hard questions.

    The questions, and the luck in each answer, are seeded.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._draw = Random(_SEED)
        self._ids = {note: agent.remember(note, dedupe=False).memory_id for topic in TOPICS for note in topic.notes}

    def answer(self, questions: int) -> None:
        """Answers questions with real recalls, so that the store's own holdout decides which notes are shown."""
        outcomes = []
        for topic in self._draw.choices(TOPICS, k=questions):
            hits = self._agent.recall(topic.question, limit=len(topic.notes))
            outcome = self._outcome(topic, [hit.text for hit in hits], datetime.now(UTC))
            outcomes.append({**outcome, "frame_id": hits.frame_id})
        self._agent.frames.backfill(outcomes)  # One commit for all, where `outcome` would make one for each.

    def look_back(self, questions: int, start: datetime, end: datetime) -> None:
        """Loads the log of a desk that ran its own holdout, so that it needs no setting and can lie in the past."""
        moments = sorted(start + (end - start) * self._draw.random() for _ in range(questions))
        self._agent.frames.backfill(event for moment in moments for event in self._logged(moment))

    def _logged(self, at: datetime) -> Iterator[dict[str, Any]]:
        topic, citizen = self._draw.choice(TOPICS), citizen_of(self._agent.id)
        shown = [note for note in topic.notes if self._draw.random() >= HOLDOUT_RATE]
        energy = self._draw.uniform(0.6, 0.9)
        yield {
            "citizen_id": citizen,
            "timestamp_ms": to_millis(at),
            "selected_entities": [
                {"entity_id": self._ids[note], "energy": energy / rank, "withheld": note not in shown}
                for rank, note in enumerate(topic.notes, 1)
            ],
            "metadata": {"channel": topic.channel, "avg_energy": energy, "holdout_rate": HOLDOUT_RATE},
        }
        frame_id = format_frame_id(self._agent.id, to_millis(at), 0)
        yield {**self._outcome(topic, shown, at + timedelta(minutes=2)), "frame_id": frame_id}

    def _outcome(self, topic: Topic, shown: Collection[str], at: datetime) -> dict[str, Any]:
        chance = topic.success + sum(topic.notes.get(note, 0) for note in shown)
        ending, kind = ("success", "resolved") if self._draw.random() < chance else ("failure", "escalated")
        return {
            "citizen_id": citizen_of(self._agent.id),
            "timestamp_ms": to_millis(at),
            "outcome_type": ending,
            "kind": f"ticket.{kind}",
        }


class SampleClock:
    """A clock that runs behind while a store is filled, and keeps real time afterwards."""

    def __init__(self) -> None:
        self.days_behind: float = _DAYS

    def __call__(self) -> datetime:
        return datetime.now(UTC) - timedelta(days=self.days_behind)


def fill_store(store: Store, clock: SampleClock | None = None) -> None:
    """Gives an empty store four weeks of the people `ana` and `ben`, and of the agents `desk` and `billing`.

    Emotions and receipts are dated by the store's own clock. To spread them out too, open it with `clock`. For a dead
    letter, open it with `SETTINGS`.
    """
    now, clock = datetime.now(UTC), clock or SampleClock()
    _people(store, store.actor("ana"), now)
    desk = store.agent("desk")
    help_desk = HelpDesk(desk)
    _plan_a_trip(desk, "ana", clock)
    talk(desk, "ana", clock)
    hand_over(desk, store.agent("billing"), "ana")
    help_desk.look_back(_QUESTIONS, now - timedelta(days=_DAYS), now - timedelta(hours=1))
    _lose_an_event(store)


def talk(desk: Agent, user: str, clock: SampleClock) -> None:
    """Holds a conversation over some days, which brings the clock up to the present."""
    desk.set_user_profile(user, {"name": user.title(), "prefers": "short answers"})
    for days_ago, (text, reply, atmosphere, intent, emotion) in zip((14, 9, 8, 1, 0), _TURNS, strict=True):
        clock.days_behind = days_ago
        with desk.turn(user=user, text=text, at=clock()) as turn:
            turn.reply(reply, atmosphere=atmosphere, intent=intent, emotion=emotion)
    desk.working(user).put("order", "RX-4471")


def hand_over(desk: Agent, billing: Agent, user: str) -> None:
    """Has the desk hand the user over to billing, with what it has learned."""
    billing.record_emotion((3000, 7000, 500))
    with desk.turn(user=user, text="Money back, please, and no voucher.") as turn:
        wish = turn.remember("Prefers refunds to vouchers")
        turn.reply("Understood. Billing will take it from here.")
    desk.handoff(billing, user=user, reason="Charged twice", goal="Refund one charge", memories=[wish.memory_id])


def conversation() -> bytes:
    """Returns a few chats between Ana and Ben, as JSON Lines."""
    return files(__package__).joinpath("conversation.jsonl").read_bytes()


def _plan_a_trip(desk: Agent, user: str, clock: SampleClock) -> None:
    """Holds a conversation in which the user's home changes, and whose replies are written from memory."""
    for days_ago, text, reply in _TRIP:
        clock.days_behind = days_ago
        with desk.turn(user=user, text=text, thread="trip") as turn:
            turn.context(max_tokens=200)
            turn.reply(reply)


def _lose_an_event(store: Store) -> None:
    """Adds a sink that is down for its first event. With `events.max_attempts` at 1, that is then a dead letter."""
    outages = [ConnectionError()]

    def deliver(event: Event) -> None:
        if outages:
            raise outages.pop()

    store.outbox.add_sink("crm", deliver, topic="cognitive.memory.write.committed")
    store.actor("ben").remember("The bins go out on Tuesdays", space="shared:home")
    store.flush()


def _people(store: Store, ana: Actor, now: datetime) -> None:
    ana.remember_many(json.loads(line) for line in conversation().splitlines())
    for days_ago, job in ((700, "Acme"), (250, "Birch"), (20, "Birch, leading the design team")):
        latest = ana.remember(f"I work at {job}", key="job", at=now - timedelta(days=days_ago))
    ana.remember("Send work post to Birch's design studio", derived_from=[latest.memory_id])
    ana.remember("I take my tea black", pinned=True, metadata={"topic": "food"})
    ana.remember("The train was paid with card 4111 1111 1111 1111", metadata={"topic": "travel"})
    ana.remember("The locker code changes next month", ttl=timedelta(days=60))
    ana.remember("My studio badge is B-20931", obligations=["mask:badge"])  # No detector knows it, so it is flagged.
    store.spaces.create("shared:home", ["ana", "ben"])
    ana.remember("The spare key is in the blue pot", space="shared:home")
    store.actor("ben").remember("The boiler is serviced every October", space="shared:home")
    store.actor("ben").remember("Ana's present is hidden in the attic")
