"""Constants: from a statement or its parameters, into a column's type, and out as Lance's SQL."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from sqlglot import exp

from gqt import GqtError, Location, Record, StatementError
from gqt.errors import shorten
from gqt_engines.common.arrow import record_tables
from gqt_engines.lance.access import Quote
from gqt_engines.lance.schema import check_lengths
from gqt_engines.lance.syntax import line_of, quoted, unsupported

_TIME_TYPES = {"DATE": "date", "TIMESTAMP": "timestamp", "TIMESTAMPTZ": "timestamp"}
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def is_constant(node: exp.Expr) -> bool:
    if isinstance(node, exp.Paren) or time_type(node):
        return is_constant(node.this)
    if isinstance(node, exp.Array):
        return all(map(is_constant, node.expressions))
    kinds = exp.Literal | exp.Boolean | exp.Null | exp.Placeholder
    return isinstance(node, kinds) or bool(node.is_number)


def time_type(node: exp.Expr) -> str | None:
    """Lance's name for the type of `DATE '...'`, `TIMESTAMP '...'` or a cast to either."""
    return _TIME_TYPES.get(node.to.this.name) if type(node) is exp.Cast else None


def constant(node: exp.Expr, params: Mapping[str, object]) -> object:
    """The value of a literal or a parameter. A number written with a point is a Decimal."""
    if not is_constant(node):
        raise unsupported(f"{quoted(node)} here", node, "give a literal or a parameter")
    if isinstance(node, exp.Paren | exp.Cast):
        return constant(node.this, params)
    if isinstance(node, exp.Array):
        return [constant(item, params) for item in node.expressions]
    if isinstance(node, exp.Placeholder):
        if node.name not in params:
            raise unsupported("this kind of parameter", hint="write a parameter as :name")
        return params[node.name]
    try:
        return node.to_py()
    except (ValueError, ArithmeticError):
        raise StatementError(f"{quoted(node)} is not a number", line=line_of(node)) from None


def as_rows(rows: Sequence[Mapping[str, object]], schema: pa.Schema) -> pa.Table:
    """Constants by column as an Arrow table, converted and checked as a fixture's rows are."""
    nowhere = Location(Path())
    records = [
        Record(
            "", {name: _as_json(value, schema.field(name)) for name, value in row.items()}, nowhere
        )
        for row in rows
    ]
    try:
        [converted] = record_tables([records], {"": schema})
    except GqtError as error:
        raise StatementError(error.cause, hint=error.hint) from None
    table = pa.table(converted.columns, schema)
    check_lengths(table, schema)
    return table


def _as_json(value: object, field: pa.Field) -> object:
    if isinstance(value, list) and pa.types.is_nested(field.type):
        return [_as_json(item, field.with_type(field.type.field(0).type)) for item in value]
    # A seed may give a date as a number of days, or text as an object. SQL may not.
    wants_text = pa.types.is_string(field.type) or pa.types.is_temporal(field.type)
    if wants_text and not isinstance(value, str | None):
        cause = f"{shorten(str(value), 80)} does not fit the column `{field.name}` ({field.type})"
        raise StatementError(cause, hint="write it as a string")
    if isinstance(value, Decimal) and not pa.types.is_decimal(field.type):
        return float(value)
    return value


def literal(value: object, quote: Quote) -> str:
    """A value that has no column to take its type from."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, int) or (isinstance(value, float | Decimal) and math.isfinite(value)):
        return str(value)
    raise unsupported(f"the value {shorten(str(value), 80)} in an expression")


def typed_literal(scalar: pa.Scalar, quote: Quote) -> str:
    """An Arrow scalar, with its type: Lance reads no plain string as a date."""
    kind = scalar.type
    if not scalar.is_valid:
        return "NULL"
    if pa.types.is_date(kind):
        return f"date '{scalar.cast(pa.string())}'"
    if pa.types.is_timestamp(kind):
        return f"timestamp({_DIGITS[kind.unit]}) '{scalar.cast(pa.string())}'"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision}, {kind.scale}) '{scalar.as_py():f}'"
    if pa.types.is_binary(kind):
        return f"x'{scalar.as_py().hex()}'"
    if isinstance(scalar, pa.ListScalar):
        return f"[{', '.join(typed_literal(item, quote) for item in scalar.values)}]"
    return literal(scalar.as_py(), quote)
