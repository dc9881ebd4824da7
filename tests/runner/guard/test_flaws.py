"""What is a finding and what is none, alike on every engine and however wide the tables are."""

import re
import sqlite3
from contextlib import closing

import pytest

from gqt_runner.execution import load_engine
from gqt_runner.guard.flaws import flaws_in, repeat_in
from support.mysql_servers import FLAVOURS, application_database, connect

SCHEMA = """
CREATE TABLE customers (id integer PRIMARY KEY, email text UNIQUE, name text {customers});
CREATE TABLE orders (
    id integer PRIMARY KEY, customer_id int REFERENCES customers, day int, total int, note text,
    paid boolean, gift boolean, deleted int, state text, site int {orders});
CREATE TABLE items (id integer PRIMARY KEY, order_id int REFERENCES orders, sku text);
CREATE INDEX by_customer ON orders (customer_id);
CREATE INDEX by_day ON orders (day);
CREATE INDEX by_paid ON orders (paid);
CREATE INDEX by_deleted ON orders (deleted);
CREATE INDEX by_site ON orders (site);
CREATE INDEX waiting ON orders (id) WHERE state = 'new';
CREATE VIEW notes AS SELECT id, note AS remark FROM orders;
"""
WIDE = "".join(f", wide_{n} varchar(255)" for n in range(8))
ORDERS = "SELECT * FROM orders o"
JOINED = f"{ORDERS} JOIN customers c ON c.id = o.customer_id"
BY_ORDER = "full scan of items, by order_id ="
BY_NOTE = "full scan of orders, by note ="

FINDINGS = {
    f"{ORDERS} WHERE note = 'a'": BY_NOTE,
    "SELECT count(*) FROM orders WHERE 'b' = note AND id <> 3": BY_NOTE,
    f"{ORDERS} WHERE note IN ('a', 'b') ORDER BY id LIMIT 1": BY_NOTE,
    "UPDATE orders SET total = 0 WHERE note = 'a'": BY_NOTE,
    "SELECT * FROM (SELECT note AS n FROM orders) t WHERE n = 'a'": BY_NOTE,
    "SELECT * FROM notes WHERE remark = 'a'": BY_NOTE,
    f"{JOINED} WHERE o.note = 'a'": BY_NOTE,
    "SELECT * FROM customers "
    "WHERE id IN (SELECT customer_id FROM orders WHERE note = 'a')": BY_NOTE,
    "SELECT * FROM customers c WHERE EXISTS "
    "(SELECT 1 FROM orders o WHERE o.customer_id = c.id AND note = 'a')": BY_NOTE,
    f"{JOINED} WHERE c.name = 'a'": "full scan of customers, by name =",
    f"{JOINED} WHERE c.name = 'a' AND o.note LIKE '%a'": "full scan of customers, by name =",
    f"{ORDERS} WHERE note LIKE '%a%'": "full scan of orders, by note LIKE",
    f"{ORDERS} WHERE total BETWEEN 1 AND 2": "full scan of orders, by total in a range",
    f"{ORDERS} WHERE day = 1 OR note = 'a'": "full scan of orders, by day = ? and note = ?",
    f"{ORDERS} WHERE gift": "full scan of orders, by gift =",
    "SELECT * FROM customers WHERE lower(email) = 'a'": "full scan of customers, by lower(email) =",
    f"{ORDERS} JOIN items i ON i.order_id = o.id WHERE o.day = 1": BY_ORDER,
    f"{ORDERS} JOIN items i ON i.order_id = o.id WHERE o.id = 1": BY_ORDER,
    "SELECT (SELECT count(*) FROM items WHERE order_id = o.id) FROM orders o": (BY_ORDER),
    f"{ORDERS} ORDER BY total DESC LIMIT 20": "full scan of orders, ordered by total",
    "SELECT o.id, o.total, o.note FROM orders o ORDER BY 2 LIMIT 20": (
        "full scan of orders, ordered by total"
    ),
    f"{JOINED} ORDER BY total LIMIT 20 OFFSET 20": "full scan of orders, ordered by total",
    f"{ORDERS} WHERE gift ORDER BY total LIMIT 5": (
        "full scan of orders, by gift = ?, ordered by total"
    ),
    f"{ORDERS} WHERE paid = true AND note = 'a'": "weak probe of orders, by note =",
    f"{ORDERS} WHERE deleted IS NULL AND note = 'a'": "weak probe of orders, by note =",
    f"{ORDERS} WHERE (site = 1 OR site IS NULL) AND note = 'a'": "weak probe of orders, by note =",
    f"{JOINED} WHERE o.paid = true AND c.name = 'a'": "weak probe of customers, by name =",
    "DELETE FROM orders WHERE id = 1": "unindexed foreign key of items, by order_id =",
}
NO_FINDINGS = [
    ORDERS,
    JOINED,
    "SELECT count(*), max(total) FROM orders",
    f"{ORDERS} ORDER BY total",
    f"{ORDERS} WHERE id <> 3",
    f"{ORDERS} LIMIT 1",
    f"{ORDERS} ORDER BY day DESC LIMIT 20 OFFSET 40",
    f"{JOINED} ORDER BY day DESC LIMIT 20",
    f"{ORDERS} WHERE gift ORDER BY day LIMIT 20",
    f"{ORDERS} WHERE customer_id = 1 AND note = 'a' ORDER BY id LIMIT 1",
    f"{ORDERS} WHERE deleted IS NULL AND customer_id = 1 AND note = 'a'",
    f"{ORDERS} WHERE paid = true",
    f"{ORDERS} WHERE state = 'new' ORDER BY id LIMIT 5",
    f"{JOINED} WHERE c.email = 'a' AND o.deleted IS NULL AND o.note = 'a' ORDER BY o.id",
    f"{ORDERS} LEFT JOIN customers c ON c.id = o.customer_id AND c.name = 'a'",
    "SELECT (SELECT 1 FROM orders WHERE customer_id = c.id AND note = 'a') FROM customers c",
    "SELECT * FROM customers WHERE id IN (SELECT customer_id FROM orders)",
    "DELETE FROM customers WHERE id = 1",
]


