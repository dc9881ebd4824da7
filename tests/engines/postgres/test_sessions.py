import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from gqt import GqtError, Statement, StatementError
from gqt_engines.postgres import PostgresEngine
from support.sql_engines import (
    SHOP,
    access_of,
    fixture_of,
    opened,
    records,
    rows_of,
    scan_of,
    write,
)

NOTES = "CREATE TABLE notes (id serial PRIMARY KEY, body text DEFAULT 'none')"


def test_rows_of_every_type_load_and_come_back(engine, tmp_path):
    schema = """CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (a int, b bigint, c float8,
        d varchar(9), e bool, f date, g timestamptz, h text[], i numeric(5, 2), j uuid, k jsonb,
        l bytea, m mood, n interval)"""
    uuid = "00000000-0000-0000-0000-000000000001"
    given = [1, 2, 0.5, "a\t\\N", True, "2020-01-02", "2020-01-02T03:00:00+01:00", ["x", "y z"]]
    given += [1.5, uuid, {"k": [1]}, "base64:AAE=", "ok", "1 mon"]
    row = dict(zip("abcdefghijklmn", given, strict=True))
    with opened(engine, fixture_of(schema, [("t", row)]), tmp_path) as session:
        result = session.run(Statement("SELECT * FROM t"))
    assert list(result.rows[0]) == [
        *given[:5],
        date(2020, 1, 2),
        datetime(2020, 1, 2, 2, tzinfo=UTC),
        ["x", "y z"],
        Decimal("1.50"),
        *[uuid, {"k": [1]}, b"\0\1", "ok", "1 mon"],
    ]
    shapes = ["I32", "I64", "F64", "String", "Bool", "Date", "DateTime", "[String]"]
    assert [column.type for column in result.columns] == [*shapes, *[None] * 6]


def test_files_load_in_the_order_that_foreign_keys_need(engine, tmp_path):
    schema = """CREATE TABLE a (b_id int); CREATE TABLE b (id int PRIMARY KEY, zip text);
                ALTER TABLE a ADD FOREIGN KEY (b_id) REFERENCES b;
                SELECT set_config('search_path', '', false)"""
    files = {"a": tmp_path / "a.csv", "b": tmp_path / "b.csv"}
    files["a"].write_text("b_id\n1\n")
    files["b"].write_text("id,zip\n1,007\n")
    with opened(engine, fixture_of(schema, files=files), tmp_path) as session:
        assert rows_of(session, "SELECT zip FROM a JOIN b ON id = b_id") == [["007"]]


@pytest.mark.parametrize(
    ("schema", "rows", "message"),
    [
        ("CREATE TABLE a (x int);\nCREATE TABLE b (\nx intt)", [], 'schema.sql:3: type "intt"'),
        (f"{NOTES};\nCOPY notes FROM stdin;\n1\tx\n", [], "schema.sql:2: .*COPY"),
        (NOTES, [("notes", {"id": 1})] * 2, r"(?s)seed.jsonl:2: cannot load `notes`.*\(id\)=\(1\)"),
        (NOTES, [("notes", {"id": 1}), ("notes", {"id": "x"})], 'seed.jsonl:2: "x" does not fit'),
    ],
)
def test_a_mistake_in_a_fixture_has_its_place(engine, tmp_path, schema, rows, message):
    for _ in range(2):
        with pytest.raises(GqtError, match=message) as raised:
            opened(engine, fixture_of(schema, rows), tmp_path).__enter__()
        assert not isinstance(raised.value, StatementError)


def test_a_write_runs_once_on_a_copy(engine, tmp_path):
    fixture = fixture_of(NOTES, [("notes", {"id": 5})])
    with opened(engine, fixture, tmp_path, writes=True) as own:
        result = write(own, "INSERT INTO notes (body) VALUES (:body)", body="'; --")
        own.restart()
        assert (result.affected, result.plan.physical["node"]) == ({"rows": 1}, "Insert")
        assert rows_of(own, "SELECT * FROM notes") == [[5, "none"], [6, "'; --"]]
        with opened(engine, fixture, tmp_path) as shared:
            assert rows_of(shared, "SELECT id FROM notes") == [[5]]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT count(*) FROM gone",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "DROP TABLE orders",
    ],
)
def test_a_query_cannot_write(shop, sql):
    with pytest.raises(StatementError):
        shop.run(Statement(sql))
    assert rows_of(shop, "SELECT count(*) FROM orders") == [[20000]]


