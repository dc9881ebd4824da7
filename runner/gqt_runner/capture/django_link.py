"""Django's connections and querysets."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models import QuerySet
from django.utils.connection import ConnectionProxy

from gqt import GqtError
from gqt_runner.capture.intercept import intercepted
from gqt_runner.capture.links import Hear, Sending, on_its_server, reaches_mariadb, server_side, sql
from gqt_runner.execution import LoadedEngine


class DjangoLink:
    def __init__(self, target: object) -> None:
        self._queryset = target if isinstance(target, QuerySet) else None
        if not isinstance(target, QuerySet | BaseDatabaseWrapper | ConnectionProxy):
            cause = f"expected a connection, found {type(target).__name__}"
            raise GqtError(cause, hint="give `django.db.connection`, or a queryset to explain")
        self._database = connections[target.db] if isinstance(target, QuerySet) else target
        if self._database.vendor == "mysql":
            self._database.ensure_connection()
        self.drivers = _drivers(self._database)

    def watch(self, engine: LoadedEngine, hear: Hear) -> AbstractContextManager[None]:
        alias = self._database.alias
        return watch_django(
            lambda sending: hear(sending) if sending.source.alias == alias else None
        )

    def show(self, query: Any, params: Any, hear: Hear) -> None:
        query = self._queryset if query is None else query
        if isinstance(query, QuerySet):
            try:
                query, params = query.all().query.get_compiler(self._database.alias).as_sql()
            except EmptyResultSet:
                raise GqtError("Django sends nothing for this queryset: no row can match") from None
        with self._database.cursor() as cursor:
            hear(_sending(cursor, sql(query), params))


@contextmanager
def watch_django(hear: Hear) -> Iterator[None]:
    """Every alias. `execute_wrapper` would miss async views and live servers, on other threads."""

    def listener(cursor: Any, text: Any, params: Any) -> None:
        hear(_sending(cursor, text, params))

    with (
        intercepted(CursorWrapper, "execute", listener),
        intercepted(CursorWrapper, "executemany", listener),
    ):
        yield


def _drivers(database: Any) -> list[str]:
    is_mariadb = database.vendor == "mysql" and reaches_mariadb(database.connection)
    return on_its_server([database.Database.__name__.partition(".")[0]], is_mariadb)


class _DjangoSending(Sending):
    __slots__ = ()

    @property
    def drivers(self) -> list[str]:
        return _drivers(self.source)

    @property
    def connect(self) -> Callable[[], Any]:
        database = self.source
        return lambda: database.Database.connect(**database.get_connection_params())


@lru_cache(maxsize=4096)
def _for_sqlite(text: str, names: tuple[str, ...] | None) -> str:
    from django.db.backends.sqlite3.base import SQLiteCursorWrapper

    return str(SQLiteCursorWrapper.convert_query(None, text, param_names=names))


def _sending(cursor: Any, text: Any, params: Any) -> Sending:
    connection = cursor.db.connection
    if hasattr(text, "as_string"):
        text = text.as_string(connection)
    # Django takes `%s` everywhere, and its cursor respells that for a driver that does not.
    if params is not None and hasattr(cursor.cursor, "convert_query"):
        text = _for_sqlite(text, tuple(params) if isinstance(params, Mapping) else None)
    return _DjangoSending(cursor.db, connection, text, params, server_side(cursor.cursor))
