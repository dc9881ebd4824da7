"""The databases of cases: a template for each fixture, which workers share, and clones of it."""

import atexit
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

import psycopg
from psycopg.sql import SQL, Literal

from gqt import EngineUnavailable, Fixture, GqtError, StatementError
from gqt_engines.postgres.address import Address
from gqt_engines.postgres.cluster import throwaway
from gqt_engines.postgres.cursors import configure, refusals
from gqt_engines.postgres.databases import OLDEST, OwnDatabases, may_create_databases
from gqt_engines.postgres.dialect import PostgresDialect, build
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.settings import PINNED, Settings
from gqt_engines.sql.throwaway import run_id

FIXTURES_KEPT = 16

# A server tuned for its hardware must plan like any other.
_PLANNER_DEFAULTS = """
    SELECT set_config(name, boot_val, false) FROM pg_settings
    WHERE context = 'user' AND setting <> boot_val
      AND category IN (
        SELECT category FROM pg_settings
        WHERE name IN ('enable_seqscan', 'seq_page_cost', 'geqo', 'join_collapse_limit'))
"""


def pin_settings(connection: Connection, parameters: Mapping[str, str]) -> None:
    connection.execute(_PLANNER_DEFAULTS)
    configure(connection, PINNED | dict(parameters))


class Server:
    def __init__(self, settings: Settings, url: str | None) -> None:
        """With no URL, it is a throwaway cluster."""
        self.settings = settings
        run = run_id()
        self._readers: dict[str, str] = {}
        """For each template, this process's clone for reading. The last used comes last."""
        with ExitStack() as stack, refusals():
            self._guest = bool(url)
            self._address = (
                Address.parse(url) if url else Address(stack.enter_context(throwaway(run)))
            )
            self._admin = stack.enter_context(self._address.connect())
            self.version = self._checked_version()
            self._databases = OwnDatabases(self._admin, run)
            stack.callback(self._databases.leave)
            self._resources = stack.pop_all()
        atexit.register(self.stop)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._resources.close()

    def connect(self, database: str) -> Connection:
        connection = self._address.connect(database)
        try:
            with refusals():
                pin_settings(connection, self.settings.parameters)
        except StatementError as error:
            connection.close()
            hint = error.hint or "mend it under `settings:`"
            raise GqtError(f"PostgreSQL refuses a setting: {error.cause}", hint=hint) from None
        return connection

    def dialect(self, fixture: Fixture, *, private: bool) -> PostgresDialect:
        """A case that writes is `private`: even a write that is rolled back moves later plans."""
        database = self.clone(fixture) if private else self.reader(fixture)
        drop = partial(self.drop, database) if private else None
        copy = None if private else partial(self.dialect, fixture, private=True)
        return PostgresDialect(partial(self.connect, database), self.settings, drop, copy)

    def reader(self, fixture: Fixture) -> str:
        """A database that cases which only read may share.

        It is not the template itself, which cannot be cloned while anyone is connected.
        """
        template = self._template(fixture)
        self._readers[template] = self._readers.get(template) or self.clone(fixture)
        return self._readers[template]

    def clone(self, fixture: Fixture) -> str:
        """A new database that holds the fixture."""
        template = self._template(fixture)
        with refusals(), self._databases.locked(template):
            known = "SELECT FROM pg_database WHERE datname = $1"
            if not self._admin.execute(known, [template]).rowcount:
                self._build(fixture, template)
            name = self._databases.new_name()
            self._admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return name

    def drop(self, database: str) -> None:
        self._databases.drop(database)

    def _checked_version(self) -> str:
        version = (self._admin.info.parameter_status("server_version") or "").split(" ")[0]
        if self._admin.info.server_version < OLDEST * 10_000:
            hint = "put a newer initdb on PATH, or point GQT_POSTGRES_URL at a newer server"
            raise EngineUnavailable(f"PostgreSQL {version} is older than {OLDEST}", hint=hint)
        if not may_create_databases(self._admin):
            hint = "grant it CREATEDB, or unset GQT_POSTGRES_URL to use a throwaway cluster"
            cause = "the user in GQT_POSTGRES_URL may not create databases"
            raise EngineUnavailable(cause, hint=hint)
        return version

    def _template(self, fixture: Fixture) -> str:
        """The name of the fixture's template. Those longest unused go, since each takes 8 MB."""
        template = self._databases.template_name(f"{fixture.key} {self.settings}")
        self._readers[template] = self._readers.pop(template, "")
        for old in list(self._readers)[:-FIXTURES_KEPT]:
            with refusals(), self._databases.locked(old):
                for database in filter(None, [old, self._readers.pop(old)]):
                    self.drop(database)
        return template

    def _build(self, fixture: Fixture, template: str) -> None:
        """The template gets its name last, so that a half-built one is never used."""
        name = self._databases.new_name()
        create = SQL(
            f"CREATE DATABASE {name} TEMPLATE template0 STRATEGY file_copy "
            "ENCODING 'UTF8' LOCALE_PROVIDER libc LOCALE {}"
        )
        try:
            self._admin.execute(create.format(Literal(self.settings.locale)))
        except (psycopg.errors.WrongObjectType, psycopg.errors.InvalidParameterValue):
            cause = f"the server has no UTF-8 locale `{self.settings.locale}`"
            hint = "name one that it has in the setting `locale`, such as en_US.UTF-8"
            raise GqtError(cause, hint=hint) from None
        try:
            self._fill(fixture, name)
        except BaseException:
            self.drop(name)
            raise
        self._admin.execute(f"ALTER DATABASE {name} RENAME TO {template}")

    def _fill(self, fixture: Fixture, name: str) -> None:
        self._migrate(fixture, name)
        build(lambda: self.connect(name), fixture, self.settings, guest=self._guest)

    def _migrate(self, fixture: Fixture, database: str) -> None:
        try:
            if fixture.migrate:
                fixture.migrate(self._address.url(database))
        except GqtError as error:
            # A migration tool that fails may well print its URL.
            hidden = self._address.hidden
            raise GqtError(hidden(error.cause), error.at, hidden(error.hint)) from None
