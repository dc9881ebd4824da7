"""What a statement's text asks of each table that it reads.

SQLite's plans show no condition, and neither its nor PostgreSQL's show the size of a limit.
"""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from gqt.engine import Catalog
from gqt.plan import PlannedSql
from gqt.reads._conditions import Condition, conjuncts_of, equal_columns, unqualified
from gqt.reads._sql_text import parse_ending, parse_sql, parse_statement

_ROWID = ("rowid", "oid", "_rowid_")
_NOT_DIRECT = ("group", "having", "distinct", "joins", "windows", "qualify", "laterals")
# A common table expression is read anew for each use, so a chain of them can double at each link.
_MOST_SOURCES = 2000


@dataclass(eq=False, slots=True)
class WrittenRead:
    """One mention of a table, in the statement or in a view that it reads."""

    table: str
    binding: str
    conditions: list[Condition] = field(default_factory=list)
    """Those that read it."""
    surrounding: list[Condition] = field(default_factory=list)
    """All those of the queries that it is a source of."""
    limit: int | None = None
    """The limit that its rows feed with nothing but its own conditions between."""
    before_limit: list[Condition] = field(default_factory=list)
    """All that its rows must meet to reach that limit, whether or not it reads a column."""
    page_order: list[str] = field(default_factory=list)
    """Where its query has a limit and no groups, the leading ORDER BY keys that are its own."""


@dataclass(slots=True)
class WrittenStatement:
    reads: list[WrittenRead] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    single_rows: set[str] = field(default_factory=set)
    """The names, in lower case, of the subqueries that aggregate all their rows into one."""


@dataclass(slots=True)
class _Source:
    """A table, subquery or function after FROM."""

    name: str = ""
    outputs: list[dict[str, exp.Expr]] = field(default_factory=list)
    """For each branch of a union, what each column stands for, by its name in lower case."""
    reads: list[WrittenRead] = field(default_factory=list)
    complete: bool = True
    """Whether `outputs` has all its columns."""
    hands_on_rows: bool = False
    """Whether it gives the rows of its one table as they come."""
    single_row: bool = False

    def has(self, column: str) -> bool:
        return any(column.lower() in branch for branch in self.outputs)


@dataclass(frozen=True, slots=True)
class _Scope:
    sources: list[_Source]
    ctes: Mapping[str, tuple[exp.Expr, _Scope] | None]
    """None for one that is being read, and so refers to itself."""
    outer: _Scope | None = None
    aliases: Mapping[str, exp.Expr] = field(default_factory=dict)

    def visible(self) -> list[_Source]:
        """The nearest first."""
        return [*self.sources, *(self.outer.visible() if self.outer else ())]


class _TooLarge(Exception):
    pass


def read_statement(sql: PlannedSql, catalog: Catalog) -> WrittenStatement | None:
    """None if the text cannot be read."""
    if (tree := parse_statement(sql)) is None:
        return None
    reader = _Reader(sql, catalog, tree)
    try:
        reader.query(tree, _Scope([], {}))
    except (_TooLarge, RecursionError):
        return None
    return reader.written


def outermost_limit(sql: PlannedSql) -> int | None:
    """None too if it has an offset."""
    ending = parse_ending(sql)
    return _limit(ending) if ending else None


