import os
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import memvouch
from memvouch import IntegrityError, InvalidInput, Unavailable
from memvouch.types.frames import Loaded
from tests.feedback.frames import killing
from tests.feedback.frames.payloads import DAY, HOUR, NOW, announced, emit, frame, on_sqlite, outcome, selected
from tests.support.checks import raises, run_python
from tests.support.s3 import s3_server

OLD = NOW - 100 * DAY


def tiers(agent):
    return [stored.tier for stored in agent.frames.history()]


def contents(agent):
    return [{**stored.to_dict(), "tier": None} for stored in agent.frames.history()], agent.frames.outcomes()


@pytest.fixture
def exporting(open_store, cold):
    return open_store(config={"frames": {"cold_location": str(cold)}})


@pytest.fixture
def s3(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with s3_server("frames") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield "s3://frames"


@on_sqlite
def test_retention_counts_frames_and_a_second_run_does_nothing(open_store):
    store = open_store(config={"frames": {"cold_after_days": 90}})
    emit(store, *(frame(NOW - days * DAY, "a", "b", "c") for days in (1, 40, 41, 100)))

    runs = [store.maintain().done for _ in range(2)]
    assert [(done["frames_aged"], done["frames_deleted"]) for done in runs] == [(3, 1), (0, 0)]

    held = store.agent("felix").frames.coverage()
    assert (held.frames, held.hot_frames, held.warm_frames) == (3, 1, 2)
    [summary] = announced(store, "frame.[ad]*")
    assert (summary["citizen_id"], summary["archived_count"], summary["deleted_count"]) == ("felix", 2, 1)


@on_sqlite
def test_each_frame_s_move_can_be_announced(open_store):
    store = open_store(config={"frames": {"announce_each_frame": True, "cold_after_days": 90}})
    emit(store, frame(NOW - 35 * DAY, "a"), frame(NOW - 95 * DAY, "a"))
    store.maintain()
    for topic, days in (("frame.archived", 35), ("frame.deleted", 95)):
        found = [(event["frame_id"], event["age_days"]) for event in announced(store, topic)]
        assert found == [(f"frame_felix_{NOW - days * DAY}", days)]


@on_sqlite
def test_frames_move_at_three_in_the_morning_of_the_configured_zone(open_store, clock):
    store = open_store(config={"timezone": "Asia/Tokyo"})
    emit(store, frame(NOW - 30 * DAY - HOUR, "a"))
    for now, tier in (
        (datetime(2025, 6, 1, 17, 59, tzinfo=UTC), "hot"),
        (datetime(2025, 6, 1, 18, tzinfo=UTC), "warm"),
    ):
        clock.now = now
        store.maintain()
        assert tiers(store.agent("felix")) == [tier]


def test_cold_frames_and_outcomes_come_back_as_they_left_until_their_time_is_up(exporting, clock, cold):
    felix = exporting.agent("felix")
    emit(exporting, frame(OLD, "a", "b", channel="web"), frame(OLD, "c"), outcome(OLD + 5, "success", "a"))
    before = contents(felix)
    exporting.maintain()
    files = sorted(cold.rglob("*"))
    assert contents(felix) == ([], [])

    assert felix.frames.load_cold(keep=timedelta(days=2)) == Loaded(frames=2, outcomes=1)
    assert felix.frames.load_cold() == Loaded(repeated=3)

    exporting.maintain()
    found = felix.frames.get_outcome_correlation("a", window_days=365)
    assert (contents(felix), found.rate, found.coverage.cold_frames) == (before, 1, 2)
    clock.advance(days=2)
    exporting.maintain()
    assert (contents(felix), sorted(cold.rglob("*"))) == (([], []), files)


@on_sqlite
def test_frames_that_differed_only_in_energy_both_come_back(exporting, clock):
    felix = exporting.agent("felix")
    emit(exporting, *(frame(NOW, {"entity_id": "a", "energy": energy}) for energy in (0.1, 0.2)))
    for _ in range(2):
        clock.advance(days=50)
        exporting.maintain()

    felix.frames.load_cold()

    assert [stored.frame_id for stored in felix.frames.history()] == [f"frame_felix_{NOW}", f"frame_felix_{NOW}_1"]


@on_sqlite
def test_a_period_can_be_loaded_from_a_folder_that_was_moved(exporting, cold, tmp_path):
    felix = exporting.agent("felix")
    emit(exporting, *(frame(OLD + days * DAY, str(days)) for days in range(3)))
    exporting.maintain()
    day = datetime.fromtimestamp((OLD + DAY) / 1000, UTC)

    felix.frames.load_cold(cold.rename(tmp_path / "moved"), since=day, until=day + timedelta(days=1))

    assert selected(felix) == [["1"]]
    with raises(Unavailable, "cold_storage_failed"):
        felix.frames.load_cold()


@on_sqlite
def test_frames_stay_until_their_export_succeeds(exporting, cold, caplog):
    felix = exporting.agent("felix")
    emit(exporting, frame(OLD, "a"))
    cold.write_text("in the way")

    exporting.maintain()
    assert (selected(felix), "Cold frames stay" in caplog.text) == ([["a"]], True)

    cold.unlink()
    exporting.maintain()
    assert (selected(felix), felix.frames.load_cold().frames) == ([], 1)


@on_sqlite
def test_a_load_that_cannot_work_is_refused(felix, cold):
    with raises(InvalidInput, "invalid_path"):
        felix.frames.load_cold("~no-such-user/cold")
    with raises(InvalidInput, "invalid_keep"):
        felix.frames.load_cold(cold, keep=None)


@on_sqlite
@pytest.mark.parametrize("settings", [{}, {"cold_after_days": 1_000_000}])
def test_frames_are_kept_for_good(open_store, settings):
    store = open_store(config={"frames": settings})
    emit(store, frame(1, "a"))
    store.maintain()
    assert tiers(store.agent("felix")) == ["warm"]


@on_sqlite
def test_a_changed_cold_file_is_refused(exporting, cold):
    emit(exporting, frame(OLD, "a"))
    exporting.maintain()
    [file] = cold.rglob("*.frames")
    file.write_bytes(file.read_bytes()[:-1])
    with raises(IntegrityError, "cold_file_changed"):
        exporting.agent("felix").frames.load_cold()


@on_sqlite
@pytest.mark.parametrize(
    "settings",
    [*({"cold_location": place} for place in ("cold", "s3://", "~no-such-user/cold")), {"cold_after_days": 1}],
)
def test_settings_that_would_misplace_frames_are_refused(open_store, settings):
    with raises(InvalidInput, "memory_config_invalid"):
        open_store(config={"frames": settings})


@pytest.mark.slow
@on_sqlite
def test_cold_frames_go_to_s3_and_come_back(open_store, s3, monkeypatch):
    store = open_store(config={"frames": {"cold_location": f"{s3}/memory/"}})
    felix = store.agent("felix")
    emit(store, frame(OLD, "a"), outcome(OLD + 1))

    with monkeypatch.context() as mistaken:
        mistaken.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
        store.maintain()
    before = contents(felix)
    assert selected(felix) == [["a"]]

    store.maintain()
    assert selected(felix) == []
    assert felix.frames.load_cold() == Loaded(frames=1, outcomes=1)
    assert contents(felix) == before
    with raises(Unavailable, "cold_storage_failed"):
        felix.frames.load_cold(f"{s3}/elsewhere")


@pytest.mark.slow
@pytest.mark.parametrize(("location", "stride"), [("sqlite", 1), ("postgres", 4)], indirect=["location"])
def test_retention_can_be_killed_at_any_point(location, cold, stride):
    script = (
        "import sys; from tests.feedback.frames.killing import kill_at_every_point; kill_at_every_point(*sys.argv[1:])"
    )
    points = run_python(script, location, cold, stride, cwd=Path(__file__).parents[3]).split()

    states = set()
    for point in points:
        with killing.open_tenant(location, cold, point) as store:
            felix = store.agent("felix")
            states.add((len(tiers(felix)), len(felix.frames.outcomes())))
            assert store.verify().ok
            store.maintain()
            assert tiers(felix) == ["warm", "hot"]
            felix.frames.load_cold()
            assert selected(felix) == [["a", f"age-{days}"] for days in (101, 100, 40, 20)]
            assert [len(stored.outcomes) for stored in felix.frames.history()] == [0, 1, 1, 0]
    assert states >= {(4, 2), (2, 2)}


@pytest.fixture
def twins(folder, cold, clock, tmp_path):
    """Gives a function that copies the store and opens both, with one cold location."""
    with ExitStack() as stores:

        def twins():
            places = folder, shutil.copytree(folder, tmp_path / "copy")
            options = {"embedder": "none", "clock": clock, "config": {"frames": {"cold_location": str(cold)}}}
            return [stores.enter_context(memvouch.open(place, **options)) for place in places]

        yield twins


@on_sqlite
def test_copies_of_a_store_never_replace_each_other_s_cold_files(open_store, twins, clock, cold):
    with open_store() as store:
        emit(store, frame(OLD, "a"), frame(OLD + 20 * DAY, "b"))
        late = {**outcome(OLD + 2, outcome_id="late"), "frame_id": f"frame_felix_{OLD + 20 * DAY}"}
        store.agent("felix").frames.backfill([outcome(OLD + 1), late, outcome(OLD + 3)])
    original, copy = twins()
    clock.advance(days=20)
    original.maintain()
    written = {file: file.stat().st_size for file in cold.rglob("*.*")}
    clock.advance(days=-20)
    copy.maintain()  # Its outcomes are fewer, but of the same block and span.

    assert {file: file.stat().st_size for file in written} == written
    assert original.agent("felix").frames.load_cold() == Loaded(frames=2, outcomes=3, repeated=3)


@on_sqlite
def test_a_copy_passes_over_cold_files_whose_key_only_the_other_has(open_store, twins, caplog):
    with open_store() as store:
        emit(store, frame(OLD, "a"))
    stores = twins()
    for store in stores:
        store._engine.ledger.commit(lambda work: work.start_key_epoch(work.open_space("agent:felix")))
        store.maintain()
    for store in stores:
        assert store.agent("felix").frames.load_cold() == Loaded(frames=1)
    assert caplog.text.count("only another copy has its key") == 2
