"""psycopg2, which splices values into the text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg2 import extensions

from gqt_engines.postgres.cursors.base import BorrowedCursor
from gqt_engines.postgres.cursors.sent import values_of

_TEXT, _JSON = 25, 114
_AS_TEXT = extensions.new_type((_TEXT, _JSON), "GQT_TEXT", lambda text, cursor: text)


class Psycopg2Cursor(BorrowedCursor):
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._cursor = extensions.cursor(connection)
        extensions.register_type(_AS_TEXT, self._cursor)

    def closed(self) -> bool:
        return bool(self._connection.closed)

    def in_transaction(self) -> bool:
        return bool(self._connection.info.transaction_status != extensions.TRANSACTION_STATUS_IDLE)

    def server_version(self) -> str:
        return "{}.{}".format(*divmod(self._connection.info.server_version, 10_000))

    def control(self, sql: str) -> None:
        self._cursor.execute(sql)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """`rollback()` would spoil the named cursor that is about to send its query."""
        connection = self._connection
        would_begin = not connection.autocommit and connection.status == extensions.STATUS_READY
        if would_begin:
            connection.autocommit = True
        try:
            # Within `with connection:` psycopg2 begins a transaction even under autocommit.
            self.control("SELECT")
            if self.in_transaction():
                try:
                    yield
                finally:
                    connection.rollback()
            else:
                with self.between("BEGIN", "ROLLBACK"):
                    yield
        finally:
            if would_begin and not self.closed():
                connection.autocommit = False

    def numbered(self, sql: str, params: Any) -> None:
        return None

    def execute(self, sql: str, params: Any = None, /) -> None:
        self._cursor.execute(sql, values_of(params))

    def fetchall(self) -> Sequence[Sequence[Any]]:
        return list(self._cursor)
