"""A statement's expressions, checked against its table and respelled in Lance's SQL."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp

from gqt import StatementError
from gqt.errors import suggest
from gqt_engines.lance.access import Quote
from gqt_engines.lance.names import find
from gqt_engines.lance.syntax import check_clauses, line_of, quoted, unsupported
from gqt_engines.lance.tables import quote_column, quote_string
from gqt_engines.lance.values import (
    as_rows,
    constant,
    is_constant,
    literal,
    time_type,
    typed_literal,
)

_COMPARISONS = {
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_OPERATORS = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.DPipe: "||",
    exp.Like: "LIKE",
    exp.ILike: "ILIKE",
    exp.Is: "IS",
}
_FUNCTIONS = {
    exp.Abs: "abs",
    exp.ArrayContains: "array_has",
    exp.Coalesce: "coalesce",
    exp.Contains: "contains",
    exp.EndsWith: "ends_with",
    exp.Length: "length",
    exp.Lower: "lower",
    exp.StartsWith: "starts_with",
    exp.Upper: "upper",
}
# Lance refuses about 50 nested parentheses, and a long enough chain overflows its stack.
_MAX_DEPTH = 40
_MAX_CONDITIONS = 500
_NULL = "CAST(NULL AS BOOLEAN)"


@dataclass(frozen=True, slots=True)
class Scope:
    """What the names in a statement can mean."""

    table: str
    binding: str
    schema: pa.Schema
    params: Mapping[str, object]

    def column(self, node: exp.Expr) -> str:
        """The table's own spelling of a column or a bare name."""
        if isinstance(node, exp.Column):
            self.check_qualifier(node)
        return find(node.name, self.schema.names, f"`{self.table}` has no column", line_of(node))

    def check_qualifier(self, column: exp.Column) -> None:
        check_clauses(column, {"this", "table"})
        if column.table and column.table.casefold() != self.binding.casefold():
            cause = f"the statement has no table `{column.table}`"
            raise StatementError(cause, line=line_of(column), hint=f"use `{self.binding}`")

    def reads(self, node: exp.Expr) -> list[str]:
        return list(dict.fromkeys(map(self.column, node.find_all(exp.Column, bfs=False))))

    def render(self, node: exp.Expr, quote: Quote = quote_string) -> str:
        """The expression in Lance's SQL, with its parameters as literals."""
        if sum(1 for _ in node.find_all(exp.Connector)) >= _MAX_CONDITIONS:
            hint = "a list of values fits in one IN (...)"
            raise unsupported(f"more than {_MAX_CONDITIONS} conditions", node, hint)
        return self._render(node, quote, 0)

    def _render(self, node: exp.Expr, quote: Quote, depth: int) -> str:
        if depth > _MAX_DEPTH:
            raise unsupported(f"an expression more than {_MAX_DEPTH} operators deep", node)
        node = _bare(node)
        if isinstance(node, exp.Column) and not node.is_star:
            return quote_column(self.column(node))
        if is_constant(node):
            value, kind = constant(node, self.params), time_type(node)
            if kind and isinstance(value, str):
                return f"{kind} {quote_string(value)}"
            if kind and value is not None:
                raise unsupported(quoted(node), node)
            return literal(value, quote)
        # Lance works these out while planning, and must get the same answer for a twin filter.
        if isinstance(node, exp.Predicate | exp.Length):
            quote = quote if node.find(exp.Column) else quote_string
        text = self._operation(node, quote, depth + 1)
        return f"(NOT ({text}))" if node.args.get("negate") else f"({text})"

    def _operation(self, node: exp.Expr, quote: Quote, depth: int) -> str:
        def each(*nodes: exp.Expr) -> list[str]:
            return [self._render(part, quote, depth) for part in nodes]

        kind = type(node)
        if kind in (exp.And, exp.Or):
            return f" {node.key.upper()} ".join(each(*chain(node, kind)))
        if kind in (exp.Not, exp.Neg):
            return ("NOT " if kind is exp.Not else "- ") + each(node.this)[0]
        if kind in _OPERATORS:
            return f" {_OPERATORS[kind]} ".join(each(node.this, node.expression))
        if kind in _COMPARISONS:
            sides = self._compared([node.this, node.expression], quote, depth)
            return f" {_COMPARISONS[kind]} ".join(sides)
        if kind is exp.Between:
            check_clauses(node, {"this", "low", "high"})
            operands = [node.this, node.args["low"], node.args["high"]]
            return "{} BETWEEN {} AND {}".format(*self._compared(operands, quote, depth))
        if kind is exp.In:
            check_clauses(node, {"this", "expressions"})
            left, *items = self._compared([node.this, *node.expressions], quote, depth)
            test = f"{left} IN ({', '.join(items)})"
            return f"({test}) AND ({left} IS NOT NULL OR {_NULL})" if _may_merge(node) else test
        if kind in _FUNCTIONS:
            return f"{_FUNCTIONS[kind]}({', '.join(each(*node.iter_expressions()))})"
        if kind is exp.Anonymous:
            hint = suggest(node.name, _FUNCTIONS.values())
            raise unsupported(f"the function `{node.name}`", node, hint)
        raise unsupported("a subquery" if node.find(exp.Select) else quoted(node), node)

    def _compared(self, operands: Sequence[exp.Expr], quote: Quote, depth: int) -> list[str]:
        """The operands, where a string that meets a date, a time or a blob is one too."""
        operands = [_bare(node) for node in operands]
        column = next((node for node in operands if isinstance(node, exp.Column)), None)
        field = self.schema.field(self.column(column)) if column else None
        typed = field and (pa.types.is_temporal(field.type) or pa.types.is_binary(field.type))

        def render(node: exp.Expr) -> str:
            if typed and is_constant(node) and not time_type(node):
                value = constant(node, self.params)
                if isinstance(value, str):
                    return typed_literal(self.as_value(value, field), quote)
            return self._render(node, quote, depth)

        return [render(node) for node in operands]

    @staticmethod
    def as_value(value: object, field: pa.Field) -> pa.Scalar:
        """A constant as an Arrow scalar that fits the column."""
        return as_rows([{field.name: value}], pa.schema([field]))[field.name][0]


def _may_merge(membership: exp.Expr) -> bool:
    """Whether to keep this IN apart from another on the same value.

    Lance merges their lists as if there were no nulls, which shows once either is negated: it takes
    `a NOT IN (1) OR a NOT IN (2)` to be true of every row.
    """
    whole = membership.find_ancestor(exp.Where) or membership.root()
    alike = [one for one in whole.find_all(exp.In) if _bare(one.this) == _bare(membership.this)]
    return len(alike) > 1 and any(
        one.args.get("negate") or one.find_ancestor(exp.Not) for one in alike
    )


def _bare(node: exp.Expr) -> exp.Expr:
    return node.unnest() if isinstance(node, exp.Paren) else node


def chain(node: exp.Expr, kind: type[exp.Expr]) -> list[exp.Expr]:
    """The operands that AND, or OR, joins, left to right and without their parentheses."""
    operands, stack = [], [node]
    while stack:
        part = _bare(stack.pop())
        if isinstance(part, kind):
            stack += [part.expression, part.this]
        else:
            operands.append(part)
    return operands
