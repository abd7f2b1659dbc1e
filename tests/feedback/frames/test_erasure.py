"""What erasure reaches, what is sealed, and what `verify` notices."""

from datetime import timedelta

import pytest

from memvouch import IntegrityError
from tests.feedback.frames.payloads import DAY, NOW, announced, emit, frame, names, on_sqlite, outcome, selected
from tests.support.checks import raises
from tests.support.database import database_bytes

TABLES = ("mv_frame_shelves", "mv_frame_blocks", "mv_outcome_ids")
SLOW = {"frames": {"flush_seconds": 600}}


def teas(actor, **options):
    return [actor.remember(text, **options).memory_id for text in ("green tea", "black tea with milk")]


def converse(agent, user):
    with agent.turn(user=user, text="Which tea?") as turn:
        turn.context(max_tokens=200)
        turn.reply("That one.")
    return turn.frame_id


def test_an_erased_memory_leaves_every_reader_s_frames_and_outcomes(store, ana, ben, open_store):
    store.spaces.create("shared:home", members=["ana", "ben"])
    green, black = teas(ana, space="shared:home")
    ben.outcome("success", frame_id=ben.recall("green tea").frame_id, attributed_entities=[green, black])
    elsewhere = open_store().actor("ben").frames
    assert {row.memory_id for row in elsewhere.lift()} == {green, black}

    ana.forget(green)

    [stored], [result] = elsewhere.history(), elsewhere.outcomes()
    assert [(entity.entity_id, entity.rank) for entity in stored.selected_entities] == [(black, 2)]
    assert (result.attributed_entities, len(result.links)) == ((black,), 1)
    assert [row.memory_id for row in elsewhere.lift()] == [black]
    assert store.verify().ok


def test_many_memories_leave_frames_and_outcomes_at_once(store, ana):
    green, black = teas(ana)
    ana.remember_many([{"text": f"More tea, cup {number}", "thread": "chat"} for number in range(40)])
    hits = ana.recall("tea", limit=42)
    ana.outcome("success", frame_id=hits.frame_id, attributed_entities=[hit.memory_id for hit in hits])
    assert len(hits) == 42

    ana.forget(thread="chat")

    [stored], [result] = ana.frames.history(), ana.frames.outcomes()
    assert {entity.entity_id for entity in stored.selected_entities} == {*result.attributed_entities} == {green, black}
    assert store.verify().ok


@on_sqlite
def test_an_expired_memory_leaves_warm_frames(store, ana, clock):
    ana.remember("green tea", ttl=timedelta(days=50))
    ana.recall("tea")
    for left in (1, 0):
        clock.advance(days=40)
        store.maintain()
        assert [(stored.tier, len(stored.selected_entities)) for stored in ana.frames.history()] == [("warm", left)]


@on_sqlite
def test_a_frame_that_arrives_after_the_erasure_does_not_bring_the_memory_back(open_store, ana, felix):
    green, black = teas(ana)
    slow = open_store(config=SLOW)
    slow.actor("ana").recall("tea")

    ana.forget(green)
    slow.flush()
    felix.frames.backfill([frame(NOW - 1, green, black), outcome(NOW, "success", green)])

    assert selected(ana) == selected(felix) == [[black]]
    assert felix.frames.outcomes()[0].attributed_entities == ()


def test_forgetting_a_user_takes_their_turns_frames_and_those_frames_outcomes(store, felix, ana, ben):
    made = {}
    for user in (ana, ben):
        teas(user)
        made[user.id] = converse(felix, user.id)
        felix.outcome("success", frame_id=made[user.id], outcome_id=f"for {user.id}")
    felix.frames.select({"worry": 1}, user="ana")
    assert len(store.export_actor("ana").frames) == 2

    store.forget_actor("ana")

    assert [stored.frame_id for stored in felix.frames.history()] == [made["ben"]]
    assert [result.outcome_id for result in felix.frames.outcomes()] == ["for ben"]
    assert store.verify().ok


def test_forgetting_an_agent_leaves_no_row_and_no_name_in_events(store, felix, sql):
    emit(store, frame(NOW - 1, "a", user="ana"), outcome(NOW))

    store.forget_actor("agent:felix")

    assert [sql(f"SELECT count(*) FROM {table}") for table in TABLES] == [[(0,)]] * len(TABLES)
    assert (selected(felix), felix.frames.outcomes()) == ([], [])
    assert "felix" not in str(announced(store, "frame.*"))


@on_sqlite
@pytest.mark.parametrize("forgotten", ["ana", "agent:felix"])
def test_frames_that_are_queued_elsewhere_go_with_their_owner_or_user(open_store, store, felix, forgotten):
    slow = open_store(config=SLOW)
    emit(slow, frame(NOW, "before", user="ana"))

    store.forget_actor(forgotten)
    slow.flush()

    assert forgotten not in store.actors()
    emit(slow, frame(NOW, "after", user="ana"))
    slow.flush()
    assert selected(felix) == [["after"]]


