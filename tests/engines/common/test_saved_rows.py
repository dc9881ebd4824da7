"""Rows and scripts as other programs save them, on each engine."""

import json
import os
import signal
import sys
import threading
import time
import traceback

import pytest

from gqt import GqtError
from gqt_engines.common import Field, file_rows
from support import require

DATABASES = ["sqlite", "postgres", "duckdb"]
LONG = "1234567890123456789.12"


@pytest.fixture
def loads(project, judge):
    def check(engine, schema, files, query, *values):
        require(engine)
        for name, text in {"schema.sql": schema, **files}.items():
            project.write(f"fixtures/f/{name}", text.encode())
        rows = "".join(json.dumps({"v": value}) + "\n" for value in values)
        case = f"--- fixture f\n--- query\n{query}\n--- expect unordered\n{rows}"
        return judge(case, engine).message()

    return check


def holding(number):
    literal = f"{{a: {{kind: literal, value: {number}}}}}"
    return {
        "t.csv": f"a\n{number}\n",
        "u.jsonl": f'{{"a": {number}}}\n',
        "seed.jsonl": f'{{"type": "t", "data": {{"a": {number}}}}}\n',
        "generate.yaml": f"tables: [{{name: t, rows: 1, columns: {literal}}}]",
    }


@pytest.mark.parametrize(
    ("engine", "kind", "number"),
    [
        ("sqlite", "NUMERIC(20)", "1234567890123456789"),
        ("postgres", "NUMERIC", "9" * 30),
        *((engine, "DECIMAL(24, 2)", LONG) for engine in ("postgres", "duckdb", "datafusion")),
    ],
)
def test_every_digit_is_kept(loads, engine, kind, number):
    query = "SELECT CAST(a AS TEXT) AS v FROM (SELECT a FROM t UNION ALL SELECT a FROM u) x"
    schema = f"CREATE TABLE t (a {kind}); CREATE TABLE u (a {kind})"
    assert loads(engine, schema, holding(number), query, *[number] * 4) == ""


def test_digits_are_kept_within_documents_and_arrays(loads):
    files = {"t.jsonl": f'{{"d": {{"n": [{LONG}]}}, "a": [{LONG}, 1], "i": 9007199254740993.0}}'}
    query = "SELECT concat_ws(' ', d, a[1], i) AS v FROM t"
    schema = "CREATE TABLE t (d jsonb, a numeric[], i bigint)"
    expected = f'{{"n": [{LONG}]}} {LONG} 9007199254740993'
    assert loads("postgres", schema, files, query, expected) == ""


def test_a_float_printed_in_full_still_fits_a_short_decimal(loads):
    files = {"t.jsonl": '{"a": 0.10000000000000001}'}
    query = "SELECT a::text AS v FROM t"
    assert loads("duckdb", "CREATE TABLE t (a DECIMAL(5, 2))", files, query, "0.10") == ""


@pytest.mark.parametrize("engine", DATABASES)
def test_an_empty_line_is_a_null_where_one_column_can_hold_it(loads, engine):
    schema = "CREATE TABLE t (s TEXT); CREATE TABLE k (id INTEGER PRIMARY KEY)"
    files = {"t.csv": 's\n""\n\n', "k.csv": "id\n1\n\n"}
    assert loads(engine, schema, files, "SELECT s AS v FROM t, k", "", None) == ""


@pytest.mark.parametrize("engine", DATABASES)
def test_booleans_and_bytes_as_psql_writes_them(loads, engine):
    kind, dead = {"postgres": ("bytea", r"'\xdead'"), "duckdb": ("BLOB", r"'\xde\xad'")}.get(
        engine, ("BLOB", "X'dead'")
    )
    files = {"t.csv": "id,ok,raw\n1,t,\\xdead\n2,f,\\xdead\n3,t,\\x\n"}
    schema = f"CREATE TABLE t (id INT, ok BOOLEAN, raw {kind})"
    assert loads(engine, schema, files, f"SELECT id AS v FROM t WHERE ok AND raw = {dead}", 1) == ""


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_infinite_times(loads, engine):
    files = {"t.csv": "d,z\ninfinity,-infinity\n2024-01-02,2024-01-01 10:00:00+05:30\n"}
    query = "SELECT d::text || ' ' || (z = '-infinity')::text AS v FROM t"
    schema = "CREATE TABLE t (d DATE, z TIMESTAMPTZ)"
    assert loads(engine, schema, files, query, "infinity true", "2024-01-02 false") == ""


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
def test_sqlite_refuses_an_impossible_date(loads, kind):
    files = {"t.csv": "a\n2024-02-29\n2024-13-45\n"}
    said = loads("sqlite", f"CREATE TABLE t (a {kind})", files, "SELECT 1")
    assert 't.csv:3: "2024-13-45" does not fit' in said


