"""A cursor on a user's connection that leaves no trace."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gqt_engines.postgres.cursors.asking import configure
from gqt_engines.postgres.cursors.base import BorrowedCursor
from gqt_engines.postgres.cursors.errors import refusals

_SAVEPOINT = ("SAVEPOINT gqt_plan", "ROLLBACK TO SAVEPOINT gqt_plan; RELEASE SAVEPOINT gqt_plan")


@contextmanager
def borrowed_cursor(
    connection: Any, settings: Mapping[str, str] | None = None
) -> Iterator[BorrowedCursor]:
    """In a read-only transaction, or savepoint, that is then rolled back. Its errors are ours."""
    with refusals():
        cursor = _cursor_on(connection)
        with cursor.between(*_SAVEPOINT) if cursor.in_transaction() else cursor.transaction():
            configure(cursor, {"transaction_read_only": "on", **(settings or {})}, local=True)
            yield cursor


def server_version(connection: Any) -> str:
    return _cursor_on(connection).server_version()


def driver_of(connection: Any) -> str:
    """SQLAlchemy wraps an asyncio connection, so that it can be used without `await`."""
    classes = type(getattr(connection, "driver_connection", connection)).__mro__
    packages = {kind.__module__.partition(".")[0] for kind in classes}
    return next(iter(packages & {"psycopg2", "asyncpg"}), "psycopg")


def _cursor_on(connection: Any) -> BorrowedCursor:
    match driver_of(connection):
        case "psycopg2":
            from gqt_engines.postgres.cursors.on_psycopg2 import Psycopg2Cursor

            return Psycopg2Cursor(connection)
        case "asyncpg":
            from gqt_engines.postgres.cursors.on_asyncpg import AsyncpgCursor

            return AsyncpgCursor(connection)
        case _:
            from gqt_engines.postgres.cursors.on_psycopg import PsycopgCursor

            return PsycopgCursor(connection)
