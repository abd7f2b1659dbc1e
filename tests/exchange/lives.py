"""Random lives of a store, and all that the public interface shows of one."""

import json
import random
import re
from contextlib import suppress
from datetime import timedelta

import memvouch

PEOPLE, AGENTS = ("ana", "ben"), ("felix", "billing")
ACTORS = (*PEOPLE, *(f"agent:{name}" for name in AGENTS))
TEXTS = ("Tea at five", "The reunion is in May", "Card 4111 1111 1111 1111", "I work at Acme", "Mail pat@example.com")


class Life:
    """With `alone`, Ana deals only with agents, so her export has everything about her."""

    def __init__(self, store, clock, seed, *, alone=False):
        self.store, self.clock, self.random = store, clock, random.Random(seed)
        self.people = PEOPLE[:1] if alone else PEOPLE
        self.alone = alone
        store.spaces.create("shared:home", self.people, obligations=["mask:pii:email"])
        store.spaces.create("shared:empty", {"ana": "read"})
        store.spaces.set_policy("personal:ana", default_redaction=seed % 2 == 0)

    def live(self, steps):
        doings = [getattr(self, name) for name in dir(self) if name.startswith("_do_")]
        for _ in range(steps):
            self.clock.advance(seconds=self.random.randint(1, 600))
            with suppress(memvouch.Conflict, memvouch.NotFound, IndexError):  # There is nothing to choose from yet.
                self.random.choice(doings)(
                    self.store.actor(self.pick(*self.people)), self.store.agent(self.pick(*AGENTS))
                )
        self.store.flush()

    def pick(self, *choices):
        return self.random.choice(choices)

    def user(self, person):
        return person.id if self.alone else self.pick(person.id, None)

    def some_memory(self, person):
        return self.pick(*person.memories()).memory_id

    def _do_remember(self, person, agent):
        about = self.pick([], [], self.people)
        person.remember(
            self.pick(*TEXTS), space=self.pick(None, "shared:home"), about=about, pinned=self.pick(False, True)
        )

    def _do_key(self, person, agent):
        at = self.clock() + timedelta(days=self.pick(-9, 0, 0, 90))
        ttl = self.pick(None, timedelta(days=400))
        person.remember(
            self.pick(*TEXTS), key=self.pick("a", "b"), space=self.pick(None, "shared:home"), at=at, ttl=ttl
        )

    def _do_derive(self, person, agent):
        person.remember(self.pick(*TEXTS), derived_from=[self.some_memory(person)], obligations=self.pick([], ["x:y"]))

    def _do_update(self, person, agent):
        person.update(self.some_memory(person), self.pick(None, "Changed"), metadata={"n": self.pick(1, 2**70)})

    def _do_forget(self, person, agent):
        if self.random.random() < 0.4:
            person.forget(self.some_memory(person))

    def _do_recall(self, person, agent):
        if frame_id := person.recall(self.pick(*TEXTS)).frame_id:
            person.outcome(self.pick("success", "failure"), frame_id=self.pick(frame_id, None))

    def _do_turn(self, person, agent):
        with agent.turn(user=person.id, text=self.pick(*TEXTS), thread=self.pick(None, "t")) as turn:
            turn.context(max_tokens=400)
            turn.reply("Noted", atmosphere=self.pick(None, "warm"), intent=self.pick(None, "plan"))
        agent.outcome("success", frame_id=turn.frame_id)

    def _do_open_turn(self, person, agent):
        at = self.clock() - timedelta(days=self.pick(0, 3))
        agent.turn(user=person.id, text="One more thing", at=at, spaces=self.pick(None, [f"personal:{person.id}"]))

    def _do_episode(self, person, agent):
        agent.write_episode(user=person.id, text="Earlier", response="Indeed", at=self.clock() - timedelta(days=5))

    def _do_work(self, person, agent):
        working, key = agent.working(self.user(person)), self.pick(*"abc")
        working.put(key, {"n": self.random.random()}, pinned=self.pick(False, True))
        self.pick(working.tick, working.keys, lambda: working.delete(self.pick(*"abc")))()

    def _do_feel(self, person, agent):
        agent.record_emotion([self.random.randint(-9999, 9999) for _ in "rgb"], user=self.user(person))
        agent.record_behavior(self.pick("calm", "curt"), 0.5, user=self.user(person))

    def _do_record(self, person, agent):
        agent.record("interaction", {"said": self.pick(*TEXTS)}, user=self.user(person))
        agent.set_user_profile(person.id, {"language": self.pick("en", "cy")})

    def _do_hand_off(self, person, agent):
        other = self.store.agent(next(name for name in AGENTS if agent.id != f"agent:{name}"))
        user = self.user(person)
        memories = [self.some_memory(person)] if user else []
        agent.handoff(other, reason="refund", user=user, open_items=["Send it"], memories=memories)
        if self.pick(True, False):
            other.accept(self.pick(*other.inbox()).handoff_id)

    def _do_select(self, person, agent):
        agent.frames.select({"planner": 0.9, "critic": self.random.random()}, user=self.user(person), tool="search")

    def _do_emit(self, person, agent):
        metadata = {"user": self.user(person), "budget": 2.5}
        at = int(self.clock().timestamp() * 1000)
        for entity in ("planner", "critic"):
            frame = {"citizen_id": "felix", "timestamp_ms": at, "selected_entities": [entity], "metadata": metadata}
            self.store.emit("wm.emit", frame)

    def _do_share(self, person, agent):
        if not self.alone:
            self.store.spaces.add_member("personal:ana", "agent:felix", "read")
            agent.remember(self.pick(*TEXTS))


def all_shown(store):
    """Less what names an episode of the one ledger, and the check that ends a frame's id."""
    shown = {
        "spaces": {name: (store.spaces.members(name), store.spaces.get(name).policy) for name in store.spaces.list()}
    }
    for actor in map(store.handle, ACTORS):
        memories = sorted(actor.memories(), key=lambda memory: memory.memory_id)
        shown[actor.id] = {
            "memories": [(memory, actor.history(memory.memory_id)) for memory in memories],
            "flagged": sorted(memory.memory_id for memory in actor.flagged()),
            "frames": list(actor.frames.history()),
            "outcomes": actor.frames.outcomes(),
            "lift": list(actor.frames.lift()),
        }
    for agent in map(store.agent, AGENTS):
        shown[agent.id] |= {str(user): _state(agent, user) for user in (None, *PEOPLE)}
    text = json.dumps(shown, default=lambda value: value.to_dict())
    return json.loads(re.sub(r'(frame_[0-9a-f]{24})[0-9a-f]{4}|"seq": \d+', lambda found: found[1] or '"seq": 0', text))


def _state(agent, user):
    state = {
        "working": agent.working(user).snapshot(),
        "logs": [read(1000, user=user) for read in (agent.episodic, agent.emotional, agent.behavioral)],
        "handoffs": [agent.handoffs(1000, user=user), agent.inbox(user)],
        "open": agent.open_buffers(user),
    }
    if user is not None:
        turns = agent.get_recent_history(user, None)
        contexts = [agent.context_of(turn.context_id) for turn in turns]
        state |= {"turns": turns, "contexts": contexts, "bootstrap": agent.bootstrap(user)}
    return state
