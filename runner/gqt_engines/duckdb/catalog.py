"""What DuckDB says about its tables and their indexes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlglot
from sqlglot import exp

from gqt.engine import Catalog, Index, Table
from gqt.sql import tokens
from gqt_engines.duckdb.driver import Connection
from gqt_engines.sql import quote_name
from gqt_engines.sql.expressions import spell

_ADVICE = "DuckDB uses a one-column index only as a scan's only filter, and if few rows match"
_TABLES = """
    SELECT table_oid, database_name, schema_name, table_name,
           temporary OR (database_name = current_database() AND schema_name = current_schema()),
           database_name = current_database()
    FROM duckdb_tables() WHERE NOT internal ORDER BY table_oid
"""
_COLUMNS = """
    SELECT table_oid, column_name, is_nullable FROM duckdb_columns()
    WHERE NOT internal ORDER BY column_index
"""
_KEYS = """
    SELECT table_oid, constraint_name, constraint_column_names, constraint_type, referenced_table
    FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')
"""
_DEFINITIONS = """
    SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
    UNION ALL
    SELECT function_name, macro_definition FROM duckdb_functions()
    WHERE NOT internal AND macro_definition IS NOT NULL
"""


@dataclass(slots=True)
class Relation:
    path: tuple[str, str, str]
    """Its database, schema and name."""
    name: str
    """As short as the connection allows."""
    columns: list[str] = field(default_factory=list)
    required: set[str] = field(default_factory=set)
    key: Sequence[str] = ()
    refers_to: set[str] = field(default_factory=set)
    indexes: list[tuple[Index, set[str]]] = field(default_factory=list)
    """Each with the columns that its keys read."""

    @property
    def sql(self) -> str:
        return ".".join(map(quote_name, self.path))


@dataclass(frozen=True, slots=True)
class Schema:
    relations: Sequence[Relation]
    definitions: Sequence[tuple[str, str]]
    """The name and text of each view and macro."""

    def catalog(self) -> Catalog:
        return {
            table.name: Table(
                table.columns,
                sorted((index for index, _ in table.indexes), key=lambda index: index.name),
                _ADVICE if table.indexes else "",
            )
            for table in self.relations
        }

    def behind(self, sql: str) -> list[str]:
        """The text of every view and macro that a statement may use, at any depth."""
        texts = [sql]
        for text in texts:
            names = {token[0].strip('"').casefold() for token in tokens(text)}
            texts += [
                body
                for name, body in self.definitions
                if name.casefold() in names and body not in texts
            ]
        return texts[1:]


def read_schema(connection: Connection) -> Schema:
    def rows(sql: str) -> list[tuple[Any, ...]]:
        return connection.execute(sql).fetchall()

    tables = {}
    for oid, database, schema, name, visible, local in rows(_TABLES):
        parts = [name] if visible else [schema, name] if local else [database, schema, name]
        tables[oid] = Relation((database, schema, name), ".".join(parts))
    for oid, column, nullable in rows(_COLUMNS):
        if oid in tables:
            tables[oid].columns.append(column)
            tables[oid].required.update([] if nullable else [column])
    for oid, name, columns, kind, referred in rows(_KEYS):
        table = tables[oid]
        table.indexes.append((Index(name, columns, implied=True), set(columns)))
        table.refers_to.update([referred] if referred else [])
        if kind == "PRIMARY KEY":
            table.key = columns
    for oid, name, sql in rows("SELECT table_oid, index_name, sql FROM duckdb_indexes()"):
        tables[oid].indexes.append(_index(name, sql, tables[oid].columns))
    return Schema(list(tables.values()), rows(_DEFINITIONS))


def _index(name: str, sql: str, columns: Sequence[str]) -> tuple[Index, set[str]]:
    """The catalog gives an index's keys only as they were written."""
    declared = {column.casefold(): column for column in columns}
    try:
        keys = [key.this for key in sqlglot.parse_one(sql, dialect="duckdb").find_all(exp.Ordered)]
    except sqlglot.errors.SqlglotError:
        return Index(name, ()), set()
    names = [
        declared.get(key.name.casefold(), key.name)
        if isinstance(key, exp.Column)
        else spell(key.sql("duckdb"), "duckdb")
        for key in keys
    ]
    reads = {column.name.casefold() for key in keys for column in key.find_all(exp.Column)}
    return Index(name, names), {declared.get(column, column) for column in reads}
