"""psycopg, on the connections that are our own."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import psycopg

from gqt_engines.postgres.cursors import configure

Connection = psycopg.Connection[tuple[Any, ...]]
Cursor = psycopg.Cursor[tuple[Any, ...]]


@contextmanager
def undone(connection: Connection, settings: Mapping[str, str] | None = None) -> Iterator[Cursor]:
    """A cursor in a read-only transaction, or savepoint, that is then rolled back."""
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        configure(cursor, {"transaction_read_only": "on", **(settings or {})}, local=True)
        yield cursor
