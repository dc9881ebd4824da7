"""SELECT from one table, with a filter, an order, a limit or a count."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from gqt import Column, Result, StatementError
from gqt.plan import Node, as_node
from gqt_engines.common.arrow import shape_of
from gqt_engines.lance.expressions import Scope
from gqt_engines.lance.scan import Scan
from gqt_engines.lance.syntax import check_clauses, line_of, quoted, text_of, unsupported
from gqt_engines.lance.tables import failing_as
from gqt_engines.lance.values import constant

_MAX_ROWS = 2**62


@dataclass(frozen=True, slots=True)
class _Output:
    name: str
    column: str | None
    """None in `count(*)`."""
    counts: bool = False


@dataclass(frozen=True, slots=True)
class _Key:
    column: str
    descending: bool
    nulls_first: bool

    def text(self, binding: str) -> str:
        nulls = " nulls first" if self.nulls_first else " nulls last"
        unusual = self.nulls_first != self.descending
        return f"{binding}.{self.column}{' desc' * self.descending}{nulls * unusual}"


def select(tree: exp.Expr, scan: Scan) -> Result:
    scope = scan.scope
    outputs = [output for node in tree.expressions for output in _outputs(node, scope)]
    if not outputs:
        raise StatementError("SELECT names no column")
    counting = any(output.counts for output in outputs)
    order = tree.args["order"].expressions if tree.args.get("order") else []
    if counting and (order or not all(output.counts for output in outputs)):
        raise unsupported("a count together with columns or with ORDER BY")
    keys = [_key(node, outputs, scope) for node in order]
    limit, offset = _row_count(tree, "limit", scope), _row_count(tree, "offset", scope) or 0

    columns = [out.column for out in outputs if out.column] + [key.column for key in keys]
    from_manifest = not columns and scan.where is None
    root = scan.count_node() if from_manifest else scan.node(columns)
    end = None if limit is None else offset + limit
    if not from_manifest:
        scan.count_work(root, None if counting or keys else end)
    root = _above_scan(root, outputs, keys, limit, offset)

    rows = None
    if scan.statement.execute or scan.statement.measure:
        with failing_as(StatementError, f"cannot read `{scope.table}`"):
            if from_manifest:
                rows = [(scan.dataset.count_rows(),) * len(outputs)][offset:end]
            elif counting:
                rows = [_counts(scan.read(), outputs)][offset:end]
            elif keys:
                rows = _cells(_sorted(scan.read(), keys)[offset:end], outputs)
            else:
                rows = _cells(scan.read(limit=limit, offset=offset or None), outputs)
    shapes = [
        Column(out.name, "I64" if out.counts else shape_of(scope.schema.field(out.column).type))
        for out in outputs
    ]
    return Result(scan.plan(root), shapes, rows)


def _outputs(node: exp.Expr, scope: Scope) -> list[_Output]:
    value = node.this if isinstance(node, exp.Alias) else node
    alias = node.alias if isinstance(node, exp.Alias) else None
    if isinstance(value, exp.Star | exp.Column) and value.is_star and not alias:
        if isinstance(value, exp.Column):
            scope.check_qualifier(value)
        check_clauses(value.find(exp.Star) or value, set())
        return [_Output(name, name) for name in scope.schema.names]
    if isinstance(value, exp.Column):
        return [_Output(alias or scope.column(value), scope.column(value))]
    if isinstance(value, exp.Count) and not value.expressions:
        name = alias or text_of(value)
        if text_of(value) in ("count(*)", "count(1)"):
            return [_Output(name, None, counts=True)]
        if isinstance(value.this, exp.Column):
            return [_Output(name, scope.column(value.this), counts=True)]
    hint = "select columns, `*`, `count(*)` or `count(<column>)`"
    raise unsupported(f"{quoted(value)} in a SELECT list", value, hint)


def _key(ordered: exp.Expr, outputs: Sequence[_Output], scope: Scope) -> _Key:
    check_clauses(ordered, {"this", "desc", "nulls_first"})
    node = ordered.this
    if node.is_int:
        if not 1 <= node.to_py() <= len(outputs):
            cause = f"ORDER BY {text_of(node)} is not a position in the SELECT list"
            raise StatementError(cause, line=line_of(node))
        column = outputs[node.to_py() - 1].column
    elif isinstance(node, exp.Column):
        # A bare name is that of an output before it is that of a column.
        named = (out.column for out in outputs if out.name.casefold() == node.name.casefold())
        column = (None if node.table else next(named, None)) or scope.column(node)
    else:
        raise unsupported(f"{quoted(node)} in ORDER BY", node, "order by columns")
    assert column is not None
    return _Key(column, bool(ordered.args.get("desc")), bool(ordered.args.get("nulls_first")))


def _row_count(tree: exp.Expr, clause: str, scope: Scope) -> int | None:
    node = tree.args.get(clause)
    if node is None:
        return None
    if isinstance(node, exp.Fetch):
        raise unsupported("FETCH", node, "write LIMIT")
    check_clauses(node, {"expression"})
    count = constant(node.expression, scope.params)
    if type(count) is not int or count < 0:
        cause = f"{clause.upper()} takes a whole number that is not negative, not `{count}`"
        raise StatementError(cause, line=line_of(node))
    return min(count, _MAX_ROWS)


def _above_scan(
    root: Node, outputs: Sequence[_Output], keys: Sequence[_Key], limit: int | None, offset: int
) -> Node:
    binding = root["binding"] or ""
    exprs = [f"{binding}.{out.column}" if out.column else "*" for out in outputs]
    if keys:
        fetch = None if limit is None else offset + limit
        texts = [key.text(binding) for key in keys]
        root = {"node": "Sort", "keys": texts, "fetch": fetch, "inputs": [root]}
    if not outputs[0].counts:
        root = {"node": "Projection", "exprs": exprs, "inputs": [root]}
    elif root["node"] == "Scan":
        root = {"node": "Aggregate", "exprs": [f"count({e})" for e in exprs], "inputs": [root]}
    if limit is not None or offset:
        skipped = {"offset": offset} if offset else {}
        root = as_node({"node": "Page", "rows": limit, **skipped, "inputs": [root]})
    return root


def _sorted(rows: pa.Table, keys: Sequence[_Key]) -> pa.Table:
    """A stable sort. Lance's own leaves ties in an order that depends on its batches."""
    parts = []
    for key in keys:
        values, direction = rows[key.column], "descending" if key.descending else "ascending"
        parts.append((pc.is_null(values), "descending" if key.nulls_first else "ascending"))
        if pa.types.is_floating(values.type):
            # In a Lance filter NaN is the greatest number; Arrow would put it last both ways.
            parts.append((pc.is_nan(values), direction))
        parts.append((values, direction))
    table = pa.table({str(place): values for place, (values, _) in enumerate(parts)})
    order = [(str(place), direction) for place, (_, direction) in enumerate(parts)]
    return rows.take(pc.sort_indices(table, order))


def _cells(rows: pa.Table, outputs: Sequence[_Output]) -> list[tuple[object, ...]]:
    return list(zip(*(rows[output.column].to_pylist() for output in outputs), strict=True))


def _counts(rows: pa.Table, outputs: Sequence[_Output]) -> tuple[int, ...]:
    return tuple(len(rows) - (rows[out.column].null_count if out.column else 0) for out in outputs)
