"""Checks a whole read or write against the schema, stopping at the first mistake."""

from collections.abc import Sequence
from dataclasses import replace

from gqt import StatementError
from gqt.errors import suggest
from gqt_engines.graph.language import syntax
from gqt_engines.graph.language.check_constant import check_constant, check_fit
from gqt_engines.graph.language.check_expr import CALLS, Scope, member_of, refuse_blob
from gqt_engines.graph.language.check_pattern import check_pattern
from gqt_engines.graph.language.checked import Item, Key, Read, Write
from gqt_engines.graph.language.errors import parse_error, type_error
from gqt_engines.graph.language.expr import DST, RANKS, SCORES, SEARCHES, SRC, TESTS, Expr
from gqt_engines.graph.language.schema import Entity, Schema
from gqt_engines.graph.language.types import STRING, Type
from gqt_engines.graph.language.values import NOW

_ENDS = {"from": SRC, "to": DST}
_RANKINGS = (*RANKS, "rrf")


def check_params(query: syntax.Query) -> dict[str, Type]:
    params: dict[str, Type] = {}
    for name, kind in query.params:
        if name.startswith("__"):
            code = 47 if name == NOW else 49
            raise type_error(code, f"parameter name `${name}` is reserved", query.line)
        if name in params:
            raise parse_error(f"duplicate parameter `${name}`", query.line)
        params[name] = kind
    return params


def check_read(read: syntax.Read, params: dict[str, Type], schema: Schema) -> Read:
    scope = Scope(params)
    pattern = check_pattern(read.clauses, schema, scope)
    leading = read.keys[0][0] if read.keys else None
    ranked = leading if leading and leading.op in _RANKINGS else None
    items: list[Item] = []
    for expr, alias in read.items:
        items.append(_item(expr, alias, items, ranked, scope))
    ranking = scope.check(ranked) if ranked else None
    written = read.keys[1:] if ranking else read.keys
    keys = [Key(_key(expr, items, scope), descending) for expr, descending in written]
    if ranking:
        _check_ranking(ranking, read)
    checked = Read(pattern, tuple(items), ranking, tuple(keys) if read.keys else None, read.limit)
    if checked.aggregates:
        _check_grouping(items, keys)
    return checked


def _item(
    expr: Expr, alias: str | None, earlier: Sequence[Item], ranking: Expr | None, scope: Scope
) -> Item:
    _check_returnable(expr, earlier, ranking)
    checked = scope.check(expr)
    for part in checked.walk():
        refuse_blob(part.type, f"${part.name}", part.line)
    column = alias or _column_name(expr)
    if any(item.column == column for item in earlier):
        cause = f"result column `{column}` is produced by more than one projection"
        raise type_error(25, cause, expr.line, "name one of them with `as`")
    return Item(checked, column)


def _check_returnable(expr: Expr, earlier: Sequence[Item], ranking: Expr | None) -> None:
    line = expr.line
    nodes = [item.column for item in earlier if item.expr.type.is_node]
    for part in expr.walk():
        if part.op == "aggregate":
            argument = part.args[0]
            if argument.op == "alias" and argument.name in nodes and part.name != "count":
                cause = f"{part.name} cannot take node projection `{argument}` bare"
                raise type_error(8, cause, line)
            if argument.op in _RANKINGS:
                cause = f"`{argument.op}` under `{part.name}` in `return` is not a score of a row"
                raise type_error(32, cause, line)
        if part.op in (*SEARCHES, "alias", "rrf"):
            code = {"alias": 36, "rrf": 37}.get(part.op, 35)
            what = f"`{part.name}`, an alias," if part.op == "alias" else f"`{part.op}`"
            raise type_error(code, f"{what} cannot be projected in `return`", line)
        if part.op in RANKS and part != ranking:
            cause = f"`{part.op}` in `return` must repeat the retrieval that is the first order key"
            raise type_error(33, cause, line)


def _column_name(expr: Expr) -> str:
    if expr.op in TESTS:
        cause = "a comparison in return needs an alias"
        raise type_error(43, cause, expr.line, f"write `{expr} as name`")
    if expr.op == "aggregate":
        return _column_name(expr.args[0])
    if expr.op in RANKS:
        return f"{expr.args[0].name}.{SCORES[expr.op]}"
    return expr.column if expr.op == "property" else expr.name or "literal"


def _key(expr: Expr, items: Sequence[Item], scope: Scope) -> Expr:
    if expr.op == "property":
        return scope.check(expr)
    if expr.op == "alias":
        item = next((item for item in items if item.column == expr.name), None)
    else:
        checked = scope.check(expr)
        if expr.op in _RANKINGS:
            raise type_error(42, f"`{expr.op}` is legal only as the first order key", expr.line)
        item = next((item for item in items if item.expr == checked), None)
    if item is None:
        cause = f"order key `{expr}` does not appear in return"
        raise type_error(42, f"{cause}; add it to return or order by its alias", expr.line)
    return Expr("alias", name=item.column, type=item.expr.type, line=expr.line)


