"""What an export may and may not do to the store that imports it."""

import io
import json
import random
from contextlib import suppress
from datetime import timedelta

import pytest

import memvouch
from memvouch.exchange import ImportReport, export_file, export_lines, import_files
from tests.exchange.exports import new_things
from tests.exchange.lives import Life, all_shown
from tests.faults.harness import ROUNDS


@pytest.fixture
def source(clock):
    with memvouch.open(":memory:", embedder="none", clock=clock) as store:
        yield store


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


def as_file(lines):
    return io.BytesIO("\n".join(map(json.dumps, lines)).encode())


def copy(source, store, of="ana", **options):
    return import_files(store, as_file(export_lines(source, of)), **{"actor": of} | options)


def chat(store, user="ana", text="Where is my parcel?"):
    felix = store.agent("felix")
    with felix.turn(user=user, text=text) as turn:
        turn.context(max_tokens=300)
        turn.reply("On its way")
    felix.outcome("success", frame_id=turn.frame_id)
    store.flush()
    return turn


def said_to(store, user):
    return [turn.to_dict() | {"frame_id": None} for turn in store.agent("felix").get_recent_history(user, None)]


@pytest.mark.parametrize("is_same_store", [False, True])
@pytest.mark.parametrize("whose", ["ana", "agent:felix"])
def test_nothing_of_a_forgotten_person_returns(source, store, is_same_store, whose):
    source = store if is_same_store else source
    chat(source)
    source.agent("felix").working("ana").put("parcel", 7)
    lines = list(export_lines(source, whose))
    import_files(store, as_file(lines), actor=whose)
    store.forget_actor("ana")

    for options in ({}, {"users": "separate"}):
        assert not any(new_things(import_files(store, as_file(lines), actor=whose, **options)))
    assert list(store.agent("felix").frames.history()) == []
    assert store.agent("felix").working("ana").keys() == []
    assert list(export_lines(store, "ana")) == []


def test_a_turn_does_not_outlive_its_erased_message(source, store, ana):
    chat(source)
    copy(source, store)
    ana.forget(next(memory for memory in ana.memories() if "parcel" in memory.text).memory_id)
    assert not any(new_things(copy(source, store)))
    assert "parcel" not in json.dumps(list(export_lines(store, "ana")))


def test_the_importer_takes_the_exporters_place(source, store):
    chat(source)
    source.agent("felix").set_user_profile("ana", {"language": "cy"})
    copy(source, store, actor="cy")
    assert {(memory.author, memory.space_id) for memory in store.actor("cy").memories()} == {
        (memory.author.replace("ana", "cy"), "personal:cy") for memory in source.actor("ana").memories()
    }
    assert len(said_to(store, "cy")) == 1
    assert store.agent("felix").get_user_profile("cy") == source.agent("felix").get_user_profile("ana")
    assert list(export_lines(store, "ana")) == []
    store.forget_actor("cy")
    assert list(store.agent("felix").frames.history()) == []


def test_a_copy_in_the_same_store_leaves_the_original_alone(store, ana):
    chat(store)
    before = said_to(store, "ana"), list(ana.memories()), list(store.agent("felix").frames.history())
    assert copy(store, store, actor="cy").stored == 2
    assert len(said_to(store, "cy")) == 1
    assert not {memory.memory_id for memory in store.actor("cy").memories()} & {m.memory_id for m in before[1]}
    assert not any(new_things(copy(store, store, actor="cy")))
    store.forget_actor("cy")
    assert (said_to(store, "ana"), list(ana.memories()), list(store.agent("felix").frames.history())) == before
    assert store.verify().ok


def test_an_agents_export_has_its_state_but_not_what_users_said(source, store, felix):
    chat(source)
    source.agent("felix").working().put("plan", "rest")
    source.agent("felix").record_emotion([1, 2, 3])
    report = copy(source, store, of="agent:felix")
    assert felix.working().get("plan") == "rest"
    assert felix.emotional(9) == source.agent("felix").emotional(9)
    assert (report.frames, report.outcomes, list(report.left_out)) == (1, 1, ["unattached"])

    copy(source, store)
    assert said_to(store, "ana") == said_to(source, "ana")


