"""What the SQL engines do alike, and the rows in which they differ."""

import pytest

from gqt import GqtError, Statement, StatementError
from gqt_engines.duckdb import DuckDBEngine
from gqt_engines.postgres import PostgresEngine
from gqt_engines.sqlite import SQLiteEngine
from support import require
from support.sql_engines import fixture_of, opened, records, rows_of

ENGINES = {"sqlite": SQLiteEngine, "duckdb": DuckDBEngine, "postgres": PostgresEngine}
SCHEMA = "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE keyless (n INT)"


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    require(request.param)
    engine = ENGINES[request.param]({})
    yield engine
    if request.param == "postgres":
        engine.stop()


@pytest.fixture
def session(engine, tmp_path):
    rows = [("t", {"id": 1}), ("keyless", {"n": 1})]
    with opened(engine, fixture_of(SCHEMA, rows), tmp_path, writes=True) as session:
        yield session


def test_a_failed_mutate_is_blamed_on_its_statement_and_undone(session):
    sql = "INSERT INTO t VALUES (2);\n\nINSERT INTO t VALUES (1)"
    with pytest.raises(StatementError) as raised:
        session.run(Statement(sql, writes=True, explain=False))
    assert raised.value.line == 3
    assert rows_of(session, "SELECT id FROM t") == [[1]]


def test_only_sqlite_upserts_into_a_table_with_no_key(engine, session):
    again = [records([("keyless", {"n": 1})])]
    if isinstance(engine, SQLiteEngine):
        session.load(again, "upsert")
        assert rows_of(session, "SELECT n FROM keyless") == [[1], [1]]
    else:
        with pytest.raises(GqtError, match="`keyless` has no primary key to upsert by"):
            session.load(again, "upsert")


def test_a_refused_replacement_leaves_the_table_empty_only_on_sqlite(engine, session):
    with pytest.raises(StatementError, match="cannot load `t`"):
        session.load([records([("t", {"id": 2})] * 2)], "replace")
    assert rows_of(session, "SELECT id FROM t") == (
        [] if isinstance(engine, SQLiteEngine) else [[1]]
    )
