"""The SQL of the `lance` engine: its rows, its plans and what it refuses."""

import sqlite3
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gqt import Column, GqtError, Statement, StatementError
from gqt.plan import scans, walk

SCHEMA = """
CREATE TABLE orders (
  id INTEGER NOT NULL, customer_id BIGINT, status VARCHAR(5), note TEXT,
  total DOUBLE PRECISION, day DATE, paid BOOLEAN
);
INSERT INTO orders VALUES
  (1, 7, 'open', 'it''s', 1.5, '2024-01-02', true),
  (2, 7, 'done', 'a, b', 20, '2024-01-03', false),
  (3, 8, NULL, '', -3.25, NULL, NULL),
  (4, NULL, 'open', NULL, NULL, '2024-02-01', true);
"""
LATER = "INSERT INTO orders VALUES (5, 8, 'a]@b', 'open', 0, '2024-01-02', false)"
SETUP = f"""
ALTER TABLE orders CREATE INDEX by_customer USING btree (customer_id);
ALTER TABLE orders CREATE INDEX by_status USING bitmap (status);
ALTER TABLE orders CREATE INDEX by_day USING btree (day);
ALTER TABLE orders CREATE INDEX by_total USING zonemap (total);
{LATER}
"""


@pytest.fixture(scope="module")
def shop(database):
    return database(SCHEMA, SETUP)


@pytest.fixture
def own(database):
    return database(SCHEMA, SETUP)


def outline(result):
    return [node["node"] for node in walk(result.plan.physical)]


CONSTANTS = {
    "o.customer_id": ["7", "8", "7.5", "-1", "NULL", ":n", "id + 5"],
    "id": ["1", "3", "5", "customer_id % 4", "length('a, b')", "-(-2)"],
    "status": ["'open'", "'a]@b'", "''", ":s", "note", "lower('OPEN')", "'op' || 'en'"],
    "total": ["0", "1.5", "-3.25", "1e1", ":x"],
    "DAY": ["'2024-01-02'", "'2024-01-31'", ":d"],
    "paid": ["true", "false"],
}
PARAMS = {"n": 7, "s": "a]@b", "x": 1.5, "d": "2024-01-03"}


def conditions_on(column):
    value = st.sampled_from(CONSTANTS[column])
    forms = [
        *(f"{{0}} {operator} {{1}}" for operator in ("=", "<>", "<", "<=", ">", ">=")),
        *("{1} < {0}", "{0} IS NULL", "{0} IS NOT NULL", "{0} IS DISTINCT FROM NULL"),
        *("{0} IN ({1}, {2})", "{0} NOT IN ({1}, {2})", "{0} NOT BETWEEN {1} AND {2}"),
    ]
    return st.builds(str.format, st.sampled_from(forms), st.just(column), value, value)


conditions = st.recursive(
    st.one_of(*map(conditions_on, CONSTANTS))
    | st.sampled_from(["paid", "note LIKE '%, _'", "status NOT LIKE 'o%'", "'a b' LIKE 'a_b'"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} AND {}", "{} OR {}", "({} OR {})", "NOT ({})"]),
        inner,
        inner,
    ),
    max_leaves=4,
)


@settings(max_examples=120, deadline=None, database=None, derandomize=True)
@given(conditions)
def test_a_filter_gives_sqlites_rows_with_and_without_indexes(shop, condition):
    assert_sqlites_rows(shop, condition)


def assert_sqlites_rows(shop, condition):
    text = f"SELECT id FROM orders o WHERE {condition} ORDER BY id"
    oracle = sqlite3.connect(":memory:")
    oracle.executescript(SCHEMA + LATER)
    expected = oracle.execute(text, PARAMS).fetchall()
    oracle.close()
    assert shop.rows(text, **PARAMS) == expected
    assert shop.session.run_without_indexes(Statement(text, PARAMS)).rows == expected


