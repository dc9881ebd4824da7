"""The side of an engine that lives in its own process."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from gqt import Plan, Result, Statement, StatementError
from gqt.plan import scans
from gqt_engines.sql.parquet.files import partition_count, row_count
from gqt_engines.sql.parquet.layout import Layout
from gqt_engines.sql.parquet.plans import without_todays_values

_KEPT = 8


@dataclass(frozen=True, slots=True)
class Database:
    """All that a connection is made from. Each call brings it, so a new process needs no more."""

    folder: Path
    layout: Layout
    settings: Mapping[str, str]


class Connection(Protocol):
    def define(self, text: str) -> None:
        """Run a statement that changes only what the engine holds in memory."""

    def run(self, statement: Statement) -> Result: ...

    def close(self) -> None: ...


class Driver:
    """Keeps the latest connections, since many cases read one fixture and Spark's are dear."""

    def __init__(self, module: str, options: Mapping[str, str]) -> None:
        self._connect = import_module(module).start(options)
        self._open: list[tuple[Database, Connection]] = []

    def connect(self, database: Database) -> None:
        self._connection(database)

    def run(self, database: Database, statement: Statement) -> Result:
        result = self._connection(database).run(statement)
        if result.plan:
            written = [statement.text, *database.layout.definitions, str(statement.params)]
            plan = without_todays_values(result.plan, "\n".join(written))
            _count_partitions(plan, database.folder)
            result = replace(result, plan=plan)
            if result.work:
                tables = sorted(
                    {table for scan in scans(plan.physical) if (table := scan["table"])}
                )
                sizes = {table: row_count(database.folder, table) for table in tables}
                result = replace(result, work=replace(result.work, table_rows=sizes))
        return result

    def forget(self, folder: Path) -> None:
        """Drop the connections to a folder, whose lists of files are stale after a write."""
        for entry in [entry for entry in self._open if entry[0].folder == folder]:
            self._open.remove(entry)
            entry[1].close()

    def _connection(self, database: Database) -> Connection:
        for known, kept in self._open:
            if known == database:
                return kept
        if len(self._open) == _KEPT:
            self._open.pop(0)[1].close()
        connection: Connection = self._connect(database)
        try:
            for text in database.layout.definitions:
                connection.define(text)
        except StatementError:
            connection.close()
            raise
        self._open.append((database, connection))
        return connection


def _count_partitions(plan: Plan, folder: Path) -> None:
    for scan in scans(plan.physical):
        if "pruning" in scan and (table := scan["table"]):
            scan["pruning"]["of"] = partition_count(folder, table)


def rows_of(table: pa.Table) -> list[tuple[object, ...]]:
    cells = [_to_microseconds(column).to_pylist() for column in table.columns]
    return list(zip(*cells, strict=True))


def _to_microseconds(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Python's times have no nanoseconds, which DataFusion's literals and `now()` do."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return column
