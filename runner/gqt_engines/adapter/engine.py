"""The engine and its sessions. `docs/engines/adapter.md` describes the protocol."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gqt import Batches, Fixture, GqtError, Record, Result, Statement, StatementError, Workspace
from gqt.engine import (
    Cancelling,
    Capabilities,
    Catalog,
    Cataloging,
    Counting,
    Indexing,
    IndexSwitching,
    Loading,
    Restarting,
    Stopping,
    Versioning,
    check_settings,
)
from gqt.errors import suggest
from gqt_engines.adapter.program import Program
from gqt_engines.adapter.replies import PROTOCOL, read_catalog, read_result
from gqt_engines.common.processes import Launcher, command_words

_SETTINGS = {
    "command": list,
    "language": str,
    "options": dict,
    "reply_seconds": int,
    "index_statement": str,
}
_LANGUAGES = ("sql", "gq")
_OPTIONAL = {
    "catalog": Cataloging,
    "restart": Restarting,
    "load": Loading,
    "run_without_indexes": IndexSwitching,
    "work": Counting,
}


class AdapterEngine:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        check_settings(settings, _SETTINGS)
        self._words = [word.replace("{python}", sys.executable) for word in command_words(settings)]
        self.language: str = settings.get("language", "sql")
        if self.language not in _LANGUAGES:
            cause = f"unknown language `{self.language}`"
            raise GqtError(cause, hint=suggest(self.language, _LANGUAGES))
        self._options = settings.get("options", {})
        self._seconds: int = settings.get("reply_seconds", 120)
        if not 0 < self._seconds <= 86_400:
            raise GqtError("`reply_seconds` must be from 1 to 86400")
        self._index_template: str = settings.get("index_statement", "")
        indexing = [Indexing] if "index_statement" in settings else []
        self.capabilities = Capabilities(Stopping, *indexing)
        self._launcher = Launcher()
        self._idle: list[Program] = []

    def version(self) -> str:
        """The database's own is known only once a case says where its program is."""
        return f"protocol {PROTOCOL}"

    def open(self, fixture: Fixture, workspace: Workspace) -> "AdapterSession":
        if fixture.migrate:
            hint = "name the migration files under `schema` in fixture.toml"
            raise GqtError("an adapter's database has no URL to run migrations on", hint=hint)
        request = {
            "fixture": _fixture(fixture),
            "scratch": workspace.scratch and str(workspace.scratch),
            "traversal": workspace.traversal,
        }
        program = self._program(workspace.root or workspace.home)
        try:
            program.ask("open", request, self._seconds)
        except GqtError as error:
            self._idle.append(program)
            if isinstance(error, StatementError):
                raise GqtError(f"the adapter cannot load the fixture: {error.cause}") from None
            raise
        return AdapterSession(program, self._seconds, self._idle.append)

    def index_statement(self, name: str, table: str, column: str) -> str:
        template = self._index_template
        return (
            template.replace("{name}", name).replace("{table}", table).replace("{column}", column)
        )

    def _program(self, folder: Path) -> Program:
        """One that an earlier case has finished with, or else a new one."""
        while self._idle:
            program = self._idle.pop()
            if program.alive and program.folder == folder:
                return program
            program.close()
        program = Program(self._launcher, self._words, folder)
        hello = {"protocol": PROTOCOL, "options": self._options}
        try:
            program.hello = program.ask("hello", hello, self._seconds)
        except GqtError as error:
            program.close()
            raise GqtError(error.cause, hint=error.hint) from None
        return program

    def stop(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._launcher.close()


class AdapterSession:
    counts_work = True

    def __init__(
        self, program: Program, seconds: float, release: Callable[[Program], None]
    ) -> None:
        self._program, self._seconds, self._release = program, seconds, release
        offered = (_OPTIONAL[name] for name in program.hello.get("capabilities", ()))
        self.capabilities = Capabilities(Cancelling, Versioning, *offered)

    def engine_version(self) -> str:
        return str(self._program.hello["version"])

    def run(self, statement: Statement) -> Result:
        return self._result("run", statement)

    def run_without_indexes(self, statement: Statement) -> Result:
        return self._result("run_without_indexes", statement)

    def _result(self, op: str, statement: Statement) -> Result:
        request = asdict(statement)
        # An adapter that never offered to count may refuse a key that it does not know.
        if not statement.count_work:
            del request["count_work"]
        reply = self._program.ask(op, request)
        return read_result(reply, statement, self._program.hello.get("shows"))

    def catalog(self) -> Catalog:
        return read_catalog(self._program.ask("catalog", {}, self._seconds))

    def restart(self) -> None:
        self._program.ask("restart", {}, self._seconds)

    def load(self, batches: Batches, mode: str) -> None:
        self._program.ask("load", {"batches": _batches(batches), "mode": mode})

    def cancel(self) -> None:
        self._program.kill()

    def close(self) -> None:
        # The case has been judged by now, and the next one starts a new program if it must.
        with suppress(GqtError):
            self._program.ask("close", {}, self._seconds)
        self._release(self._program)


def _fixture(fixture: Fixture) -> dict[str, object]:
    return {
        "key": fixture.key,
        "schema": [source.text for source in fixture.schema],
        "files": {table: str(path) for table, path in fixture.files.items()},
        "batches": _batches(fixture.batches()),
        "setup": [source.text for source in fixture.setup],
        "indexes": fixture.indexes,
    }


def _batches(batches: Batches) -> list[list[dict[str, object]]]:
    return [[_record(record) for record in batch] for batch in batches]


def _record(record: Record) -> dict[str, object]:
    """As a seed line spells it."""
    line: dict[str, object] = {"type": record.table}
    if record.ends:
        line = {"edge": record.table, "from": record.ends[0], "to": record.ends[1]}
    return line | ({} if record.id is None else {"id": record.id}) | {"data": dict(record.data)}