@pytest.mark.parametrize(
    "condition",
    [
        "{0} NOT IN ({1}) OR {0} NOT IN ({2})",
        "{0} NOT IN ({1}) OR (id = 0 OR NOT ({0}) IN ({2}))",
        "NOT ({0} IN ({1}) AND {0} IN ({2}))",
        "NOT ({0} IN ({1}) AND {0} NOT IN ({1}))",
        "{0} NOT IN ({1}) AND {0} NOT IN ({2})",
    ],
)
@pytest.mark.parametrize(
    "words", [("customer_id", "7, 5", "2, 6"), ("note", "'a', 'b', 'c', ''", "'x', 'y', 'z', 'w'")]
)
def test_two_lists_on_one_column_keep_no_null(shop, condition, words):
    assert_sqlites_rows(shop, condition.format(*words))


def test_the_plan_of_a_probe(shop):
    text = (
        "SELECT id AS n FROM Orders o WHERE Customer_Id = :c AND o.paid ORDER BY day DESC LIMIT 3"
    )
    result = shop.read(text, c=7)
    assert (result.columns, result.rows) == ([Column("n", "I32")], [(1,)])
    assert outline(result) == ["Page", "Projection", "Sort", "Scan"]
    [scan] = scans(result.plan.physical)
    assert (scan["table"], scan["binding"]) == ("orders", "o")
    assert (scan["index"], scan["index_query"]["column"]) == (["by_customer"], "customer_id")
    assert scan["residual"] == "(paid)"
    assert scan["projection"] == ["customer_id", "day", "id", "paid"]
    assert scan["filter"]["left"]["reads"] == [{"binding": "o", "property": "customer_id"}]
    assert result.plan.index_facts()["orders"][0]["coverage"] == {"covered": 1, "total": 2}
    [plain] = scans(shop.session.run_without_indexes(Statement(text, {"c": 7})).plan.physical)
    assert plain["access"] == "sequential"


@pytest.mark.parametrize(
    ("ending", "ids"),
    [
        ("ORDER BY customer_id", [1, 2, 3, 5, 4]),
        ("ORDER BY customer_id DESC", [4, 3, 5, 1, 2]),
        ("ORDER BY customer_id DESC NULLS LAST, 1 DESC", [5, 3, 2, 1, 4]),
        ("ORDER BY day NULLS FIRST LIMIT :two OFFSET 1", [1, 5]),
        ("ORDER BY total DESC LIMIT 2", [5, 4]),
        ("ORDER BY orders.total DESC LIMIT 2", [4, 2]),
        ("LIMIT 2 OFFSET 3; -- done", [4, 5]),
        ("WHERE customer_id = 8 OFFSET 1", [5]),
        ("LIMIT 0", []),
        ("LIMIT 99999999999999999999 OFFSET 4", [5]),
    ],
)
def test_order_and_limit(shop, ending, ids):
    assert shop.rows(f"SELECT id AS total FROM orders {ending}", two=2) == [(n,) for n in ids]


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("abs(total) = 3.25", [3]),
        ("coalesce(status, note, 'x') = ''", [3]),
        ("contains(status, ']@') AND customer_id = 8", [5]),
        ("starts_with(note, 'a,') OR ends_with(note, 's')", [1, 2]),
        ("upper(status) = 'DONE' OR note ILIKE 'OP%'", [2, 5]),
    ],
)
def test_functions(shop, condition, ids):
    assert shop.rows(f"SELECT id FROM orders WHERE {condition}") == [(n,) for n in ids]


def test_counts(shop):
    whole = shop.read("SELECT COUNT(*) FROM orders")
    assert (whole.columns, whole.rows) == ([Column("count(*)", "I64")], [(5,)])
    assert outline(whole) == ["MetadataCount"]
    some = shop.read("SELECT count(*), count(day) AS days FROM orders WHERE customer_id = 8")
    assert (outline(some), some.rows) == (["Aggregate", "Scan"], [(2, 1)])
    assert shop.rows("SELECT count(1) FROM orders WHERE paid") == [(2,)]
    assert shop.rows("SELECT count(*) FROM orders LIMIT 0") == []