def test_it_joins_what_is_already_here(source, store, ana, felix, clock):
    ana.remember("I work at Acme", key="job")
    felix.working("ana").put("here", 1)
    felix.working("ana").put("both", "old")
    clock.advance(days=1)
    source.actor("ana").remember("I work at Birch", key="job")
    source.agent("felix").working("ana").put("both", "new")
    copy(source, store)
    [job] = ana.memories()
    assert [version.text for version in ana.history(job.memory_id)] == ["I work at Acme", "I work at Birch"]
    assert [felix.working("ana").get(key) for key in ("here", "both")] == [1, "new"]


def test_only_a_trusted_file_grants_access_or_changes_a_policy(source, store, ana):
    source.spaces.set_policy("personal:ana", default_redaction=False)
    source.spaces.add_member("personal:ana", "ben", "read")
    source.actor("ana").remember("Card 4111 1111 1111 1111")
    ana.remember("Tea")

    report = copy(source, store)
    assert (report.masked, report.left_out) == (1, {"memberships": 1, "policies": 1})
    assert "4111 1111" not in json.dumps(list(export_lines(store, "ana")))
    assert "ben" not in store.spaces.members("personal:ana")

    assert "not masked" in copy(source, store, users="separate").notes[0]
    assert store.spaces.members("personal:ana")["ben"] == "read"
    store.spaces.remove_member("personal:ana", "ben")
    copy(source, store, users="separate")
    assert "ben" not in store.spaces.members("personal:ana")


def test_a_file_cannot_write_as_or_for_someone_else(source, store):
    chat(source, "ben")
    source.actor("ben").recall("parcel")
    source.flush()
    store.spaces.create("shared:home", ["ana", "ben"])
    source.spaces.create("shared:home", ["ben"])
    source.actor("ben").remember("I owe Ana money", space="shared:home")
    forged = (line | {"export_of": "ana"} for line in export_lines(source, "ben"))
    report = import_files(store, as_file(forged), actor="ana")
    assert (report.moved, new_things(report)) == (3, (3, 0, 0, 0))
    assert list(store.actor("ben").memories()) == []
    assert list(store.actor("ben").frames.history()) == []


def test_a_second_line_of_a_memory_cannot_speak_for_someone_else(source, store):
    for each in (source, store):
        each.spaces.create("shared:home", ["ana", "ben"])
    bins = source.actor("ana").remember("Bins on Monday", space="shared:home").memory_id
    source.actor("ben").update(bins, "I do the bins")
    lines = [
        line | {"export_of": "ana"} for of in ("ana", "ben") for line in export_lines(source, of) if "text" in line
    ]
    assert import_files(store, as_file(lines), actor="ana").left_out == {"other_records": 1}
    assert [version.author for version in store.actor("ben").history(bins)] == ["ana"]


@pytest.mark.slow
def test_a_history_too_long_for_a_line_takes_several(source, store, ana):
    memory_id = source.actor("ana").remember("first").memory_id
    for letter in "abcdefgh":
        source.actor("ana").update(memory_id, f"{letter} " * 300_000)
    assert len(list(export_lines(source, "ana"))) > 1
    copy(source, store)
    assert [(version.version, version.text) for version in ana.history(memory_id)] == [
        (version.version, version.text) for version in source.actor("ana").history(memory_id)
    ]


@pytest.mark.slow
def test_an_import_that_is_stopped_anywhere_carries_on(source, store, clock):
    Life(source, clock, 7, alone=True).live(60)
    lines = list(export_lines(source, "ana"))

    def stop_at_the_next_step(done, total):
        if done > reached[-1]:
            reached.append(done)
            raise KeyboardInterrupt

    reached, report = [0], None
    while report is None:
        with suppress(KeyboardInterrupt):
            report = import_files(store, as_file(lines), actor="ana", progress=stop_at_the_next_step)
    assert len(reached) > 3
    assert all_shown(store) == all_shown(source)


