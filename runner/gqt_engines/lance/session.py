"""One case's folder of Lance tables."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from sqlglot import exp

from gqt import (
    Batches,
    Fixture,
    GqtError,
    Location,
    PlanningError,
    Result,
    Source,
    Statement,
    StatementError,
)
from gqt.engine import Catalog, Table
from gqt_engines.common.refused import at_its_row
from gqt_engines.common.rows import Rows, fixture_rows, record_rows
from gqt_engines.lance import writes
from gqt_engines.lance.facts import catalog_indexes, index_facts
from gqt_engines.lance.maintenance import IndexStatement, apply_index_statement, refuse_write
from gqt_engines.lance.scan import Scan
from gqt_engines.lance.schema import check_lengths, create_table
from gqt_engines.lance.select import select
from gqt_engines.lance.syntax import parse
from gqt_engines.lance.tables import failing_as, open_table, private_copy
from gqt_engines.sql.script import bind, statements


class LanceSession:
    """Every statement opens its table anew, so each run is cold and sees the latest version."""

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
        self._run_scripts(fixture.schema)
        files = {name: path for name, path in fixture.files.items() if name not in ready}
        self._append(fixture_rows(replace(fixture, files=files), self._schemas(), fill=True))
        self._run_scripts(fixture.setup)

    def load(self, batches: Batches, mode: Literal["insert", "upsert", "replace"]) -> None:
        self._check_private()
        if mode == "upsert":
            raise StatementError("a Lance table has no key to upsert by", hint="insert the rows")
        self._append(record_rows(batches, self._schemas(), fill=True), replacing=mode == "replace")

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
        return run.get(tree.key, writes.delete)(tree, scan)

    def _run_scripts(self, scripts: Iterable[Source]) -> None:
        for statement in statements(scripts):
            try:
                self.run(Statement(statement.text, writes=True, explain=False))
            except StatementError as error:
                raise error.placed(statement.at) from None

    def _append(self, loads: Iterable[Rows], *, replacing: bool = False) -> None:
        tables, loaded = self._tables(), set()
        for table, rows, place in loads:
            dataset = open_table(tables[table])
            check = partial(check_lengths, schema=dataset.schema)
            try:
                check(rows)
                with failing_as(StatementError, f"cannot load `{table}`"):
                    if replacing and table not in loaded:
                        # Overwriting would drop the table's indexes with its rows.
                        dataset.delete("true")
                    dataset.insert(rows)
            except StatementError as error:
                raise at_its_row(error, rows, place, check) from None
            loaded.add(table)

    def _tables(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self._folder.glob("*.lance"))}

    def _schemas(self) -> dict[str, Any]:
        return {name: open_table(path).schema for name, path in self._tables().items()}

    def _check_private(self) -> None:
        if not self._private:
            raise GqtError("this session shares its fixture, so it cannot write")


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
