"""Putting a fixture, or a case's generated rows, into a database."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from gqt import Batches, Fixture, GqtError, Location, Source, StatementError
from gqt_engines.common import TableRows, fixture_rows, record_rows
from gqt_engines.sql.dialect import Dialect, TargetTable
from gqt_engines.sql.script import statements


def run_scripts(scripts: Iterable[Source], execute: Callable[[str], object]) -> None:
    """Give each statement to `execute`. Its refusal is a mistake at the statement's line."""
    for script in scripts:
        with mistakes_at(script):
            parts = list(statements([script]))
        for statement in parts:
            with mistakes_at(statement):
                execute(statement.text)


@contextmanager
def mistakes_at(source: Source) -> Iterator[None]:
    """A refusal in the block is a mistake in the fixture, which no `expect error:` may pass for."""
    try:
        yield
    except StatementError as error:
        raise error.placed(source.at) from None


def load_fixture(dialect: Dialect, fixture: Fixture) -> None:
    """Insert the rows of its files and seeds."""
    if not (fixture.files or fixture.seeds):
        return
    tables = _in_loading_order(dialect, fixture.files)
    with dialect.filling():
        for rows in fixture_rows(fixture, {name: table.fields for name, table in tables.items()}):
            table = tables[rows.table]
            insert = partial(_insert, dialect, table)
            try:
                insert(rows)
            except StatementError as error:
                # A row may refer to one further down, and would be refused without it.
                if table.name in table.refers_to:
                    raise _at_its_file(error, rows) from None
                raise at_its_row(error, rows, insert) from None


def load_batches(dialect: Dialect, batches: Batches, mode: str) -> None:
    tables = {table.name: table for table in dialect.tables()}
    schemas = {name: table.fields for name, table in tables.items()}
    unemptied = set(tables) if mode == "replace" else set()

    def empty(table: str) -> None:
        if table in unemptied:
            unemptied.remove(table)
            dialect.execute(f"DELETE FROM {tables[table].sql}")

    for batch in batches:
        parts = list(record_rows([batch], schemas))
        for rows in parts if dialect.empties_before_batch else ():
            empty(rows.table)
        with dialect.transaction():
            for rows in parts:
                table = tables[rows.table]
                if mode == "upsert" and not (table.key or dialect.upserts_without_key):
                    raise no_key(rows)
                empty(table.name)
                _insert(dialect, table, rows, upsert=mode == "upsert")
    dialect.after_load()


def no_key(rows: TableRows) -> GqtError:
    cause = f"`{rows.table}` has no primary key to upsert by"
    return GqtError(cause, rows.locate(0), "use `mode: insert`")


def at_its_row(
    error: StatementError, rows: TableRows, write: Callable[[TableRows], object]
) -> GqtError:
    """The error of `write(rows)`, at the first row that is refused.

    Halves are written in turn, and those that are taken stay: a duplicate needs the row before it.
    So this is for a build that is given up.
    """
    start, end = 0, len(rows)
    while start < end:
        count = max((end - start) // 2, 1)
        try:
            write(rows.between(start, start + count))
            start += count
        except StatementError as refusal:
            if count == 1:
                return refusal.placed(rows.locate(start))
            end = start + count
    return _at_its_file(error, rows)


def _at_its_file(error: StatementError, rows: TableRows) -> GqtError:
    """For when the row is unknown. The line of the first would point at a row that is right."""
    return error.placed(Location(rows.locate(0).path))


def _insert(dialect: Dialect, table: TargetTable, rows: TableRows, *, upsert: bool = False) -> None:
    try:
        dialect.insert(table, rows, upsert=upsert)
    except StatementError as error:
        cause = f"cannot load `{table.name}`: {error.cause}"
        raise StatementError(cause, hint=error.hint) from None


def _in_loading_order(dialect: Dialect, filled: Collection[str]) -> dict[str, TargetTable]:
    """Each table after those that its foreign keys refer to."""
    tables = {table.name: table for table in dialect.tables()}
    needs = {
        name: [other for other in table.refers_to if other in tables and other != name]
        for name, table in tables.items()
    }
    created = list(tables)
    while True:
        try:
            return {name: tables[name] for name in TopologicalSorter(needs).static_order()}
        except CycleError as error:
            # One table of a circle must go first: one with no rows, or else the oldest.
            needed, first = min(
                pairwise(error.args[1]),
                key=lambda pair: (pair[1] in filled, created.index(pair[1])),
            )
            needs[first].remove(needed)