def test_what_get_prints_imports_once(source, store, ana):
    tea = source.actor("ana").remember("Tea at four").memory_id
    source.actor("ana").update(tea, "Tea at five")
    printed = [source.actor("ana").get(tea).to_dict()]
    assert import_files(store, as_file(printed), actor="ana") == ImportReport(stored=1)
    for each in (store, source):
        assert import_files(each, as_file(printed), actor="ana") == ImportReport(repeated=1)
    assert ana.get(tea).text == "Tea at five"


def test_what_was_erased_does_not_return_by_way_of_another_store(source, store):
    source.actor("ana").remember("Tea")
    source.agent("felix").set_user_profile("ana", {"language": "cy"})
    copy(source, store, actor="cy")
    source.forget_actor("ana")
    report = copy(store, source, of="cy", actor="ana")
    assert (new_things(report), report.erased) == ((0, 0, 0, 0), 2)


def test_a_snapshot_that_repeats_an_imported_one_has_its_own_time(source, store, clock):
    source.agent("felix").record_behavior("calm", 0.5, user="ana")
    copy(source, store)
    clock.advance(days=1)
    for each in (source, store):
        each.agent("felix").handoff(each.agent("billing"), reason="refund", user="ana")
    assert store.agent("felix").behavioral(9) == source.agent("felix").behavioral(9)


def test_a_key_that_was_freed_by_expiry_keeps_its_new_id(source, store, ana, clock):
    source.actor("ana").remember("Room 4", key="room", ttl=timedelta(days=1))
    clock.advance(days=2)
    saved = source.actor("ana").remember("Room 9", key="room")
    assert copy(source, store) == ImportReport(stored=1, left_out={"expired": 1})
    assert ana.get(key="room").memory_id == saved.memory_id


def test_what_was_about_the_exporter_is_about_the_importer(source, store):
    source.actor("ana").remember("We swim on Fridays", about=["ana", "ben"])
    copy(source, store, actor="cy")
    assert store.forget_actor("ana").count == 0
    assert [memory.about for memory in store.actor("cy").memories()] == [("cy", "ben")]


def test_an_older_version_that_arrives_last_does_not_become_current(source, store, clock):
    source.spaces.create("shared:home", ["ana", "ben"])
    bins = source.actor("ana").remember("Bins go out", space="shared:home").memory_id
    for actor, day in [("ben", "Monday"), ("ana", "Friday")]:
        clock.advance(hours=1)
        source.actor(actor).update(bins, metadata={"day": day})
    import_files(store, [as_file(export_lines(source, of)) for of in ("ana", "ben")], actor="me", users="separate")
    ben = store.actor("ben")
    assert list(ben.memories()) == [ben.get(bins)] == [source.actor("ben").get(bins)]
    assert sorted(ben.history(bins), key=lambda each: each.version) == source.actor("ben").history(bins)


def test_a_history_can_follow_the_table_of_its_current_versions(source, store, ana, tmp_path):
    bins = source.actor("ana").remember("Bins go out").memory_id
    for day in ("Monday", "Friday"):
        source.actor("ana").update(bins, metadata={"day": day})
    export_file(source, tmp_path / "ana.csv", actor="ana")
    import_files(store, tmp_path / "ana.csv", actor="ana")
    copy(source, store)
    assert (ana.get(bins).metadata, ana.get(bins).version, len(ana.history(bins))) == ({"day": "Friday"}, 3, 3)


