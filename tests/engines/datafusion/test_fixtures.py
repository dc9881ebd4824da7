"""How a fixture becomes Parquet files. Spark's are made by the same code."""

from pathlib import Path

import pytest

from gqt import GqtError
from gqt_engines.datafusion import DataFusionEngine
from support.sql_engines import fixture_of, opened, rows_of, write


@pytest.fixture(scope="module")
def engine():
    engine = DataFusionEngine({})
    yield engine
    engine.stop()


@pytest.mark.parametrize(
    ("schema", "row", "message"),
    [
        ("CREATE TABLE t (a INT);\nALTER TABLE t ADD b INT", {}, "schema.sql:2: .* ALTER TABLE"),
        ("CREATE TABLE t (a INT);\nCREATE TABLE t (a INT)", {}, "schema.sql:2: .*already exists"),
        ("CREATE TABLE t (a INT);\nDROP TABLE tt", {}, "schema.sql:2: .*\n.*did you mean `t`"),
        ("CREATE TABLE t (a SERIAL, b INT)", {"b": 1}, "seed.jsonl:1: .*no value for `a`"),
        ("CREATE TABLE t (a INT NOT NULL, b INT)", {"b": 1}, "seed.jsonl:1: `a` is NOT NULL"),
        ("CREATE TABLE t (a INT, b INT) PARTITIONED BY (a)", {"b": 1}, "partitioned by `a`"),
    ],
)
def test_a_mistake_has_its_place(engine, tmp_path, schema, row, message):
    fixture = fixture_of(schema, [("t", row)])
    with pytest.raises(GqtError, match=message), opened(engine, fixture, tmp_path):
        pass


def test_migrations_by_command_are_refused(engine, tmp_path):
    with pytest.raises(GqtError, match="no database URL"):
        engine.build(fixture_of("", migrate=print), tmp_path)


def test_a_table_name_cannot_lead_out_of_the_folder(engine, tmp_path):
    fixture = fixture_of('CREATE TABLE "../Odd one" ("A b" INT)', [("../Odd one", {"A b": 1})])
    with opened(engine, fixture, tmp_path) as session:
        assert rows_of(session, 'SELECT "A b" FROM "../Odd one"') == [[1]]
    assert [path.name for path in tmp_path.iterdir()] == [fixture.key]


def test_inserted_rows_come_back_in_the_order_of_their_writes(engine, tmp_path):
    with opened(engine, fixture_of("CREATE TABLE t (a INT)"), tmp_path, writes=True) as session:
        for number in range(8):
            write(session, "INSERT INTO t VALUES (:a)", a=number)
        assert rows_of(session, "SELECT a FROM t") == [[number] for number in range(8)]


def test_a_write_that_fails_leaves_no_rows(engine, tmp_path):
    with opened(engine, fixture_of("CREATE TABLE t (a BIGINT)"), tmp_path, writes=True) as session:
        with pytest.raises(GqtError, match="Divide by zero"):
            write(session, "INSERT INTO t SELECT 1 / (99999 - value) FROM range(100000)")
        assert rows_of(session, "SELECT count(a) FROM t") == [[0]]


def test_a_relative_folder_is_found_from_the_engines_process(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fixture = fixture_of("CREATE TABLE t (a INT)", [("t", {"a": 1})])
    with opened(engine, fixture, Path()) as session:
        assert rows_of(session, "SELECT a FROM t") == [[1]]
