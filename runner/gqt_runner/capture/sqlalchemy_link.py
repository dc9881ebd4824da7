"""SQLAlchemy's engines, connections and sessions, with or without asyncio."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any
from unittest.mock import patch

from sqlalchemy import ClauseElement, Connection, Dialect, Engine, Executable, event, text
from sqlalchemy.exc import UnboundExecutionError
from sqlalchemy.orm import Query, Session, scoped_session

from gqt import GqtError
from gqt_runner.capture.links import Hear, Sending, on_its_server, server_side, sql
from gqt_runner.execution import LoadedEngine
from gqt_runner.project import engines_by_driver

_SYNC_HALVES = ("sync_session", "sync_connection", "sync_engine")


class _Seen(Exception):
    """Stops a statement between its compiling and its running."""


class SQLAlchemyLink:
    def __init__(self, target: object, query: object = None) -> None:
        """A session may have several engines. `query` tells which of them is meant."""
        scoped = isinstance(target, scoped_session)
        target = target() if isinstance(target, scoped_session) else target
        target = next(filter(None, (getattr(target, name, None) for name in _SYNC_HALVES)), target)
        if not isinstance(target, Engine | Connection | Session):
            cause = f"expected a connection, found {type(target).__name__}"
            raise GqtError(cause, hint="give an Engine, a Connection or a Session")
        self._target = target
        # A scope gives way to new sessions, of a class that its `sessionmaker` made for them.
        self._sessions = type(target) if scoped and type(target) is not Session else target
        self._bind = _bind_for(target, query) if isinstance(target, Session) else target
        dialect = self._bind.dialect
        if dialect.name == "mysql" and not (dialect.server_version_info or dialect.is_async):
            # Only its first connection tells it whether the server is MariaDB.
            self._bind.engine.connect().close()
        self.drivers = _drivers(dialect)

    @contextmanager
    def watch(self, engine: LoadedEngine, hear: Hear) -> Iterator[None]:
        target = self._target
        with ExitStack() as hooks:
            binds = _WatchedBinds(engine.name, hear, hooks)
            binds.add(self._bind)
            if isinstance(target, Session):
                for bind in _declared_binds(target):
                    binds.add(bind)
                # A `get_bind` of the application's own may give any engine.
                for bind in list(getattr(target.get_transaction(), "_connections", ())):
                    if isinstance(bind, Connection):
                        binds.begun(target, None, bind)
                hooks.enter_context(_listening(self._sessions, "after_begin", binds.begun))
            yield
        if binds.missed:
            cause = (
                f"the session also sent statements through {binds.missed}, which were not planned"
            )
            hint = f"this capture is on {engine.name}: give each Engine a capture of its own"
            raise GqtError(cause, hint=hint)

    def show(self, query: Any, params: Any, hear: Hear) -> None:
        """Only a start at running it applies the types, defaults and options of a statement."""
        query = query.statement if isinstance(query, Query) else query
        statement = query if isinstance(query, Executable) else text(sql(query))

        def stop(
            conn: Any, cursor: Any, captured: str, values: Any, context: Any, many: bool
        ) -> None:
            first = values[0] if isinstance(values, list) else values
            with closing(cursor):
                hear(_sending(cursor, captured, first, context))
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
                connection = target.connection({"bind": bind})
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


class _WatchedBinds:
    """The engines that a capture watches, and the connections that it watches alone."""

    def __init__(self, engine: str, hear: Hear, hooks: ExitStack) -> None:
        self.missed = ""
        """The driver of another kind of database, on which something was sent."""
        self._engine, self._hear, self._hooks = engine, hear, hooks
        self._dialects: set[Dialect] = set()
        self._binds: set[Dialect | Connection] = set()

    def add(self, bind: Engine | Connection) -> None:
        dialect = bind.dialect
        self._binds.add(bind if isinstance(bind, Connection) else dialect)
        if dialect not in self._dialects:
            self._dialects.add(dialect)
            alike = self._engine in map(engines_by_driver().get, _drivers(dialect))
            self._hooks.enter_context(watch_sqlalchemy(partial(self._pass_on, alike), dialect))

    def begun(self, session: Session, transaction: object, connection: Connection) -> None:
        if connection not in self._binds:
            self.add(connection.engine)

    def _pass_on(self, alike: bool, sending: Sending) -> None:
        if sending.database in self._binds or sending.source in self._binds:
            if alike:
                self._hear(sending)
            else:
                self.missed = sending.drivers[0]


def _declared_binds(session: Session) -> list[Engine | Connection]:
    """`binds` is private before SQLAlchemy 2.1."""
    binds: Any = getattr(session, "binds", None) or getattr(session, "_Session__binds", {})
    return list(binds.values())


def _bind_for(session: Session, query: Any) -> Engine | Connection:
    query = query.statement if isinstance(query, Query) else query
    try:
        if not isinstance(query, ClauseElement):
            return session.get_bind()
        # As `Session.execute` finds it.
        subject = query._propagate_attrs.get("plugin_subject")
        return session.get_bind(mapper=subject and subject.mapper, clause=query)
    except UnboundExecutionError:
        if query is None and (declared := _declared_binds(session)):
            return declared[0]
        raise GqtError("this session has no one engine", hint="give the engine") from None


@contextmanager
def watch_sqlalchemy(hear: Hear, dialect: Dialect | type[Dialect] = Dialect) -> Iterator[None]:
    """The engines of one dialect, or else every engine, made before the block or within it."""

    def one(cursor: Any, statement: str, params: Any, context: Any) -> None:
        hear(_sending(cursor, statement, params, context))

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


class _SQLAlchemySending(Sending):
    __slots__ = ()

    @property
    def drivers(self) -> list[str]:
        return _drivers(self.source.dialect)

    @property
    def connect(self) -> Any:
        # The pool may have no connection to spare. Its creator has the URL, and `connect_args` too.
        return self.source.engine.pool._creator


def _sending(cursor: object, statement: str, params: object, context: Any) -> Sending:
    source, built_from = context.root_connection, context.invoked_statement
    connection = source.connection.dbapi_connection
    return _SQLAlchemySending(
        source, connection, statement, params, server_side(cursor), source.dialect, built_from
    )


def _drivers(dialect: Dialect) -> list[str]:
    names = [dialect.driver, getattr(dialect.loaded_dbapi, "__name__", "").partition(".")[0]]
    return on_its_server(names, getattr(dialect, "is_mariadb", False))


def _in_transaction(driver: Any) -> bool:
    if hasattr(driver, "is_in_transaction"):
        return bool(driver.is_in_transaction())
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
