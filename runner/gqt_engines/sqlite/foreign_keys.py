"""A database's foreign keys, and the writes by which a statement sets them off."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from gqt_engines.sql import ForeignKey, Write, assignments, holds_every_reference
from gqt_engines.sqlite.aliases import words
from gqt_engines.sqlite.schema import ROWID, Row, Schema, fetch, quote

_ROWID_NAMES = (ROWID, "oid", "_rowid_")


class ForeignKeys:
    """Those that a connection enforces. They are read only once a statement writes."""

    def __init__(self, connection: sqlite3.Connection, schema: Schema) -> None:
        self._connection, self._schema = connection, schema

    def writes(self, text: list[str]) -> list[Write]:
        """What the statement with these words does to its own table."""
        lower = [word.lower() for word in text]
        start = next((n for n in _outermost(lower) if _begins_write(lower[n : n + 2])), None)
        if start is None or not fetch(self._connection, "PRAGMA foreign_keys")[0][0]:
            return []
        verb, *rest = lower[start:]
        replaces = verb == "replace" or rest[:2] == ["or", "replace"]
        rest = rest[2:] if rest[0] == "or" else rest
        rest = rest if verb == "update" else rest[1:]
        if not (table := self._schema.folded.get(rest[2 if rest[1:2] == ["."] else 0])):
            return []
        found = [Write(table)] if replaces or verb == "delete" else []
        if names := set().union(*assignments(rest)):
            columns = {c for c in self._schema.tables[table].columns if c.lower() in names}
            if not names.isdisjoint(_ROWID_NAMES):
                columns.update(self._schema.keys[table].columns)
            found.append(Write(table, frozenset(columns)))
        return found

    def referring_to(self, table: str) -> list[ForeignKey]:
        schema = self._schema
        if schema.declared_keys is None:
            declared = defaultdict(list)
            for child in schema.tables:
                for _, group in groupby(self._pragma("foreign_key_list", child), lambda r: r[0]):
                    rows = list(group)
                    declared[rows[0][2].lower()].append((child, rows))
            schema.declared_keys = declared
        if table not in schema.referring_keys:
            keys = schema.declared_keys.get(table.lower(), ())
            schema.referring_keys[table] = [self._key(child, table, rows) for child, rows in keys]
        return schema.referring_keys[table]

    def _key(self, table: str, parent: str, rows: Sequence[Row]) -> ForeignKey:
        ours, theirs = self._columns(table), self._columns(parent)
        named = [row[4] for row in rows] if rows[0][4] else self._schema.keys[parent].columns
        pairs = [
            (ours[row[3].lower()], theirs[name.lower()])
            for row, name in zip(rows, named, strict=False)
            if name.lower() in theirs
        ]
        targets = [target[1] for _, target in pairs]
        collations = self._collations(parent, targets)
        # A number is compared as one, which the index of a column of text or of no type cannot do.
        usable = {
            own[1]: collations.get(target[1])
            for own, target in pairs
            if _is_numeric(own[2]) or not _is_numeric(target[2])
        }
        indexes = list(self._indexes(table, usable))
        columns = [own[1] for own, _ in pairs]
        return ForeignKey(table, columns, parent, targets, rows[0][6], rows[0][5], indexes)

    def _indexes(
        self, table: str, usable: dict[str, str | None]
    ) -> Iterator[tuple[str, list[str]]]:
        """`usable` has the collation by which each column is compared, where that matters."""
        key = self._schema.keys[table]
        if key.name == ROWID and key.columns[0] in usable:
            yield ROWID, [key.columns[0]]
        for _, name, _, _, partial in self._pragma("index_list", table):
            if partial and not holds_every_reference(self._predicate(name), usable):
                continue
            columns = []
            for column, collation in self._keys_of(name):
                if column not in usable or usable[column] not in (None, collation):
                    break
                columns.append(column)
            if columns:
                yield name, columns

    def _collations(self, table: str, columns: Sequence[str]) -> dict[str, str]:
        """Those of the unique index that a key refers to. The rowid has none."""
        unique = [row for row in self._pragma("index_list", table) if row[2] and not row[4]]
        for row in sorted(unique, key=lambda row: row[3] == "c"):
            if (keys := dict(self._keys_of(row[1]))).keys() == set(columns):
                return keys
        return {}

    def _keys_of(self, index: str) -> list[tuple[str, str]]:
        return [(row[2], row[4].upper()) for row in self._pragma("index_xinfo", index) if row[5]]

    def _predicate(self, index: str) -> list[str]:
        text = words(self._schema.indexes[index][1].condition)
        # Less the table's name before a column's.
        return [word for word, after in pairwise([*text, ""]) if "." not in (word, after)]

    def _columns(self, table: str) -> dict[str, Row]:
        return {row[1].lower(): row for row in self._pragma("table_xinfo", table)}

    def _pragma(self, name: str, subject: str) -> list[Row]:
        return fetch(self._connection, f"PRAGMA {name}({quote(subject)})")


def _outermost(text: list[str]) -> Iterator[int]:
    depth = 0
    for position, word in enumerate(text):
        depth += (word == "(") - (word == ")")
        if not depth:
            yield position


def _begins_write(pair: list[str]) -> bool:
    return (pair[0] == "update" and len(pair) > 1) or " ".join(pair) in (
        *("delete from", "insert into", "insert or", "replace into"),
    )


def _is_numeric(declared: str) -> bool:
    """SQLite's rules of affinity."""
    upper = declared.upper()
    return "INT" in upper or not re.search("CHAR|CLOB|TEXT|BLOB|^$", upper)