def test_parameters_are_values(shop):
    assert shop.rows("SELECT id FROM orders WHERE note = :v", v="it's") == [(1,)]
    assert shop.rows("SELECT id FROM orders WHERE note = :v", v="' OR ''='") == []
    assert shop.rows("SELECT id FROM orders WHERE note = ':v' OR total < 0 -:v", v=-1e-9) == [
        (3,),
        (5,),
    ]


def test_update_and_delete(own):
    updated = own.write(
        "UPDATE orders o SET total = total * 2, day = :d WHERE o.customer_id = 7", d="2025-05-05"
    )
    assert (updated.affected, outline(updated)) == ({"rows": 2}, ["Update", "Scan"])
    assert scans(updated.plan.physical)[0]["index"] == ["by_customer"]
    assert own.rows("SELECT total FROM orders WHERE day = DATE '2025-05-05'") == [(3.0,), (40.0,)]
    deleted = own.write("DELETE FROM orders WHERE paid")
    assert (deleted.affected, outline(deleted)) == ({"rows": 2}, ["Delete", "Scan"])
    assert own.write("DELETE FROM orders").affected == {"rows": 3}
    assert own.rows("SELECT * FROM orders") == []


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        ("SMALLINT", "-3", -3),
        ("REAL", "0.5", 0.5),
        ("DECIMAL(20, 2)", "123456789012345678.91", Decimal("123456789012345678.91")),
        ("DATE", "'2024-02-29'", date(2024, 2, 29)),
        ("TIMESTAMP", "'2024-01-02T03:04:05.000006'", datetime(2024, 1, 2, 3, 4, 5, 6)),
        ("TIMESTAMPTZ", "'2024-01-02 03:00:00+01:00'", datetime(2024, 1, 2, 2, tzinfo=UTC)),
        ("BYTEA", "'base64:AP8='", b"\0\xff"),
        ("TEXT", "'a\\''\n'", "a\\'\n"),
    ],
)
def test_a_value_is_inserted_updated_and_probed(database, kind, written, value):
    db = database(
        f'CREATE TABLE t (n INT, "A value" {kind}); INSERT INTO t VALUES (1, {written}), (2, NULL)',
        f'UPDATE t SET "A value" = {written} WHERE n = 2;'
        "ALTER TABLE t CREATE INDEX i USING btree (`a value`)",
    )
    result = db.read(f'SELECT t.* FROM t WHERE "A value" = {written}')
    assert result.rows == [(1, value), (2, value)]
    assert scans(result.plan.physical)[0]["access"] == "index_probe"


def test_lists(database):
    db = database("CREATE TABLE t (tags TEXT[]); INSERT INTO t VALUES (ARRAY['a', 'b,]']), (NULL)")
    db.write("UPDATE t SET tags = :tags WHERE tags IS NULL", tags=["c"])
    db.write("ALTER TABLE t CREATE INDEX i USING label_list (tags)")
    result = db.read("SELECT tags FROM t WHERE array_has(tags, 'b,]')")
    assert (result.columns, result.rows) == ([Column("tags", "[String]")], [(["a", "b,]"],)])
    assert scans(result.plan.physical)[0]["index_query"]["family"] == "label_list"


def test_long_and_deep_filters_run_or_are_refused(shop):
    where = "SELECT count(*) FROM orders WHERE {}".format
    assert shop.rows(where(" OR ".join(f"customer_id > {n}" for n in range(500)))) == [(4,)]
    assert shop.rows(where("id" + " + 1" * 38 + " = 39")) == [(1,)]
    for condition, message in [
        (" OR ".join(["id = 1"] * 5000), "more than 500 conditions"),
        ("id" + " + id" * 2000 + " = 1", "more than 40 operators deep"),
        ("(" * 20000 + "paid" + ")" * 20000, "nested too deeply"),
    ]:
        with pytest.raises(StatementError, match=message):
            shop.read(where(condition))


