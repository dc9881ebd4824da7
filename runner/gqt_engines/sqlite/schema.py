"""What a SQLite database holds, as far as reading its plans needs."""

import re
import sqlite3
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from gqt.engine import Index, Table
from gqt.sql import tokens
from gqt_engines.sql import ForeignKey

Row = tuple[Any, ...]
ROWID = "rowid"
"""The name given to the b-tree of a table itself, when it serves as an index."""
_ONLY_COMPUTES = re.compile(r"jsonb?_(?:each|tree)|generate_series|carray|pragma_\w+")
_OPERATORS = frozenset({"||", "<=", ">=", "<>", "!=", "==", "<<", ">>", "->"})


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
    reading_modules: set[str] = field(default_factory=set)
    """The virtual tables that need no CREATE, less those that are known to read no table."""
    roots: dict[tuple[int, int], tuple[str, str | None]] = field(default_factory=dict)
    """By database number and root page, the table and index that bytecode opens."""
    table_rows: dict[str, int] = field(default_factory=dict)
    """For a database that never changes, the tables whose rows have been counted."""
    declared_keys: dict[str, list[tuple[str, list[Row]]]] | None = None
    """Once a write has asked: by its parent in lower case, each foreign key's table and rows."""
    referring_keys: dict[str, list[ForeignKey]] = field(default_factory=dict)
    """Those keys in full, for each parent that a write has asked about."""

    def without(self, table: str) -> "Schema":
        """What still holds after an index is added to this table."""
        return Schema(
            dict(self.tables),
            {folded: name for folded, name in self.folded.items() if name != table},
            self.views,
            dict(self.indexes),
            dict(self.keys),
            roots=dict(self.roots),
            declared_keys=self.declared_keys,
        )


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


def read_schema(
    connection: sqlite3.Connection, known: Schema | None = None, only: str | None = None
) -> Schema:
    """Fills in what is `known`, whose tables are not read again, or `only` one table of it."""
    schema = known or Schema()
    modules = (name.lower() for (name,) in fetch(connection, "PRAGMA module_list"))
    schema.reading_modules = {name for name in modules if not _ONLY_COMPUTES.fullmatch(name)}
    # A temporary table hides one of its name in main, and that one an attached one.
    databases = fetch(connection, "PRAGMA database_list")
    for number, database, _ in sorted(databases, key=lambda row: row[1] != "temp"):
        listing = f"SELECT type, name, tbl_name, rootpage, sql FROM {quote(database)}.sqlite_master"
        listing += " WHERE ifnull(tbl_name = ? COLLATE NOCASE, 1) ORDER BY name"
        rows = fetch(connection, listing, [only])
        definitions = {name: sql for kind, name, _, _, sql in rows if kind == "index"}
        for kind, name, _, _, sql in rows:
            if kind == "view":
                schema.views.setdefault(name.lower(), sql)
            elif kind == "table" and name.lower() not in schema.folded:
                _read_table(connection, database, name, schema, definitions)
        for kind, name, table, root, _ in rows:
            if root and (kind == "table" or name in schema.indexes):
                index = name if kind == "index" else None
                schema.roots[number, root] = (schema.folded[table.lower()], index)
    return schema


def _read_table(
    connection: sqlite3.Connection,
    database: str,
    table: str,
    schema: Schema,
    definitions: dict[str, str],
) -> None:
    def pragma(name: str, subject: str) -> list[Row]:
        return fetch(connection, f"PRAGMA {quote(database)}.{name}({quote(subject)})")

    columns = pragma("table_xinfo", table)
    indexes, primary = [], None
    for _, name, _, origin, partial in sorted(pragma("index_list", table), key=lambda row: row[1]):
        keyed = [
            row[2] or _expression(definitions[name], row[0]) for row in pragma("index_info", name)
        ]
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


def _expression(definition: str, position: int) -> str:
    """One key of a CREATE INDEX, spelled the same however it was laid out. No pragma gives it."""
    keys: list[list[str]] = []
    depth = 0
    for token in tokens(definition):
        word = token[0] if token.lastgroup == "string" else token[0].strip('"`').lower()
        depth -= word == ")"
        if (depth, word) in ((0, "("), (1, ",")):
            keys.append([])
        elif depth and not (depth == 1 and word in ("asc", "desc")):
            keys[-1].append(word)
        depth += word == "("
    return re.sub(r"(?<=\w) \(", "(", spaced(keys[position]))


def spaced(text: list[str]) -> str:
    parts = text[:1]
    for before, word in pairwise(text):
        joined = before in (".", "(") or word in (".", "(", ")", ",") or before + word in _OPERATORS
        parts.append(word if joined else f" {word}")
    return "".join(parts)