@pytest.fixture(scope="module", params=["sqlite", "postgres", *FLAVOURS])
def copies(request):
    """Of the schema as it is, and with either table much wider."""
    engine, found = load_engine(request.param, {}).engine, []
    for wide in ("", "customers", "orders"):
        schema = SCHEMA.format_map({"customers": "", "orders": "", wide: WIDE})
        if request.param in FLAVOURS:
            found.append(copy_on_mysql(engine, request.param, schema))
            continue
        if request.param == "sqlite":
            connection = sqlite3.connect(":memory:")
            connection.executescript(f"PRAGMA foreign_keys = ON; {schema}")
        else:
            connection = pytest.importorskip("psycopg").connect(
                request.getfixturevalue("server_url")
            )
            connection.execute(schema)
        with closing(connection):
            found.append(engine.copy_of(connection))
    yield found
    engine.stop()


def copy_on_mysql(engine, name, schema):
    """It has no partial index, and gives every foreign key an index unasked."""
    schema = re.sub(r" REFERENCES \w+| WHERE state = 'new'", "", schema)
    schema = schema.replace(" text", " varchar(99)").replace("ON orders (id)", "ON orders (state)")
    with (
        application_database(name, *schema.split(";")[:-1]) as database,
        closing(connect(name, database=database)) as connection,
    ):
        return engine.copy_of(connection)


def plan_on(copy, sql):
    return copy.explain(copy.detach(None, sql, None))


@pytest.mark.parametrize("sql", [*FINDINGS, *NO_FINDINGS])
def test_findings(request, copies, sql):
    if request.node.callspec.params["copies"] in FLAVOURS and "foreign key" in FINDINGS.get(
        sql, ""
    ):
        pytest.skip("every foreign key has an index")
    for copy in copies:
        found = {str(flaw.finding) for flaw in flaws_in(plan_on(copy, sql), copy.catalog())}
        assert found == ({FINDINGS[sql]} if sql in FINDINGS else set())


def test_a_repeat_is_named_by_the_table_that_it_looks_rows_up_in(copies):
    for copy in copies:
        plan = plan_on(copy, f"{JOINED} WHERE o.day = 1 AND deleted IS NULL")
        repeat = repeat_in(plan, copy.catalog(), "a.py::f").finding
        assert str(repeat) == "repeat on orders, by day = ?, in a.py::f"
