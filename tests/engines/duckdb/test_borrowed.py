import duckdb
import pytest

from gqt import StatementError
from gqt.plan import scans
from support.sql_engines import access_of

OF_CUSTOMER = "SELECT * FROM orders WHERE customer_id = ?"


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        connection.execute("""
            CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT);
            CREATE INDEX by_customer ON orders (customer_id);
            INSERT INTO orders VALUES (1, 1), (2, 2);
            CREATE SEQUENCE ids; CREATE MACRO fresh() AS nextval('ids');
            SET disabled_optimizers = 'top_n'""")
        yield connection


def scan(engine, connection, sql, params=None):
    [found] = scans(engine.explain_on(connection, sql, params).physical)
    return found


def state(connection):
    return connection.execute(
        "SELECT count(*), current_setting('disabled_optimizers'), nextval('ids') FROM orders"
    ).fetchone()


def test_a_value_that_no_row_has_still_shows_its_probe(engine, connection):
    assert access_of(scan(engine, connection, OF_CUSTOMER, [42])) == "index_probe customer_id"
    assert state(connection) == (2, "top_n", 1)


def test_an_open_transaction_is_seen_and_kept(engine, connection):
    connection.execute("BEGIN; CREATE TEMP TABLE notes AS SELECT 1 AS id")
    assert access_of(scan(engine, connection, "SELECT * FROM notes")) == "sequential"
    assert "notes" in engine.catalog_on(connection)
    connection.rollback()
    assert list(engine.catalog_on(connection)) == ["orders"]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders WHERE id = 1",
        "WITH gone AS (DELETE FROM orders WHERE id = 1 RETURNING id) SELECT * FROM gone",
        "INSERT INTO orders SELECT id + 2, 0 FROM orders",
        "SELECT fresh() FROM orders WHERE id = 1",
    ],
)
def test_what_would_change_anything_is_not_run(engine, connection, sql):
    assert "access" not in scan(engine, connection, sql)
    assert state(connection) == (2, "top_n", 1)


@pytest.mark.parametrize("sql", ["SELECT nothing", "SELECT 1; DELETE FROM orders", "CHECKPOINT"])
def test_a_refusal_leaves_the_connection_as_it_was(engine, connection, sql):
    with pytest.raises(StatementError):
        engine.explain_on(connection, sql, None)
    assert state(connection) == (2, "top_n", 1)
