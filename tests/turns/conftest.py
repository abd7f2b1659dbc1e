import pytest


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


@pytest.fixture
def felix(store):
    return store.agent("felix")
