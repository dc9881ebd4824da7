"""A link is what a user gave as a connection, as captures use it. This one is a driver's own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from gqt import GqtError
from gqt.engine import Intercepting, Watching
from gqt_runner.capture.intercept import intercepted
from gqt_runner.execution import LoadedEngine


@dataclass(slots=True)
class Sending:
    """A statement that is about to be sent. What is seldom needed is worked out on demand."""

    source: Any
    """Django's `DatabaseWrapper`, SQLAlchemy's `Connection`, or else the driver's connection."""
    connection: Any
    """The driver's own."""
    text: Any
    params: object
    cursor: object = None
    """The driver's, if it has a say in the plan: an ORM's is given only if it is server-side."""
    database: object = None
    """Tells apart the engines that one session of SQLAlchemy uses."""
    built_from: object = None
    """SQLAlchemy's statement."""

    @property
    def drivers(self) -> Sequence[str]:
        """The names by which its driver may be known."""
        return _drivers(self.connection)

    @property
    def connect(self) -> Callable[[], Any] | None:
        """An ORM's means to open one more of the driver's connections, outside any pool."""
        return None

    def as_sent(self, engine: LoadedEngine) -> tuple[str, object]:
        """The text and parameters, as the engine's `explain_on` takes them."""
        text, params, cursor = self.text, self.params, self.cursor
        if cursor is None and isinstance(text, str):
            return text, params
        if driver := engine.can.get(Intercepting):
            text, params = driver.sent_by(cursor or self.connection.cursor(), text, params)
        return sql(text), params


Hear = Callable[[Sending], None]


class Link(Protocol):
    @property
    def drivers(self) -> Sequence[str]:
        """The names by which its driver may be known."""

    def watch(self, engine: LoadedEngine, hear: Hear) -> AbstractContextManager[None]:
        """A block within which `hear` gets each statement. If it missed any, its end raises."""

    def show(self, query: object, params: object, hear: Hear) -> None:
        """Give `hear` the query as it would be sent, and do not send it."""


class DriverLink:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self.drivers = _drivers(connection)

    @contextmanager
    def watch(self, engine: LoadedEngine, hear: Hear) -> Iterator[None]:
        def pass_on(cursor: Any, query: object, params: object) -> None:
            if cursor.connection is self._connection:
                hear(self._sending(query, params, cursor))

        driver = engine.can.get(Intercepting)
        with ExitStack() as hooks:
            if watching := engine.can.get(Watching):
                hooks.enter_context(watching.watch(self._connection, partial(self.show, hear=hear)))
            elif driver and (methods := driver.sending_methods(self._connection)):
                for cursors, method in methods:
                    hooks.enter_context(intercepted(cursors, method, pass_on))
            else:
                cause = f"{self.drivers[0]} does not tell what is sent on a connection"
                hint = "give each query to `plans.explain`, or capture through SQLAlchemy or Django"
                raise GqtError(cause, hint=hint)
            yield

    def show(self, query: object, params: object, hear: Hear) -> None:
        hear(self._sending(query, params))

    def _sending(self, query: object, params: object, cursor: object = None) -> Sending:
        return Sending(self._connection, self._connection, query, params, cursor)


def _drivers(connection: object) -> list[str]:
    return on_its_server(packages_of(connection), reaches_mariadb(connection))


def reaches_mariadb(connection: Any) -> bool:
    """A driver knows from the server's greeting, and so sends nothing to find out."""
    greeting = connection.get_server_info() if hasattr(connection, "get_server_info") else ""
    return "mariadb" in greeting.lower()


def on_its_server(drivers: list[str], is_mariadb: bool) -> list[str]:
    """MySQL's drivers also reach MariaDB, which has an engine of its own."""
    return [f"{driver}-on-mariadb" for driver in drivers] if is_mariadb else drivers


def server_side(cursor: object) -> object:
    """The cursor, if it is one that PostgreSQL's drivers declare on the server."""
    return cursor if getattr(cursor, "name", None) else None


def sql(query: object) -> str:
    if not isinstance(query, str):
        cause = f"expected a query, found {type(query).__name__}"
        raise GqtError(cause, hint="call `plans.explain(connection, query, params)`")
    return query


def packages_of(value: object) -> list[str]:
    """Those that define its class and its bases. DuckDB's classes are in `_duckdb`."""
    return [kind.__module__.partition(".")[0].lstrip("_") for kind in type(value).__mro__]
