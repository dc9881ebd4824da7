"""Databases that are planned at size. Nothing writes to one, so every worker shares it."""

import json
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, replace

import psycopg

from gqt import Fixture
from gqt_engines.postgres.cursors import configure, literal, refusals
from gqt_engines.postgres.dialect import PostgresDialect
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.production.loading import load_statistics, scale_up
from gqt_engines.postgres.server import FIXTURES_KEPT, Server
from gqt_engines.postgres.settings import Settings
from gqt_engines.sql import SessionAtSize, Sizing

_SIZING = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = $1"


class ServerAtSize(Server):
    """Always a throwaway cluster, since its catalogs and files are written."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, url=None)
        self._used: dict[str, None] = {}

    def session(self, fixture: Fixture) -> SessionAtSize:
        name = self._databases.template_name(f"{fixture.key} {self.settings}")
        self._make_room_for(name)
        with refusals(), self._databases.locked(name):
            if not self._admin.execute(_SIZING, [name]).rowcount:
                self._build(fixture, name)
            [(kept,)] = self._admin.execute(_SIZING, [name])
            sizing = Sizing(**json.loads(kept))
            # Once there is a connection, no other worker drops it.
            dialect = PostgresDialect(self._connector(name, sizing), self.settings)
        return SessionAtSize(dialect, sizing, self.version, scaled=bool(fixture.scale))

    def _connector(self, name: str, sizing: Sizing) -> Callable[[], Connection]:
        def connect() -> Connection:
            connection = self.connect(name)
            configure(connection, {**sizing.settings, **self.settings.parameters})
            return connection

        return connect

    def _fill(self, fixture: Fixture, name: str) -> None:
        super()._fill(replace(fixture, files={}, seeds=()) if fixture.statistics else fixture, name)
        with closing(self.connect(name)) as connection:
            if fixture.statistics:
                sizing = load_statistics(connection, fixture.statistics)
            else:
                sizing = scale_up(connection, fixture.scale or 1)
        self._admin.execute(f"COMMENT ON DATABASE {name} IS {literal(json.dumps(asdict(sizing)))}")

    def _make_room_for(self, name: str) -> None:
        self._used.pop(name, None)
        self._used[name] = None
        for old in list(self._used)[:-FIXTURES_KEPT]:
            del self._used[old]
            with refusals(), self._databases.locked(old), suppress(psycopg.errors.ObjectInUse):
                self._admin.execute(f"DROP DATABASE IF EXISTS {old}")
