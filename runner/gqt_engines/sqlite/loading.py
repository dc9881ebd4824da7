"""Filling a SQLite database."""

import datetime
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gqt import Fixture, GqtError, Source
from gqt.errors import shorten
from gqt_engines.sql.script import statements
from gqt_engines.sqlite.schema import fetch, quote, read_schema

if TYPE_CHECKING:
    from gqt_engines.common.rows import Rows


def build(fixture: Fixture, path: Path) -> None:
    path.touch()
    if fixture.migrate:
        fixture.migrate(f"sqlite:///{path}")
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        # Python handles a signal only while it runs Python code.
        connection.set_progress_handler(lambda: None, 100_000)
        _run(connection, fixture.schema, "schema")
        if fixture.files or fixture.seeds:
            from gqt_engines.common.rows import fixture_rows

            # A schema may have switched foreign keys on, and files come in no particular order.
            connection.execute("PRAGMA foreign_keys = OFF")
            insert(connection, fixture_rows(fixture, arrow_schemas(connection)))
        _run(connection, fixture.setup, "setup")
        connection.commit()
        # Readers open the file as immutable, and would not see a write-ahead log.
        connection.execute("PRAGMA journal_mode = DELETE")


def _run(connection: sqlite3.Connection, scripts: Iterable[Source], what: str) -> None:
    for statement in statements(scripts):
        try:
            connection.execute(statement.text).fetchall()
        except (sqlite3.Error, ValueError) as error:
            _pass_on_interrupt(error)
            raise GqtError(f"{what} failed on sqlite: {error}", statement.at) from None


def _pass_on_interrupt(error: Exception) -> None:
    """The driver swallows what a signal raises in the progress handler."""
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
        raise KeyboardInterrupt from None


def arrow_schemas(connection: sqlite3.Connection) -> dict[str, Any]:
    import pyarrow as pa

    from gqt_engines.common.rows import time_as_written

    # SQLite stores anything anywhere, so the declared type is all that can catch a bad value.
    kinds = [
        (("INT",), pa.int64()),
        (("CHAR", "CLOB", "TEXT"), pa.string()),
        (("BLOB",), pa.binary()),
        (("REAL", "FLOA", "DOUB", "DEC", "NUMERIC"), pa.float64()),
        (("BOOL",), pa.bool_()),
        (("TIME",), None),
        (("DATE",), pa.date32()),
        (("JSON",), pa.string()),
    ]

    def field(name: str, declared: str, required: bool) -> Any:
        matching = (kind for marks, kind in kinds if any(m in declared.upper() for m in marks))
        kind = next(matching, pa.null())
        if kind is None:
            return time_as_written(pa.field(name, pa.null()))
        return pa.field(name, kind, nullable=not required or kind == pa.null())

    return {
        table: pa.schema(
            field(name, declared, not_null and not key)
            for _, name, declared, not_null, _, key in fetch(
                connection, f"PRAGMA table_info({quote(table)})"
            )
        )
        for table in read_schema(connection).tables
    }


def insert(connection: sqlite3.Connection, batches: "Iterable[Rows]", verb: str = "INSERT") -> None:
    last: list[Any] = []
    number = 0

    def values(rows: Any) -> Iterator[list[Any]]:
        nonlocal number
        number = -1
        for batch in rows.to_batches(10_000):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                number += 1
                last[:] = map(_stored, row)
                yield last

    connection.execute("SAVEPOINT gqt_rows")
    try:
        for table, rows, place in batches:
            names = rows.column_names
            into = f"{quote(table)} ({', '.join(map(quote, names))})"
            try:
                connection.executemany(
                    f"{verb} INTO {into} VALUES ({', '.join('?' * len(names))})", values(rows)
                )
            except (sqlite3.Error, OverflowError) as error:
                _pass_on_interrupt(error)
                row = shorten(repr(dict(zip(names, last, strict=False))))
                at = place(max(number, 0))
                raise GqtError(f"sqlite refused a row: {error}", at, f"the row is {row}") from None
    except BaseException:
        connection.rollback()
        raise
    connection.execute("RELEASE gqt_rows")


def _stored(value: Any) -> Any:
    if isinstance(value, (datetime.date, datetime.time)):
        return str(value)
    return float(value) if isinstance(value, Decimal) else value


def without_indexes(source: sqlite3.Connection) -> sqlite3.Connection:
    """A copy in memory whose tables have no keys.

    NOT INDEXED would leave rowid lookups, and the indexes behind constraints cannot be dropped.
    """
    copy = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
    source.backup(copy)
    copy.executescript("PRAGMA automatic_index = OFF; PRAGMA legacy_alter_table = ON")
    plain = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE 'CREATE TABLE%'"
    virtual = fetch(copy, "SELECT name || '_' FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
    for (name,) in fetch(copy, plain):
        if name.startswith(("sqlite_", *(prefix for (prefix,) in virtual))):
            continue
        table = quote(name)
        columns = [(quote(row[1]), row[2]) for row in fetch(copy, f"PRAGMA table_xinfo({table})")]
        names = ", ".join(column for column, _ in columns)
        # No pragma gives a column's collation, but an index on it does.
        copy.execute(f"CREATE INDEX gqt_collations ON {table} ({names})")
        collations = [row[4] for row in fetch(copy, "PRAGMA index_xinfo(gqt_collations)")]
        declared = (
            f"{c} {kind} COLLATE {quote(n)}"
            for (c, kind), n in zip(columns, collations, strict=False)
        )
        copy.execute(f"CREATE TABLE gqt_plain ({', '.join(declared)})")
        rows = f"{names} FROM {table} NOT INDEXED"
        try:
            # A query may read the rowid, so each row keeps its own.
            copy.execute(f"INSERT INTO gqt_plain (_rowid_, {names}) SELECT _rowid_, {rows}")
        except sqlite3.OperationalError:
            # The table is WITHOUT ROWID.
            copy.execute(f"INSERT INTO gqt_plain SELECT {rows}")
        copy.execute(f"DROP TABLE {table}")
        copy.execute(f"ALTER TABLE gqt_plain RENAME TO {table}")
    return copy
