"""asyncpg, as SQLAlchemy wraps its connection."""

import json
from collections.abc import Sequence
from typing import Any

from gqt_engines.postgres.cursors.base import BorrowedCursor
from gqt_engines.postgres.cursors.preparing import Numbered
from gqt_engines.postgres.cursors.sent import values_of


class AsyncpgCursor(BorrowedCursor):
    """It goes past SQLAlchemy's own cursor, which would begin a transaction and cache our texts."""

    def __init__(self, connection: Any) -> None:
        self._run, self._connection = connection.run_async, connection.driver_connection
        self._rows: Sequence[Sequence[Any]] = ()

    def closed(self) -> bool:
        return bool(self._connection.is_closed())

    def in_transaction(self) -> bool:
        return bool(self._connection.is_in_transaction())

    def server_version(self) -> str:
        version = self._connection.get_server_version()
        return f"{version.major}.{version.micro}"

    def control(self, sql: str) -> None:
        self._run(lambda connection: connection.execute(sql))

    def numbered(self, sql: str, params: Any) -> Numbered:
        types = self._run(lambda connection: connection.prepare(sql, name="")).get_parameters()
        self.execute(f"SELECT unnest(ARRAY{[one.oid for one in types]}::oid[])::regtype::text")
        casts = [f"quote_nullable(${n}::{name})" for n, (name,) in enumerate(self._rows, 1)]
        self.execute(f"SELECT unnest(ARRAY[{', '.join(casts)}])", params)
        return Numbered(sql, [one.oid for one in types], [literal for (literal,) in self._rows])

    def execute(self, sql: str, params: Any = None, /) -> None:
        async def fetch(connection: Any) -> None:
            # The unnamed statement, since a named one would stay on the server.
            statement = await connection.prepare(sql, name="")
            rows = await statement.fetch(*values_of(params) or ())
            kinds = [column.type.name for column in statement.get_attributes()]
            self._rows = [list(map(_cell, row.values(), kinds)) for row in rows]

        self._run(fetch)

    def fetchall(self) -> Sequence[Sequence[Any]]:
        return self._rows


def _cell(value: object, kind: str) -> object:
    """JSON as text. Only the whole connection has a decoder, which may have made decimals."""
    decoded = kind == "json" and not isinstance(value, str | None)
    return json.dumps(value, default=float) if decoded else value
