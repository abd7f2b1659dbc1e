"""`kill -9` of a real process: whatever it had acknowledged is there once, and the rest is whole or absent."""

import random

import pytest

from tests.faults.harness import ROUNDS, die_at, in_child
from tests.faults.scenarios import EVERYWHERE, RestoringAfterALoss

CASES = [*((db, kind) for db in ("sqlite", "postgres") for kind in EVERYWHERE), ("sqlite", RestoringAfterALoss)]


@pytest.mark.parametrize(
    ("location", "kind", "point"),
    [(database, kind, point) for database, kind in CASES for point in kind.points],
    indirect=["location"],
)
def test_a_kill_at_a_named_point_loses_nothing(location, kind, point, tmp_path, upgrade):
    scenario = kind(location, tmp_path / "files", upgrade)

    def act(tell):
        die_at(point)
        scenario.act(tell)

    ending = in_child(act)
    assert ending.was_killed, "the point was never reached"
    scenario.check(ending.told)


@pytest.mark.parametrize(("location", "kind"), CASES, indirect=["location"])
def test_a_kill_at_any_moment_loses_nothing(new_location, kind, tmp_path, upgrade):
    moments, whole_run = random.Random(kind.__name__), None
    for trial in range(1 + 2 * ROUNDS):  # The first is not killed, and shows how long the work takes.
        scenario = kind(new_location(), tmp_path / f"files-{trial}", upgrade)
        ending = in_child(scenario.act, kill_after=whole_run and moments.uniform(0.2, 1) * whole_run)
        whole_run = whole_run or ending.seconds
        scenario.check(ending.told)
