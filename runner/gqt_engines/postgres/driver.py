"""psycopg in our terms: its errors, and a transaction that leaves no trace."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row
from psycopg.sql import Literal

from gqt import GqtError, StatementError
from gqt_engines.sql import MUTATE_HINT

Connection = psycopg.Connection[tuple[Any, ...]]
Cursor = psycopg.Cursor[tuple[Any, ...]]

# Classes of SQLSTATE that say nothing about the statement: the connection, resources, a
# cancellation or shutdown, the system, a bug. None of them may satisfy `expect error:`.
_NOT_REFUSALS = ("08", "53", "57", "58", "XX")


@contextmanager
def refusals(sent: str = "") -> Iterator[None]:
    """Turns psycopg's errors into ours. `sent` is the text in which the server counts positions."""
    try:
        yield
    except psycopg.Error as error:
        said = error.diag
        if not error.sqlstate or error.sqlstate.startswith(_NOT_REFUSALS):
            raise GqtError(f"PostgreSQL did not finish: {said.message_primary or error}") from None
        position = int(said.statement_position or 0)
        hint = "\n".join(filter(None, [said.message_detail, said.message_hint]))
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            hint = MUTATE_HINT
        raise StatementError(
            said.message_primary or str(error),
            line=sent.count("\n", 0, position - 1) + 1 if position and sent else 0,
            hint=hint,
        ) from None


@contextmanager
def undone(connection: Any, settings: Mapping[str, str] | None = None) -> Iterator[Cursor]:
    """A cursor in a read-only transaction, or savepoint, that is then rolled back."""
    inside = connection.info.transaction_status != TransactionStatus.IDLE
    # SQLAlchemy's wrapper of an asyncio connection takes no row factory, and needs none.
    plain = isinstance(connection, psycopg.Connection)
    cursor = connection.cursor(row_factory=tuple_row) if plain else connection.cursor()
    if inside:
        cursor.execute("SAVEPOINT gqt_plan")
    elif connection.autocommit:
        cursor.execute("BEGIN")
    try:
        configure(cursor, {"transaction_read_only": "on", **(settings or {})}, local=True)
        yield cursor
    finally:
        if not connection.closed:
            if inside:
                cursor.execute("ROLLBACK TO SAVEPOINT gqt_plan")
                cursor.execute("RELEASE SAVEPOINT gqt_plan")
            else:
                connection.rollback()
        cursor.close()


def configure(
    cursor: Cursor | Connection, settings: Mapping[str, str], *, local: bool = False
) -> None:
    calls = (f"set_config({literal(k)}, {literal(v)}, {local})" for k, v in settings.items())
    cursor.execute(f"SELECT {', '.join(calls)}")


def literal(value: object) -> str:
    """A value as SQL, for our own statements: a borrowed cursor has placeholders of its own."""
    return Literal(value).as_string()


def json_answer(cursor: Cursor, sql: str, params: Any = None) -> Any:
    """The one JSON value that a statement gives, whether or not the connection parses JSON."""
    cursor.execute(sql, params)
    [(value,)] = cursor.fetchall()
    return json.loads(value) if isinstance(value, str | bytes) else value
