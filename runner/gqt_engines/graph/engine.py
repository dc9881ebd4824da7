"""The engine's entry point. Linting a case loads neither Arrow nor Lance."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from gqt import Fixture, GqtError, Session, Workspace
from gqt.engine import Building, Capabilities, Linting, check_settings
from gqt.errors import suggest
from gqt.installation import installed
from gqt_engines.lance import lance_version

_FILE_FORMATS = ("stable", "legacy")


class GraphEngine:
    language = "gq"
    capabilities = Capabilities(Building, Linting)

    def __init__(self, settings: Mapping[str, Any]) -> None:
        check_settings(settings, {"file_format": str})
        self._file_format = settings.get("file_format", "stable")
        if self._file_format not in _FILE_FORMATS:
            cause = f"unknown `file_format` `{self._file_format}`"
            raise GqtError(cause, hint=suggest(self._file_format, _FILE_FORMATS))

    def version(self) -> str:
        # The planner is ours, so its version matters as much as that of the tables' library.
        return f"{installed().version} on Lance {lance_version('graph')}"

    def lint(self, text: str, role: Literal["schema", "query", "mutate"]) -> None:
        from gqt_engines.graph.language.schema_parser import parse_declarations
        from gqt_engines.graph.statements import parse_statement

        if role == "schema":
            parse_declarations(text)
        else:
            parse_statement(text, writes=role == "mutate")

    def build(self, fixture: Fixture, folder: Path) -> None:
        from gqt_engines.graph.building import build

        build(fixture, folder, legacy=self._file_format == "legacy")

    def open(self, fixture: Fixture, workspace: Workspace) -> Session:
        from gqt_engines.graph.building import open_session

        return open_session(fixture, workspace)