REFUSALS = {
    "": "is empty",
    "SELEC 1": "did you mean `SELECT`?",
    "SELECT id FROM orders WHERE": "syntax error at `WHERE`",
    "SELECT 'id FROM orders": "not closed",
    "SELECT id FROM orders; SELECT id FROM orders": "one statement",
    "SELECT 1": "SELECT without a table",
    "SELECT FROM orders": "names no column",
    "SELECT * FROM order_s": "no table `order_s` (it has: orders)",
    "SELECT * FROM main.orders": "a qualified table name",
    "SELECT totl FROM orders": "did you mean `total`?",
    "SELECT orders.id FROM orders o": "use `o`",
    "SELECT * FROM orders a JOIN orders b ON a.id = b.id": "support JOIN",
    "SELECT * FROM orders" + " JOIN orders" * 40: "support JOIN",
    "SELECT * FROM orders, orders b": "support JOIN",
    "SELECT * FROM (SELECT * FROM orders) x": "a subquery",
    "SELECT * FROM orders WHERE id IN (SELECT id FROM orders)": "a subquery",
    "SELECT * FROM orders WHERE EXISTS (SELECT id FROM orders)": "a subquery",
    "SELECT * EXCEPT (id) FROM orders": "support EXCEPT",
    "SELECT DISTINCT id FROM orders": "support DISTINCT",
    "SELECT id FROM orders GROUP BY id": "support GROUP BY",
    "SELECT id FROM orders UNION SELECT id FROM orders": "support UNION",
    "WITH x AS (SELECT 1) SELECT * FROM x": "support WITH",
    "SELECT sum(id) FROM orders": "`sum(id)` in a SELECT list",
    "SELECT count(DISTINCT id) FROM orders": "`count(DISTINCT id)` in a SELECT list",
    "SELECT id, count(*) FROM orders": "a count together with columns",
    "SELECT id FROM orders ORDER BY id + 1": "`id + 1` in ORDER BY",
    "SELECT id FROM orders ORDER BY 2": "not a position",
    "SELECT id FROM orders LIMIT -1": "not negative",
    "SELECT id FROM orders LIMIT 5 PERCENT": "PERCENT",
    "SELECT id FROM orders WHERE day < now()": "the function `now`",
    "SELECT id FROM orders WHERE CASE WHEN paid THEN true END": "CASE WHEN",
    "SELECT id FROM orders WHERE id = ?": "write a parameter as :name",
    "SELECT id FROM orders WHERE id = :missing": "`:missing` has no value",
    "SELECT id FROM orders WHERE id = 'one'": "Lance refuses the filter",
    "SELECT id FROM orders WHERE day = '2024-02-30'": "does not fit the column `day`",
    "SELECT id FROM orders WHERE id / 0 = 1": "Divide by zero",
    "INSERT INTO orders (status) VALUES ('open')": "`id` is NOT NULL",
    "INSERT INTO orders (id, status) VALUES (9, 'ok'), (10, 'closed')": "a VARCHAR(5)",
    "INSERT INTO orders (id) VALUES (1.5)": "1.5 does not fit the column `id`",
    "INSERT INTO orders (id) VALUES (2147483648)": "does not fit the column `id`",
    "INSERT INTO orders (id, day) VALUES (1, 5)": "5 does not fit the column `day`",
    "INSERT INTO orders (id, ID) VALUES (1, 2)": "`id` is given twice",
    "INSERT INTO orders VALUES (1)": "1 values for 7 columns",
    "INSERT INTO orders (id) VALUES (1 + 1)": "give a literal or a parameter",
    "INSERT INTO orders SELECT * FROM orders": "INSERT ... SELECT",
    "INSERT INTO orders (id) VALUES (1) ON CONFLICT DO NOTHING": "ON CONFLICT",
    "INSERT OR IGNORE INTO orders (id) VALUES (1)": "INSERT OR",
    "UPDATE orders SET id = NULL": "`id` is NOT NULL",
    "UPDATE orders SET id = customer_id": "non-nullable",
    "UPDATE orders SET id = 1.5": "does not fit",
    "UPDATE orders SET customer_id = total": "truncated",
    "UPDATE orders SET status = status || '!!'": "a VARCHAR(5)",
    "UPDATE orders SET id = 1 LIMIT 1": "support LIMIT",
    "DELETE FROM orders RETURNING id": "support RETURNING",
    "DROP TABLE orders": "support DROP TABLE",
    "ANALYZE": "support ANALYZE",
    "CREATE VIEW v AS SELECT 1": "support CREATE VIEW",
    "CREATE INDEX i ON orders (id)": "ALTER TABLE <table> CREATE INDEX",
    "CREATE TABLE ORDERS (id INT)": "`orders` already exists",
    "CREATE TABLE t AS SELECT * FROM orders": "CREATE TABLE AS",
    "CREATE TABLE t (id INT PRIMARY KEY)": "`PRIMARY KEY` on `id`",
    "CREATE TABLE t (id INT, UNIQUE (id))": "the constraint `UNIQUE (id)`",
    "CREATE TABLE t (id INT DEFAULT 1)": "`DEFAULT 1` on `id`",
    "CREATE TABLE t (id INT REFERENCES orders)": "REFERENCES",
    "CREATE TABLE t (id SERIAL)": "the type SERIAL",
    "CREATE TABLE t (code CHAR(2))": "the type CHAR(2)",
    "CREATE TABLE t (n DECIMAL(0))": "cannot create the table",
    "CREATE TABLE t (id)": "has no type",
    "CREATE TABLE t (id INT) USING parquet": "table options",
    "CREATE TABLE t (id INT) STRICT AS ever": "lance does not support",
    "CREATE TABLE t (_rowid INT)": "reserved name",
    'CREATE TABLE "a/b" (id INT)': "cannot be the name",
}