def test_several_writes_take_effect_together_or_not_at_all(own_shop):
    two = "DELETE FROM orders WHERE id = :id;\nDELETE FROM {} WHERE id <= :id"
    with pytest.raises(StatementError) as raised:
        own_shop.run(Statement(two.format("nothing"), {"id": 2}, writes=True, explain=False))
    assert raised.value.line == 2
    done = own_shop.run(Statement(two.format("customers"), {"id": 2}, writes=True, explain=False))
    assert done.affected == {"rows": 3}


def test_a_refusal_gives_its_line(shop):
    with pytest.raises(StatementError, match='"totl" does not exist') as raised:
        rows_of(shop, "SELECT :a_long_name,\n  id,\n  totl FROM orders", a_long_name=1)
    assert raised.value.line == 3
    assert "orders.total" in raised.value.hint


def test_parameters_are_typed_as_literals_would_be(shop):
    sql = "SELECT :n * :n, 2 = ANY(:many), :doc ->> 'a', '5%:n', pg_typeof(:x)::text"
    rows = rows_of(shop, sql, n=300, many=[1, 2], doc={"a": "b"}, x=1.5)
    assert rows == [[90000, True, "b", "5%:n", "numeric"]]


def test_a_cancelled_statement_is_no_refusal(shop):
    threading.Timer(0.3, shop.cancel).start()
    with pytest.raises(GqtError, match="canceling") as raised:
        rows_of(shop, "SELECT pg_sleep(60)")
    assert not isinstance(raised.value, StatementError)
    assert rows_of(shop, "SELECT 1") == [[1]]


@pytest.mark.parametrize(
    ("mode", "bodies"), [("upsert", ["kept", "new", "new"]), ("replace", ["new", "new"])]
)
def test_loading(engine, tmp_path, mode, bodies):
    seed = [("notes", {"id": 1, "body": "kept"}), ("notes", {"id": 2, "body": "old"})]
    batches = [records([("notes", {"id": n, "body": "new"})]) for n in (2, 3)]
    with opened(engine, fixture_of(NOTES, seed), tmp_path, writes=True) as session:
        session.load(batches, mode)
        assert rows_of(session, "SELECT body FROM notes ORDER BY id") == [[b] for b in bodies]


def test_a_tiny_table_comes_with_advice_until_it_is_loaded(engine, tmp_path):
    fixture = fixture_of(NOTES, [("notes", {"id": 0})])
    lookup = "SELECT * FROM notes WHERE id = 0"
    with opened(engine, fixture, tmp_path, writes=True) as session:
        assert access_of(scan_of(session, lookup)) == "sequential"
        assert "notes has only 1 row," in session.catalog()["notes"].advice
        session.load([records([("notes", {"id": n}) for n in range(1, 4000)])], "insert")
        assert access_of(scan_of(session, lookup)) == "index_probe id"
        assert not session.catalog()["notes"].advice


def test_the_catalog_tells_implied_indexes_apart(shop):
    orders = shop.catalog()["orders"]
    assert orders.columns == ["id", "customer_id", "status", "total", "day"]
    assert [(i.name, i.columns, i.implied) for i in orders.indexes] == [
        ("orders_customer", ["customer_id"], False),
        ("orders_pkey", ["id"], True),
        ("orders_status_day", ["status", "day"], False),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"random_page_cots": 1}, "did you mean `random_page_cost`"),
        ({"work_mem": [1]}, "takes one value"),
        ({"work_mem": "lots"}, 'refuses a setting: invalid value for parameter "work_mem"'),
        ({"locale": "xx_XX"}, "no UTF-8 locale `xx_XX`"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, request, settings, message):
    def use():
        engine = PostgresEngine(settings)
        request.addfinalizer(engine.stop)
        opened(engine, fixture_of(SHOP), tmp_path).__enter__()

    with pytest.raises(GqtError, match=message):
        use()
