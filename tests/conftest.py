import pytest
from postgres_server import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server
