import sys
import threading
from datetime import date, datetime
from decimal import Decimal

import pytest

from gqt import EngineUnavailable, GqtError, Statement, StatementError
from gqt_engines.duckdb import DuckDBEngine
from support.sql_engines import fixture_of, opened, records, rows_of, write

NOTES = "CREATE TABLE notes (id INT PRIMARY KEY, body TEXT DEFAULT 'none', seen INT DEFAULT 0)"


def test_rows_of_every_type_load_and_come_back(engine, tmp_path):
    schema = """CREATE TABLE t (a INT, b BIGINT, c DOUBLE, d TEXT, e BOOL, f DATE, g TIMESTAMP,
        h TEXT[], i DECIMAL(5, 2), j UUID, k STRUCT(x INT), l BLOB, m ENUM('ok'))"""
    uuid = "00000000-0000-0000-0000-000000000001"
    given = [1, 2, 0.5, "007", True, "2020-01-02", "2020-01-02T03:00:00", ["x", "y z"]]
    given += [1.5, uuid, {"x": 1}, "base64:AAE=", "ok"]
    row = dict(zip("abcdefghijklm", given, strict=True))
    with opened(engine, fixture_of(schema, [("t", row)]), tmp_path) as session:
        result = session.run(Statement("SELECT * FROM t"))
    assert list(result.rows[0]) == [
        *given[:5],
        *[date(2020, 1, 2), datetime(2020, 1, 2, 3), ["x", "y z"], Decimal("1.50")],
        *[uuid, {"x": 1}, b"\0\1", "ok"],
    ]
    shapes = ["I32", "I64", "F64", "String", "Bool", "Date", "DateTime", "[String]"]
    assert [column.type for column in result.columns] == [*shapes, *[None] * 5]


@pytest.mark.parametrize(
    ("schema", "rows", "message"),
    [
        ("CREATE TABLE a (x INT);\nCREATE TABLE b (\nx INT INT)", [], "schema.sql:3: Parser Error"),
        (NOTES, [("notes", {"id": 1})] * 2, "seed.jsonl:2: cannot load `notes`"),
        (NOTES, [("notes", {"id": 1}), ("notes", {"id": "x"})], 'seed.jsonl:2: "x" does not fit'),
    ],
)
def test_a_mistake_in_a_fixture_has_its_place(engine, tmp_path, schema, rows, message):
    with pytest.raises(GqtError, match=message) as raised:
        opened(engine, fixture_of(schema, rows), tmp_path).__enter__()
    assert not isinstance(raised.value, StatementError)


def test_a_write_runs_once_on_a_copy_and_a_restart_keeps_what_was_committed(engine, tmp_path):
    fixture = fixture_of(NOTES, [("notes", {"id": 5})])
    with opened(engine, fixture, tmp_path, writes=True) as own:
        assert write(own, "UPDATE notes SET seen = seen + :n", n=1).affected == {"rows": 1}
        write(own, "BEGIN")
        gone = write(own, "DELETE FROM notes RETURNING id")
        assert (gone.rows, gone.affected, rows_of(own, "FROM notes")) == ([[5]], {"rows": 1}, [])
        own.restart()
        assert rows_of(own, "FROM notes") == [[5, "none", 1]]
        with opened(engine, fixture, tmp_path) as shared:
            assert rows_of(shared, "FROM notes") == [[5, "none", 0]]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT count(*) FROM gone",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "SET threads = 2",
    ],
)
def test_a_query_cannot_write_even_to_a_copy(own_shop, sql):
    with pytest.raises(StatementError):
        own_shop.run(Statement(sql, execute=False))
    sql = "SELECT count(*), current_setting('threads') FROM orders"
    assert rows_of(own_shop, sql) == [[20000, 1]]


def test_several_writes_take_effect_together_or_not_at_all(own_shop):
    two = "DELETE FROM orders WHERE id = :id;\nDELETE FROM {} WHERE id <= :id"
    with pytest.raises(StatementError) as raised:
        own_shop.run(Statement(two.format("nothing"), {"id": 2}, writes=True, explain=False))
    assert raised.value.line == 2
    done = own_shop.run(Statement(two.format("customers"), {"id": 2}, writes=True, explain=False))
    assert done.affected == {"rows": 3}


def test_a_refusal_gives_its_line(shop):
    with pytest.raises(StatementError, match='"totl" not found') as raised:
        rows_of(shop, "SELECT :name,\n  id,\n  totl FROM orders", name=1)
    assert raised.value.line == 3
    assert "total" in raised.value.hint


def test_a_cancelled_statement_is_no_refusal(shop):
    threading.Timer(0.3, shop.cancel).start()
    with pytest.raises(GqtError, match="did not finish") as raised:
        rows_of(shop, "SELECT sum(a.id * b.id % 7 + c.id) FROM orders a, orders b, orders c")
    assert not isinstance(raised.value, StatementError)
    assert rows_of(shop, "SELECT 1") == [[1]]


@pytest.mark.parametrize(
    ("mode", "rows"),
    [
        ("upsert", [["kept", 1], ["new", 1], ["new", 0]]),
        ("replace", [["new", 0], ["new", 0]]),
    ],
)
def test_loading(engine, tmp_path, mode, rows):
    seed = [("notes", {"id": n, "body": "kept", "seen": 1}) for n in (1, 2)]
    batches = [records([("notes", {"id": n, "body": "new"})]) for n in (2, 3)]
    with opened(engine, fixture_of(NOTES, seed), tmp_path, writes=True) as session:
        session.load(batches, mode)
        assert rows_of(session, "SELECT body, seen FROM notes ORDER BY id") == rows


def test_the_catalog_tells_implied_indexes_apart(shop):
    orders = shop.catalog()["orders"]
    assert orders.columns == ["id", "customer_id", "status", "total", "day"]
    assert [(i.name, i.columns, i.implied) for i in orders.indexes] == [
        ("orders_customer", ["customer_id"], False),
        ("orders_id_pkey", ["id"], True),
        ("orders_status_day", ["status", "day"], False),
    ]


def test_no_extension_is_fetched_and_the_zone_is_pinned(shop):
    sql = "SELECT current_setting('autoinstall_known_extensions'), current_setting('timezone')"
    assert rows_of(shop, sql) == [[False, "UTC"]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"thread": 1}, "did you mean `threads`"), ({"memory_limit": "x"}, "setting `memory_limit`")],
)
def test_a_wrong_setting_is_named(tmp_path, settings, message):
    with pytest.raises(GqtError, match=message):
        DuckDBEngine(settings).build(fixture_of(NOTES), tmp_path)


def test_a_missing_driver_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(EngineUnavailable, match=r"pytest-gqt\[duckdb\]"):
        DuckDBEngine({}).version()
