"""The planning copy of a database that stands for an application's."""

import sqlite3
from contextlib import closing

import pytest

from gqt import StatementError
from gqt.plan import scans
from gqt_engines.sqlite import SQLiteEngine

ORDERS = """
CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, customer int, "group" text, paid bool);
CREATE INDEX by_customer ON orders (customer);
INSERT INTO orders (customer) VALUES (1), (1), (1), (1), (1), (1), (1), (1);
ANALYZE;
"""


@pytest.fixture
def copying():
    engine = SQLiteEngine({})
    yield engine
    engine.stop()


@pytest.fixture
def app():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript(ORDERS)
        yield connection


def access(copy, text, *params):
    return [s.get("access") for s in scans(copy.explain(copy.detach(None, text, params)).physical)]


def test_it_has_no_statistics_and_tries_an_index_without_keeping_it(copying, app):
    copy, by_group = copying.copy_of(app), 'SELECT * FROM orders WHERE "group" = ?'
    assert access(copy, "SELECT * FROM orders WHERE customer = ?", 1) == ["index_probe"]
    with copy.with_index("orders", ["group", "customer"]) as index:
        assert index == 'CREATE INDEX orders_group_customer_idx ON orders ("group", customer)'
        assert access(copy, by_group, "a") == ["index_probe"]
    assert access(copy, by_group, "a") == ["sequential"]
    assert copy.catalog()["orders"].few_valued == ["paid"]
    with pytest.raises(StatementError, match="no such table"):
        access(copy, "SELECT * FROM missing")


def test_it_follows_the_schema_and_not_the_rows(copying, app):
    first = copying.copy_of(app)
    app.executescript("DELETE FROM orders; ANALYZE; BEGIN; DROP INDEX by_customer")
    by_customer = "SELECT * FROM orders WHERE customer = 1"
    assert access(copying.copy_of(app), by_customer) == ["sequential"]
    app.rollback()
    assert copying.copy_of(app) is first


def test_it_holds_the_connection_s_functions_collations_settings_and_other_databases(copying, app):
    app.create_function("folded", 1, str.casefold, deterministic=True)
    app.create_collation("backward", lambda a, b: (a < b) - (a > b))
    app.executescript("""
        PRAGMA case_sensitive_like = ON;
        ATTACH ':memory:' AS other;
        CREATE TABLE other.people (name text, town text COLLATE backward, code text UNIQUE);
        CREATE INDEX other.by_name ON people (folded(name));
        CREATE INDEX other.by_town ON people (town);
        CREATE TEMP VIEW locals AS SELECT * FROM people WHERE town = 'here';
        CREATE VIRTUAL TABLE notes USING fts5(body);
    """)
    copy = copying.copy_of(app)
    assert access(copy, "SELECT * FROM other.people WHERE folded(name) = ?", "a") == ["index_probe"]
    assert access(copy, "SELECT * FROM locals") == ["index_probe"]
    assert access(copy, "SELECT * FROM people WHERE code LIKE ?", "a%") == ["index_probe"]
    assert access(copy, "SELECT * FROM people WHERE code LIKE ?", "%a") == ["sequential"]
    assert access(copy, "SELECT bm25(notes) FROM notes WHERE body MATCH 'a'") == [None]
