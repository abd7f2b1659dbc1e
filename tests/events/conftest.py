from functools import partial

import pytest


@pytest.fixture
def open_store(open_store):
    """Takes the `[events]` settings as keywords."""
    without_model = partial(open_store, embedder="none")
    return lambda tenant="default", **events: without_model(tenant=tenant, config={"events": events})
