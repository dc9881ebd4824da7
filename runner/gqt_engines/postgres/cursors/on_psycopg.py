"""psycopg 3, bare or as SQLAlchemy wraps its asyncio connection."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import psycopg
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.rows import tuple_row
from psycopg.types.string import TextLoader

from gqt import GqtError
from gqt_engines.postgres.cursors.base import BorrowedCursor
from gqt_engines.postgres.cursors.preparing import Numbered, numbered_by_psycopg
from gqt_engines.postgres.cursors.sent import Binding, Bound, values_of

# psycopg looks for these within quotes and comments too.
_PERCENT = re.compile(r"%%|%(?:\((?P<name>[^)]+)\))?[sbt]")
_CURSORS: dict[Binding, tuple[Any, Any]] = {
    None: (psycopg.Cursor, psycopg.AsyncCursor),
    "client": (psycopg.ClientCursor, psycopg.AsyncClientCursor),
    "numbered": (psycopg.RawCursor, psycopg.AsyncRawCursor),
}


class PsycopgCursor(BorrowedCursor):
    def __init__(self, connection: Any) -> None:
        self._given = connection
        self._connection = getattr(connection, "driver_connection", connection)
        self._awaits = isinstance(self._connection, psycopg.AsyncConnection)
        self._rows: Sequence[Sequence[Any]] = ()

    def closed(self) -> bool:
        return bool(self._connection.closed)

    def in_transaction(self) -> bool:
        return bool(self._connection.info.transaction_status != TransactionStatus.IDLE)

    def server_version(self) -> str:
        return "{}.{}".format(*divmod(self._connection.info.server_version, 10_000))

    def control(self, sql: str) -> None:
        """Straight to libpq: if psycopg sees a rollback, it drops every prepared statement."""
        # A refusal there would abort the statements that are queued with it.
        if self._connection.pgconn.pipeline_status:
            cause = "nothing can be planned in pipeline mode"
            raise GqtError(cause, hint="send it outside the pipeline")
        with nullcontext() if self._awaits else self._connection.lock:
            result = self._connection.pgconn.exec_(sql.encode())
        if result.status != ExecStatus.COMMAND_OK:
            raise error_from_result(result, self._connection.info.encoding)

    def numbered(self, sql: str, params: Any) -> Numbered | None:
        kind, values = self._kind(params), values_of(params)
        if issubclass(kind, _CURSORS["client"]):
            return None
        if issubclass(kind, _CURSORS["numbered"]):
            return numbered_by_psycopg(self._connection, sql, values)
        numbers: dict[str | int, int] = {}

        def number(found: re.Match[str]) -> str:
            key = found["name"] or len(numbers)
            return "%" if found[0] == "%%" else f"${numbers.setdefault(key, len(numbers) + 1)}"

        sql = _PERCENT.sub(number, sql)
        return numbered_by_psycopg(self._connection, sql, [values[key] for key in numbers])

    def _kind(self, params: Any) -> Any:
        if isinstance(params, Bound):
            return _CURSORS[params.binding][self._awaits]
        return self._connection.cursor_factory

    def execute(self, sql: str, params: Any = None, /) -> None:
        cursor = self._kind(params)(self._connection, row_factory=tuple_row)
        for name in ("json", "text"):
            cursor.adapters.register_loader(name, TextLoader)

        async def fetch(_: object) -> None:
            async with cursor:
                await cursor.execute(sql, values_of(params), prepare=False)
                self._rows = await cursor.fetchall() if cursor.description else ()

        if self._awaits:
            self._given.run_async(fetch)
        else:
            with cursor:
                cursor.execute(sql, values_of(params), prepare=False)
                self._rows = cursor.fetchall() if cursor.description else ()

    def fetchall(self) -> Sequence[Sequence[Any]]:
        return self._rows
