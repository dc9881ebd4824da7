"""Expressions in a plan's document."""

from collections.abc import Iterable
from typing import Any

from gqt.plan import Predicate
from gqt_engines.graph.language.checked import Item, Key
from gqt_engines.graph.language.expr import ID, SEARCHES, Expr
from gqt_engines.graph.language.types import INTEGER_RANGES
from gqt_engines.graph.planner.passes.projection_pushdown import reads_of

Json = dict[str, Any]


def test_text(conjunct: Expr) -> str:
    return f"{conjunct} = true" if conjunct.op in SEARCHES else str(conjunct)


def predicate(conjunct: Expr) -> Predicate:
    reads = dict.fromkeys(reads_of(conjunct))
    return {
        "kind": "gq",
        "reads": [{"binding": binding, "property": column or None} for binding, column in reads],
        "text": test_text(conjunct),
    }


def read_names(exprs: Iterable[Expr]) -> list[str]:
    reads = dict.fromkeys(read for expr in exprs for read in reads_of(expr))
    return [f"{binding}.{column}" if column else binding for binding, column in reads]


def typed(expr: Expr) -> Json:
    args = [typed(arg) for arg in expr.args]
    return {"op": expr.op, "gq": str(expr), "type": expr.type.declared, "args": args}


def all_typed(exprs: Iterable[Expr]) -> list[Json]:
    return [typed(expr) for expr in exprs]


def key_text(key: Key) -> str:
    return f"{key.expr} {'desc' if key.descending else 'asc'}"


def tiebreak_texts(identities: Iterable[Expr]) -> list[str]:
    return [f"${expr.name}.@id" if expr.member == ID else str(expr) for expr in identities]


def column_text(item: Item) -> str:
    return f"{item.column}: {item.expr.type.declared}"


def aggregate_entry(expr: Expr) -> Json:
    argument = expr.args[0].type
    exact = expr.name == "sum" and argument.base in INTEGER_RANGES
    adding = "exact_integer" if exact else "float64"
    accumulator = {"count": "count", "min": "extremum", "max": "extremum"}.get(expr.name, adding)
    return {
        "func": expr.name,
        "input": argument.declared,
        "result": expr.type.declared,
        "accumulator": accumulator,
        "overflow": "round_to_nearest" if accumulator == adding else "error",
    }
