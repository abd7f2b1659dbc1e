import pytest


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


@pytest.fixture
def configured(open_store):
    """Opens the test's store with these settings under `[agents]`."""
    return lambda **agents: open_store(embedder="none", config={"agents": agents})


@pytest.fixture
def greta(store):
    return store.agent("greta")
