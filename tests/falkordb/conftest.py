import pytest
from falkordb import FalkorDB

from tests.support.falkordb import falkordb_server


@pytest.fixture(scope="session")
def url():
    with falkordb_server() as url:
        yield url


@pytest.fixture(scope="session")
def client(url):
    with FalkorDB.from_url(url) as client:
        yield client
