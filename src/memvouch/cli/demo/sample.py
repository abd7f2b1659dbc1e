"""Invented data of every kind, for looking round a store."""

import json
from datetime import UTC, datetime, timedelta
from importlib.resources import files

from memvouch import Actor, Agent, Store
from memvouch.cli.demo.simulation import HelpDesk

_DAYS = 28
_QUESTIONS = 900
_TURNS = (  # Her words, the reply, the atmosphere, the intent, and the agent's emotion.
    ("Can I bring a bike on the night train?", "Yes, with a reservation.", "friendly", "answer", (7000, 2500, 300)),
    ("The booking page keeps failing.", "Let me look at it.", "impatient", "fix the booking", (2500, 7000, 1500)),
    ("It worked, thank you!", "Have a good trip.", "warm", "close the ticket", (8500, 1500, 0)),
    ("I was charged twice for the ticket.", "I'm sorry. Which order?", "tense", "find the charge", (1000, 4000, 6500)),
    ("Order RX-4471.", "I see both charges. I'll ask billing.", "calmer", "get the refund", (4000, 6000, 2000)),
)


class SampleClock:
    """Runs behind while a store is filled, and keeps real time afterwards."""

    def __init__(self) -> None:
        self.days_behind: float = _DAYS

    def __call__(self) -> datetime:
        return datetime.now(UTC) - timedelta(days=self.days_behind)


def fill_store(store: Store, clock: SampleClock | None = None) -> None:
    """Gives an empty store four weeks of the people `ana` and `ben`, and of the agents `desk` and `billing`.

    Emotions and receipts are dated by the store's own clock. To spread them out too, open it with `clock`.
    """
    now, clock = datetime.now(UTC), clock or SampleClock()
    _people(store, store.actor("ana"), now)
    desk = store.agent("desk")
    help_desk = HelpDesk(desk)
    clock.days_behind = 18
    _advise(desk, "ana")
    talk(desk, "ana", clock)
    hand_over(desk, store.agent("billing"), "ana")
    help_desk.look_back(_QUESTIONS, now - timedelta(days=_DAYS), now - timedelta(hours=1))
    store.flush()


def talk(desk: Agent, user: str, clock: SampleClock) -> None:
    """A conversation over some days, which brings the clock up to the present."""
    desk.set_user_profile(user, {"name": user.title(), "prefers": "short answers"})
    for days_ago, (text, reply, atmosphere, intent, emotion) in zip((14, 9, 8, 1, 0), _TURNS, strict=True):
        clock.days_behind = days_ago
        with desk.turn(user=user, text=text, at=clock()) as turn:
            turn.reply(reply, atmosphere=atmosphere, intent=intent, emotion=emotion)
    desk.working(user).put("order", "RX-4471")


def hand_over(desk: Agent, billing: Agent, user: str) -> None:
    billing.record_emotion((3000, 7000, 500))
    with desk.turn(user=user, text="Money back, please, and no voucher.") as turn:
        wish = turn.remember("Prefers refunds to vouchers")
        turn.reply("Understood. Billing will take it from here.")
    desk.handoff(billing, user=user, reason="Charged twice", goal="Refund one charge", memories=[wish.memory_id])


def conversation() -> bytes:
    return files(__package__).joinpath("conversation.jsonl").read_bytes()


def _advise(desk: Agent, user: str) -> None:
    """A turn that is answered from memory."""
    with desk.turn(user=user, text="Does my work count for the business fare?") as turn:
        turn.context(max_tokens=120)
        turn.reply("Yes, Birch has an account with us.", atmosphere="friendly", intent="answer")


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
