"""INSERT, UPDATE and DELETE. Each is one commit."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

from collections.abc import Iterable

import pyarrow as pa
from sqlglot import exp

from gqt import Result, StatementError
from gqt.plan import Node
from gqt_engines.lance.expressions import Scope
from gqt_engines.lance.scan import Scan
from gqt_engines.lance.schema import check_lengths
from gqt_engines.lance.syntax import check_clauses, line_of, quoted, text_of, unsupported
from gqt_engines.lance.tables import failing_as, open_table, quote_string
from gqt_engines.lance.values import as_rows, constant, is_constant, typed_literal


def insert(tree: exp.Expr, scan: Scan) -> Result:
    scope = scan.scope
    if tree.expression is None:
        raise StatementError("INSERT has no VALUES")
    if not isinstance(tree.expression, exp.Values):
        raise unsupported("INSERT ... SELECT", tree.expression, "list the rows after VALUES")
    check_clauses(tree.expression, {"expressions"})
    columns = _targets(tree.this.expressions, scope) or scope.schema.names
    rows = []
    for row in tree.expression.expressions:
        if len(row.expressions) != len(columns):
            cause = f"a row has {len(row.expressions)} values for {len(columns)} columns"
            raise StatementError(cause, line=line_of(row))
        values = (constant(node, scope.params) for node in row.expressions)
        rows.append(dict(zip(columns, values, strict=True)))
    with failing_as(StatementError, f"cannot insert into `{scope.table}`"):
        scan.dataset.insert(as_rows(rows, scope.schema))
    return Result(affected={"rows": len(rows)})


def update(tree: exp.Expr, scan: Scan) -> Result:
    scope = scan.scope
    if not tree.expressions:
        raise StatementError("UPDATE has no SET")
    if odd := next((node for node in tree.expressions if not isinstance(node, exp.EQ)), None):
        raise unsupported(f"{quoted(odd)} after SET", odd, "write <column> = <value>")
    columns = _targets((node.this for node in tree.expressions), scope)
    # Lance moves each changed row to a new fragment, so it reads the whole row.
    source = scan.node(scope.schema.names)
    scan.count_work(source)
    with failing_as(StatementError, f"cannot update `{scope.table}`"):
        values = {
            column: _assigned(node.expression, scope.schema.field(column), scan)
            for column, node in zip(columns, tree.expressions, strict=True)
        }
        count = scan.dataset.update(values, scan.where)["num_rows_updated"]
    root: Node = {
        "node": "Update",
        "exprs": list(map(text_of, tree.expressions)),
        "inputs": [source],
    }
    return Result(scan.plan(root), affected={"rows": count})


def delete(tree: exp.Expr, scan: Scan) -> Result:
    root: Node = {"node": "Delete", "inputs": [scan.node([])]}
    scan.count_work(root["inputs"][0])
    with failing_as(StatementError, f"cannot delete from `{scan.scope.table}`"):
        count = scan.dataset.delete(scan.where or "true")["num_deleted_rows"]
    return Result(scan.plan(root), affected={"rows": count})


def _targets(nodes: Iterable[exp.Expr], scope: Scope) -> list[str]:
    columns: list[str] = []
    for node in nodes:
        if not isinstance(node, exp.Column | exp.Identifier):
            raise unsupported(f"writing to {quoted(node)}", node)
        column = scope.column(node)
        if column in columns:
            raise StatementError(f"the column `{column}` is given twice", line=line_of(node))
        columns.append(column)
    return columns


def _assigned(node: exp.Expr, field: pa.Field, scan: Scan) -> str:
    """The new value in Lance's SQL. It is checked here, since Lance would cut 1.5 to 1."""
    if is_constant(node):
        value = Scope.as_value(constant(node, scan.scope.params), field)
        return typed_literal(value, quote_string)
    sql = scan.scope.render(node)
    # On a handle of its own, so that the check is not counted as the statement's I/O.
    rows = open_table(scan.path).to_table(columns={field.name: sql}, filter=scan.where)
    if pa.types.is_integer(field.type) or pa.types.is_string(field.type):
        check_lengths(rows.cast(pa.schema([field.with_nullable(True)])), scan.scope.schema)
    return sql
