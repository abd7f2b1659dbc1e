"""The write path can be extended in one place: with a field of a memory, a kind of record, or a part that follows."""

import json
from dataclasses import dataclass

import pytest
from msgspec.structs import replace

import memvouch
from memvouch import Conflict, InvalidInput
from memvouch.agents.bodies import AgentBody
from memvouch.agents.copying import malformed
from memvouch.agents.writing import AgentWrite, Scope
from memvouch.exchange import export_lines, import_files
from memvouch.ledger.part import FollowUp, Part
from memvouch.memories.write.idempotency import fingerprint
from memvouch.types.bodies import BODY_CLASSES, Body, MemoryBody, made_from
from memvouch.types.requests import GIVEN_FIELDS, MemoryFields, WriteRequest, given_fields
from tests.agents.helpers import CARD, held_of
from tests.support.checks import raises

pytestmark = pytest.mark.local


@pytest.fixture
def other(tmp_path):
    with memvouch.open(tmp_path / "other", embedder="none") as other:
        yield other


def import_into(store, lines, folder):
    file = folder / "export.jsonl"
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return import_files(store, file, actor="ana")


def newest(store, kind, memory_id=None):
    with store._engine.ledger.view() as view:
        records = view.records(kind, range(view.head.seq, 0, -1))
        return next((each.body for each in records if memory_id in (None, each.header.subject)), None)


def request_with_every_field(source_id, old_id="old"):
    """No caller may give both a key and a thread, so the tests leave out each in turn."""
    return WriteRequest(
        actor="ana",
        text="The dentist is on Harbour Street",
        speaker="Ana",
        thread="errands",
        key="dentist",
        metadata={"topic": "health"},
        about=("ben",),
        derived_from=(source_id,),
        replaces=(old_id,),
        obligations=("mask:pii:email",),
        pinned=True,
        additive=True,
        corrects_date=True,
        context={"place": "home"},
        attachments=({"name": "card.png"},),
        duration_minutes=30.0,
        salience={"priority": 0.75},
    )


@pytest.fixture(params=["key", "thread"])
def remembered(request, store, ana):
    given = request_with_every_field(
        *(ana.remember(text).memory_id for text in ("Needs a dentist", "It is on Mill Lane"))
    )
    setattr(given, request.param, None)
    [written] = store._engine.writer.remember([given])
    return written.saved.memory_id, given_fields(given)


def test_the_example_gives_every_field_a_value_of_its_own():
    example, default = given_fields(request_with_every_field("source")), given_fields(MemoryFields(text=""))
    assert [name for name in GIVEN_FIELDS if example[name] == default[name]] == []


def test_every_field_is_stored_and_survives_an_update(store, ana, remembered):
    memory_id, given = remembered
    assert given_fields(newest(store, MemoryBody, memory_id)) == given
    ana.update(memory_id, "The dentist has moved")
    # A link and a correction stay with the version that stated them.
    changed = {"text": "The dentist has moved", "replaces": (), "corrects_date": False}
    assert given_fields(newest(store, MemoryBody, memory_id)) == given | changed


def test_every_field_survives_export_and_import(store, other, remembered, tmp_path):
    memory_id, given = remembered
    import_into(other, export_lines(store, "ana"), tmp_path)
    assert given_fields(newest(other, MemoryBody, memory_id)) == given


@pytest.mark.parametrize("name", GIVEN_FIELDS)
def test_every_field_but_salience_tells_a_retry_from_another_request(name):
    first, second = request_with_every_field("source"), request_with_every_field("source")
    first.request_id = second.request_id = "once"
    setattr(second, name, getattr(MemoryFields(text=""), name))
    assert (fingerprint(first) == fingerprint(second)) == (name == "salience")


def test_fingerprints_are_those_that_stores_already_hold():
    request = request_with_every_field("source")
    request.request_id, request.replaces = "once", ()
    request.additive = request.corrects_date = False
    assert fingerprint(request) == "e689046be591ae5bff6c663643163037"


@pytest.fixture
def booking():
    """A kind of record that memvouch does not have. Ask for it before any store, which learns the kinds as it opens."""

    class BookingBody(AgentBody, frozen=True, kw_only=True):
        kind = "booking"
        operations = ("book",)
        free_text_fields = ("note",)

        note: str
        seats: int
        memory_id: str

        def tags(self, space):
            yield from super().tags(space)
            yield made_from(self.memory_id)

        def check(self, original):
            super().check(original)
            if self.seats < 1:
                raise malformed("books no seat")

        def translated(self, here):
            return replace(self, memory_id=here.subject(self.memory_id))

    yield BookingBody
    del BODY_CLASSES["booking"]


