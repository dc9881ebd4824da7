import sqlite3

import pytest

from gqt.plan import access_text, scan_name, scans
from gqt_engines.sqlite import SQLiteEngine

SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT UNIQUE COLLATE NOCASE, country TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INT, status TEXT, total INT, day INT);
CREATE TABLE tags (name TEXT, n INT, PRIMARY KEY (name)) WITHOUT ROWID;
CREATE TABLE "order items" (sku TEXT, qty INT);
CREATE INDEX by_customer ON orders (customer_id);
CREATE INDEX by_status ON orders (status, day);
CREATE INDEX "odd (name=?)" ON "order items" (sku);
CREATE VIEW big AS SELECT * FROM orders inner_o WHERE total > 9;
"""


@pytest.fixture
def connection():
    connection = sqlite3.connect(":memory:")
    connection.executescript(SCHEMA)
    yield connection
    connection.close()


def reads(connection, sql):
    plan = SQLiteEngine({}).explain_on(connection, sql, ())
    return sorted(f"{scan_name(s)}: {access_text(s, indexes=False)}" for s in scans(plan.physical))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM ORDERS", ["orders: sequential"]),
        ("SELECT * FROM main.orders WHERE total = 1", ["orders: sequential"]),
        ("SELECT * FROM orders AS o WHERE id = 1", ["orders as o: index_probe id"]),
        (
            "SELECT * FROM orders WHERE status = 'a' AND day > 1",
            ["orders: index_probe status, day"],
        ),
        (
            "SELECT * FROM orders WHERE (status, day) > ('a', 1)",
            ["orders: index_probe status, day"],
        ),
        ("SELECT customer_id FROM orders o", ["orders as o: index_walk"]),
        ("SELECT max(total) FROM orders", ["orders: sequential"]),
        ("SELECT * FROM tags WHERE name = 'a'", ["tags: index_probe name"]),
        ("SELECT * FROM tags WHERE n = 1", ["tags: sequential"]),
        ("SELECT * FROM \"order items\" i WHERE sku = 'a'", ["order items as i: index_probe sku"]),
        ("SELECT * FROM [order items] WHERE qty = 1", ["order items: sequential"]),
        ('SELECT sku FROM "order items" ORDER BY sku', ["order items: index_walk"]),
        ("SELECT * FROM big", ["orders as inner_o: sequential"]),
        ("SELECT *, 'FROM customers o' FROM orders o -- tags o", ["orders as o: sequential"]),
        (
            "SELECT * FROM orders WHERE customer_id = 1 OR status = 'a'",
            ["orders: index_probe customer_id, status"],
        ),
        (
            "SELECT * FROM orders a LEFT JOIN orders b ON b.total = a.day",
            ["orders as a: sequential", "orders as b: auto_index total"],
        ),
        (
            "SELECT x.total FROM orders x UNION ALL SELECT x.country FROM customers x",
            ["customers as x: sequential", "orders as x: sequential"],
        ),
        (
            "SELECT total FROM orders customers UNION ALL SELECT country FROM customers",
            ["customers: sequential", "orders as customers: sequential"],
        ),
        (
            "WITH tags AS MATERIALIZED (SELECT total FROM orders) SELECT * FROM tags t",
            ["orders: sequential"],
        ),
        (
            "SELECT * FROM (SELECT total, count(*) FROM orders GROUP BY total) orders",
            ["orders: sequential"],
        ),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT * FROM n",
            [],
        ),
        (
            "SELECT * FROM tags WHERE n IN (SELECT id FROM customers)",
            ["customers: index_probe id", "tags: sequential"],
        ),
        (
            "SELECT * FROM customers WHERE id IN (SELECT id FROM orders)",
            ["customers: index_probe id", "orders: sequential"],
        ),
        ("SELECT * FROM sqlite_master", ["sqlite_master: sequential"]),
        ("DELETE FROM orders", ["orders: sequential"]),
        ("CREATE INDEX i ON orders (total)", ["orders: sequential"]),
        ("INSERT INTO orders (total) VALUES (1)", []),
        ("SELECT * FROM json_each('[1]') j", []),
        ("DELETE FROM orders WHERE total = 1", ["orders: sequential"]),
    ],
)
def test_each_read_has_its_table_and_access(connection, sql, expected):
    assert reads(connection, sql) == expected


def test_what_triggers_copies_and_foreign_keys_read_is_in_the_plan(connection):
    connection.executescript(
        """
        PRAGMA foreign_keys = ON;
        CREATE TABLE a (n INT); CREATE TABLE b (n INT);
        CREATE TABLE notes (customer INT REFERENCES customers ON DELETE CASCADE);
        CREATE TRIGGER g AFTER INSERT ON tags BEGIN
            UPDATE a SET n = 1 WHERE n = new.n;
            DELETE FROM orders WHERE customer_id = new.n;
        END;
        """
    )
    assert reads(connection, "INSERT INTO tags VALUES ('a', 1)") == [
        "a: sequential",
        "orders: index_probe customer_id",
    ]
    assert reads(connection, "INSERT INTO b SELECT * FROM a") == ["a: sequential"]
    cascade = set(reads(connection, "DELETE FROM customers WHERE id = 1"))
    assert cascade == {"customers: index_probe id", "notes: sequential"}


def test_a_borrowed_connection_gives_no_stale_plan(connection):
    sql = "SELECT total FROM orders WHERE customer_id = 1"
    assert reads(connection, sql) == ["orders: index_probe customer_id"]
    connection.execute("DROP INDEX by_customer")
    assert reads(connection, sql) == ["orders: sequential"]


def test_a_case_gives_no_stale_plan(judge):
    query = "--- query\nSELECT total FROM orders WHERE customer_id = 1\n--- expect plan\n"
    claim = "scan orders: access index_probe customer_id\n"
    drop = "--- mutate\nDROP INDEX by_customer\n"
    verdict = judge(f"--- schema{SCHEMA}{query}{claim}{drop}{query}{claim}")
    assert verdict.failures[0].at.line == 19
    assert "found   scan orders: access sequential" in verdict.message()


def test_a_failed_write_of_several_statements_changes_nothing(judge):
    verdict = judge(
        f"--- schema{SCHEMA}--- mutate\n"
        "INSERT INTO tags VALUES ('a;', 1); INSERT INTO nope VALUES (1)\n"
        "--- expect error: no such table\n--- query\nSELECT * FROM tags\n--- expect unordered\n"
    )
    assert verdict.outcome == "passed", verdict.message()


def test_a_wrong_query_is_placed_at_its_word(judge):
    message = judge(f"--- schema{SCHEMA}--- query\nSELECT id\nFROM ordrs\n").message()
    assert "a.gqt:12: query failed on sqlite: no such table: ordrs" in message
    assert "did you mean `orders`?" in message


def test_a_missing_parameter_is_named(judge):
    message = judge('--- query\nSELECT :customer\n--- params\n{"custmer": 1}\n').message()
    assert "a.gqt:2: query failed on sqlite: parameter `:customer` has no value" in message


def test_a_write_under_query_is_refused_also_in_a_case_that_writes(judge):
    verdict = judge(
        f"--- schema{SCHEMA}--- mutate\nINSERT INTO tags VALUES ('a', 1)\n"
        "--- query\nDELETE FROM tags RETURNING n\n--- expect unordered\n"
    )
    assert "goes under `--- mutate`" in verdict.message()


@pytest.mark.parametrize(("mode", "rows"), [("insert", None), ("upsert", 3), ("replace", 2)])
def test_load_modes(judge, mode, rows):
    seed = "".join(f'{{"type": "orders", "data": {{"id": {n}}}}}\n' for n in (1, 9))
    verdict = judge(
        f"--- schema{SCHEMA}--- seed\n{seed}--- load generate: v1 seed: 1 mode: {mode}\n"
        "tables: [{name: orders, rows: 2, commits: 2, columns: {id: {kind: ordinal}}}]\n"
        + ("" if rows else "--- expect error: UNIQUE\n")
        + f'--- query\nSELECT count(*) n FROM orders\n--- expect unordered\n{{"n": {rows or 3}}}\n'
    )
    assert verdict.outcome == "passed", verdict.message()


def test_sort_keys_keep_their_operators_and_literals(connection):
    sql = "SELECT * FROM orders o ORDER BY o.status||'a . b', abs (total)>=1 DESC"
    plan = SQLiteEngine({}).explain_on(connection, sql, ())
    assert plan.physical["keys"] == ["o.status || 'a . b'", "abs(total) >= 1 desc"]


def test_a_borrowed_connection_keeps_its_text_factory(connection):
    connection.text_factory = bytes
    assert reads(connection, "SELECT * FROM orders") == ["orders: sequential"]
    assert connection.execute("SELECT 'a'").fetchone() == (b"a",)


@pytest.mark.parametrize(
    ("source", "binding"),
    [
        ("((SELECT n FROM tags)) q", "tags"),
        ("(((SELECT n FROM tags) p)) q", "tags"),
        ("(VALUES (1) UNION SELECT n FROM tags) q", "tags"),
        ("(tags) t", "tags as t"),
        ("((tags AS inside)) AS t", "tags as t"),
        ("(tags) x", "tags as x"),
        ("json_each(1), tags", "tags"),
    ],
)
@pytest.mark.parametrize("other", ["x", "y"])
def test_sources_in_brackets_beside_a_reused_alias(connection, source, binding, other):
    sql = f"SELECT total FROM orders x UNION ALL SELECT country FROM customers {other}"
    assert reads(connection, f"{sql} UNION ALL SELECT 1 FROM {source}") == [
        f"customers as {other}: sequential",
        "orders as x: sequential",
        f"{binding}: sequential",
    ]


@pytest.mark.parametrize("join", ["JOIN", "LEFT OUTER JOIN", "NATURAL JOIN", "CROSS JOIN"])
def test_many_joins_with_no_condition_beside_a_reused_alias(connection, join):
    joins = " ".join(f"{join} tags t{number}" for number in range(40))
    found = reads(connection, f"SELECT total FROM orders x {joins} UNION SELECT n FROM tags x")
    assert len(found) == 42
    assert {"orders as x: sequential", "tags as x: sequential"} <= set(found)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("* FROM orders ORDER BY total + 1", "* FROM orders ORDER BY total + 2"),
        ("* FROM orders ORDER BY day = 'a'", "* FROM orders ORDER BY day = 'b'"),
        ("/* ' */ * FROM orders x /* ' */", "/* ' */ * FROM tags x /* ' */"),
        ("-- '\n* FROM orders x -- '", "-- '\n* FROM tags x -- '"),
        ('1 "\'" FROM orders x, (SELECT 1 "\'")', '1 "\'" FROM tags x, (SELECT 1 "\'")'),
        ("* FROM orders x WHERE total = 1", "* FROM orders x WHERE total = 2"),
    ],
)
def test_a_plan_is_not_taken_from_a_query_that_only_looks_alike(connection, first, second):
    connection.executescript("DROP INDEX by_customer; DROP INDEX by_status")
    copy = SQLiteEngine({}).copy_of(connection)
    plans = [copy.explain(copy.detach(None, f"SELECT {sql}", ())) for sql in (first, second)]
    alone = SQLiteEngine({}).explain_on(connection, f"SELECT {second}", ())
    copy.close()
    assert plans[1] == alone
    assert plans[1].sql.text == f"SELECT {second}"
