"""The one table that a statement reads or writes: its Scan node, and the plan around it."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
from sqlglot import exp

from gqt import Fact, Plan, Statement, StatementError
from gqt.engine import Work
from gqt.plan import Node, Predicate, all_of, total_work
from gqt_engines.lance.access import Access, decide_access
from gqt_engines.lance.expressions import Scope, chain
from gqt_engines.lance.facts import index_facts, statistics_row
from gqt_engines.lance.names import find
from gqt_engines.lance.syntax import check_clauses, line_of, quoted, text_of, unsupported
from gqt_engines.lance.tables import Meter, failing_as, open_table, scanner

_SHOWS = frozenset(
    {
        Fact.ACCESS,
        Fact.INDEXES,
        Fact.INDEX_NAMES,
        Fact.COLUMNS,
        Fact.FILTERS,
        Fact.SORTS,
        Fact.COVERAGE,
    }
)
_POSITION = "_rowoffset"


class Scan:
    """Call `node`, then `read` or write through `dataset`, then `plan`."""

    def __init__(
        self, tree: exp.Expr, tables: Mapping[str, Path], statement: Statement, *, indexes: bool
    ) -> None:
        source = _source(tree)
        table = find(source.name, tables, "the fixture has no table", line_of(source))
        self.statement = statement
        self.path = tables[table]
        self._meter = Meter()
        self.dataset = self._meter.open(self.path)
        self.scope = Scope(table, source.alias or table, self.dataset.schema, statement.params)
        self._condition = tree.args["where"].this if tree.args.get("where") else None
        self.where = self.scope.render(self._condition) if self._condition else None
        """The filter in Lance's SQL."""
        self._facts = index_facts(self.dataset)
        self._indexes = indexes
        self._columns: Sequence[str] = ()
        self._access = Access()
        self._native = ""
        self._version = self.dataset.version

    def node(self, columns: Iterable[str]) -> Node:
        """Decide how to read these columns of the rows that pass the filter."""
        self._columns = list(dict.fromkeys(columns))
        # Without indexes first: what Lance refuses now is the statement's fault, not the table's.
        with failing_as(StatementError, "Lance refuses the filter"):
            sequential = scanner(self.dataset, self._columns, self.where, indexes=False)
            self._native = sequential.explain_plan()
        if self._condition and self._indexes:
            render = partial(self.scope.render, self._condition)
            self._access = decide_access(self.dataset, self._facts, self._columns, render)
        self._meter.planned()
        tests = chain(self._condition, exp.And) if self._condition else []
        read = {*self._columns, *(column for test in tests for column in self.scope.reads(test))}
        return {
            "node": "Scan",
            "table": self.scope.table,
            "binding": self.scope.binding,
            **self._access.fields,
            "projection": sorted(read),
            "filter": all_of([self._predicate(test) for test in tests]),
        }

    def count_node(self) -> Node:
        """In place of `node`, for a count that the manifest answers."""
        self._meter.planned()
        self._meter.add("rows scanned", 0)
        return {"node": "MetadataCount", "table": self.scope.table, "binding": self.scope.binding}

    def read(self, **options: object) -> pa.Table:
        """The rows, read as `node` decided."""
        options |= {"scan_stats_callback": self._meter.scanned}
        return scanner(
            self.dataset, self._columns, self.where, indexes=self._access.probes, **options
        ).to_table()

    def count_work(self, node: Node, wanted: int | None = None) -> None:
        """Give the Scan node its share: the rows that it reads to find the first `wanted`, or all.

        Under a limit, Lance's own count is of whole batches, and of what it has read ahead.
        """
        if not self.statement.count_work:
            return
        # On a handle of its own, so that this is not counted as the statement's I/O.
        dataset, meter = open_table(self.path, self._version), Meter()
        with failing_as(StatementError, f"cannot read `{self.scope.table}`"):
            if self._access.probes:
                counted = {"scan_stats_callback": meter.scanned, "with_row_id": True}
                found = len(scanner(dataset, [], self.where, indexes=True, **counted).to_table())
                read = max(meter.rows_scanned, found)
                stops = wanted is not None and wanted < found
                node["work"] = math.ceil(read * (wanted or 0) / found) if stops else read
                return
            node["work"] = 0 if wanted == 0 else dataset.count_rows()
            if wanted:
                first = scanner(dataset, [_POSITION], self.where, indexes=False, limit=wanted)
                if len(positions := first.to_table()[_POSITION]) == wanted:
                    node["work"] = positions[-1].as_py() + 1

    def work(self, plan: Plan) -> Work | None:
        if not self.statement.count_work:
            return None
        rows = open_table(self.path, self._version).count_rows()
        return Work(total_work(plan.physical), "rows", {self.scope.table: rows})

    def plan(self, root: Node) -> Plan | None:
        if not self.statement.explain:
            return None
        statistics = [statistics_row(self.scope.table, self.dataset, self._facts)]
        return Plan(
            {"physical_plan": root, "statistics": statistics},
            _SHOWS,
            native=self._access.native or self._native,
            counters=self._meter.counters() if self.statement.measure else {},
        )

    def _predicate(self, test: exp.Expr) -> Predicate:
        binding, columns = self.scope.binding, self.scope.reads(test)
        return {
            "kind": "sql",
            "text": text_of(test),
            "reads": [{"binding": binding, "property": column} for column in columns],
        }


def _source(tree: exp.Expr) -> exp.Table:
    source = tree.args.get("from_" if isinstance(tree, exp.Select) else "this")
    if not source:
        raise unsupported(f"{tree.key.upper()} without a table")
    if isinstance(source, exp.From | exp.Schema):
        source = source.this
    if not isinstance(source, exp.Table) or not isinstance(source.this, exp.Identifier):
        what = "a subquery" if source.find(exp.Select) else f"{quoted(source)} as a table"
        raise unsupported(what, source)
    check_clauses(source, {"this", "alias"})
    if source.alias_column_names:
        raise unsupported("column names after a table's alias", source)
    return source
