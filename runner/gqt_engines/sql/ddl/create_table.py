"""CREATE TABLE as an Arrow schema, for engines that keep tables as files and have no such DDL."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from gqt import StatementError

# A schema that serves several engines is closest to PostgreSQL's. Spark's adds backticks,
# `ARRAY<INT>` and `USING parquet`, and SQLite's adds AUTOINCREMENT.
_DIALECTS = ("postgres", "spark", "sqlite")
_TYPES = {
    name: kind
    for names, kind in (
        ("BOOLEAN", pa.bool_()),
        ("TINYINT UTINYINT", pa.int8()),
        ("SMALLINT SMALLSERIAL", pa.int16()),
        ("INT MEDIUMINT SERIAL", pa.int32()),
        ("BIGINT BIGSERIAL", pa.int64()),
        ("FLOAT", pa.float32()),
        ("DOUBLE", pa.float64()),
        ("TEXT VARCHAR NVARCHAR CHAR NCHAR BPCHAR UUID JSON JSONB", pa.string()),
        ("BINARY VARBINARY BLOB", pa.binary()),
        ("DATE", pa.date32()),
        ("TIMESTAMP TIMESTAMPNTZ DATETIME", pa.timestamp("us")),
        ("TIMESTAMPTZ TIMESTAMPLTZ", pa.timestamp("us", "UTC")),
    )
    for name in names.split()
}
_SERIALS = ("SMALLSERIAL", "SERIAL", "BIGSERIAL")
_COMPUTED = (
    exp.AutoIncrementColumnConstraint,
    exp.ComputedColumnConstraint,
    exp.GeneratedAsIdentityColumnConstraint,
)


@dataclass(frozen=True, slots=True)
class TableDefinition:
    name: str
    schema: pa.Schema
    key: tuple[str, ...] = ()
    partitioned_by: tuple[str, ...] = ()
    defaults: Mapping[str, pa.Scalar | None] = field(default_factory=dict)
    """By column, an Arrow scalar, or None where only a database could work the value out."""


def read_table(text: str) -> TableDefinition:
    """One CREATE TABLE statement. Names that are not quoted become lower case."""
    create = _parse(text)
    if not isinstance(create.this, exp.Schema) or create.expression:
        hint = "list the table's columns, and fill it with INSERT ... SELECT"
        raise StatementError("this CREATE TABLE does not list its columns", hint=hint)
    if create.find(exp.LocationProperty):
        hint = "leave LOCATION out, and put the rows in the fixture as <table>.parquet"
        raise StatementError("a fixture's table cannot have a LOCATION", hint=hint)
    if untyped := next((e for e in create.this.expressions if isinstance(e, exp.Identifier)), None):
        raise StatementError(f"the column `{untyped.name}` has no type")

    partitions = create.find(exp.PartitionedByProperty)
    parts = partitions.this.expressions if partitions else []
    columns = [e for e in (*create.this.expressions, *parts) if isinstance(e, exp.ColumnDef)]
    key = [_name(c) for c in columns if c.find(exp.PrimaryKeyColumnConstraint)]
    key += [_name(part) for found in create.find_all(exp.PrimaryKey) for part in found.expressions]
    fields = [_field(column, key) for column in columns]

    names = [field.name for field in fields]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise StatementError(f"the column `{repeated}` is given twice")
    # PostgreSQL's PARTITION BY RANGE, LIST and HASH have no counterpart in files.
    partitioned_by = [] if partitions and isinstance(partitions.this, exp.Func) else parts
    for part in (*key, *map(_name, partitioned_by)):
        if part not in names:
            raise StatementError(f"the table has no column `{part}`")
    return TableDefinition(
        _name(create.this.this.this),
        pa.schema(fields),
        tuple(key),
        tuple(map(_name, partitioned_by)),
        {f.name: _default(c, f) for c, f in zip(columns, fields, strict=True) if _has_default(c)},
    )


def _parse(text: str) -> exp.Create:
    errors = []
    # PostgreSQL's parser would give up on these with a warning in the log.
    only_spark = re.search(r"(?i)\)\s*(USING|PARTITIONED)\s", text)
    for dialect in _DIALECTS[1:] if only_spark else _DIALECTS:
        try:
            tree = sqlglot.parse_one(text, dialect=dialect)
        except SqlglotError as error:
            errors.append(error)
            continue
        if isinstance(tree, exp.Create):
            return tree
    if errors and isinstance(errors[0], ParseError) and errors[0].errors:
        first = errors[0].errors[0]
        cause = f"cannot read this CREATE TABLE at `{first['highlight']}`"
        raise StatementError(cause, line=first["line"])
    raise StatementError("cannot read this CREATE TABLE")


def _name(node: exp.Expression) -> str:
    identifier = node.find(exp.Identifier)
    if identifier is None:
        return str(node.name)
    return str(identifier.name if identifier.quoted else identifier.name.lower())


def _field(column: exp.ColumnDef, key: list[str]) -> pa.Field:
    name = _name(column)
    if column.kind is None:
        raise StatementError(f"the column `{name}` has no type")
    not_null = column.find(exp.NotNullColumnConstraint)
    required = name in key or bool(not_null and not not_null.args.get("allow_null"))
    return pa.field(name, _type(column.kind, name), nullable=not required)


def _type(kind: exp.DataType, column: str) -> pa.DataType:
    name = kind.this.name
    if name == "DECIMAL":
        digits = [int(parameter.name) for parameter in kind.expressions] or [38, 10]
        if digits[0] <= 38:
            return pa.decimal128(*digits)
    elif name == "ARRAY" and kind.expressions:
        return pa.list_(_type(kind.expressions[0], column))
    elif name == "STRUCT":
        return pa.struct([_field(member, []) for member in kind.expressions])
    elif name in _TYPES:
        return _TYPES[name]
    elif kind.sql().upper() == "STRING":
        return pa.string()
    raise StatementError(f"the column `{column}` has the type {kind.sql()}, which is not supported")


def _has_default(column: exp.ColumnDef) -> bool:
    return (column.kind is not None and column.kind.this.name in _SERIALS) or bool(
        column.find(exp.DefaultColumnConstraint, *_COMPUTED)
    )


def _default(column: exp.ColumnDef, field: pa.Field) -> pa.Scalar | None:
    default = column.find(exp.DefaultColumnConstraint)
    value = default.this.unnest() if default else None
    value = value.this if isinstance(value, exp.Cast) else value
    if isinstance(value, exp.Null):
        return pa.scalar(None, field.type)
    if value is None or not (isinstance(value, exp.Literal | exp.Boolean) or value.is_number):
        return None
    try:
        return pa.scalar(value.name if value.is_string else value.sql()).cast(field.type)
    except pa.ArrowException:
        raise StatementError(f"the default of `{field.name}` does not fit its type") from None
