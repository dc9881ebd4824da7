"""CREATE TABLE. What Lance cannot hold to is enforced here, or refused."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

import re
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from gqt import StatementError
from gqt.errors import shorten
from gqt_engines.lance.names import matching
from gqt_engines.lance.syntax import check_clauses, line_of, quoted, text_of, unsupported
from gqt_engines.lance.tables import failing_as, library
from gqt_engines.sql.ddl import read_table

_MAX_LENGTH = b"gqt:max_length"
# Not CHAR, UUID, JSON or SERIAL, which promise padding, checks or values of the database's making.
_TYPES = (
    *("boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal"),
    *("text", "varchar", "varbinary", "date", "datetime", "timestamp", "timestamptz"),
)
_OWN_SCHEMA = "leave it out; a fixture that other engines share can have a schema.lance.sql"


def create_table(tree: exp.Expr, text: str, folder: Path, tables: Mapping[str, Path]) -> None:
    columns = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
    if not columns:
        raise StatementError("this CREATE TABLE does not list its columns")
    check_clauses(tree.this.this, {"this"})
    for column in columns:
        _check_column(column)
    with failing_as(StatementError, "cannot create the table"):
        table = read_table(text)
    if not re.fullmatch(r"\w[\w -]*", table.name):
        hint = "it names a folder: use letters, digits, `_`, `-` and spaces"
        raise StatementError(f"`{table.name}` cannot be the name of a Lance table", hint=hint)
    if existing := matching(table.name, tables):
        if tree.args.get("exists"):
            return
        hint = "a table is made once: by CREATE TABLE, or by a fixture's <table>.lance"
        raise StatementError(f"the table `{existing}` already exists", hint=hint)
    schema = pa.schema(map(_with_length, table.schema, columns))
    with failing_as(StatementError, f"cannot create `{table.name}`"):
        library().write_dataset(schema.empty_table(), folder / f"{table.name}.lance")


def _check_column(column: exp.Expr) -> None:
    if isinstance(column, exp.Identifier):
        raise StatementError(f"the column `{column.name}` has no type", line=line_of(column))
    if not isinstance(column, exp.ColumnDef):
        raise unsupported(f"the constraint {quoted(column)}", column, _OWN_SCHEMA)
    if re.search(r"[`.]", column.name):
        raise unsupported("a dot or a backtick in a column's name", column)
    for constraint in column.constraints:
        if not isinstance(constraint.args.get("kind"), exp.NotNullColumnConstraint):
            raise unsupported(f"{quoted(constraint)} on `{column.name}`", column, _OWN_SCHEMA)
    for kind in column.find_all(exp.DataType):
        if not _is_honoured(kind, in_list=kind is not column.kind):
            raise unsupported(f"the type {text_of(column.kind or kind)} of `{column.name}`", column)


def _is_honoured(kind: exp.Expr, *, in_list: bool) -> bool:
    name = kind.this.name.lower()
    if name == "array":
        return not kind.args.get("values")
    may_have_size = name == "decimal" or (name == "varchar" and not in_list)
    sizes = [re.fullmatch(r"[0-9]{1,9}", size.name) for size in kind.expressions]
    return name in _TYPES and (not sizes or (may_have_size and all(sizes)))


def _with_length(field: pa.Field, column: exp.ColumnDef) -> pa.Field:
    if not (column.kind and column.kind.is_type("varchar") and column.kind.expressions):
        return field
    return field.with_metadata({_MAX_LENGTH: column.kind.expressions[0].name})


def check_lengths(rows: pa.Table, schema: pa.Schema) -> None:
    """Refuse text that is too long for its VARCHAR(n). To Lance, all text is alike."""
    for name in rows.column_names:
        if limit := (schema.field(name).metadata or {}).get(_MAX_LENGTH):
            long = rows[name].filter(pc.greater(pc.utf8_length(rows[name]), int(limit)))
            if len(long):
                shown = shorten(long[0].as_py(), 80)
                raise StatementError(f"'{shown}' is too long for `{name}`, a VARCHAR({int(limit)})")
