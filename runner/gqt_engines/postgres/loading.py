"""Loading a fixture, and leaving it with statistics that are the same on every build."""

import json
import math
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from psycopg.sql import Identifier

from gqt import Batches, Fixture, GqtError, Source, StatementError
from gqt_engines.common.refused import Place, at_its_file, at_its_row
from gqt_engines.postgres.catalog import Relation, read_relations
from gqt_engines.postgres.driver import Connection, configure, literal, refusals
from gqt_engines.postgres.settings import Settings
from gqt_engines.sql.script import statements

_ROWS_PER_TARGET = 300
_LARGEST_TARGET = 10_000


def build(connect: Callable[[], Connection], fixture: Fixture, settings: Settings) -> None:
    # Each part has a connection of its own, since a dump's SET statements would outlast it.
    with connect() as connection:
        _run(connection, fixture.schema)
    with connect() as connection:
        tables = _tables(connection)
        if fixture.files or fixture.seeds:
            from gqt_engines.common.rows import fixture_rows

            with connection.transaction():
                for table, rows, place in fixture_rows(fixture, _schemas(tables)):
                    _fill(connection, tables[table], rows, place)
            _advance_sequences(connection, tables.values())
        _run(connection, fixture.setup)
    with connect() as connection:
        settle(connection, settings)


def load(connection: Connection, batches: Batches, mode: str) -> None:
    from gqt_engines.common.rows import record_rows

    tables = _tables(connection)
    schemas, emptied = _schemas(tables), set()
    for batch in batches:
        with connection.transaction():
            for table, rows, place in record_rows([batch], schemas):
                if mode == "upsert" and not tables[table].key:
                    cause = f"`{table}` has no primary key to upsert by"
                    raise GqtError(cause, place(0), "use `mode: insert`")
                if mode == "replace" and table not in emptied:
                    emptied.add(table)
                    connection.execute(f"DELETE FROM {tables[table].sql}")
                _write(connection, tables[table], rows, upsert=mode == "upsert")
    _advance_sequences(connection, tables.values())


def settle(connection: Connection, settings: Settings) -> None:
    """Vacuum every table, and analyse all of its rows: ANALYZE samples at random otherwise."""
    for table in read_relations(connection.cursor()):
        if not table.ours:
            continue
        if table.stored:
            connection.execute(f"ALTER TABLE {table.sql} SET (autovacuum_enabled = off)")
            _vacuum(connection, table)
        if "default_statistics_target" not in settings.parameters:
            configure(connection, {"default_statistics_target": str(_target(connection, table))})
        connection.execute(f"ANALYZE {table.sql}")


def _target(connection: Connection, table: Relation) -> int:
    [(rows,)] = connection.execute(f"SELECT count(*) FROM {table.sql}").fetchall()
    if rows > _ROWS_PER_TARGET * _LARGEST_TARGET:
        raise GqtError(
            f"`{table.name}` has {rows:,} rows, and PostgreSQL can analyse no more than "
            f"{_ROWS_PER_TARGET * _LARGEST_TARGET:,} without sampling at random",
            hint="load fewer rows, or accept plans that may vary by setting "
            "`default_statistics_target`",
        )
    # A parent's sample is shared out by pages, so partitions with narrow rows need room to spare.
    wanted = rows * 4 if table.has_children else rows
    return min(max(100, math.ceil(wanted / _ROWS_PER_TARGET)), _LARGEST_TARGET)


def _vacuum(connection: Connection, table: Relation) -> None:
    """Whether an index-only scan is chosen depends on the pages that VACUUM marks as visible."""
    unmarked = f"SELECT FROM pg_class WHERE oid = {table.oid} AND relallvisible < relpages"
    for pause in (0, 0.1, 1, 10):
        time.sleep(pause)
        # Left to itself, VACUUM passes over a table's last few dead rows.
        connection.execute(f"VACUUM (FREEZE, INDEX_CLEANUP ON) {table.sql}")
        if not connection.execute(unmarked).rowcount:
            return
    raise GqtError(
        f"VACUUM cannot finish `{table.name}`, so its plans would vary",
        hint="a replica or an old transaction holds the server back: "
        "unset GQT_POSTGRES_URL to use a throwaway cluster",
    )


