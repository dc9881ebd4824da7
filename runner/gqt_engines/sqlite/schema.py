"""What a SQLite database holds, as far as reading its plans needs."""

import sqlite3
from dataclasses import dataclass, field
from typing import Any

from gqt.engine import Index, Table
from gqt.sql import tokens

Row = tuple[Any, ...]
ROWID = "rowid"
"""The name given to the b-tree of a table itself, when it serves as an index."""


@dataclass(slots=True, eq=False)
class Schema:
    tables: dict[str, Table] = field(default_factory=dict)
    folded: dict[str, str] = field(default_factory=dict)
    """Tables by their names in lower case, which is how SQLite compares them."""
    views: dict[str, str] = field(default_factory=dict)
    """The definition of each view, by its name in lower case."""
    indexes: dict[str, tuple[str, Index]] = field(default_factory=dict)
    """Each index with its table."""
    keys: dict[str, Index] = field(default_factory=dict)
    """For each table, the key by which its own rows are stored."""
    roots: dict[tuple[int, int], tuple[str, str | None]] = field(default_factory=dict)
    """By database number and root page, the table and index that bytecode opens."""


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def fetch(connection: sqlite3.Connection, sql: str, params: Any = ()) -> list[Row]:
    """Plain rows, whatever factories a borrowed connection has."""
    # SQLAlchemy's wrapper of an aiosqlite connection makes cursors of its own.
    plain = isinstance(connection, sqlite3.Connection)
    cursor = sqlite3.Cursor(connection) if plain else connection.cursor()
    text_factory = connection.text_factory if plain else str
    try:
        if text_factory is not str:
            connection.text_factory = str
        cursor.execute(sql, params)
        return cursor.fetchall()
    finally:
        if text_factory is not str:
            connection.text_factory = text_factory
        cursor.close()


def read_schema(connection: sqlite3.Connection) -> Schema:
    schema = Schema()
    # A temporary table hides one of its name in main, and that one an attached one.
    databases = fetch(connection, "PRAGMA database_list")
    for number, database, _ in sorted(databases, key=lambda row: row[1] != "temp"):
        listing = f"SELECT type, name, tbl_name, rootpage, sql FROM {quote(database)}.sqlite_master"
        rows = fetch(connection, f"{listing} ORDER BY name")
        for kind, name, _, _, sql in rows:
            if kind == "view":
                schema.views.setdefault(name.lower(), sql)
            elif kind == "table" and name.lower() not in schema.folded:
                _read_table(connection, database, name, schema)
        for kind, name, table, root, _ in rows:
            if root and (kind == "table" or name in schema.indexes):
                index = name if kind == "index" else None
                schema.roots[number, root] = (schema.folded[table.lower()], index)
    return schema


def _read_table(connection: sqlite3.Connection, database: str, table: str, schema: Schema) -> None:
    def pragma(name: str, subject: str) -> list[Row]:
        return fetch(connection, f"PRAGMA {quote(database)}.{name}({quote(subject)})")

    columns = pragma("table_xinfo", table)
    indexes, primary = [], None
    for _, name, _, origin, partial in sorted(pragma("index_list", table), key=lambda row: row[1]):
        keyed = [row[2] or "<expr>" for row in pragma("index_info", name)]
        condition = _index_condition(connection, database, name) if partial else ""
        indexes.append(Index(name, keyed, implied=origin != "c", condition=condition))
        schema.indexes[name] = (table, indexes[-1])
        primary = indexes[-1] if origin == "pk" else primary
    # A primary key with no index of its own is an alias of the rowid.
    alias = [row[1] for row in columns if row[5]] if primary is None else []
    schema.keys[table] = primary or Index(ROWID, alias or [ROWID], implied=True)
    indexes += [schema.keys[table]] if alias else []
    schema.tables[table] = Table([row[1] for row in columns], indexes)
    schema.folded[table.lower()] = table


def _index_condition(connection: sqlite3.Connection, database: str, index: str) -> str:
    """No pragma gives it. An index can hold no subquery, so it has only one WHERE."""
    query = f"SELECT sql FROM {quote(database)}.sqlite_master WHERE type = 'index' AND name = ?"
    [(sql,)] = fetch(connection, query, [index])
    return next(str(sql[t.end() :]).strip() for t in tokens(sql) if t[0].lower() == "where")
