"""A link is what a user gave as a connection, as captures use it. This one is a driver's own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

from gqt import GqtError
from gqt.engine import Intercepting, Watching
from gqt_runner.capture.intercept import intercepted
from gqt_runner.execution import LoadedEngine

See = Callable[[object, str, object], None]
"""Called with a driver's connection, and the text and parameters about to be sent on it."""


class Sending(NamedTuple):
    """A statement that an ORM is about to send."""

    source: Any
    """Django's `DatabaseWrapper`, or SQLAlchemy's `Connection`."""
    drivers: Sequence[str]
    """The names by which its driver may be known."""
    connection: object
    """The driver's own."""
    text: str
    params: object
    built_from: object = None
    """SQLAlchemy's statement."""


Hear = Callable[[Sending], None]


class Link(Protocol):
    @property
    def drivers(self) -> Sequence[str]:
        """The names by which its driver may be known."""

    def watch(self, engine: LoadedEngine, see: See) -> AbstractContextManager[None]:
        """A block within which `see` gets each statement."""

    def show(self, query: object, params: object, see: See) -> None:
        """Give `see` the query as it would be sent, and do not send it."""


class DriverLink:
    def __init__(self, connection: Any) -> None:
        if hasattr(connection, "__aenter__"):
            hint = "asyncio connections are taken through SQLAlchemy"
            raise GqtError(f"cannot plan on a bare {type(connection).__name__}", hint=hint)
        self._connection = connection
        self.drivers = packages_of(connection)

    @contextmanager
    def watch(self, engine: LoadedEngine, see: See) -> Iterator[None]:
        with ExitStack() as hooks:
            if watching := engine.can.get(Watching):
                hooks.enter_context(
                    watching.watch(self._connection, partial(see, self._connection))
                )
            elif driver := engine.can.get(Intercepting):
                listener = partial(self._pass_on, driver, see)
                for cursors, method in driver.sending_methods(self._connection):
                    hooks.enter_context(intercepted(cursors, method, listener))
            else:
                cause = f"{self.drivers[0]} does not tell what is sent on a connection"
                raise GqtError(cause, hint="give each query to `plans.explain`")
            yield

    def _pass_on(self, driver: Intercepting, see: See, cursor: Any, *call: object) -> None:
        if cursor.connection is self._connection:
            see(self._connection, *driver.sent_by(cursor, *call))

    def show(self, query: Any, params: Any, see: See) -> None:
        composed = hasattr(query, "as_string")
        see(self._connection, query.as_string(self._connection) if composed else sql(query), params)


def sql(query: object) -> str:
    if not isinstance(query, str):
        cause = f"expected a query, found {type(query).__name__}"
        raise GqtError(cause, hint="call `plans.explain(connection, query, params)`")
    return query


def packages_of(value: object) -> list[str]:
    """Those that define its class and its bases. DuckDB's classes are in `_duckdb`."""
    return [kind.__module__.partition(".")[0].lstrip("_") for kind in type(value).__mro__]