class _Reader:
    def __init__(self, sql: PlannedSql, catalog: Catalog, outermost: exp.Expr) -> None:
        self.written = WrittenStatement()
        self._sql, self._outermost, self._sources = sql, outermost, 0
        self._tables = {name.lower(): (name, table) for name, table in catalog.items()}

    def query(self, tree: exp.Expr, outer: _Scope) -> _Source:
        scope = _with_ctes(tree, outer)
        if isinstance(tree, exp.Select | exp.Update | exp.Delete):
            return self._select(tree, scope)
        if isinstance(tree, exp.SetOperation):
            return _union(self.query(tree.left, scope), self.query(tree.right, scope))
        if isinstance(tree, exp.Subquery) and isinstance(tree.this, exp.Query):
            return self.query(tree.this, scope)
        self._subqueries(tree, scope)
        return _Source(complete=False)

    def _select(self, select: exp.Expr, outer: _Scope) -> _Source:
        aliases = {e.alias.lower(): e.this for e in select.expressions if isinstance(e, exp.Alias)}
        scope = _Scope([], outer.ctes, outer, aliases)
        tests: list[exp.Expr] = []
        for item, join in _from_items(select):
            earlier = list(scope.sources)
            scope.sources.append(source := self._source(item, scope))
            on = list(_join_tests(join, source, earlier)) if join else []
            # An outer join's condition discards rows of one side only.
            if join and join.side:
                self._apply(on, scope, {"LEFT": [source], "RIGHT": earlier}.get(join.side, []))
            else:
                tests += on
        if where := select.args.get("where"):
            tests += conjuncts_of(where.this)
        if having := select.args.get("having"):
            tests += [test for test in conjuncts_of(having.this) if not _may_aggregate(test)]
        self._apply([*tests, *self._implied(tests, scope)], scope, scope.sources)
        self._subqueries(select, scope)
        return self._result(select, scope)

    def _result(self, select: exp.Expr, scope: _Scope) -> _Source:
        sources = scope.sources
        # Any other engine's plan shows its aggregates.
        computed = [*select.expressions, *filter(None, [select.args.get("order")])]
        computed = computed if self._sql.dialect in ("sqlite", "mysql") else []
        direct = (
            len(sources) == 1
            and sources[0].hands_on_rows
            and not any(map(select.args.get, _NOT_DIRECT))
            and not any(map(_may_aggregate, computed))
        )
        reads = [read for source in sources for read in source.reads]
        if direct and (limit := _limit(select)) is not None:
            reads[0].limit, reads[0].before_limit = limit, list(reads[0].surrounding)
        if select.args.get("limit") and not select.args.get("group"):
            _note_page_order(select, scope, reads)
        # Nothing reads from it, and an ORM's has dozens of columns to resolve.
        if select is self._outermost:
            return _Source()
        totals = [e for e in select.expressions if _within(e, exp.AggFunc, past=(exp.Window,))]
        result = _Source(reads=reads, complete=all(source.complete for source in sources))
        result.single_row = bool(totals) and not select.args.get("group")
        result.outputs = [dict(self._outputs(select, scope, n)) for n in range(_branches(scope))]
        if select.args.get("limit") or select.args.get("offset"):
            # A condition outside cannot pass the limit to reach the table.
            result.outputs = [dict.fromkeys(result.outputs[0], exp.Placeholder())]
        else:
            result.hands_on_rows = direct
        return result

    def _outputs(
        self, select: exp.Expr, scope: _Scope, branch: int
    ) -> Iterator[tuple[str, exp.Expr]]:
        for position, item in enumerate(select.expressions):
            if item.is_star:
                for source in scope.sources:
                    if item.text("table").lower() in ("", source.name.lower()) and source.outputs:
                        yield from source.outputs[min(branch, len(source.outputs) - 1)].items()
            else:
                of_one_row = not _within(item, exp.AggFunc, exp.Window)
                value = (
                    _resolved(item.unalias(), scope, branch) if of_one_row else exp.Placeholder()
                )
                yield item.output_name.lower() or str(position), value

    def _source(self, item: exp.Expr, scope: _Scope) -> _Source:
        self._sources += 1
        if self._sources > _MOST_SOURCES:
            raise _TooLarge
        name, definition = item.alias_or_name, item
        if isinstance(item, exp.Table) and isinstance(item.this, exp.Identifier):
            source, definition = self._named(item, scope)
        elif isinstance(item, exp.Subquery):
            source = self.query(item, replace(scope, sources=[]))
        elif isinstance(item, exp.Lateral) and isinstance(item.this, exp.Query):
            source = self.query(item.this, scope)
        else:
            name = name or item.text("this") or getattr(item.this, "name", "")
            source = _Source(complete=False)
            self._subqueries(item, scope)
            # A function's arguments join it to the tables that they read.
            columns = [_resolved(column, scope, None) for column in item.find_all(exp.Column)]
            link = exp.Tuple(expressions=[exp.column("value", name), *columns])
            self._record(Condition(item.sql(self._sql.dialect), link), scope, [])
        if names := item.alias_column_names or definition.alias_column_names:
            source.outputs = [_renamed(branch, names) for branch in source.outputs]
        if source.single_row:
            self.written.single_rows |= {name.lower(), item.name.lower()}
        return replace(source, name=name)

    def _named(self, item: exp.Table, scope: _Scope) -> tuple[_Source, exp.Expr]:
        """The source, and what defines it."""
        name = item.name.lower()
        if name in scope.ctes and not item.db:
            if (cte := scope.ctes[name]) is None:
                return _Source(complete=False), item
            # It may be stored whole before its first row is read.
            return replace(self.query(cte[0].this, cte[1]), hands_on_rows=False), cte[0]
        if name in self._sql.views:
            view = parse_sql(self._sql.views[name], self._sql.dialect)
            if not isinstance(view, exp.Create) or not view.expression:
                return _Source(complete=False), item
            source = self.query(view.expression, _Scope([], {}))
            if names := [column.name for column in view.this.expressions]:
                source.outputs = [_renamed(branch, names) for branch in source.outputs]
            return source, item
        found = self._tables.get(f"{item.db.lower()}.{name}") or self._tables.get(name)
        read = WrittenRead(found[0] if found else item.name, item.alias_or_name)
        self.written.reads.append(read)
        columns = {column.lower(): column for column in found[1].columns} if found else {}
        if found and self._sql.dialect == "sqlite":
            key = next((i.columns[0] for i in found[1].indexes if i.name == "rowid"), "rowid")
            columns |= {hidden: key for hidden in _ROWID if hidden not in columns}
        outputs: dict[str, exp.Expr] = {
            lower: exp.column(column, read.binding) for lower, column in columns.items()
        }
        return _Source("", [outputs], [read], complete=bool(found), hands_on_rows=True), item

    def _subqueries(self, tree: exp.Expr, scope: _Scope) -> None:
        """Read those in expressions. Sources and common table expressions have their own turn."""
        sources = {id(item) for item, _ in _from_items(tree)}
        pending = list(tree.iter_expressions(reverse=True))
        while pending:
            node = pending.pop()
            if id(node) in sources or isinstance(node, exp.With):
                continue
            if isinstance(node, exp.Select | exp.SetOperation):
                self.query(node, scope)
            else:
                pending += node.iter_expressions(reverse=True)

    def _implied(self, tests: list[exp.Expr], scope: _Scope) -> Iterator[exp.Expr]:
        """Planners take `b.x = 5` from `a.x = b.x AND a.x = 5`."""
        conditions = [Condition("", _resolved(test, scope, None)) for test in tests]
        pairs = filter(None, (condition.equated for condition in conditions))
        fixed = {column for column, value in pairs if isinstance(value, str)}
        for group in equal_columns(conditions):
            for binding, column in sorted(group - fixed) if group & fixed else ():
                yield exp.EQ(this=exp.column(column, binding), expression=exp.Placeholder())

    def _apply(self, tests: list[exp.Expr], scope: _Scope, tested: list[_Source]) -> None:
        for test in tests:
            text, as_written = test.sql(self._sql.dialect), _resolved(test, scope, None)
            self._record(written := Condition(text, as_written), scope, [])
            for branch in range(_branches(scope)):
                tree = _resolved(test, scope, branch)
                reads = [
                    read
                    for source in tested
                    if source.name.lower() in written.bindings
                    for read in source.reads
                    if _reaches(source, branch, read)
                ]
                same = tree == as_written
                self._record(
                    written if same else Condition(text, tree, inherited=True), scope, reads
                )

    def _record(self, condition: Condition, scope: _Scope, tested: list[WrittenRead]) -> None:
        self.written.conditions.append(condition)
        for source in scope.sources:
            for read in source.reads:
                read.surrounding.append(condition)
        bindings = condition.bindings
        for read in tested:
            if read.binding.lower() in bindings:
                read.conditions.append(condition)


