"""One case's use of a graph."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from gqt import Batches, Column, Result, Statement, StatementError
from gqt.engine import (
    Candidate,
    Capabilities,
    Catalog,
    Cataloging,
    Counting,
    Enumerating,
    IndexSwitching,
    Loading,
    Restarting,
    Saving,
    Table,
    Work,
)
from gqt.plan import scans, total_work
from gqt_engines.graph.executor.cells import result_rows
from gqt_engines.graph.executor.execute import execute
from gqt_engines.graph.executor.run import Run
from gqt_engines.graph.explain.document import explain, memo_section
from gqt_engines.graph.explain.expressions import Json
from gqt_engines.graph.language import settings, syntax
from gqt_engines.graph.language.check import check_params, check_read, check_writes
from gqt_engines.graph.language.values import bind
from gqt_engines.graph.planner import saved
from gqt_engines.graph.planner.context import Context
from gqt_engines.graph.planner.nodes import output_of
from gqt_engines.graph.planner.plan import Planned, Search, search
from gqt_engines.graph.statements import parse_statement
from gqt_engines.graph.storage.draft import Violation
from gqt_engines.graph.storage.indexes import implied_columns, maintain
from gqt_engines.graph.storage.loading import load_batches
from gqt_engines.graph.storage.mutations import mutate
from gqt_engines.graph.storage.store import Store
from gqt_engines.graph.storage.view import View
from gqt_engines.lance import IndexStatement, Meter, catalog_indexes

_NOT_INDEXED = (
    "this case builds no indexes: it has `indexes: false`, or lists `environments`"
    " and has no `# traversal:` header"
)


class GraphSession:
    capabilities = Capabilities(
        Cataloging, Enumerating, IndexSwitching, Loading, Restarting, Saving
    )
    counts_work = True

    def __init__(self, store: Store, traversal: str = "auto", *, indexed: bool = True) -> None:
        self._store = store
        self._traversal = traversal
        self._advice = "" if indexed else _NOT_INDEXED
        self._settings: settings.Settings = {}
        # Lance does not say what a scan of its legacy format reads.
        if not store.legacy:
            self.capabilities = Capabilities(*self.capabilities.protocols, Counting)

    def run(self, statement: Statement) -> Result:
        return self._run(statement, self._view(statement))

    def run_without_indexes(self, statement: Statement) -> Result:
        return self._run(statement, replace(self._view(statement), indexes=False))

    def candidates(self, statement: Statement, limit: int) -> tuple[Sequence[Candidate], bool]:
        view = self._store.view
        found = self._search(statement, view)
        if found is None:
            return [], True
        choices, complete = found.memo.enumerate(limit)
        return [
            Candidate(
                {f"G{number}": found.memo.chosen(choice, number).name for number in sorted(choice)},
                partial(_answer, found.pinned(choice), statement, view, None),
            )
            for choice in choices
        ], complete

    def save_plan(self, statement: Statement) -> str:
        found = self._search(statement, self._store.view)
        if found is None:
            raise StatementError("only a GQ read has a plan to save")
        return saved.save(found.planned(found.memo.select()[0]), self._store.view)

    def run_saved(self, statement: Statement) -> Result:
        view = self._view(statement)
        planned = saved.load(statement.text, view)
        try:
            return _answer(planned, statement, view, None)
        except (LookupError, ValueError, TypeError, AttributeError, AssertionError) as error:
            # The file may have been edited into a tree that the planner would never make.
            raise saved.damaged(error) from None

    def load(self, batches: Batches, mode: Literal["insert", "upsert", "replace"]) -> None:
        try:
            load_batches(self._store, batches, mode)
        except Violation as error:
            raise StatementError(error.cause, hint=error.hint) from None

    def catalog(self) -> Catalog:
        tables = {}
        for table, entity in self._store.schema.tables.items():
            facts = self._store.view.facts(table)
            implied = [f"{column}_idx" for column in implied_columns(entity)]
            tables[table] = Table(
                list(entity.columns), catalog_indexes(facts, implied), self._advice
            )
        return tables

    def restart(self) -> None:
        self._store = Store(self._store.folder, self._store.schema)

    def close(self) -> None:
        """Lance's handles hold nothing open."""

    def _view(self, statement: Statement) -> View:
        """For a measured run, a copy that has opened nothing and remembers nothing."""
        if not (statement.measure or statement.count_work):
            return self._store.view
        meter = Meter()
        # A plan may scan nothing. But legacy scans go uncounted, and there zero would be false.
        if not self._store.legacy:
            meter.add("rows scanned", 0)
        return replace(self._store.view, meter=meter)

    def _run(self, statement: Statement, view: View) -> Result:
        if found := self._search(statement, view):
            choice, costs = found.memo.select()
            memo = memo_section(found.memo, choice, costs) if statement.explain else None
            return _answer(found.planned(choice), statement, view, memo)
        script = parse_statement(statement.text, writes=statement.writes)
        if isinstance(script, IndexStatement):
            return maintain(self._store, script, may_write=statement.writes)
        current = settings.applied(self._settings, script.settings)
        match script.statement:
            case syntax.Show() as show:
                columns = [Column(name, "String") for name in settings.SHOW_COLUMNS]
                return Result(columns=columns, rows=settings.shown(current, show))
            case syntax.Query(body=tuple() as body) as query:
                params = check_params(query)
                writes = check_writes(body, params, self._store.schema)
                return Result(affected=mutate(self._store, writes, bind(params, statement.params)))
        self._settings = current
        return Result()

    def _search(self, statement: Statement, view: View) -> Search | None:
        """The memo of a read, or None for any other statement."""
        script = parse_statement(statement.text, writes=statement.writes)
        if isinstance(script, IndexStatement):
            return None
        query = script.statement
        if not (isinstance(query, syntax.Query) and isinstance(query.body, syntax.Read)):
            return None
        current = settings.applied(self._settings, script.settings)
        params = check_params(query)
        read = check_read(query.body, params, view.schema)
        context = Context(
            view,
            bind(params, statement.params),
            self._traversal,
            settings.number(current, "ann_nprobes"),
            settings.number(current, "traversal_work_limit"),
        )
        return search(read, context)


def _answer(planned: Planned, statement: Statement, view: View, memo: Json | None) -> Result:
    items = output_of(planned.plan).items
    run = Run(view, planned.values, planned.work_limit)
    if view.meter:
        view.meter.planned()
    rows = None
    if statement.execute or statement.measure or statement.count_work:
        rows = result_rows(items, execute(planned.plan, run), view.schema)
    counters = view.meter.counters() if view.meter and statement.measure else {}
    shares = run.shares if statement.count_work else {}
    plan = explain(planned, view, memo, run.sides, counters, shares) if statement.explain else None
    columns, work = [Column(item.column, item.expr.type.shape) for item in items], None
    if plan and statement.count_work:
        tables = (table for scan in scans(plan.physical) if (table := scan.get("table")))
        work = Work(total_work(plan.physical), "rows", {t: view.row_count(t) for t in tables})
    return Result(plan, columns, rows, work=work)
