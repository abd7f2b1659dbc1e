import pytest

import memvouch


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


@pytest.fixture
def scratch(clock):
    """For what does not depend on the database."""
    with memvouch.open(":memory:", embedder="none", clock=clock) as store:
        yield store