def test_times_that_are_kept_as_written(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_text(f"a\n{text}\n")
        return file_rows("t", tmp_path / "t.csv", [Field("a", time_as_written=True)])[0].columns

    right = "1700000000|2460310.5|-1|10:30|0000-01-01|2024-02-29T23:59:60.123456789+01:00"
    for text in [*right.split("|"), "2024-01-01 24:00:00", "2024-01-01 10:00:00 UTC"]:
        assert read(text) == {"a": [text]}
    for text in ("2023-02-29", "0000-00-00", "2024-01-011", "2024-01-01 25:00", "10:61"):
        with pytest.raises(GqtError, match="does not fit"):
            read(text)


@pytest.mark.parametrize("engine", [*DATABASES, "datafusion", "lance"])
def test_a_comment_that_is_never_closed_is_refused(loads, engine):
    schema = "CREATE TABLE t (a INT);\n\n/* old\nCREATE TABLE u (a INT);"
    said = loads(engine, schema, {}, "SELECT a FROM t")
    assert "schema.sql:3: this comment is never closed" in said


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ("-- Tables\rCREATE TABLE t (a INT);\r", "schema.sql:1: lines end in CR alone"),
        ("CREATE TABLE t (a INT);\nDELETE FROM t\0 WHERE a = 1", "schema.sql:2: SQL cannot hold"),
    ],
    ids=["cr", "nul"],
)
def test_a_script_that_would_run_only_in_part_is_refused(loads, engine, schema, said):
    assert said in loads(engine, schema, {}, "SELECT 1")


def test_a_line_of_spaces_is_no_row(loads):
    files = {"t.csv": "a,b\n1,2\n  \n"}
    assert loads("sqlite", "CREATE TABLE t (a INT, b INT)", files, "SELECT a AS v FROM t", 1) == ""


@pytest.mark.parametrize("more", ["", "ALTER TABLE users ADD pay int REFERENCES pay_2 (user_id);"])
def test_a_partitions_foreign_key_orders_the_files(loads, more):
    schema = f"""
        CREATE TABLE pay (m int, user_id int) PARTITION BY LIST (m);
        CREATE TABLE pay_1 PARTITION OF pay FOR VALUES IN (1);
        CREATE TABLE pay_2 PARTITION OF pay (UNIQUE (user_id)) FOR VALUES IN (2);
        CREATE TABLE users (id int PRIMARY KEY);
        ALTER TABLE pay_1 ADD FOREIGN KEY (user_id) REFERENCES users; {more}
    """
    files = {"pay_1.csv" if more else "pay.csv": "m,user_id\n1,7\n", "users.csv": "id\n7\n"}
    assert loads("postgres", schema, files, "SELECT user_id AS v FROM pay", 7) == ""


@pytest.mark.parametrize("engine", DATABASES)
def test_ctrl_c_stops_a_slow_query(judge, engine):
    require(engine)
    case = "--- runner\ntimeout_ms: 600000\n--- schema\nCREATE TABLE t (a INT)\n--- query\n{}\n"
    case += "--- expect unordered\n"
    endless = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x FROM c) SELECT count(*) FROM c"
    main = threading.main_thread().ident

    def interrupt_the_query():
        while not is_reading(main):
            time.sleep(0.05)
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_the_query, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            judge(case.format(endless), engine)
    finally:
        signal.signal(signal.SIGINT, previous)


def is_reading(thread):
    frames = traceback.walk_stack(sys._current_frames()[thread])
    return any(frame.f_code.co_qualname.endswith("Dialect.read") for frame, _ in frames)
