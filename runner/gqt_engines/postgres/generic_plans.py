"""A case's statement, prepared as the driver would prepare it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gqt_engines.postgres.cursors import numbered_by_psycopg, prepare
from gqt_engines.postgres.driver import Cursor


@contextmanager
def prepared(cursor: Cursor, sql: str, params: Sequence[object]) -> Iterator[str]:
    """An EXECUTE of the statement, whose parameters have the types that the driver sends.

    A refusal aborts the transaction, so the name is then left until the case's connection closes.
    """
    execute, deallocate = prepare(cursor, numbered_by_psycopg(cursor.connection, sql, params))
    yield execute
    cursor.execute(deallocate)
