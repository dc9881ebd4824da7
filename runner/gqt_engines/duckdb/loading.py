"""Loading rows into a database file."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from gqt import Batches, Fixture, GqtError, Source, StatementError
from gqt_engines.common.refused import at_its_row
from gqt_engines.duckdb.catalog import Relation, read_schema
from gqt_engines.duckdb.driver import Connection, connect, identifier, refusals
from gqt_engines.sql.script import statements


def build(path: Path, fixture: Fixture, settings: Mapping[str, str]) -> None:
    if fixture.migrate:
        fixture.migrate(f"duckdb:///{path.as_posix()}")
    # The order of rows on disk must not depend on threads, since it decides what a scan skips.
    with connect(path, {**settings, "threads": "1"}) as connection:
        _run(connection, fixture.schema)
        if fixture.files or fixture.seeds:
            from gqt_engines.common.rows import fixture_rows

            tables = _tables(connection)
            for table, rows, place in fixture_rows(fixture, _schemas(connection, tables)):
                write = partial(_write, connection, tables[table])
                try:
                    write(rows)
                except StatementError as error:
                    raise at_its_row(error, rows, place, write) from None
        _run(connection, fixture.setup)
        with refusals():
            connection.execute("CHECKPOINT")


def load(
    connection: Connection,
    batches: Batches,
    mode: str,
    transaction: Callable[[], AbstractContextManager[None]],
) -> None:
    from gqt_engines.common.rows import record_rows

    tables = _tables(connection)
    schemas, emptied = _schemas(connection, tables), set()
    for batch in batches:
        with transaction():
            for table, rows, place in record_rows([batch], schemas):
                if mode == "upsert" and not tables[table].key:
                    cause = f"`{table}` has no primary key to upsert by"
                    raise GqtError(cause, place(0), "use `mode: insert`")
                if mode == "replace" and table not in emptied:
                    emptied.add(table)
                    connection.execute(f"DELETE FROM {tables[table].sql}")
                _write(connection, tables[table], rows, upsert=mode == "upsert")


def _run(connection: Connection, scripts: Sequence[Source]) -> None:
    for statement in statements(scripts):
        try:
            with refusals():
                connection.execute(statement.text)
        except StatementError as error:
            raise error.placed(statement.at) from None


def _tables(connection: Connection) -> dict[str, Relation]:
    """Each table after those that its foreign keys refer to, which DuckDB needs to exist first."""
    tables = {table.name: table for table in read_schema(connection).relations}
    needs = {name: sorted(t.refers_to & set(tables) - {name}) for name, t in tables.items()}
    return {name: tables[name] for name in TopologicalSorter(needs).static_order()}


def _schemas(connection: Connection, tables: Mapping[str, Relation]) -> dict[str, Any]:
    import pyarrow as pa

    def loadable(kind: Any) -> Any:
        # DuckDB reads enums and intervals from text, which Arrow does not.
        return pa.string() if pa.types.is_dictionary(kind) or pa.types.is_interval(kind) else kind

    return {
        name: pa.schema(
            pa.field(field.name, loadable(field.type), field.name not in table.required)
            for field in pa.table(connection.sql(f"FROM {table.sql} LIMIT 0")).schema
        )
        for name, table in tables.items()
    }


def _write(connection: Connection, table: Relation, rows: Any, *, upsert: bool = False) -> None:
    sql = f"INSERT INTO {table.sql} BY NAME FROM gqt_rows"
    if upsert:
        rest = [identifier(name) for name in rows.column_names if name not in table.key]
        action = "UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in rest)
        key = ", ".join(map(identifier, table.key))
        sql += f" ON CONFLICT ({key}) DO {action if rest else 'NOTHING'}"
    try:
        with refusals():
            connection.register("gqt_rows", rows)
            connection.execute(sql)
            connection.unregister("gqt_rows")
    except StatementError as error:
        raise StatementError(
            f"cannot load `{table.name}`: {error.cause}", hint=error.hint
        ) from None
