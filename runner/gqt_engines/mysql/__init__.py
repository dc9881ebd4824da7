"""The `mysql` and `mariadb` engines. PyMySQL is imported only once a case needs a server."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

from gqt import EngineUnavailable, Fixture, GqtError, Plan, Session, Workspace
from gqt.engine import (
    Borrowing,
    Capabilities,
    Catalog,
    Copying,
    CountingBorrowed,
    Indexing,
    Intercepting,
    LookingAtRows,
    Outline,
    PlanningCopy,
    Stopping,
    Work,
    check_settings,
)
from gqt.installation import install_hint
from gqt_engines.mysql import borrowed
from gqt_engines.mysql.flavours import MARIADB, MYSQL, Flavour
from gqt_engines.mysql.planning_copy import PlanningCopies
from gqt_engines.mysql.text import PLACEHOLDER, in_standard_spelling
from gqt_engines.sql import SqlEngine, SqlSession

if TYPE_CHECKING:
    from gqt_engines.mysql.server import Server


class MySqlEngine(SqlEngine):
    flavour: ClassVar[Flavour] = MYSQL
    placeholder = PLACEHOLDER
    looks_at_rows = True
    capabilities = Capabilities(
        Borrowing, Copying, CountingBorrowed, Indexing, Intercepting, LookingAtRows, Stopping
    )

    def __init__(self, settings: Mapping[str, object]) -> None:
        variables = {*self.flavour.pinned, *self.flavour.tunable} - {"explain_json_format_version"}
        check_settings(settings, {"collation": str} | dict.fromkeys(sorted(variables), object))
        for name, value in settings.items():
            if not isinstance(value, str | int | float):
                raise GqtError(f"the setting `{name}` takes one value, not {value!r}")
        self._settings, self._copies = settings, PlanningCopies()

    @cached_property
    def _server(self) -> "Server":
        if not find_spec("pymysql"):
            cause = f"the {self.flavour.name} engine needs PyMySQL"
            raise EngineUnavailable(cause, hint=install_hint("mysql"))
        from gqt_engines.mysql.server import Server

        return Server(self.flavour, self._settings)

    def version(self) -> str:
        return self._server.version

    def open(self, fixture: Fixture, workspace: Workspace) -> Session:
        return SqlSession(self._server.dialect(fixture, private=workspace.scratch is not None))

    def stop(self) -> None:
        self._copies.close()
        if server := vars(self).pop("_server", None):
            server.stop()

    def outline(self, text: str) -> Outline:
        return super().outline(in_standard_spelling(text))

    def copy_of(self, connection: Any, connect: Callable[[], Any] | None = None) -> PlanningCopy:
        self.version_on(connection)
        return self._copies.of(connection, connect or borrowed.connecting_like(connection))

    def explain_on(
        self,
        connection: Any,
        text: str,
        params: object,
        *,
        prefer_indexes: bool = False,
        known: Catalog | None = None,
    ) -> Plan:
        self.version_on(connection)
        if prefer_indexes:
            copy = self.copy_of(connection)
            return copy.explain(copy.detach(connection, text, params))
        return borrowed.explain(connection, text, params, known)

    def work_on(self, connection: Any, text: str, params: object) -> Work:
        return borrowed.work(connection, text, params)

    def catalog_on(self, connection: Any) -> Catalog:
        return borrowed.catalog(connection)

    def version_on(self, connection: Any) -> str:
        return self.flavour.checked_version(connection.get_server_info(), "the connection's server")

    def sending_methods(self, connection: Any) -> Sequence[tuple[type, str]]:
        return borrowed.sending_methods(connection)

    def sent_by(self, cursor: object, query: object, params: object) -> tuple[str, object]:
        """The drivers send a batch of inserts as bytes."""
        if isinstance(query, bytes | bytearray):
            return query.decode(errors="replace"), params
        return str(query), params


class MariaDbEngine(MySqlEngine):
    flavour = MARIADB
