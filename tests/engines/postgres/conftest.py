import secrets

import pytest

from gqt_engines.postgres import PostgresEngine
from gqt_engines.postgres.address import Address
from gqt_engines.postgres.cluster import throwaway
from support import require
from support.sql_engines import SHOP, fixture_of, opened


@pytest.fixture(autouse=True, scope="package")
def _installed():
    require("postgres")


@pytest.fixture(scope="package")
def engine():
    engine = PostgresEngine({})
    yield engine
    engine.stop()


@pytest.fixture(scope="package")
def server_url():
    """A server of the tests' own, which stands for a user's."""
    with throwaway(secrets.token_hex(8)) as parameters:
        yield Address(parameters).url("postgres")


@pytest.fixture
def shop(engine, tmp_path):
    with opened(engine, fixture_of(SHOP), tmp_path) as session:
        yield session


@pytest.fixture
def own_shop(engine, tmp_path):
    with opened(engine, fixture_of(SHOP), tmp_path, writes=True) as session:
        yield session
