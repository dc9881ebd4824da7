"""Running what the `sqlite3` program writes for `.schema`, `.fullschema` and `.dump`."""

import re
import sqlite3

from gqt_engines.sqlite.schema import fetch

_OWN_TABLE = re.compile(
    r"""(?ix) (?: (?P<create> CREATE \s+ TABLE (?: \s+ IF \s+ NOT \s+ EXISTS )? )
                | INSERT \s+ INTO | DELETE \s+ FROM )
        \s+ ["']? (?P<table> sqlite_ (?: sequence | stat[1-4] ) ) \b"""
)
_SCHEMA_WRITTEN = re.compile(r"(?i)PRAGMA\s+writable_schema\s*=\s*OFF")
_ESCAPE = re.compile(r"\\(?:\\|u([0-9a-fA-F]{4}))")


def adapted(connection: sqlite3.Connection, sql: str) -> str:
    """What to run in the statement's place, which may be nothing."""
    if _SCHEMA_WRITTEN.fullmatch(sql):
        # A dump writes virtual tables straight into the schema, which must then be read again.
        return "PRAGMA writable_schema = RESET"
    found = _OWN_TABLE.match(sql)
    if not found:
        return sql
    # SQLite makes its own tables when it needs them. All but this one may never come to be.
    table = found["table"].lower()
    listed = "SELECT 1 FROM sqlite_master WHERE name = ?"
    there = table == "sqlite_stat1" or fetch(connection, listed, [table])
    return sql if there and not found["create"] else ""


def add_dump_functions(connection: sqlite3.Connection) -> None:
    """From version 3.50 a dump spells control characters with `unistr`, which is as new."""
    if sqlite3.sqlite_version_info < (3, 50):
        connection.create_function("unistr", 1, _unescaped, deterministic=True)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\\", text)