@dataclass
class AppendWrite(AgentWrite):
    body: AgentBody

    def document(self):
        return self.body.free_text()

    def append(self, appender, commit):
        return appender.append(self.body.with_free_text(commit.document), op="book").body


def book(store, booking, note):
    wish = store.actor("ana").remember("Wants to dine out", key="plan").memory_id
    body = booking(agent="agent:felix", note=note, seats=2, memory_id=wish)
    return store._engine.writer.write(AppendWrite(Scope("agent:felix", "ana"), body))


def test_a_new_kind_of_record_is_written_exported_imported_verified_and_erased(booking, store, other, tmp_path):
    stored = book(store, booking, f"Pays with {CARD}, write to ana@example.com")
    assert stored == newest(store, booking)
    assert CARD not in held_of(store, "ana")

    # The other store has a memory with this key, so the one that the booking names gets another id there.
    plan = other.actor("ana").remember("Wants to stay in", key="plan").memory_id
    other.spaces.set_policy("personal:ana", obligations=["mask:pii:email"])
    reports = [import_into(other, export_lines(store, "ana"), tmp_path) for _ in range(2)]
    copy = newest(other, booking)
    assert [report.records for report in reports] == [1, 0]
    assert (copy.seats, copy.memory_id) == (2, plan)
    assert "ana@example.com" in stored.note
    assert "ana@example.com" not in copy.note
    assert (store.verify().ok, other.verify().ok) == (True, True)

    store.forget_actor("ana")
    other.actor("ana").forget(plan)
    assert (newest(store, booking), newest(other, booking)) == (None, None)
    assert (store.verify().ok, other.verify().ok) == (True, True)


@pytest.mark.parametrize(("part", "change"), [("details", {"seats": 0}), ("receipt", {"operation": "a free text"})])
def test_a_new_kind_of_record_brings_its_own_checks(booking, store, other, tmp_path, part, change):
    book(store, booking, "By the window")
    lines = list(export_lines(store, "ana"))
    next(line for line in lines if line.get("record") == "booking")[part].update(change)
    with pytest.raises(InvalidInput, match="as none that memvouch exports does"):
        import_into(other, lines, tmp_path)


def test_two_classes_cannot_share_a_kind():
    with pytest.raises(TypeError, match="'memory'"):

        class Another(Body, frozen=True):
            kind = "memory"


class Follower(Part):
    def __init__(self, name):
        self.name, self.texts = name, []

    def follow_write(self, work, versions):
        self.texts += [version.body.text for version in versions]
        if f"{self.name} objects" in self.texts:
            raise Conflict("objected", "A part has refused the write.")

    def follow_up(self, message_ids):
        return dict.fromkeys(message_ids, FollowUp(facts=(self.name,), degraded=(self.name,)))


@pytest.fixture
def followers(store):
    return [store._engine._add(Follower(name)) for name in ("first", "second")]


def test_each_part_follows_a_write_and_adds_to_its_result(ana, followers):
    message, fact = ana.remember_many([{"text": "Hello", "thread": "chat"}, {"text": "Likes tea"}])
    assert [follower.texts for follower in followers] == [["Hello", "Likes tea"]] * 2
    assert (message.facts, message.degraded[-2:], fact.facts) == (("first", "second"), ("first", "second"), ())


def test_a_part_that_fails_in_the_transaction_stores_nothing(ana, followers):
    with raises(Conflict, "objected"):
        ana.remember("second objects")
    assert list(ana.memories()) == []


def test_a_turn_that_starts_again_is_not_reported_as_a_failed_write(store, felix, ana):
    def tighten_once(text):
        if "ana@example.com" in text and not tightened:
            tightened.append(True)
            store.spaces.set_policy("personal:ana", obligations=["mask:pii:email"])
        return []

    tightened = []
    ana.remember("Likes tea")
    store.add_detector("custom:watch", tighten_once)
    store.spaces.set_policy("personal:ana", obligations=["mask:custom:watch"])
    with felix.turn(user="ana", text="Hello") as turn:
        turn.reply("Hello", intent="Write to ana@example.com")
    assert tightened
    assert "ana@example.com" not in held_of(store, "ana")
    assert not store.events(topic="cognitive.memory.write.failed")


def test_a_retry_that_gets_the_first_attempts_reply_is_not_reported_as_a_failed_write(store, felix):
    first, retry = (felix.turn(user="ana", text="Hello", request_id="once") for _ in range(2))
    with first:
        first.reply("Good morning")
    assert retry.reply("Good evening") == "Good morning"
    assert not store.events(topic="cognitive.memory.write.failed")