@pytest.mark.parametrize("text", REFUSALS)
def test_a_refusal_names_its_cause_and_changes_nothing(shop, text):
    before = shop.rows("SELECT * FROM orders"), shop.session.catalog()
    with pytest.raises(StatementError) as raised:
        shop.write(text)
    assert REFUSALS[text] in str(raised.value)
    assert ".rs:" not in str(raised.value)
    assert (shop.rows("SELECT * FROM orders"), shop.session.catalog()) == before


@pytest.mark.parametrize("text", [LATER, "DELETE FROM orders", "CREATE TABLE t (n INT)"])
def test_a_query_cannot_write(shop, text):
    with pytest.raises(StatementError, match="writes, and a query must not"):
        shop.read(text)


def test_a_mistake_in_a_script_has_its_file_and_line(database, shop):
    script = "CREATE TABLE a (n INT);\n\nCREATE TABLE b (\n  n INT,\n  m INT UNIQUE\n);"
    with pytest.raises(GqtError, match=r"^schema\.sql:5: lance does not support `UNIQUE`"):
        database(script)
    with pytest.raises(StatementError) as raised:
        shop.engine.lint(script.replace("UNIQUE", "= ="), "schema")
    assert raised.value.line == 5


@pytest.mark.parametrize("word", ["from", "join", "select", "values", "null", "To"])
def test_a_keyword_after_a_colon_or_a_dot_is_a_name(database, word):
    table = database(f'CREATE TABLE t (n INT, "{word}" INT); INSERT INTO t VALUES (1, 5), (2, 6)')
    query = f'SELECT n FROM t WHERE t.{word} = :{word} AND t."{word}" > 1. ORDER BY n'
    assert table.rows(query, **{word: 6}) == [(2,)]
