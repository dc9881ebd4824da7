"""SQLite join queries, and projects that check them.

They have 20 shapes and differ in a value, unless `unlike` gives each an alias of its own. A plan
is read once for each shape, though SQLite plans every query.
"""

import json

from measuring import write

TABLES = 20
SCHEMA = "".join(
    f"CREATE TABLE customers{n} (id INTEGER PRIMARY KEY, email TEXT UNIQUE, name TEXT);\n"
    f"CREATE TABLE orders{n} (id INTEGER PRIMARY KEY, customer_id INTEGER, total INTEGER);\n"
    f"CREATE INDEX orders{n}_customer ON orders{n} (customer_id);\n"
    for n in range(TABLES)
)
_QUERY = (
    "SELECT {c}.name, o.total FROM orders{table} o JOIN customers{table} {c}"
    " ON {c}.id = o.customer_id WHERE {c}.email = 'customer{number}' ORDER BY o.total"
)
_HEAD = "--- runner\nengine: sqlite\n\n--- fixture shop\n"
_STEP = """
--- query name: q{number}
{sql}
--- expect plan
scan orders{table} as o: access index_probe customer_id
"""
_TEST = """\
import json
import sqlite3
from pathlib import Path

import pytest
from syrupy.extensions.json import JSONSnapshotExtension

QUERIES = json.loads(Path("queries.json").read_text())


@pytest.fixture(scope="session")
def database():
    connection = sqlite3.connect(":memory:")
    connection.executescript(Path("schema.sql").read_text())
    return connection


@pytest.mark.parametrize("item", QUERIES)
def test_plans(item, database, snapshot):
    seen = {}
    for name, query in QUERIES[item].items():
        plan = [row[3] for row in database.execute("EXPLAIN QUERY PLAN " + query)]
        assert any(line.startswith("SEARCH o ") and "(customer_id=?)" in line for line in plan)
        seen[name] = {"query": query, "plan": plan}
    assert seen == snapshot.use_extension(JSONSnapshotExtension)
"""


def _sql(number, unlike):
    return _QUERY.format(table=number % TABLES, number=number, c=f"c{number}" if unlike else "c")


def write_cases(root, files, queries_each, unlike=False):
    """Each query has a claim and a snapshot. A folder holds 100 files."""
    write(root / "fixtures/shop/schema.sql", SCHEMA)
    for file in range(files):
        numbers = range(file * queries_each, (file + 1) * queries_each)
        steps = (_STEP.format(number=n, sql=_sql(n, unlike), table=n % TABLES) for n in numbers)
        write(root / f"cases/{file // 100}/{file}.gqt", _HEAD + "".join(steps))


def write_test(root, items, queries_each, unlike=False):
    """The same checks without pytest-gqt: an assertion on each plan, and a snapshot per item."""
    numbers = (range(item * queries_each, (item + 1) * queries_each) for item in range(items))
    queries = {item: {f"q{n}": _sql(n, unlike) for n in its} for item, its in enumerate(numbers)}
    write(root / "schema.sql", SCHEMA)
    write(root / "queries.json", json.dumps(queries))
    write(root / "test_plans.py", _TEST)
