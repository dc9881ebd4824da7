import pytest

from gqt_engines.duckdb import DuckDBEngine
from support.sql_engines import SHOP, fixture_of, opened


@pytest.fixture(scope="package")
def engine():
    return DuckDBEngine({})


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("built")


@pytest.fixture
def shop(engine, folder):
    with opened(engine, fixture_of(SHOP), folder) as session:
        yield session


@pytest.fixture
def own_shop(engine, folder):
    with opened(engine, fixture_of(SHOP), folder, writes=True) as session:
        yield session
