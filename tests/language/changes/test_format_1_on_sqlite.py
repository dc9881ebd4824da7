"""The trees here are as the first release recorded them."""

import sqlite3
from contextlib import closing

import pytest

from gqt.changes._format_1_sqlite import spelled_alike
from gqt.plan import short_plan
from gqt_engines.sqlite import SQLiteEngine

SCHEMA = """
PRAGMA foreign_keys = ON;
CREATE TABLE t (id integer PRIMARY KEY, up int REFERENCES t ON DELETE CASCADE, code text);
CREATE INDEX by_up ON t (up);
CREATE INDEX by_code ON t (lower(code));
"""


def probe(index, column, **search):
    query = {"kind": "search", "index": index, "column": column, **search}
    scan = {"node": "Scan", "table": "t", "binding": "t", "access": "index_probe"}
    return scan | {"index": [index], "index_query": query}


LOOPS = [
    probe("rowid", "id", search="id=?"),
    probe("by_up", "up", search="up=?") | {"covering": True},
]
DELETE = {
    "node": "Statement",
    "inputs": [
        {"node": "NestedLoopJoin", "inputs": LOOPS},
        {"node": "Trigger", "inputs": [probe("by_up", "up")]},
    ],
}


@pytest.mark.parametrize(
    ("sql", "released", "index"),
    [
        ("DELETE FROM t WHERE id = 1", DELETE, "by_up"),
        (
            "SELECT * FROM t WHERE lower(code) = 'a'",
            probe("by_code", "<expr", search="<expr>=?"),
            "by_code",
        ),
    ],
)
def test_a_released_plan_is_unchanged_until_its_index_goes(sql, released, index):
    with closing(sqlite3.connect(":memory:")) as connection:

        def is_unchanged():
            now = short_plan(SQLiteEngine({}).explain_on(connection, sql, ()), estimates=False)
            old, new = spelled_alike({"physical_plan": released}, now)
            return old == new

        connection.executescript(SCHEMA)
        assert is_unchanged()
        connection.execute(f"DROP INDEX {index}")
        assert not is_unchanged()