def _run(connection: Connection, scripts: Sequence[Source]) -> None:
    for statement in statements(scripts):
        if re.match(r"COPY\b.*\bFROM\s+stdin\b", statement.text, re.IGNORECASE | re.DOTALL):
            hint = "dump with --schema-only or --inserts, or give the rows as <table>.csv"
            raise GqtError("only psql reads the rows that follow a COPY", statement.at, hint)
        try:
            with refusals(statement.text):
                connection.execute(statement.text)
        except StatementError as error:
            raise error.placed(statement.at) from None


def _tables(connection: Connection) -> dict[str, Relation]:
    """Each table after those that its foreign keys refer to."""
    tables = {table.oid: table for table in read_relations(connection.cursor())}
    needs = {oid: set(table.refers_to) & set(tables) - {oid} for oid, table in tables.items()}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError:
        order = list(tables)
    return {tables[oid].name: tables[oid] for oid in order}


def _schemas(tables: Mapping[str, Relation]) -> dict[str, Any]:
    import pyarrow as pa

    # Any other type is null here: its values go to the server as they are, for it to read.
    kinds = {
        "smallint": pa.int16(),
        "integer": pa.int32(),
        "bigint": pa.int64(),
        "double precision": pa.float64(),
        "boolean": pa.bool_(),
        "date": pa.date32(),
        "timestamp without time zone": pa.timestamp("us"),
        "timestamp with time zone": pa.timestamp("us", "UTC"),
        "bytea": pa.binary(),
        **dict.fromkeys(["text", "character varying", "character", "json", "jsonb"], pa.string()),
    }
    return {
        name: pa.schema(
            pa.field(column, kinds[kind], column not in table.required)
            if kind in kinds
            else pa.field(column, pa.null())
            for column, kind in table.columns.items()
        )
        for name, table in tables.items()
    }


def _fill(connection: Connection, table: Relation, rows: Any, place: Place) -> None:
    def write(some: Any) -> None:
        with connection.transaction():
            _write(connection, table, some)

    try:
        write(rows)
    except StatementError as error:
        # A row may refer to one further down, and would be refused without it.
        if table.oid in table.refers_to:
            raise at_its_file(error, place) from None
        raise at_its_row(error, rows, place, write) from None


def _write(connection: Connection, table: Relation, rows: Any, *, upsert: bool = False) -> None:
    names = [Identifier(name).as_string() for name in rows.column_names]
    into = f"{table.sql} ({', '.join(names)})"
    values = (
        [json.dumps(cell) if isinstance(cell, dict) else cell for cell in row]
        for batch in rows.to_batches(10_000)
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
    )
    try:
        with refusals(), connection.cursor() as cursor:
            if upsert:
                cursor.executemany(_upsert(table, into, names), values)
                return
            with cursor.copy(f"COPY {into} FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)
    except StatementError as error:
        raise StatementError(
            f"cannot load `{table.name}`: {error.cause}", hint=error.hint
        ) from None


def _upsert(table: Relation, into: str, names: Sequence[str]) -> str:
    places = ", ".join(f"${number}" for number in range(1, len(names) + 1))
    key = ", ".join(Identifier(name).as_string() for name in table.key)
    updates = ", ".join(f"{name} = excluded.{name}" for name in names)
    return f"INSERT INTO {into} VALUES ({places}) ON CONFLICT ({key}) DO UPDATE SET {updates}"


def _advance_sequences(connection: Connection, tables: Iterable[Relation]) -> None:
    """Rows that came with their ids must not collide with those that a case then inserts."""
    for table in tables:
        for column, sequence in table.sequences.items():
            top = f"max({Identifier(column).as_string()})"
            connection.execute(
                f"SELECT setval({literal(sequence)}, {top}) FROM {table.sql} "
                f"HAVING {top} > coalesce(pg_sequence_last_value({literal(sequence)}), 0)"
            )
