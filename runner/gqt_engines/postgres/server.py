"""Our databases on a server: a template for each fixture, and clones of it for cases.

The workers of a run share templates. Each holds a connection that bears the run's name, and a
database is dropped only if its name is one of ours and no connection bears its run's name.
"""

import atexit
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import psycopg
from psycopg.sql import SQL, Literal

from gqt import EngineUnavailable, Fixture, GqtError, StatementError
from gqt_engines.postgres.address import Address
from gqt_engines.postgres.cluster import throwaway
from gqt_engines.postgres.cursors import configure, refusals
from gqt_engines.postgres.dialect import PostgresDialect, build
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.settings import PINNED, Settings

_OLDEST = 15
_FIXTURES_KEPT = 16
_PROCESS = secrets.token_hex(16)

_ABANDONED = """
    SELECT datname FROM pg_database d
    WHERE datname ~ '^gqt_[0-9a-f]{16}_[tc][0-9a-f]{16}$'
      AND pg_get_userbyid(datdba) = current_user
      AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = left(d.datname, 20))
"""
# A server tuned for its hardware must plan like any other.
_PLANNER_DEFAULTS = """
    SELECT set_config(name, boot_val, false) FROM pg_settings
    WHERE context = 'user' AND setting <> boot_val
      AND category IN (
        SELECT category FROM pg_settings
        WHERE name IN ('enable_seqscan', 'seq_page_cost', 'geqo', 'join_collapse_limit'))
"""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _run_id() -> str:
    # A pytest that a test starts inherits xdist's variable, but has another parent.
    shared = os.environ.get("PYTEST_XDIST_TESTRUNUID")
    return _digest(f"{shared} {os.getppid()}" if shared else _PROCESS)


class Server:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        run = _run_id()
        self._run = f"gqt_{run}"
        self._readers: dict[str, str] = {}
        """For each template, this process's clone for reading. The last used comes last."""
        with ExitStack() as stack, refusals():
            url = os.environ.get("GQT_POSTGRES_URL")
            self._address = (
                Address.parse(url) if url else Address(stack.enter_context(throwaway(run)))
            )
            self._admin = stack.enter_context(self._address.connect())
            self.version = self._checked_version()
            configure(self._admin, {"statement_timeout": "0", "idle_session_timeout": "0"})
            self._sign(self._run)
            self._resources = stack.pop_all()
        atexit.register(self.stop)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        # If the server has gone away, the next run drops what is left.
        with self._resources, suppress(psycopg.Error):
            self._sign("gqt")

    def connect(self, database: str) -> Connection:
        connection = self._address.connect(database)
        try:
            with refusals():
                connection.execute(_PLANNER_DEFAULTS)
                configure(connection, PINNED | dict(self.settings.parameters))
        except StatementError as error:
            connection.close()
            hint = error.hint or "mend it under `settings:`"
            raise GqtError(f"PostgreSQL refuses a setting: {error.cause}", hint=hint) from None
        return connection

    def dialect(self, fixture: Fixture, *, private: bool) -> PostgresDialect:
        """A case that writes is `private`: even a write that is rolled back moves later plans."""
        database = self.clone(fixture) if private else self.reader(fixture)
        drop = partial(self.drop, database) if private else None
        return PostgresDialect(partial(self.connect, database), self.settings, drop)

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
        with refusals(), self._locked(template):
            known = "SELECT FROM pg_database WHERE datname = $1"
            if not self._admin.execute(known, [template]).rowcount:
                self._build(fixture, template)
            name = self._new_name()
            self._admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return name

    def drop(self, database: str) -> None:
        self._admin.execute(f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")

    def _checked_version(self) -> str:
        version = (self._admin.info.parameter_status("server_version") or "").split(" ")[0]
        if self._admin.info.server_version < _OLDEST * 10_000:
            hint = "put a newer initdb on PATH, or point GQT_POSTGRES_URL at a newer server"
            raise EngineUnavailable(f"PostgreSQL {version} is older than {_OLDEST}", hint=hint)
        allowed = "SELECT FROM pg_roles WHERE rolname = current_user AND (rolcreatedb OR rolsuper)"
        if not self._admin.execute(allowed).rowcount:
            hint = "grant it CREATEDB, or unset GQT_POSTGRES_URL to use a throwaway cluster"
            cause = "the user in GQT_POSTGRES_URL may not create databases"
            raise EngineUnavailable(cause, hint=hint)
        return version

    def _sign(self, name: str) -> None:
        """Join or leave the run, and drop the databases of every run that nobody is in."""
        with self._locked(self._run):
            configure(self._admin, {"application_name": name})
            for (database,) in self._admin.execute(_ABANDONED).fetchall():
                with suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.ObjectInUse):
                    self.drop(database)

    @contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        self._admin.execute("SELECT pg_advisory_lock(hashtextextended($1, 0))", [name])
        try:
            yield
        finally:
            self._admin.execute("SELECT pg_advisory_unlock(hashtextextended($1, 0))", [name])

    def _new_name(self) -> str:
        return f"{self._run}_c{secrets.token_hex(8)}"

    def _template(self, fixture: Fixture) -> str:
        """The name of the fixture's template. Those longest unused go, since each takes 8 MB."""
        template = f"{self._run}_t{_digest(f'{fixture.key} {self.settings}')}"
        self._readers[template] = self._readers.pop(template, "")
        for old in list(self._readers)[:-_FIXTURES_KEPT]:
            with refusals(), self._locked(old):
                for database in filter(None, [old, self._readers.pop(old)]):
                    self.drop(database)
        return template

    def _build(self, fixture: Fixture, template: str) -> None:
        """The template gets its name last, so that a half-built one is never used."""
        name = self._new_name()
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
            self._migrate(fixture, name)
            build(lambda: self.connect(name), fixture, self.settings)
        except BaseException:
            self.drop(name)
            raise
        self._admin.execute(f"ALTER DATABASE {name} RENAME TO {template}")

    def _migrate(self, fixture: Fixture, database: str) -> None:
        try:
            if fixture.migrate:
                fixture.migrate(self._address.url(database))
        except GqtError as error:
            # A migration tool that fails may well print its URL.
            hidden = self._address.hidden
            raise GqtError(hidden(error.cause), error.at, hidden(error.hint)) from None