def _note_page_order(select: exp.Expr, scope: _Scope, reads: list[WrittenRead]) -> None:
    keys = []
    for key in order.expressions if (order := select.args.get("order")) else ():
        position = _number(key.this) or 0
        listed = 0 < position <= len(select.expressions)
        item = select.expressions[position - 1].unalias() if listed else key.this
        keys.append(_resolved(item, scope, 0))
    for read in reads:
        for key in keys if not read.page_order else ():
            if Condition("", key).bindings != {read.binding.lower()}:
                break
            read.page_order.append(unqualified(key))


def _reaches(source: _Source, branch: int, read: WrittenRead) -> bool:
    """Two branches of a union may call their tables by one name."""
    namesakes = [one for one in source.reads if one.binding.lower() == read.binding.lower()]
    return len(namesakes) != len(source.outputs) or namesakes.index(read) == min(
        branch, len(namesakes) - 1
    )


def _resolved(tree: exp.Expr, scope: _Scope, branch: int | None) -> exp.Expr:
    """With each column under its source's name or, in a branch, as what it stands for there."""

    def resolve(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Query):
            return exp.Placeholder()
        if not isinstance(node, exp.Column):
            return node
        name, table, sources = node.name.lower(), node.table.lower(), scope.visible()
        if table:
            owners = [source for source in sources if source.name.lower() == table]
        else:
            owners = [source for source in sources if source.has(name)]
            if not owners and name in scope.aliases:
                return _resolved(scope.aliases[name], replace(scope, aliases={}), branch)
            owners = owners or [source for source in sources if not source.complete]
        if not owners:
            # SQLite takes an unknown name in double quotes for a string.
            return exp.Placeholder()
        source, value = owners[0], None
        if branch is not None and source.outputs:
            value = source.outputs[min(branch, len(source.outputs) - 1)].get(name)
        if value is None or isinstance(value, exp.Placeholder):
            return exp.column(node.name, source.name or "?")
        return value.copy()

    return tree.transform(resolve)


