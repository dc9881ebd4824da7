"""The databases of cases. Those that only read share one for each fixture."""

import atexit
import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial

from gqt import Fixture, GqtError
from gqt_engines.mysql.address import Address
from gqt_engines.mysql.databases import OwnDatabases
from gqt_engines.mysql.dialect import MySqlDialect, build
from gqt_engines.mysql.driver import Connection, Refusal, ask, configure
from gqt_engines.mysql.flavours import MYSQL, Flavour
from gqt_engines.mysql.installation import throwaway
from gqt_engines.sql.throwaway import run_id

_FIXTURES_KEPT = 16
# Otherwise a plan's cost depends on how much of each index happens to be in memory.
_AS_IF_ALL_IN_MEMORY = ("UPDATE mysql.engine_cost SET cost_value = 0.25", "FLUSH OPTIMIZER_COSTS")


class Server:
    def __init__(self, flavour: Flavour, settings: Mapping[str, object]) -> None:
        self._flavour, self._variables = flavour, dict(settings)
        self._collation = str(self._variables.pop("collation", flavour.collation))
        self._readers: dict[str, str] = {}
        """By each fixture's key, its shared database. The last used comes last."""
        with ExitStack() as stack:
            if url := os.environ.get(flavour.url_variable):
                self._address = Address.parse(flavour, url)
            else:
                socket = stack.enter_context(throwaway(flavour, run_id()))
                self._address = Address(flavour, {"unix_socket": str(socket)})
            admin = stack.enter_context(closing(self._address.connect()))
            where = f"the server in {flavour.url_variable}"
            self.version = flavour.checked_version(admin.get_server_info(), where)
            for statement in _AS_IF_ALL_IN_MEMORY if flavour is MYSQL and not url else ():
                ask(admin, statement)
            self._databases = OwnDatabases(admin)
            stack.callback(self._databases.leave)
            self._resources = stack.pop_all()
        atexit.register(self.stop)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._resources.close()

    def connect(self, database: str, *, building: bool = False) -> Connection:
        connection = self._address.connect(database)
        variables = {**self._flavour.pinned, **(self._flavour.building if building else {})}
        if self._collation.startswith("utf8mb4_"):
            variables["collation_connection"] = self._collation
        try:
            configure(connection, variables | self._variables)
        except Refusal as refusal:
            connection.close()
            cause = f"{self._flavour.title} refuses a setting: {refusal.cause}"
            raise GqtError(cause, hint="mend it under `settings:`") from None
        return connection

    def dialect(self, fixture: Fixture, *, private: bool) -> MySqlDialect:
        """A case that writes is `private`: even a write that is rolled back moves later plans.

        A database cannot be cloned with all that is in it, so the fixture is loaded anew.
        """
        database = self._built(fixture) if private else self._reader(fixture)
        drop = partial(self._databases.drop, database) if private else None
        copy = None if private else partial(self.dialect, fixture, private=True)
        return MySqlDialect(partial(self.connect, database), drop, copy)

    def _reader(self, fixture: Fixture) -> str:
        self._readers[fixture.key] = self._readers.pop(fixture.key, "") or self._built(fixture)
        for old in list(self._readers)[:-_FIXTURES_KEPT]:
            self._databases.drop(self._readers.pop(old))
        return self._readers[fixture.key]

    def _built(self, fixture: Fixture) -> str:
        name = self._databases.create(self._collation)
        try:
            self._migrate(fixture, name)
            build(partial(self.connect, name, building=True), fixture)
        except BaseException:
            self._databases.drop(name)
            raise
        return name

    def _migrate(self, fixture: Fixture, database: str) -> None:
        try:
            if fixture.migrate:
                fixture.migrate(self._address.url(database))
        except GqtError as error:
            # A migration tool that fails may well print its URL.
            hidden = self._address.hidden
            raise GqtError(hidden(error.cause), error.at, hidden(error.hint)) from None
