import itertools
from contextlib import ExitStack

import pytest

from memvouch.storage import schema
from tests.support.postgres import own_schema

NEXT_MIGRATION = """
    CREATE TABLE mv_marks (tenant TEXT NOT NULL, seq {int} NOT NULL, PRIMARY KEY (tenant, seq)) {clustered};
    INSERT INTO mv_marks SELECT tenant, seq FROM mv_episodes;
    ALTER TABLE mv_marks ADD COLUMN weight {int} NOT NULL DEFAULT 1;
    CREATE INDEX mv_marks_by_weight ON mv_marks (tenant, weight);
"""


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


@pytest.fixture
def new_location(location, request, tmp_path):
    """Gives one empty place after another, on the test's database."""
    numbers = itertools.count()
    with ExitStack() as stack:
        if location.startswith("postgres"):
            yield lambda: stack.enter_context(own_schema(request.getfixturevalue("postgres_url")))
        else:
            yield lambda: str(tmp_path / f"store-{next(numbers)}")


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    """Makes this process a later release, with one more migration; or, with False, today's again."""
    today = schema.MIGRATIONS
    (migration := tmp_path / "next.sql").write_text(NEXT_MIGRATION)
    return lambda later=True: monkeypatch.setattr(schema, "MIGRATIONS", [*today, migration] if later else today)
