"""psycopg, on the connections that are our own."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from gqt_engines.postgres.cursors import configure

Connection = psycopg.Connection[tuple[Any, ...]]
Cursor = psycopg.Cursor[tuple[Any, ...]]

_SEQUENCES = """
    SELECT c.oid::bigint, format('%I.%I', n.nspname, c.relname)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind = 'S'"""


@contextmanager
def undone(connection: Connection, settings: Mapping[str, str] | None = None) -> Iterator[Cursor]:
    """A cursor in a read-only transaction, or savepoint, that is then rolled back."""
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        configure(cursor, {"transaction_read_only": "on", **(settings or {})}, local=True)
        yield cursor


@contextmanager
def write_undone(connection: Connection) -> Iterator[Cursor]:
    """A cursor whose writes are rolled back, and whose sequences, which cannot be, are reset."""
    positions = [
        (oid, *connection.execute(f"SELECT last_value, is_called FROM {name}").fetchall()[0])
        for oid, name in connection.execute(_SEQUENCES).fetchall()
    ]
    try:
        with connection.transaction(force_rollback=True), connection.cursor() as cursor:
            yield cursor
    finally:
        if not connection.closed:
            connection.cursor().executemany("SELECT setval($1::oid, $2, $3)", positions)


def run_deferred_triggers(cursor: Cursor) -> None:
    """What they refuse now, a later statement of the transaction may yet mend."""
    cursor.execute("SAVEPOINT gqt_deferred")
    with suppress(psycopg.IntegrityError, psycopg.errors.RaiseException):
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    cursor.execute("ROLLBACK TO SAVEPOINT gqt_deferred")
