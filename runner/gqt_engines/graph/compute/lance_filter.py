"""Conjuncts as a filter in Lance's SQL.

Every constant is written at its comparison type. Left to its own coercion, Lance would compare
some numbers in another type than GQ does, and keep other rows.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from gqt_engines.graph.compute.arrays import Array
from gqt_engines.graph.compute.evaluate import constant
from gqt_engines.graph.language.expr import Expr
from gqt_engines.graph.language.types import EXACT
from gqt_engines.graph.language.values import Values, date_text, datetime_text
from gqt_engines.lance import Quote, quote_column, quote_string

_NULL = "CAST(NULL AS BOOLEAN)"
_CASTS = {"I64": "BIGINT", "U64": "BIGINT UNSIGNED", "F64": "DOUBLE", EXACT: "DECIMAL(20, 0)"}
_IDS_AT_ONCE = 8192

DEEPEST = 20
"""Lance's parser gives up on a filter that is nested not much deeper than this."""


def lance_filter(conjuncts: Sequence[Expr], values: Values, quote: Quote = quote_string) -> str:
    return " AND ".join(_sql(conjunct, values, quote) for conjunct in conjuncts)


def needs_recheck(conjunct: Expr) -> bool:
    """Whether Lance may keep a row for which the conjunct is null.

    Its simplifier merges lists as if there were no nulls: it takes
    `NOT (a IN (1, 2) AND a IN (3, 4))` to be true of every row.
    """
    return conjunct.type.nullable and any(part.op in ("and", "or") for part in conjunct.walk())


def id_filters(column: str, ids: Array) -> Iterator[str]:
    """Filters that together select the rows whose `column` is one of `ids`."""
    for start in range(0, len(ids), _IDS_AT_ONCE):
        yield id_filter(column, ids[start : start + _IDS_AT_ONCE])


def id_filter(column: str, ids: Array) -> str:
    listed = ", ".join(map(quote_string, ids.to_pylist()))
    return f"{quote_column(column)} IN ({listed})" if listed else "false"


def _sql(expr: Expr, values: Values, quote: Quote) -> str:
    if expr.constant:
        return _literal(constant(expr, values), expr.type.base, quote)
    if expr.op == "property":
        return quote_column(expr.member)
    if expr.op == "compare":
        return _comparison(expr, values, quote)
    args = [_sql(arg, values, quote) for arg in expr.args]
    match expr.op:
        case "cast":
            # A list cannot be cast. `array_has` widens it to the type of its member.
            return args[0] if expr.type.is_list else f"CAST({args[0]} AS {_CASTS[expr.type.base]})"
        case "not":
            return f"(NOT {args[0]})"
        case "is_null":
            return f"({args[0]} IS {'NOT ' if expr.name else ''}NULL)"
    return "(" + f" {expr.op.upper()} ".join(args) + ")"


def _comparison(expr: Expr, values: Values, quote: Quote) -> str:
    if any(arg.constant and constant(arg, values) is None for arg in expr.args):
        return _NULL
    left, right = expr.args
    second = _sql(right, values, quote)
    if left.type.is_list and left.constant:
        items = [_literal(item, left.type.base, quote) for item in constant(left, values)]
        return f"({second} IN ({', '.join(items)}))" if items else f"({second} IS NULL AND {_NULL})"
    first = _sql(left, values, quote)
    if expr.name in ("contains", "starts_with"):
        return f"{'array_has' if left.type.is_list else expr.name}({first}, {second})"
    return f"({first} {expr.name} {second})"


def _literal(value: Any, base: str, quote: Quote) -> str:
    if value is None:
        return _NULL
    match base:
        case "String":
            return quote(value)
        case "Date":
            return f"date '{date_text(value)}'"
        case "DateTime":
            return f"timestamp(3) '{datetime_text(value).replace('T', ' ')}'"
        case "F32":
            return f"CAST({value!r} AS FLOAT)"
    if base in (EXACT, "U64"):
        return f"CAST('{value}' AS {_CASTS[base]})"
    return repr(value).lower()