def _with_ctes(tree: exp.Expr, scope: _Scope) -> _Scope:
    defined = tree.args.get("with_")
    for cte in defined.expressions if defined else ():
        name = cte.alias.lower()
        within = replace(scope, ctes={**scope.ctes, name: None})
        scope = replace(scope, ctes={**scope.ctes, name: (cte, within)})
    return scope


def _from_items(select: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Join | None]]:
    """Each source with the join that brings it in. Brackets around joins are passed through."""

    def within(item: exp.Expr, join: exp.Join | None) -> Iterator[tuple[exp.Expr, exp.Join | None]]:
        inner = item.this if isinstance(item, exp.Subquery) else None
        if isinstance(inner, exp.Table) or (inner and inner.args.get("joins") and not item.alias):
            nested = (
                list(within(inner, None)) if not isinstance(inner, exp.Select) else [(item, None)]
            )
            if item.alias and len(nested) == 1:
                inner.set("alias", item.args["alias"].copy())
            yield from nested[:-1]
            yield nested[-1][0], _both(nested[-1][1], join)
        else:
            yield item, join
        for following in item.args.get("joins") or ():
            yield from within(following.this, following)

    first = [select.this] if isinstance(select, exp.Update | exp.Delete) else []
    first += [clause.this] if (clause := select.args.get("from_")) else []
    for item in [*first, *(select.args.get("using") or ())]:
        yield from within(item, None)
    for join in (select.args.get("joins") or ()) if isinstance(select, exp.Select) else ():
        yield from within(join.this, join)


def _both(inner: exp.Join | None, outer: exp.Join | None) -> exp.Join | None:
    if not inner or not outer:
        return inner or outer
    tests = [test for join in (inner, outer) if (test := join.args.get("on"))]
    using = [name.copy() for join in (inner, outer) for name in join.args.get("using") or ()]
    return exp.Join(on=exp.and_(*tests) if tests else None, using=using)


def _join_tests(join: exp.Join, source: _Source, earlier: list[_Source]) -> Iterator[exp.Expr]:
    if on := join.args.get("on"):
        yield from conjuncts_of(on)
    shared = [name.name for name in join.args.get("using") or ()]
    if join.method == "NATURAL" and source.outputs:
        shared = [name for name in source.outputs[0] if name not in _ROWID]
    for name in shared:
        if other := next((one for one in earlier if one.has(name) or not one.complete), None):
            yield exp.column(name, other.name or None).eq(exp.column(name, source.name or None))


def _union(left: _Source, right: _Source) -> _Source:
    names = list(left.outputs[0]) if left.outputs else []
    outputs = [*left.outputs, *(_renamed(branch, names) for branch in right.outputs)]
    return _Source("", outputs, [*left.reads, *right.reads], left.complete)


def _renamed(outputs: dict[str, exp.Expr], names: list[str]) -> dict[str, exp.Expr]:
    values = (value for name, value in outputs.items() if name not in _ROWID)
    return dict(zip(map(str.lower, names), values, strict=False))


def _branches(scope: _Scope) -> int:
    return max([1, *(len(source.outputs) for source in scope.sources)])


def _limit(select: exp.Expr) -> int | None:
    limit, offset = select.args.get("limit"), select.args.get("offset")
    options = limit.args.get("limit_options") if limit else None
    if not limit or (options and (options.args.get("with_ties") or options.args.get("percent"))):
        return None
    if offset and _number(offset.expression) != 0:
        return None
    if isinstance(limit, exp.Fetch):
        return _number(limit.args["count"]) if limit.args.get("count") else 1
    return _number(limit.expression)


def _number(tree: exp.Expr) -> int | None:
    while isinstance(tree, exp.Paren | exp.Cast):
        tree = tree.this
    return int(tree.name) if isinstance(tree, exp.Literal) and tree.name.isdecimal() else None


def _may_aggregate(tree: exp.Expr) -> bool:
    """A function that sqlglot does not know may be an aggregate of the application's own."""
    return _within(tree, exp.AggFunc, exp.Window, exp.Anonymous)


def _within(tree: exp.Expr, *kinds: type[exp.Expr], past: tuple[type[exp.Expr], ...] = ()) -> bool:
    """Whether it holds one of these, outside its subqueries and the kinds to go `past`."""
    nodes = tree.walk(prune=lambda node: isinstance(node, (exp.Query, *past)))
    return any(isinstance(node, kinds) for node in nodes)
