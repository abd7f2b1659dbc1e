"""`get` and `history` read the ledger, and listings read the index. Both must agree with a plain model.

The model erases each version at the moment when it expires, so it also holds that `maintain` changes no answer.
"""

import random
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pytest

from memvouch import NotFound
from tests.support.checks import texts

KEYS = ("a", "b")


@dataclass(eq=False)
class Version:
    text: str
    at: datetime
    series: str  # The text of the write from which updates made it.
    expires_at: datetime | None
    is_whole: bool = False
    source: str | None = None

    @property
    def number(self):
        return int(self.text.split()[1])


class Game:
    def __init__(self, rng, clock, store):
        self.rng, self.clock, self.store, self.ana = rng, clock, store, store.actor("ana")
        self.versions = {key: [] for key in KEYS}  # Earliest first.
        self.sources = {}  # For each message, when it expires.
        self.written = 0

    def play(self):
        moves = [self.remember] * 6 + [self.update, self.wait] * 3 + [self.correct_date] * 2
        moves += [self.say, self.forget, self.store.maintain]
        self.key = self.rng.choice(KEYS)
        self.rng.choice(moves)()
        self.compare()

    def remember(self):
        rng, now = self.rng, self.clock.now
        ttl, text = rng.choice([None, self.hours(1, 6)]), self.new_text()
        at = now + rng.choice([timedelta(), timedelta(), self.hours(-9, 6)])
        source = rng.choice([None, None, *self.sources][-4:])
        self.ana.remember(text, key=self.key, at=at, ttl=ttl, derived_from=[source] if source else [])
        self.add(Version(text, at, text, ttl and now + ttl, source=source))

    def update(self):
        if old := self.current(self.key, self.clock.now):
            new, ttl = replace(old, text=self.new_text(), at=self.clock.now), self.rng.choice([None, self.hours(2, 9)])
            self.ana.update(self.ana.get(key=self.key).memory_id, new.text, ttl=ttl)
            if ttl:
                new.expires_at, new.is_whole = self.clock.now + ttl, True
                for version in self.versions[self.key]:
                    if version.series == new.series:
                        version.expires_at, version.is_whole = new.expires_at, False
            self.add(new)

    def correct_date(self):
        if old := self.current(self.key, self.clock.now):
            new = replace(old, text=self.new_text(), at=self.clock.now + self.hours(-9, 0))
            self.ana.update(self.ana.get(key=self.key).memory_id, new.text, at=new.at, corrects_date=True)
            for version in self.versions[self.key]:
                if version.series == old.series and version.at >= min(old.at, new.at) and version is not old:
                    version.at = new.at
            old.at = new.at
            self.add(new)

    def say(self):
        ttl = self.hours(2, 20)
        self.sources[self.ana.remember("Hello", thread="chat", ttl=ttl).memory_id] = self.clock.now + ttl

    def forget(self):
        # Erasing a version before it has ended the whole memory saves the others, and the model need not know that.
        whole = {v.source for versions in self.versions.values() for v in versions if v.is_whole}
        if sources := [source for source in self.sources if source not in whole]:
            source = self.rng.choice(sources)
            self.ana.forget(source)
            self.lose(source)

    def wait(self):
        for _ in range(self.rng.randint(1, 3)):
            self.clock.advance(hours=1)
            now = self.clock.now
            for key, versions in self.versions.items():
                ending = [version for version in versions if version.expires_at == now and version.is_whole]
                replaced = [v for v in versions for end in ending if v.at <= end.at and v.number < end.number]
                self.versions[key] = [v for v in versions if v.expires_at != now and v not in replaced]
            for source in [source for source, expires_at in self.sources.items() if expires_at == now]:
                if any(v.is_whole and v.source == source for each in self.versions.values() for v in each):
                    self.store.maintain()
                self.lose(source)

    def lose(self, source):
        del self.sources[source]
        self.versions = {key: [v for v in versions if v.source != source] for key, versions in self.versions.items()}

    def compare(self):
        now, then = self.clock.now, self.clock.now + self.hours(-9, 3)
        for moment, as_of in ((now, None), (then, then)):
            expected = sorted(version.text for key in KEYS if (version := self.current(key, moment)))
            assert sorted(texts(self.ana.memories(kind="fact", as_of=as_of))) == expected
            assert sorted(texts(self.ana.recall("item", kind="fact", as_of=as_of, record=False))) == expected
        for key in KEYS:
            if current := self.current(key, now):
                assert self.ana.get(key=key).text == current.text
                assert texts(self.ana.history(key=key)) == texts(self.versions[key])
            else:
                with pytest.raises(NotFound):
                    self.ana.get(key=key)

    def current(self, key, moment):
        return next((version for version in reversed(self.versions[key]) if version.at <= moment), None)

    def add(self, version):
        self.versions[self.key] = sorted([*self.versions[self.key], version], key=lambda v: (v.at, v.number))

    def hours(self, least, most):
        return timedelta(hours=self.rng.randint(least, most))

    def new_text(self):
        self.written += 1
        return f"item {self.written}"


@pytest.mark.slow
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("seed", range(6))
def test_the_ledger_and_the_index_agree_on_every_version_through_expiry_and_erasure(seed, clock, open_store):
    game = Game(random.Random(seed), clock, open_store(embedder="none"))
    for _ in range(150):
        game.play()
    assert game.store.verify().problems == ()
