import psycopg
import pytest
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row

from gqt import StatementError
from gqt.plan import scans
from gqt_engines.postgres import PostgresEngine
from support.sql_engines import access_of

TINY = """
CREATE TEMP TABLE customers (id int PRIMARY KEY, email text UNIQUE);
CREATE TEMP TABLE orders (id serial PRIMARY KEY, customer_id int, status text, day int);
CREATE INDEX by_customer ON orders (customer_id);
CREATE INDEX by_status ON orders (status, day);
INSERT INTO customers VALUES (1, 'a'), (2, 'b');
INSERT INTO orders VALUES (1, 1, 'open', 1), (2, 2, 'paid', 2);
ANALYZE customers, orders;
"""
OF_CUSTOMER = "SELECT * FROM orders WHERE customer_id = %s ORDER BY id"


@pytest.fixture
def connection(server_url):
    with psycopg.connect(server_url, row_factory=dict_row) as connection:
        connection.execute(TINY)
        connection.commit()
        yield connection


def accesses(connection, sql, params=None, **options):
    plan = PostgresEngine({}).explain_on(connection, sql, params, **options)
    return sorted(access_of(scan) for scan in scans(plan.physical))


def state(connection):
    sql = """SELECT (SELECT count(*) FROM orders), current_setting('enable_seqscan') AS seqscan,
             current_setting('transaction_read_only') AS read_only"""
    return connection.execute(sql).fetchone()


@pytest.mark.parametrize("autocommit", [False, True])
def test_an_idle_connection_stays_idle(connection, autocommit):
    connection.autocommit = autocommit
    assert accesses(connection, "DELETE FROM orders", prefer_indexes=True)
    assert connection.info.transaction_status == TransactionStatus.IDLE
    assert state(connection) == {"count": 2, "seqscan": "on", "read_only": "off"}


def test_an_open_transaction_is_seen_and_survives_a_refusal(connection):
    connection.execute("DROP INDEX by_customer; INSERT INTO orders VALUES (3)")
    assert "index_probe customer_id" not in accesses(
        connection, OF_CUSTOMER, [1], prefer_indexes=True
    )
    for sql in ["SELECT nothing", "SELECT 1; DELETE FROM orders", "ANALYZE DELETE FROM orders"]:
        with pytest.raises(StatementError):
            accesses(connection, sql)
    assert state(connection) == {"count": 3, "seqscan": "on", "read_only": "off"}
    connection.rollback()
    assert state(connection)["count"] == 2


@pytest.mark.parametrize("cursor", [psycopg.Cursor, psycopg.ClientCursor])
def test_prefer_indexes_finds_the_index_that_a_tiny_table_ignores(connection, cursor):
    connection.cursor_factory = cursor
    assert accesses(connection, OF_CUSTOMER, [1]) == ["sequential"]
    assert accesses(connection, OF_CUSTOMER, [1], prefer_indexes=True) == [
        "index_probe customer_id"
    ]
    join = "SELECT * FROM customers c JOIN orders ON customer_id = c.id WHERE email = %(email)s"
    found = accesses(connection, join, {"email": "a"}, prefer_indexes=True)
    assert [access.split()[0] for access in found] == ["index_probe"] * 2


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM orders WHERE customer_id IN (1, 5) ORDER BY id",
        "SELECT * FROM customers c JOIN orders ON customer_id = c.id WHERE email IN ('a', 'z')",
    ],
)
def test_prefer_indexes_finds_a_probe_where_a_walk_is_as_cheap(connection, sql):
    assert "index_probe customer_id" in accesses(connection, sql, prefer_indexes=True)


@pytest.mark.parametrize("sql", [OF_CUSTOMER, "SELECT * FROM orders WHERE day = %s"])
def test_prefer_indexes_is_not_fooled_by_a_walk(connection, sql):
    connection.execute("DROP INDEX by_customer")
    assert accesses(connection, sql, [1], prefer_indexes=True) == ["index_walk"]


def test_the_catalog_points_to_prefer_indexes(connection):
    orders = PostgresEngine({}).catalog_on(connection)["orders"]
    assert [index.name for index in orders.indexes] == ["by_customer", "by_status", "orders_pkey"]
    assert "prefer_indexes" in orders.advice


def test_borrowing_needs_no_server_of_ours(connection, monkeypatch):
    monkeypatch.setenv("GQT_POSTGRES_URL", "not a url")
    assert accesses(connection, "SELECT * FROM orders WHERE status LIKE 'o%'") == ["sequential"]