def _check_ranking(ranking: Expr, read: syntax.Read) -> None:
    if read.limit is None and ranking.op != "bm25":
        code = 21 if ranking.op == "rrf" else 17
        raise type_error(code, f"{ranking.op} ordering requires a limit clause", ranking.line)
    if ranking.op == "nearest" and any(expr.op == "alias" for expr, _ in read.keys):
        cause = "alias-based ordering is not supported together with nearest"
        raise type_error(18, cause, ranking.line)


def _check_grouping(items: Sequence[Item], keys: Sequence[Key]) -> None:
    groups = [item.expr for item in items if item.expr.op != "aggregate"]
    for expr in groups:
        if expr.op not in ("property", "variable", "param") or expr.name == NOW:
            cause = (
                "non-aggregate expressions in an aggregate query must be properties or variables"
            )
            raise type_error(9, cause, expr.line)
    whole = [expr.name for expr in groups if expr.op == "variable"]
    for expr in (key.expr for key in keys):
        if expr.op == "property" and expr not in groups and expr.name not in whole:
            cause = f"order key `{expr}` does not appear in return, so a group has no one value"
            raise type_error(42, cause, expr.line)


def check_writes(
    writes: Sequence[syntax.Write], params: dict[str, Type], schema: Schema
) -> list[Write]:
    checked = [_write(write, params, schema) for write in writes]
    if len({write.verb == "delete" for write in writes}) > 1:
        cause = "the mutation mixes inserts/updates and deletes"
        raise StatementError(cause, line=writes[0].line, hint="split it into two steps")
    return checked


def _write(write: syntax.Write, params: dict[str, Type], schema: Schema) -> Write:
    entity = schema.nodes.get(write.type) or schema.edges.get(write.type)
    if entity is None:
        hint = suggest(write.type, [*schema.nodes, *schema.edges])
        raise type_error(10, f"unknown node/edge type `{write.type}`", write.line, hint)
    if write.verb == "update" and entity.ends:
        cause = f"update mutation for edge type `{entity.name}` is not supported"
        raise type_error(16, cause, write.line, "delete the edge and insert it again")
    scope = Scope(params, {"": entity})
    assignments = _assignments(write.pairs, entity, scope)
    if write.verb == "insert":
        _check_complete(assignments, entity, write.line)
    where = _where(write.where, entity, scope) if write.where else None
    if write.verb == "update" and (keyed := [name for name in entity.key if name in assignments]):
        cause = f"cannot update @key property '{keyed[0]}'"
        raise StatementError(cause, line=write.line, hint="delete the node and insert it again")
    return Write(write.verb, entity, assignments, where, write.line)


def _assignments(pairs: Sequence[syntax.Pair], entity: Entity, scope: Scope) -> dict[str, Expr]:
    assignments = {}
    for pair in pairs:
        if entity.ends and pair.name in _ENDS:
            column, kind = _ENDS[pair.name], STRING
        else:
            column, kind = member_of(entity, pair.name, 11, pair.line)
        if column in assignments:
            raise type_error(13, f"duplicate assignment for property `{pair.name}`", pair.line)
        assignments[column] = check_constant(pair.value, scope, "an assignment value", 14)
        check_fit(assignments[column], pair.name, kind)
    return assignments


def _check_complete(assignments: dict[str, Expr], entity: Entity, line: int) -> None:
    must = f"insert for `{entity.name}` must provide"
    for name, column in _ENDS.items() if entity.ends else ():
        if column not in assignments:
            raise type_error(12, f"{must} required endpoint `{name}`", line)
    for name, kind in entity.properties.items():
        if not kind.nullable and name not in assignments:
            raise type_error(12, f"{must} non-nullable property `{name}`", line)


def _where(expr: Expr, entity: Entity, scope: Scope) -> Expr:
    condition = _with_properties(expr, entity, scope)
    for part in condition.walk():
        if part.op == "compare" and part.name == "=" and part.args[0].op == "property":
            target, value = map(scope.check, part.args)
            if value.constant and target.type.scalar:
                check_fit(value, part.args[0].member, target.type)
    return Expr("and", tuple(scope.condition(condition)))


def _with_properties(expr: Expr, entity: Entity, scope: Scope) -> Expr:
    """A `where` with each bare name as a property of the variable with no name."""
    line = expr.line
    if expr.op in CALLS:
        raise type_error(44, f"`{expr.name or expr.op}` cannot appear in a mutation where", line)
    if expr.op == "property" or (expr.op == "variable" and expr.name not in scope.params):
        cause = f"mutation variable `${expr.name}` must be a declared query parameter"
        raise type_error(14, cause, line, "write a property by its bare name")
    if isinstance(expr.value, bool) and str(expr) in entity.properties:
        cause = f"`{expr}` is a Boolean literal here, not the property `{entity.name}.{expr}`"
        raise type_error(46, cause, line)
    if expr.op == "alias":
        if expr.name == "@type":
            raise type_error(11, f"a mutation of `{entity.name}` has no meta-field `@type`", line)
        ends = {"from": "@src", "to": "@dst"} if entity.ends else {}
        return Expr("property", member=ends.get(expr.name, expr.name), line=line)
    return replace(expr, args=tuple(_with_properties(arg, entity, scope) for arg in expr.args))
