"""The `duckdb` engine. DuckDB is imported only once a database or a connection is needed."""

import re
import shutil
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gqt import EngineUnavailable, Fixture, Plan, Session, Workspace
from gqt.engine import (
    Borrowing,
    Building,
    Capabilities,
    Catalog,
    CountingBorrowed,
    FramePlanning,
    Indexing,
    PlannedFrame,
    Work,
)
from gqt.installation import install_hint
from gqt_engines.duckdb.settings import read_settings
from gqt_engines.sql import SqlEngine, SqlSession

if TYPE_CHECKING:
    from gqt_engines.duckdb.catalog import Schema
    from gqt_engines.duckdb.driver import Connection

# DuckDB names a database after its file, and plans and errors show that name.
_FILE = "fixture.duckdb"


class DuckDBEngine(SqlEngine):
    placeholder = re.compile(r"\?\d*|\$\w+")
    capabilities = Capabilities(Borrowing, Building, CountingBorrowed, FramePlanning, Indexing)

    def __init__(self, settings: Mapping[str, object]) -> None:
        self._settings = read_settings(settings)
        self._schemas: dict[Path, Schema] = {}

    def version(self) -> str:
        # A fixture's rows reach DuckDB through Arrow, which a borrowed connection does without.
        for module in ("duckdb", "pyarrow"):
            if not find_spec(module):
                raise EngineUnavailable(f"{module} is not installed", hint=install_hint("duckdb"))
        return _version()

    def build(self, fixture: Fixture, folder: Path) -> None:
        self.version()
        from gqt_engines.duckdb.dialect import build

        build(folder.absolute() / _FILE, fixture, self._settings)

    def open(self, fixture: Fixture, workspace: Workspace) -> Session:
        self.version()
        from gqt_engines.duckdb.dialect import DuckDBDialect

        assert workspace.built is not None
        path = workspace.built / _FILE
        if not workspace.scratch:
            return SqlSession(DuckDBDialect(path, self._settings, self._schemas, private=False))
        copy = shutil.copyfile(path, workspace.scratch / _FILE)
        return SqlSession(DuckDBDialect(copy, self._settings, {}, private=True))

    def explain_on(
        self,
        connection: "Connection",
        text: str,
        params: object,
        *,
        prefer_indexes: bool = False,
        known: Catalog | None = None,
    ) -> Plan:
        """`prefer_indexes` changes nothing: DuckDB uses an index however small the table."""
        from gqt_engines.duckdb import borrowed

        return borrowed.explain(connection, text, params)

    def work_on(self, connection: "Connection", text: str, params: object) -> Work:
        from gqt_engines.duckdb import borrowed

        return borrowed.work(connection, text, params)

    def catalog_on(self, connection: "Connection") -> Catalog:
        from gqt_engines.duckdb import borrowed

        return borrowed.catalog(connection)

    def version_on(self, connection: "Connection") -> str:
        return _version()

    def is_frame(self, value: object) -> bool:
        return type(value).__name__ == "DuckDBPyRelation"

    def plan_frame(self, frame: Any, session: object) -> PlannedFrame:
        from gqt_engines.duckdb.frames import plan_frame

        return plan_frame(frame, session)


def _version() -> str:
    import duckdb

    return duckdb.__version__
