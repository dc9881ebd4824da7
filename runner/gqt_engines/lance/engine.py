"""The `lance` engine: SQL on a folder of plain Lance tables.

`graph` imports this package and needs no SQL, so whatever brings in sqlglot is imported late.
"""

from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gqt import EngineUnavailable, Fixture, GqtError, Location, Source, StatementError, Workspace
from gqt.engine import Building, Capabilities, Indexing, Linting, check_settings
from gqt.installation import install_hint
from gqt_engines.lance.tables import private_copy
from gqt_engines.sql import statements

if TYPE_CHECKING:
    from gqt_engines.lance.session import LanceSession


def lance_version(engine: str) -> str:
    try:
        return metadata.version("pylance")
    except metadata.PackageNotFoundError:
        cause = f"the {engine} engine needs pylance, which is not installed"
        raise EngineUnavailable(cause, hint=install_hint(engine)) from None


class LanceEngine:
    language = "sql"
    capabilities = Capabilities(Building, Indexing, Linting)

    def __init__(self, settings: Mapping[str, object]) -> None:
        check_settings(settings, {})

    def version(self) -> str:
        return lance_version("lance")

    def build(self, fixture: Fixture, folder: Path) -> None:
        from gqt_engines.lance.session import LanceSession

        if fixture.migrate:
            hint = "name the SQL files under `schema`, or give it a schema.lance.sql"
            raise GqtError("lance has no database URL for a fixture's `command`", hint=hint)
        LanceSession(folder, private=True).build(fixture)

    def open(self, fixture: Fixture, workspace: Workspace) -> "LanceSession":
        from gqt_engines.lance.session import LanceSession

        assert workspace.built is not None
        if workspace.scratch is None:
            return LanceSession(workspace.built, private=False)
        private_copy(workspace.built, workspace.scratch)
        return LanceSession(workspace.scratch, private=True)

    def index_statement(self, name: str, table: str, column: str) -> str:
        return f"ALTER TABLE {table} CREATE INDEX {name} USING btree ({column});"

    def lint(self, text: str, role: Literal["schema", "query", "mutate"]) -> None:
        from gqt_engines.lance.syntax import parse

        if role != "schema":
            parse(text)
            return
        for statement in statements([Source(text, Location(Path(), 1))]):
            try:
                parse(statement.text)
            except StatementError as error:
                error.line = statement.at.line + max(error.line - 1, 0)
                raise