@pytest.mark.parametrize("is_passed_on", [False, True])
def test_an_older_version_that_arrives_last_is_not_recalled(source, store, clock, tmp_path, is_passed_on):
    job = source.actor("ana").remember("I work at Acme").memory_id
    source.actor("ana").update(job, "I am employed by Birch")
    export_file(source, tmp_path / "ana.csv", actor="ana")
    with memvouch.open(":memory:", embedder="none", clock=clock) as middle:
        first = middle if is_passed_on else store
        import_files(first, tmp_path / "ana.csv", actor="ana")
        copy(source, first)
        if is_passed_on:
            copy(middle, store)
    ana = store.actor("ana")
    assert [[hit.text for hit in ana.recall(query)] for query in ("Acme", "Birch")] == [[], ["I am employed by Birch"]]
    assert {each.version: each.text for each in ana.history(job)} == {1: "I work at Acme", 2: "I am employed by Birch"}


def test_a_row_added_to_an_exported_table_is_told_where_to_go(source, store, tmp_path):
    export_file(source, table := tmp_path / "ana.csv", actor="ana")
    header = table.read_text(encoding="utf-8")
    table.write_text(header + "Tea" + "," * header.count(","), encoding="utf-8")
    with pytest.raises(memvouch.InvalidInput, match="Put new rows in another file"):
        import_files(store, table, actor="ana")


def test_a_space_that_an_import_made_is_guarded_once_others_join(source, store):
    source.spaces.create("shared:home", ["ana", "ben"])
    source.actor("ben").remember("Ana swims", space="shared:home", about=["ana"])
    assert copy(source, store).moved == 0
    store.spaces.add_member("shared:home", "ben", "write")
    source.actor("ben").remember("I owe Ana money", space="shared:home", about=["ana"])
    report = copy(source, store)
    assert (report.repeated, report.stored, report.moved) == (1, 1, 1)
    assert [memory.text for memory in store.actor("ben").memories()] == ["Ana swims"]


@pytest.mark.parametrize("others", [{"memory_id": 7, "space_id": "work"}, {"record": "a", "export_of": "crm"}])
def test_a_row_that_shares_a_few_names_with_an_export_is_a_row(store, ana, others):
    import_files(store, as_file([{"content": "Tea"} | others]), actor="ana")
    assert [(memory.text, memory.metadata) for memory in ana.memories()] == [("Tea", others)]


ODD = [None, True, -1, 0, 2**70, 0.5, "", "x", "ben", "\x00", "\ud800", "a" * 24, "9999-12-31T23:59:59Z", [], [[]], {}]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        if key != "proof":
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_an_edited_export_is_refused_or_leaves_a_sound_store(source, clock, seed):
    Life(source, clock, seed, alone=True).live(40)
    export, chance = json.dumps(list(export_lines(source, "ana"))), random.Random(seed)
    for _ in range(3 * ROUNDS):
        lines = json.loads(export)
        for line in chance.sample(lines, len(lines) // 4):
            part = chance.choice([line, line.get("details") or line])
            holder, key = chance.choice(list(places(part)))
            holder[key] = chance.choice(ODD)
        with memvouch.open(":memory:", embedder="none", clock=clock) as store:
            import_files(store, as_file(lines), actor="ana", skip_bad=True)
            assert store.verify().ok
            all_shown(store)
            store.maintain()
            store.forget_actor("ana")
            assert store.verify().ok


def test_a_copy_keeps_corrected_dates_and_rejected_guesses(source, store, clock):
    ana = source.actor("ana")
    ana.remember("Acme", key="job", at="2020-01-01")
    job = ana.remember("Brich", key="job", at="2024-01-01").memory_id
    ana.remember("Cedar", key="job", at=clock.now + timedelta(days=1))
    ana.update(job, "Birch", at="2019-01-01", corrects_date=True)
    clock.advance(days=2)
    ana.update(job, additive=True)
    import_files(store, as_file(export_lines(source, "ana")), actor="ana")
    copy = store.actor("ana")
    assert [each.text for each in copy.history(job)] == ["Brich", "Birch", "Acme", "Cedar", "Cedar"]
    assert copy.get(job).additive
