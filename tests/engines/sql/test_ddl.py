import pyarrow as pa
import pytest

from gqt import StatementError
from gqt_engines.sql.ddl import read_table


@pytest.mark.parametrize(
    ("written", "kind"),
    [
        ("INTEGER", pa.int32()),
        ("INT8", pa.int64()),
        ("REAL", pa.float32()),
        ("DOUBLE PRECISION", pa.float64()),
        ("DOUBLE", pa.float64()),
        ("NUMERIC(15, 2)", pa.decimal128(15, 2)),
        ("character varying(12)", pa.string()),
        ("STRING", pa.string()),
        ("BYTEA", pa.binary()),
        ("BLOB", pa.binary()),
        ("TIMESTAMP", pa.timestamp("us")),
        ("TIMESTAMP WITH TIME ZONE", pa.timestamp("us", "UTC")),
        ("TEXT[]", pa.list_(pa.string())),
        ("ARRAY<INT>", pa.list_(pa.int32())),
        ("STRUCT<x: INT>", pa.struct([("x", pa.int32())])),
    ],
)
def test_types(written, kind):
    assert read_table(f"CREATE TABLE t (a {written})").schema.field("a").type == kind


def test_names_keys_and_nulls():
    table = read_table(
        'CREATE TABLE Lines (Id INT, "No" INT, a TEXT NOT NULL, b TEXT NULL REFERENCES u (b),'
        ' CONSTRAINT k PRIMARY KEY (id, "No"), UNIQUE (a), CHECK (id > 0))'
    )
    assert (table.name, table.key) == ("lines", ("id", "No"))
    fields = [(field.name, field.nullable) for field in table.schema]
    assert fields == [("id", False), ("No", False), ("a", False), ("b", True)]


def test_defaults_are_literals_or_unknown():
    table = read_table(
        "CREATE TABLE t (a SERIAL, b INT DEFAULT -1, c TEXT DEFAULT 'it''s'::text,"
        " d BOOLEAN DEFAULT TRUE, e TIMESTAMP DEFAULT now(), f INT)"
    )
    values = {name: value and value.as_py() for name, value in table.defaults.items()}
    assert values == {"a": None, "b": -1, "c": "it's", "d": True, "e": None}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("CREATE TABLE t (a INT, p INT) PARTITIONED BY (p)", ("p",)),
        ("CREATE TABLE `t` (a INT) USING parquet PARTITIONED BY (p INT)", ("p",)),
        ("CREATE TABLE t (a INT, p INT) PARTITION BY RANGE (p)", ()),
    ],
)
def test_partitions(text, columns, caplog):
    table = read_table(text)
    assert (table.schema.names, table.partitioned_by) == (["a", "p"], columns)
    assert not caplog.records


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CREATE TABLE t AS SELECT 1", "does not list its columns"),
        ("CREATE TABLE t (a, b)", "`a` has no type"),
        ("CREATE TABLE t (a INT, A INT)", "`a` is given twice"),
        ("CREATE TABLE t (a INTEGRE)", "type INTEGRE"),
        ("CREATE TABLE t (a INT, PRIMARY KEY (b))", "no column `b`"),
        ("CREATE TABLE t (a INT DEFAULT 'x')", "default of `a`"),
        ("CREATE TABLE t (a INT) USING parquet LOCATION '/data'", "cannot have a LOCATION"),
        ("CREATE TABLE t (a INT b INT", "cannot read"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(StatementError, match=message):
        read_table(text)
