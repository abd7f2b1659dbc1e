"""`sign_in(actor, *rights)` is a visitor with a new token, of the application in this process."""

from contextlib import ExitStack, closing

import pytest

from memvouch.server.app import create_app
from memvouch.server.tenants import Tenants
from tests.dashboard.browsing import Visitor


@pytest.fixture
def config():
    return {"events": {"max_attempts": 1}}


@pytest.fixture
def store(open_store, config):
    return open_store(embedder="none", config=config)


@pytest.fixture
def app(store, open_store):
    with closing(Tenants(store, lambda name: open_store(tenant=name, embedder="none", create=False))) as tenants:
        yield create_app(tenants)


@pytest.fixture
def replica(store, open_store):
    """Moves a visitor to another process's application, which knows nothing of their earlier requests."""
    with closing(Tenants(store, lambda name: open_store(tenant=name, embedder="none", create=False))) as tenants:
        yield lambda visitor: Visitor(create_app(tenants), visitor.token)


@pytest.fixture
def sign_in(app, store, open_store):
    def sign_in(actor, *rights, tenant=None):
        with ExitStack() as stack:
            issuer = stack.enter_context(open_store(tenant=tenant, embedder="none")) if tenant else store
            return Visitor(app, issuer.tokens.create(actor, rights=rights))

    return sign_in
