"""SQLAlchemy's engines, connections and sessions, with or without asyncio."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any
from unittest.mock import patch

from sqlalchemy import Connection, Dialect, Engine, Executable, event, text
from sqlalchemy.exc import UnboundExecutionError
from sqlalchemy.orm import Query, Session, scoped_session

from gqt import GqtError
from gqt_runner.capture.links import Hear, See, Sending, sql
from gqt_runner.execution import LoadedEngine

_SYNC_HALVES = ("sync_session", "sync_connection", "sync_engine")


class _Seen(Exception):
    """Stops a statement between its compiling and its running."""


class SQLAlchemyLink:
    def __init__(self, target: object) -> None:
        target = target() if isinstance(target, scoped_session) else target
        target = next(filter(None, (getattr(target, name, None) for name in _SYNC_HALVES)), target)
        if not isinstance(target, Engine | Connection | Session):
            cause = f"expected a connection, found {type(target).__name__}"
            raise GqtError(cause, hint="give an Engine, a Connection or a Session")
        self._target = target
        try:
            self._bind = target.get_bind() if isinstance(target, Session) else target
        except UnboundExecutionError:
            raise GqtError("this session has no one engine", hint="give the engine") from None
        self.drivers = _drivers(self._bind.dialect)

    def watch(self, engine: LoadedEngine, see: See) -> AbstractContextManager[None]:
        only = self._bind if isinstance(self._bind, Connection) else None

        def hear(sending: Sending) -> None:
            if only is None or sending.source is only:
                see(sending.connection, sending.text, sending.params)

        return watch_sqlalchemy(hear, self._bind.dialect)

    def show(self, query: Any, params: Any, see: See) -> None:
        """Only a start at running it applies the types, defaults and options of a statement."""
        query = query.statement if isinstance(query, Query) else query
        statement = query if isinstance(query, Executable) else text(sql(query))

        def stop(
            conn: Any, cursor: Any, captured: str, values: Any, context: Any, many: bool
        ) -> None:
            cursor.close()
            first = values[0] if isinstance(values, list) else values
            see(conn.connection.dbapi_connection, captured, first)
            raise _Seen

        with (
            self._connection() as connection,
            _listening(connection, "before_cursor_execute", stop),
            suppress(_Seen),
        ):
            connection.execute(statement, params)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """One that sees the user's transaction, if there is one, and leaves none if not."""
        target, bind = self._target, self._bind
        with ExitStack() as sparing, ExitStack() as ours:
            if isinstance(target, Session) and target.in_transaction():
                connection = target.connection()
            elif isinstance(bind, Connection):
                connection = bind
            else:
                connection = ours.enter_context(bind.connect())
            if not connection.in_transaction():
                if _in_transaction(connection.connection.driver_connection):
                    sparing.enter_context(_never_rolled_back(connection))
                ours.callback(connection.rollback)
                # What a `begin` listener sends must not be taken for the query.
                connection.begin()
            yield connection


@contextmanager
def watch_sqlalchemy(hear: Hear, dialect: Dialect | type[Dialect] = Dialect) -> Iterator[None]:
    """The engines of one dialect, or else every engine, made before the block or within it."""

    def one(cursor: Any, statement: str, params: Any, context: Any) -> None:
        source, built_from = context.root_connection, context.invoked_statement
        connection = source.connection.dbapi_connection
        hear(Sending(source, _drivers(source.dialect), connection, statement, params, built_from))

    def many(cursor: Any, statement: str, rows: Any, context: Any) -> None:
        one(cursor, statement, rows[0], context)

    def bare(cursor: Any, statement: str, context: Any) -> None:
        one(cursor, statement, None, context)

    # The dialect's events cost a tenth of what `before_cursor_execute` does.
    with (
        _listening(dialect, "do_execute", one),
        _listening(dialect, "do_executemany", many),
        _listening(dialect, "do_execute_no_params", bare),
    ):
        yield


def _drivers(dialect: Dialect) -> list[str]:
    return [dialect.driver, getattr(dialect.loaded_dbapi, "__name__", "").partition(".")[0]]


def _in_transaction(driver: Any) -> bool:
    status = getattr(getattr(driver, "info", None), "transaction_status", None)
    return bool(status or getattr(driver, "in_transaction", None))


def _never_rolled_back(connection: Connection) -> AbstractContextManager[Any]:
    """A pool of one connection lends it to all, and any borrower's rollback undoes the others."""
    shared, rollback = connection.connection.dbapi_connection, connection.dialect.do_rollback

    def unless_shared(pooled: Any) -> None:
        if getattr(pooled, "dbapi_connection", pooled) is not shared:
            rollback(pooled)

    return patch.object(connection.dialect, "do_rollback", unless_shared)


@contextmanager
def _listening(target: Any, name: str, hook: Callable[..., None]) -> Iterator[None]:
    event.listen(target, name, hook)
    try:
        yield
    finally:
        event.remove(target, name, hook)
