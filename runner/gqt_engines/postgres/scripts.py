"""Reading a script as psql would be given it, such as a plain file of `pg_dump`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gqt import GqtError, Source
from gqt_engines.sql import ScriptReader, mistakes_at

_COMMAND = re.compile(r"\\.*")
_CONNECT = re.compile(r"\\c(?:onnect)?\s+(.*\S)\s*")
# These change neither the schema nor its rows. A second backslash would begin another command.
_HARMLESS = re.compile(
    r"\\(?:restrict|unrestrict|encoding|echo|timing|set\s+(?:ON_ERROR_STOP|QUIET))\b[^\\]*"
)
_COPY_IN = re.compile(r"COPY\s+[^(].*\bFROM\s+stdin\b", re.IGNORECASE | re.DOTALL)
_ROWS = re.compile(r".*\n(?:.*\n)*?\\\.$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class ScriptStatement:
    sql: Source
    rows: Source | None = None
    """For a `COPY ... FROM stdin`, the lines that follow it."""


def read_script(script: Source) -> Iterator[ScriptStatement]:
    """Its SQL. No command of psql is run: one that would matter is an error."""
    with mistakes_at(script):
        reader, databases = ScriptReader(script), set()
    while True:
        if command := reader.command(_COMMAND):
            if connect := _CONNECT.fullmatch(command.text):
                databases.add(connect[1])
            _check_command(command, len(databases))
            continue
        with mistakes_at(script):
            sql = reader.statement()
        if not sql:
            return
        yield ScriptStatement(sql, _rows(reader, sql) if _COPY_IN.match(sql.text) else None)


def _check_command(command: Source, databases: int) -> None:
    if databases > 1:
        hint = "a fixture is one database: dump only that one, with pg_dump"
        raise GqtError("the script goes on in a second database", command.at, hint)
    if not (_CONNECT.fullmatch(command.text) or _HARMLESS.fullmatch(command.text)):
        cause = f"`{command.text.split()[0]}` is a command of psql, and none is ever run"
        hint = "write it as SQL, name other scripts in fixture.toml, and give rows as <table>.csv"
        raise GqtError(cause, command.at, hint)


def _rows(reader: ScriptReader, copy: Source) -> Source:
    block = reader.raw(_ROWS)
    if not block:
        hint = "end them with a line that holds only \\. or, if the file was cut short, dump again"
        raise GqtError("the rows of this COPY never end", copy.at, hint)
    return Source(block.text.partition("\n")[2].removesuffix("\\."), block.at.down(1))
