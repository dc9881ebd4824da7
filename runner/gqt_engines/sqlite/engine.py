"""The engine: building and opening fixtures, and explaining on a borrowed connection."""

import itertools
import json
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gqt import (
    EngineUnavailable,
    Fixture,
    GqtError,
    Location,
    Plan,
    Session,
    StatementError,
    Workspace,
)
from gqt.engine import (
    Borrowing,
    Building,
    Capabilities,
    Catalog,
    Copying,
    CopyingAtSize,
    CountingBorrowed,
    Indexing,
    PlanningAtSize,
    Pulled,
    Pulling,
    Stopping,
    Watcher,
    Watching,
    Work,
    check_settings,
)
from gqt.statistics import Mask, Statistics
from gqt_engines.sql import SessionAtSize, Sizing, SqlEngine, SqlSession
from gqt_engines.sqlite.dialect import (
    READ_ONLY,
    REFUSALS,
    SpareConnection,
    SQLiteDialect,
    build,
    query_only,
)
from gqt_engines.sqlite.explain import explain_plan
from gqt_engines.sqlite.schema import Schema, read_schema
from gqt_engines.sqlite.statistics import fit, load_statistics, names_a_database, pull, scale_up
from gqt_engines.sqlite.watching import PLACEHOLDER, watching
from gqt_engines.sqlite.work import steps_of_read

if TYPE_CHECKING:
    from gqt_engines.sqlite.planning_copy import SchemaDump, SQLiteCopy

_FILE = "fixture.db"
_SIZING = "sizing.json"
_PRAGMAS = dict.fromkeys(("automatic_index", "case_sensitive_like", "foreign_keys"), bool)
_serial = itertools.count()


class SQLiteEngine(SqlEngine):
    placeholder = PLACEHOLDER
    capabilities = Capabilities(
        Borrowing,
        Building,
        Copying,
        CopyingAtSize,
        CountingBorrowed,
        Indexing,
        PlanningAtSize,
        Pulling,
        Stopping,
        Watching,
    )
    plans_at_size = True

    def __init__(self, settings: Mapping[str, object]) -> None:
        check_settings(settings, _PRAGMAS)
        self._pragmas = [f"PRAGMA {name} = {int(bool(value))}" for name, value in settings.items()]
        self._schemas: dict[str, Schema] = {}
        self._spare = SpareConnection()
        self._copies: dict[SchemaDump, SQLiteCopy] = {}

    def version(self) -> str:
        if sqlite3.sqlite_version_info < (3, 36):
            cause = f"SQLite {sqlite3.sqlite_version} prints plans in an older form"
            raise EngineUnavailable(cause, hint="use a Python with SQLite 3.36 or later")
        return sqlite3.sqlite_version

    def build(self, fixture: Fixture, folder: Path) -> None:
        build(
            replace(fixture, files={}, seeds=()) if fixture.statistics else fixture, folder / _FILE
        )
        if fixture.statistics or fixture.scale:
            with closing(sqlite3.connect(folder / _FILE)) as connection:
                if fixture.statistics:
                    sizing = load_statistics(connection, fixture.statistics)
                else:
                    sizing = scale_up(connection, fixture.scale or 1)
            (folder / _SIZING).write_text(json.dumps(asdict(sizing)))

    def open(self, fixture: Fixture, workspace: Workspace) -> Session:
        assert workspace.built
        path = workspace.built / _FILE
        if workspace.scratch:
            uri = Path(shutil.copyfile(path, workspace.scratch / _FILE)).as_uri()
        else:
            uri = path.as_uri() + READ_ONLY
        try:
            dialect = SQLiteDialect(uri, self._pragmas, self._schemas.get(fixture.key), self._spare)
            self._schemas[fixture.key] = dialect.schema
        except sqlite3.Error as error:
            hint = f"delete {Location(workspace.built)}, and it is built again"
            raise GqtError(f"cannot open the built fixture: {error}", hint=hint) from None
        if fixture.statistics or fixture.scale:
            sizing = Sizing(**json.loads((workspace.built / _SIZING).read_text()))
            return SessionAtSize(dialect, sizing, self.version(), scaled=bool(fixture.scale))
        return SqlSession(dialect)

    def stop(self) -> None:
        self._spare.keep("", None)
        for copy in self._copies.values():
            copy.close()

    def copy_of(self, connection: sqlite3.Connection, connect: object = None) -> "SQLiteCopy":
        from gqt_engines.sqlite.planning_copy import SQLiteCopy, dump_schema

        dump = dump_schema(connection)
        return self._copies.setdefault(dump, SQLiteCopy(dump))

    def copy_at_size(self, connection: sqlite3.Connection, statistics: Statistics) -> "SQLiteCopy":
        from gqt_engines.sqlite.planning_copy import SQLiteCopy, dump_schema

        dump = dump_schema(connection)
        copy = SQLiteCopy(dump, lambda own, tables: fit(own, statistics)[0].described(tables))
        return self._copies.setdefault(dump, copy)

    def pulls_from(self, url: str) -> bool:
        return names_a_database(url)

    def pull_statistics(self, url: str, mask: Mask) -> Pulled:
        return pull(url)

    def explain_on(
        self,
        connection: sqlite3.Connection,
        text: str,
        params: object,
        *,
        prefer_indexes: bool = False,
        known: Catalog | None = None,
    ) -> Plan:
        """Without statistics SQLite takes every table to be large, so it prefers indexes anyway."""
        # The connection's statement cache would give the plan from before a DROP INDEX.
        fresh = f"/* {next(_serial)} */ "
        try:
            return explain_plan(connection, text, params or (), read_schema(connection), fresh)
        except REFUSALS as error:
            raise StatementError(str(error)) from None

    def work_on(self, connection: sqlite3.Connection, text: str, params: object) -> Work:
        if not isinstance(connection, sqlite3.Connection):
            raise GqtError("work cannot be counted on an asyncio connection")
        plan, fresh = self.explain_on(connection, text, params), f"/* {next(_serial)} */ {text}"
        try:
            with query_only(connection):
                return Work(steps_of_read(connection, fresh, params or (), plan), "steps")
        except REFUSALS as error:
            raise StatementError(str(error)) from None

    def catalog_on(self, connection: sqlite3.Connection) -> Catalog:
        return read_schema(connection).tables

    def version_on(self, connection: sqlite3.Connection) -> str:
        return self.version()

    def watch(
        self, connection: sqlite3.Connection, watcher: Watcher
    ) -> AbstractContextManager[None]:
        return watching(connection, watcher)
