"""Planning on an application's own connection, and on the copy of its schema."""

from contextlib import closing

import pytest
from sqlalchemy import create_engine, text

from gqt import StatementError
from gqt.plan import scans
from gqt_engines.mysql.driver import in_transaction
from support.mysql_servers import application_database, connect, driver_named, run, socket_of
from support.sql_engines import access_of

SCHEMA = (
    "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL DEFAULT 0 CHECK (n >= 0),"
    " day DATE, token BINARY(4) UNIQUE, note VARCHAR(20) DEFAULT 'a, NOT NULL' COMMENT 'it''s',"
    " doc JSON, twice INT AS (n * 2), KEY (n), KEY (day), KEY (twice))",
    "CREATE TABLE parts (k INT NOT NULL, KEY (k))"
    " PARTITION BY LIST (k) (PARTITION p VALUES IN (7))",
    "INSERT INTO t (n) WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s"
    " WHERE i < 300) SELECT i FROM s",
    "CREATE FUNCTION unit(x INT) RETURNS INT NO SQL RETURN 1",
    "CREATE VIEW v AS SELECT id, n FROM t",
)
BY_N = "SELECT note FROM t WHERE n = %s AND note LIKE 'a%%'"
DRIVERS = ["pymysql", "MySQLdb"]


@pytest.fixture(scope="module")
def database(name):
    with application_database(name, *SCHEMA) as database:
        yield database


@pytest.fixture(params=DRIVERS)
def connection(request, name, database):
    rows_as_dicts = __import__(f"{driver_named(request.param).__name__}.cursors").cursors.DictCursor
    with closing(connect(name, request.param, database=database, cursorclass=rows_as_dicts)) as one:
        yield one


def accesses(plan):
    return [access_of(scan) for scan in scans(plan.physical)]


def test_a_connection_is_left_as_it_was_found(engine, connection):
    run(connection, "SET sql_notes = 0")
    before = run(connection, "SELECT @@sql_notes, @@optimizer_switch")
    assert accesses(engine.explain_on(connection, BY_N, [5])) == ["index_probe n"]
    assert engine.work_on(connection, BY_N, [5]).count == 2
    assert "t" in engine.catalog_on(connection)
    assert not in_transaction(connection)
    run(connection, "INSERT INTO t (n) VALUES (5)")
    engine.explain_on(connection, "DELETE FROM t WHERE n = %(n)s", {"n": 5})
    assert engine.work_on(connection, BY_N, [5]).count == 3
    with pytest.raises(StatementError, match="write"):
        engine.work_on(connection, "DELETE FROM t WHERE n = 5", None)
    with pytest.raises(StatementError, match="several statements"):
        engine.explain_on(connection, r"SELECT 'a\'' FROM t; DELETE FROM t", None)
    assert run(connection, "SELECT count(*) AS c FROM t") == [{"c": 301}]
    connection.rollback()
    assert run(connection, "SELECT count(*) AS c FROM t") == [{"c": 300}]
    assert run(connection, "SELECT @@sql_notes, @@optimizer_switch") == before


def test_a_driver_s_own_connection_is_captured(plans, name, connection):
    with plans.capture(connection) as seen, closing(connection.cursor()) as cursor:
        for n in (1, 2):
            cursor.execute(BY_N, [n])
        cursor.executemany("INSERT INTO t (n) VALUES (%s)", [[1], [2]])
        cursor.execute("SELECT n FROM t WHERE token = %s OR n = 1", [b"\xff\x80'\""])
    assert [statement.count for statement in seen.statements] == [2, 1]
    seen.check("scan t: access index_probe n")


@pytest.mark.parametrize("driver", DRIVERS)
def test_sqlalchemy_plans_on_the_copy_without_committing(plans, name, database, driver):
    driver_named(driver)
    url = f"mysql+{driver.lower()}://root@localhost/{database}"
    arguments = {"connect_args": {"unix_socket": socket_of(name)}, "max_overflow": 0}
    engine = create_engine(url, pool_size=1, **arguments)
    with plans.capture(engine, stable=True) as seen, engine.connect() as connection:
        connection.execute(text("INSERT INTO t (n) VALUES (1)"))
        connection.execute(text("SELECT * FROM t WHERE id = :id"), {"id": 99999})
        connection.rollback()
        assert connection.exec_driver_sql("SELECT count(n) FROM t").scalar() == 300
    engine.dispose()
    seen.matching(sql="WHERE id").check("scan t: access index_probe id using PRIMARY")


def test_no_value_moves_a_plan_on_the_copy(engine, name, database):
    values = {
        "id": [-5, 0, 20, 10**6],
        "n": [-5, 0, 20, 10**6],
        "twice": [-5, 20],
        "day": ["1990-01-01", "2000-01-20", "2050-01-01"],
        "token": [b"\x00", b"\xff\x80"],
    }
    with closing(connect(name, database=database)) as connection:
        copy = engine.copy_of(connection)
        for column, each in values.items():
            for operator, value in ((o, v) for o in ("=", "<", ">=") for v in each):
                sql = f"SELECT * FROM t WHERE {column} {operator} %s"
                plan = copy.explain(copy.detach(connection, sql, [value]))
                assert accesses(plan) == [f"index_probe {column}"], (sql, value)
        assert accesses(copy.explain("SELECT * FROM parts WHERE k = 1")) == ["index_probe k"]
        assert accesses(copy.explain("SELECT unit(id) FROM v WHERE n = 1")) == ["index_probe n"]
        assert engine.copy_of(connection) is copy
        run(connection, "CREATE INDEX by_note ON t (note)")
        assert engine.copy_of(connection) is not copy
        run(connection, "DROP INDEX by_note ON t")
        assert engine.copy_of(connection) is copy
