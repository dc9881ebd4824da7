"""The `postgres` engine. psycopg is imported only once a server is needed."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gqt import EngineUnavailable, Fixture, Plan, Session, Workspace
from gqt.engine import (
    Borrowing,
    Capabilities,
    Catalog,
    Copying,
    CopyingAtSize,
    CountingBorrowed,
    Indexing,
    Intercepting,
    PlanningAtSize,
    PlanningCopy,
    Pulled,
    Pulling,
    Stopping,
    Work,
)
from gqt.installation import install_hint
from gqt.statistics import Mask, Statistics
from gqt_engines.postgres.cursors import as_sent, server_version
from gqt_engines.postgres.placeholders import PLACEHOLDER
from gqt_engines.postgres.settings import Settings
from gqt_engines.sql import SqlEngine, SqlSession

if TYPE_CHECKING:
    from gqt_engines.postgres.planning_copy import PlanningCopies
    from gqt_engines.postgres.production import ServerAtSize
    from gqt_engines.postgres.server import Server

_URL = re.compile(r"postgres(ql)?(\+\w+)?://|\w+ *=|$")


class PostgresEngine(SqlEngine):
    placeholder = PLACEHOLDER
    capabilities = Capabilities(
        Borrowing,
        Copying,
        CopyingAtSize,
        CountingBorrowed,
        Indexing,
        Intercepting,
        PlanningAtSize,
        Pulling,
        Stopping,
    )
    plans_at_size = True

    def __init__(self, settings: Mapping[str, object]) -> None:
        self._settings = Settings.read(settings)

    @cached_property
    def _server(self) -> "Server":
        _require_psycopg("the postgres engine")
        from gqt_engines.postgres.server import Server

        return Server(self._settings, os.environ.get("GQT_POSTGRES_URL"))

    @cached_property
    def _server_at_size(self) -> "ServerAtSize":
        _require_psycopg("the postgres engine")
        from gqt_engines.postgres.production import ServerAtSize

        try:
            return ServerAtSize(self._settings)
        except EngineUnavailable as error:
            hint = "`statistics` and `scale` need PostgreSQL's own programs, of version 15 or later"
            raise EngineUnavailable(error.cause, hint=f"{hint}: no other server will do") from None

    @cached_property
    def _copies(self) -> "PlanningCopies":
        _require_psycopg("a planning copy")
        from gqt_engines.postgres.planning_copy import PlanningCopies

        return PlanningCopies()

    def version(self) -> str:
        return self._server.version

    def open(self, fixture: Fixture, workspace: Workspace) -> Session:
        if fixture.statistics or fixture.scale:
            return self._server_at_size.session(fixture)
        return SqlSession(self._server.dialect(fixture, private=workspace.scratch is not None))

    def stop(self) -> None:
        for name in ("_server_at_size", "_server"):
            if server := vars(self).pop(name, None):
                server.stop()
        if copies := vars(self).get("_copies"):
            copies.close()

    def copy_of(self, connection: Any, connect: object = None) -> PlanningCopy:
        copies = self._copies
        from gqt_engines.postgres.planning_copy import PostgresCopy

        return copies.of(connection, PostgresCopy)

    def copy_at_size(self, connection: Any, statistics: Statistics) -> PlanningCopy:
        copies = self._copies
        from gqt_engines.postgres.production import CopyAtSize

        return copies.of(connection, partial(CopyAtSize, statistics=statistics))

    def pulls_from(self, url: str) -> bool:
        return bool(_URL.match(url))

    def pull_statistics(self, url: str, mask: Mask) -> Pulled:
        _require_psycopg("pulling statistics")
        from gqt_engines.postgres.production import pull

        return pull(url, mask)

    def explain_on(
        self,
        connection: Any,
        text: str,
        params: object,
        *,
        prefer_indexes: bool = False,
        known: Catalog | None = None,
    ) -> Plan:
        from gqt_engines.postgres import borrowed

        return borrowed.explain(
            connection, text, params, prefer_indexes=prefer_indexes, known=known
        )

    def work_on(self, connection: Any, text: str, params: object) -> Work:
        from gqt_engines.postgres import borrowed

        return borrowed.work(connection, text, params)

    def catalog_on(self, connection: Any) -> Catalog:
        from gqt_engines.postgres import borrowed

        return borrowed.catalog(connection)

    def version_on(self, connection: Any) -> str:
        return server_version(connection)

    def sending_methods(self, connection: object) -> Sequence[tuple[type, str]]:
        from gqt_engines.postgres import borrowed

        return borrowed.sending_methods(connection)

    def sent_by(self, cursor: object, query: object, params: object) -> tuple[str, object]:
        return as_sent(cursor, query, params)


def _require_psycopg(what: str) -> None:
    try:
        import_module("psycopg")
    except ImportError:
        hint = install_hint("postgres")
        raise EngineUnavailable(f"{what} needs psycopg", hint=hint) from None
