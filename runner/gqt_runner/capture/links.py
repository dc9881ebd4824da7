"""What a user may give as a connection, and the engine that explains on it.

SQLAlchemy and Django are imported only once one of their objects is given.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Protocol

from gqt import GqtError
from gqt.engine import Borrowing, Watching
from gqt.errors import listing
from gqt_runner.execution import make_engine
from gqt_runner.project import engines_by_driver

See = Callable[[Any, str, Any], None]
"""Called with a driver's connection, and the text and parameters about to be sent on it."""

_WHAT_TO_GIVE = "give a sqlite3, psycopg or DuckDB connection, or one of SQLAlchemy or Django"


class Link(Protocol):
    @property
    def drivers(self) -> Sequence[str]:
        """The names by which its driver may be known."""

    def watch(self, engine: Borrowing, see: See) -> AbstractContextManager[None]:
        """A block within which `see` gets each statement."""

    def show(self, query: Any, params: Any, see: See) -> None:
        """Give `see` the query as it would be sent, and do not send it."""


class DriverLink:
    def __init__(self, connection: Any) -> None:
        if hasattr(connection, "__aenter__"):
            hint = "asyncio connections are taken through SQLAlchemy"
            raise GqtError(f"cannot plan on a bare {type(connection).__name__}", hint=hint)
        self._connection = connection
        self.drivers = packages_of(connection)

    def watch(self, engine: Borrowing, see: See) -> AbstractContextManager[None]:
        if not isinstance(engine, Watching):
            cause = f"{self.drivers[0]} does not tell what is sent on a connection"
            raise GqtError(cause, hint="give each query to `plans.explain`")
        return engine.watch(self._connection, partial(see, self._connection))

    def show(self, query: Any, params: Any, see: See) -> None:
        composed = hasattr(query, "as_string")
        see(self._connection, query.as_string(self._connection) if composed else sql(query), params)


def sql(query: Any) -> str:
    if not isinstance(query, str):
        cause = f"expected a query, found {type(query).__name__}"
        raise GqtError(cause, hint="call `plans.explain(connection, query, params)`")
    return query


def packages_of(value: Any) -> list[str]:
    """Those that define its class and its bases. DuckDB's classes are in `_duckdb`."""
    return [kind.__module__.partition(".")[0].lstrip("_") for kind in type(value).__mro__]


def link_to(target: Any) -> Link:
    packages = packages_of(target)
    if "sqlalchemy" in packages:
        from gqt_runner.capture.sqlalchemy_link import SQLAlchemyLink

        return SQLAlchemyLink(target)
    if "django" in packages:
        from gqt_runner.capture.django_link import DjangoLink

        return DjangoLink(target)
    if not hasattr(target, "cursor"):
        raise GqtError(f"expected a connection, found {type(target).__name__}", hint=_WHAT_TO_GIVE)
    return DriverLink(target)


def engine_for(link: Link) -> tuple[str, Borrowing]:
    known = engines_by_driver()
    name = next((known[driver] for driver in link.drivers if driver in known), None)
    engine = make_engine(name, {}) if name else None
    if name is None or not isinstance(engine, Borrowing):
        cause = f"no engine can plan through the driver `{link.drivers[0]}`"
        raise GqtError(cause, hint=f"the drivers that work are {listing(sorted(known))}")
    return name, engine
