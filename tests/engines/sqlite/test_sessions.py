import pytest

from gqt import Statement
from gqt_engines.sqlite import SQLiteEngine
from support.sql_engines import fixture_of, opened, rows_of

SCHEMA = "CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('{}');"
LIKE = "SELECT a FROM t WHERE a LIKE 'x'"


@pytest.fixture
def engine():
    engine = SQLiteEngine({})
    yield engine
    engine.stop()


@pytest.mark.parametrize(
    "mark", ["PRAGMA case_sensitive_like = ON", "/* select */ CREATE TEMP TABLE t (a)"]
)
def test_a_case_leaves_nothing_on_the_next_ones_connection(engine, tmp_path, mark):
    fixture = fixture_of(SCHEMA.format("X"))
    with opened(engine, fixture, tmp_path) as session:
        session.run(Statement(mark, explain=False))
        assert rows_of(session, LIKE) == []
    with opened(engine, fixture, tmp_path) as session:
        assert rows_of(session, LIKE) == [["X"]]


def test_a_connection_serves_only_its_own_fixture(engine, tmp_path):
    for letter in "xXXx":
        with opened(engine, fixture_of(SCHEMA.format(letter)), tmp_path) as session:
            assert rows_of(session, LIKE) == [[letter]]
