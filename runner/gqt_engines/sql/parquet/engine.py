"""An engine that plans over a folder of Parquet files, in a process of its own."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Literal

from gqt import Batches, EngineUnavailable, Fixture, GqtError, Result, Statement, Workspace
from gqt.engine import (
    Building,
    Cancelling,
    Capabilities,
    Catalog,
    Cataloging,
    Counting,
    Loading,
    Restarting,
    Stopping,
    Table,
    check_settings,
)
from gqt.installation import install_hint
from gqt_engines.common import Field, fixture_rows, record_rows
from gqt_engines.common.arrow import fields_of
from gqt_engines.sql import run_scripts, write_each
from gqt_engines.sql.parquet import files
from gqt_engines.sql.parquet.driver import Database, Driver
from gqt_engines.sql.parquet.layout import Layout, Role, read_layout, refusal, role_of
from gqt_engines.sql.parquet.process import Process

# Cases whose settings differ have engines of their own, but one JVM must serve them all.
_running: dict[str, tuple[Mapping[str, str], Process]] = {}


class ParquetEngine:
    language = "sql"
    capabilities = Capabilities(Building, Stopping)
    name: ClassVar[str]
    distribution: ClassVar[str]
    known_settings: ClassVar[Mapping[str, type]] = {"partitions": int}
    counts_work = False

    def __init__(self, settings: Mapping[str, Any]) -> None:
        native = {key: value for key, value in settings.items() if key.startswith(f"{self.name}.")}
        ours = {key: value for key, value in settings.items() if key not in native}
        check_settings(ours, self.known_settings)
        self.partitions: int = settings.get("partitions", 1)
        if self.partitions < 1:
            raise GqtError(f"the setting `partitions` must be 1 or more, not {self.partitions}")
        self.settings = {key: _as_text(key, value) for key, value in native.items()}
        """The engine's own settings, for each connection."""
        self.options: dict[str, str] = {}
        """Those that can be given only when the process starts."""

    def version(self) -> str:
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            hint = install_hint(self.name)
            raise EngineUnavailable(f"{self.distribution} is not installed", hint=hint) from None

    def environment(self) -> Mapping[str, str]:
        return os.environ

    def build(self, fixture: Fixture, folder: Path) -> None:
        layout = self._layout(fixture)
        files.write(folder, layout, fixture_rows(fixture, _schemas(layout)))
        database = Database(folder.absolute(), replace(layout, definitions=()), self.settings)
        session = ParquetSession(self, database, private=True)

        def execute(text: str) -> None:
            if role_of(text) in (Role.DEFINITION, Role.DATA):
                session.run(Statement(text, writes=True, explain=False))

        run_scripts((*fixture.schema, *fixture.setup), execute)
        session.close()

    def open(self, fixture: Fixture, workspace: Workspace) -> "ParquetSession":
        folder = workspace.built
        assert folder is not None
        if workspace.scratch:
            folder = Path(shutil.copytree(folder, workspace.scratch / "tables"))
        database = Database(folder.absolute(), self._layout(fixture), self.settings)
        self.process().call("connect", database)
        return ParquetSession(self, database, private=workspace.scratch is not None)

    def stop(self) -> None:
        if self.name in _running:
            _running.pop(self.name)[1].close()

    def process(self) -> Process:
        """The running process, started if there is none with these options."""
        options, process = _running.get(self.name, (None, None))
        if process is None or not process.alive or options != self.options:
            self.stop()
            self.version()
            process = Process(self.name, self.environment())
            _running[self.name] = self.options, process
            process.start(Driver, f"gqt_engines.{self.name}.connection", self.options)
        return process

    def _layout(self, fixture: Fixture) -> Layout:
        if fixture.migrate:
            hint = f"name the SQL files under `schema`, or give it a schema.{self.name}.sql"
            raise GqtError(f"{self.name} has no database URL for a fixture's `command`", hint=hint)
        return read_layout((*fixture.schema, *fixture.setup), self.name)


class ParquetSession:
    capabilities = Capabilities(Cancelling, Cataloging, Loading, Restarting)

    def __init__(self, engine: ParquetEngine, database: Database, *, private: bool) -> None:
        self._engine = engine
        self._database = database
        self._private = private
        self._process: Process | None = None
        self.counts_work = engine.counts_work
        if engine.counts_work:
            self.capabilities = Capabilities(*self.capabilities.protocols, Counting)

    def run(self, statement: Statement) -> Result:
        if not statement.writes:
            result: Result = self._call("run", self._database, statement)
            return result
        self._check_private()
        return write_each(statement, self._write, self._transaction)

    def catalog(self) -> Catalog:
        return {table.name: Table(table.schema.names) for table in self._database.layout.tables}

    def load(self, batches: Batches, mode: Literal["insert", "upsert", "replace"]) -> None:
        self._check_private()
        folder, layout = self._database.folder, self._database.layout
        self._forget()
        replaced: set[str] = set()
        for batch in batches:
            rows = list(record_rows([batch], _schemas(layout)))
            if mode == "replace":
                files.write(folder, layout, [r for r in rows if r.table not in replaced], mode)
                files.write(folder, layout, [r for r in rows if r.table in replaced])
                replaced.update(r.table for r in rows)
            else:
                files.write(folder, layout, rows, mode)

    def restart(self) -> None:
        self._forget()
        self._call("connect", self._database)

    def cancel(self) -> None:
        if self._process:
            self._process.kill()

    def close(self) -> None:
        if self._private:
            self._forget()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        before = self._database
        with TemporaryDirectory(dir=before.folder.parent) as aside:
            kept = shutil.copytree(before.folder, Path(aside, "tables"))
            try:
                yield
            except BaseException:
                shutil.rmtree(before.folder)
                shutil.move(kept, before.folder)
                self._database = before
                self._forget()
                raise

    def _write(self, statement: Statement) -> Result:
        role = role_of(statement.text)
        if role in (Role.FOREIGN, Role.REFUSED):
            raise refusal(statement.text, self._engine.name)
        return self._insert(statement) if role is Role.DATA else self._define(statement.text)

    def _insert(self, statement: Statement) -> Result:
        done = False
        try:
            result: Result = self._call("run", self._database, statement)
            done = True
        finally:
            files.match_layout(self._database.folder, self._database.layout, keep_new=done)
            self._forget()
        return result

    def _define(self, text: str) -> Result:
        database = replace(self._database, layout=self._database.layout.after(text))
        # Both layouts' folders are kept until the engine has taken the new one.
        both = Layout((*self._database.layout.tables, *database.layout.tables))
        files.match_layout(database.folder, both)
        self._call("connect", database)
        self._database = database
        files.match_layout(database.folder, database.layout)
        self._forget()
        return Result(affected={"rows": 0})

    def _call(self, method: str, *arguments: object) -> Any:
        self._process = self._engine.process()
        return self._process.call(method, *arguments)

    def _forget(self) -> None:
        _, process = _running.get(self._engine.name, (None, None))
        if process and process.alive:
            process.call("forget", self._database.folder)

    def _check_private(self) -> None:
        if not self._private:
            raise GqtError("this session shares its fixture, so it cannot write")


def _schemas(layout: Layout) -> dict[str, list[Field]]:
    return {table.name: fields_of(table.schema) for table in layout.tables}


def _as_text(key: str, value: object) -> str:
    if not isinstance(value, str | int | float):
        raise GqtError(f"the setting `{key}` takes one value, not {value!r}")
    return str(value).lower() if isinstance(value, bool) else str(value)
