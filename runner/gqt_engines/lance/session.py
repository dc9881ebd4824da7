"""One case's folder of Lance tables."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import pyarrow as pa
from sqlglot import exp

from gqt import (
    Batches,
    Fixture,
    GqtError,
    Location,
    PlanningError,
    Result,
    Statement,
    StatementError,
)
from gqt.engine import (
    Capabilities,
    Catalog,
    Cataloging,
    Counting,
    IndexSwitching,
    Loading,
    Restarting,
    Table,
)
from gqt_engines.common import TableRows
from gqt_engines.common.arrow import fixture_tables, record_tables
from gqt_engines.lance import writes
from gqt_engines.lance.facts import catalog_indexes, index_facts
from gqt_engines.lance.maintenance import IndexStatement, apply_index_statement, refuse_write
from gqt_engines.lance.scan import Scan
from gqt_engines.lance.schema import check_lengths, create_table
from gqt_engines.lance.select import select
from gqt_engines.lance.syntax import parse
from gqt_engines.lance.tables import failing_as, open_table, private_copy
from gqt_engines.sql import at_its_row, bind, run_scripts


class LanceSession:
    """Every statement opens its table anew, so each run is cold and sees the latest version."""

    capabilities = Capabilities(Cataloging, Counting, IndexSwitching, Loading, Restarting)
    counts_work = True

    def __init__(self, folder: Path, *, private: bool) -> None:
        self._folder = folder
        self._private = private

    def run(self, statement: Statement) -> Result:
        return self._run(statement, indexes=True)

    def run_without_indexes(self, statement: Statement) -> Result:
        return self._run(statement, indexes=False)

    def catalog(self) -> Catalog:
        return {name: _catalog_entry(path) for name, path in self._tables().items()}

    def build(self, fixture: Fixture) -> None:
        """Fill the empty folder."""
        ready = {name: path for name, path in fixture.files.items() if path.suffix == ".lance"}
        for name, path in ready.items():
            try:
                open_table(path)
            except PlanningError as error:
                hint = "give the whole dataset, with its _versions and data folders"
                raise GqtError(error.cause, Location(path), hint) from None
            private_copy(path, self._folder / f"{name}.lance")
        run_scripts(fixture.schema, self._execute)
        files = {name: path for name, path in fixture.files.items() if name not in ready}
        self._append(fixture_tables(replace(fixture, files=files), self._schemas()))
        run_scripts(fixture.setup, self._execute)

    def load(self, batches: Batches, mode: Literal["insert", "upsert", "replace"]) -> None:
        self._check_private()
        if mode == "upsert":
            raise StatementError("a Lance table has no key to upsert by", hint="insert the rows")
        self._append(record_tables(batches, self._schemas()), replacing=mode == "replace")

    def restart(self) -> None:
        """Nothing outlives a statement but the files, so it is enough that they still open."""
        for path in self._tables().values():
            open_table(path)

    def close(self) -> None:
        """No handle is held between statements."""

    def _run(self, statement: Statement, *, indexes: bool) -> Result:
        tree = parse(statement.text)
        if statement.writes:
            self._check_private()
        if isinstance(tree, IndexStatement):
            return apply_index_statement(tree, self._tables(), may_write=statement.writes)
        if not (statement.writes or isinstance(tree, exp.Select)):
            raise refuse_write(tree.key.upper())
        # Only for its refusal of a parameter that has no value.
        bind(statement.text, statement.params, str)
        if isinstance(tree, exp.Create):
            create_table(tree, statement.text, self._folder, self._tables())
            return Result(affected={"rows": 0})
        scan = Scan(tree, self._tables(), statement, indexes=indexes)
        run = {"select": select, "insert": writes.insert, "update": writes.update}
        result = run.get(tree.key, writes.delete)(tree, scan)
        return replace(result, work=scan.work(result.plan)) if result.plan else result

    def _execute(self, text: str) -> None:
        self.run(Statement(text, writes=True, explain=False))

    def _append(self, loads: Iterable[TableRows], *, replacing: bool = False) -> None:
        tables, loaded = self._tables(), set()
        for rows in loads:
            table, dataset = rows.table, open_table(tables[rows.table])
            check = partial(_check_lengths, dataset.schema)
            try:
                check(rows)
                with failing_as(StatementError, f"cannot load `{table}`"):
                    if replacing and table not in loaded:
                        # Overwriting would drop the table's indexes with its rows.
                        dataset.delete("true")
                    dataset.insert(pa.table(rows.columns, dataset.schema))
            except StatementError as error:
                raise at_its_row(error, rows, check) from None
            loaded.add(table)

    def _tables(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self._folder.glob("*.lance"))}

    def _schemas(self) -> dict[str, pa.Schema]:
        return {name: open_table(path).schema for name, path in self._tables().items()}

    def _check_private(self) -> None:
        if not self._private:
            raise GqtError("this session shares its fixture, so it cannot write")


def _check_lengths(schema: pa.Schema, rows: TableRows) -> None:
    check_lengths(pa.table(rows.columns, schema), schema)


def _catalog_entry(path: Path) -> Table:
    dataset = open_table(path)
    facts = index_facts(dataset)
    advice = ""
    if not dataset.fragment_ids():
        advice = f"{path.stem} has no rows, and Lance probes no index of an empty table"
    elif empty := [fact.name for fact in facts if fact.covered == 0]:
        advice = (
            f"Lance passes over an index that covers no fragment ({', '.join(empty)}): "
            f"run ALTER TABLE {path.stem} OPTIMIZE INDEX once the rows are loaded"
        )
    return Table(dataset.schema.names, catalog_indexes(facts), advice)