def test_an_outcome_goes_with_a_user_whose_frame_was_still_queued_elsewhere(open_store, store, felix):
    slow = open_store(config=SLOW)
    for user in ("ana", "ben"):
        felix.outcome("failure", frame_id=slow.agent("felix").frames.select({"a": 1}, user=user).frame_id, kind=user)

    store.forget_actor("ana")
    slow.flush()

    assert [result.kind for result in felix.frames.outcomes()] == ["ben"]
    assert store.verify().ok


@on_sqlite
def test_what_was_erased_does_not_return_from_cold_files(open_store, clock, cold):
    store = open_store(config={"frames": {"cold_location": str(cold)}})
    felix, (green, black) = store.agent("felix"), teas(store.actor("ana"))
    teas(store.actor("ben"))
    for user in ("ana", "ben"):
        felix.outcome("success", frame_id=converse(felix, user), kind=user, attributed_entities=[green])
    clock.advance(days=100)
    store.maintain()

    store.actor("ana").forget(green)
    store.forget_actor("ben")
    felix.frames.load_cold()

    [stored], [result] = felix.frames.history(), felix.frames.outcomes()
    assert (names(stored.selected_entities), result.kind, result.attributed_entities) == ([black], "ana", ())
    assert store.verify().ok


@on_sqlite
def test_forgetting_an_agent_destroys_the_key_to_its_cold_files(open_store, cold, folder, sql):
    store = open_store(config={"frames": {"cold_location": str(cold)}})
    emit(store, frame(NOW - 100 * DAY, "a"))
    store.maintain()
    [space] = [folder.name for folder in cold.iterdir()]
    [(key,)] = sql("SELECT sealed FROM mv_keys WHERE owner = ?", space)
    assert key in database_bytes(folder)

    store.forget_actor("agent:felix")

    assert key not in database_bytes(folder)
    assert store.agent("felix").frames.load_cold().frames == 0


@on_sqlite
def test_no_name_or_query_is_in_the_database_or_the_cold_files(open_store, folder, cold):
    store = open_store(config={"frames": {"cold_location": str(cold)}})
    labels = {name: f"hush-{name}" for name in ("citizen", "stimulus_id", "channel", "tool", "partner", "user")}
    for at in (NOW - 1, NOW - 40 * DAY, NOW - 100 * DAY):
        result = outcome(at + 1, "success", "hush-entity", citizen="hush-citizen", kind="hush", outcome_id=f"hush{at}")
        emit(store, frame(at, "hush-entity", **labels), result)
    agent = store.agent("hush-citizen")
    recalled = agent.frames.get(agent.recall("hush-query").frame_id)
    store.maintain()

    files = [path for path in cold.rglob("*") if path.is_file()]
    assert len(files) == 2
    assert "hush-query" not in str(recalled.to_dict())
    for content in (database_bytes(folder), *(bytes(path.relative_to(cold)) + path.read_bytes() for path in files)):
        assert b"hush" not in content


@on_sqlite
def test_the_sealed_bytes_of_an_erased_frame_leave_the_file(store, folder, sql):
    emit(store, frame(NOW, "a", user="ana"))
    store.flush()
    [(sealed,)] = sql("SELECT sealed FROM mv_frame_blocks")
    assert sealed[-32:] in database_bytes(folder)

    assert store.forget_actor("ana").purged
    assert sealed[-32:] not in database_bytes(folder)


@on_sqlite
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE mv_frame_blocks SET sealed = substr(sealed, 2)",
        "DELETE FROM mv_frame_blocks",
        "DELETE FROM mv_frame_shelves",
        "UPDATE mv_frame_shelves SET manifest = substr(manifest, 2)",
    ],
)
def test_verify_reports_frames_that_were_changed(store, ana, sql, change):
    teas(ana)
    ana.recall("tea")
    store.flush()
    sql(change)
    assert [problem.code for problem in store.verify().problems] == ["frames_changed"]


@on_sqlite
def test_damaged_frames_give_no_answer_and_do_not_stop_an_erasure(store, ana, sql):
    green, _ = teas(ana)
    ana.recall("tea")
    store.flush()
    sql("UPDATE mv_frame_blocks SET sealed = substr(sealed, 2)")

    with raises(IntegrityError, "frames_changed"):
        selected(ana)
    assert ana.forget(green).count == 1
    assert store.verify().ok


def test_a_memory_leaves_a_large_block_of_outcomes_and_another_s_erasure_leaves_that_alone(store, ana, felix, sql):
    green, black = teas(ana)
    unnamed = ana.remember("Bins on Monday").memory_id
    named = [[green], [green, black], [black]] * 200
    about = {"citizen_id": "felix", "outcome_type": "success"}
    felix.frames.backfill({**about, "timestamp_ms": NOW - n, "attributed_entities": e} for n, e in enumerate(named))
    blocks = sql("SELECT block, part FROM mv_frame_blocks ORDER BY part")

    ana.forget(unnamed)
    assert sql("SELECT block, part FROM mv_frame_blocks ORDER BY part") == blocks
    ana.forget(green)
    assert [each.attributed_entities for each in felix.frames.outcomes()] == [(black,), (black,), ()] * 200
    assert store.verify().ok
