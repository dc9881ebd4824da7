"""An application's schema in an empty database in memory.

It has no statistics, and without them SQLite takes every table to be large.
"""

import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from gqt import GqtError, Plan, StatementError
from gqt.engine import Catalog
from gqt_engines.sqlite.dialect import REFUSALS
from gqt_engines.sqlite.explain import explain_plan
from gqt_engines.sqlite.schema import Row, Schema, fetch, quote, read_schema

_DEFINITIONS = "SELECT group_concat(sql, char(0)) FROM {}.sqlite_master"
_SETTINGS = "SELECT foreign_keys, 'a' NOT LIKE 'A' FROM pragma_foreign_keys"
_FUNCTIONS = "SELECT name, narg, type FROM pragma_function_list WHERE NOT builtin ORDER BY 1, 2, 3"
_BEFORE_NAME = re.compile(r"CREATE (?:UNIQUE |VIRTUAL )?(\w+) ")
_KINDS = ("TABLE", "INDEX", "VIEW", "TRIGGER")


class SchemaDump(NamedTuple):
    """All that plans depend on. Equal for equal schemas."""

    databases: tuple[Row, ...]
    """Each one's name, with its statements joined by NUL."""
    settings: Row
    functions: tuple[Row, ...]
    collations: tuple[str, ...]


def dump_schema(connection: sqlite3.Connection) -> SchemaDump:
    try:
        names = [row[1] for row in fetch(connection, "PRAGMA database_list")]
        return SchemaDump(
            tuple(
                (name, _in_order(fetch(connection, _DEFINITIONS.format(quote(name)))[0][0] or ""))
                for name in names
            ),
            tuple(fetch(connection, _SETTINGS)[0]),
            tuple(map(tuple, fetch(connection, _FUNCTIONS))),
            tuple(sorted(row[1] for row in fetch(connection, "PRAGMA collation_list"))),
        )
    except sqlite3.Error as error:
        # What keeps us from the schema, a lock or a closed connection, keeps the application too.
        raise StatementError(f"cannot read the schema: {error}") from None


@lru_cache(maxsize=16)
def _in_order(definitions: str) -> str:
    """By kind and name, since SQLite breaks a tie between two indexes by which was made first."""
    ordered = sorted(
        (_KINDS.index(found[1]), statement[found.end() :].lstrip("\"'`["), statement)
        for statement in definitions.split("\0")
        if (found := _BEFORE_NAME.match(statement))
    )
    return "\0".join(one for _, name, one in ordered if not name.startswith("sqlite_"))


@dataclass(frozen=True, slots=True)
class _Statement:
    text: str
    spelled_params: str
    params: object = field(compare=False)


class SQLiteCopy:
    def __init__(
        self,
        dump: SchemaDump,
        describe: Callable[[sqlite3.Connection, Catalog], Catalog] | None = None,
    ) -> None:
        """`describe` adds to the catalog what statistics say."""
        self._dump, self._describe = dump, describe
        self._with_index: Schema | None = None

    def detach(self, connection: object, text: str, params: Any) -> _Statement:
        values = dict(params) if isinstance(params, Mapping) else tuple(params or ())
        return _Statement(text, repr(values), values)

    def explain(self, statement: _Statement) -> Plan:
        schema = self._with_index or self._schema
        try:
            return explain_plan(self._connection, statement.text, statement.params, schema)
        except REFUSALS as error:
            raise StatementError(str(error)) from None

    def catalog(self) -> Catalog:
        return (self._with_index or self._schema).tables

    @contextmanager
    def with_index(self, table: str, keys: Sequence[str]) -> Iterator[str]:
        columns = self._schema.tables[table].columns
        name = re.sub(r"\W+", "_", " ".join([table, *keys, "idx"]))
        spelled = ", ".join(_quoted(key) if key in columns else key for key in keys)
        statement = f"CREATE INDEX {name} ON {_quoted(table)} ({spelled})"
        try:
            self._connection.execute(statement)
        except sqlite3.Error as error:
            raise StatementError(str(error)) from None
        try:
            self._with_index = self._read_schema(self._schema.without(table), table)
            yield statement
        finally:
            self._with_index = None
            # After a rollback, SQLite would parse its whole schema again.
            self._connection.execute(f"DROP INDEX {name}")

    def close(self) -> None:
        if connection := vars(self).pop("_connection", None):
            connection.close()

    @cached_property
    def _schema(self) -> Schema:
        return self._read_schema(Schema())

    def _read_schema(self, known: Schema, only: str | None = None) -> Schema:
        described = set(known.folded.values())
        schema = read_schema(self._connection, known, only)
        booleans = "SELECT name FROM pragma_table_xinfo(?) WHERE type LIKE 'bool%'"
        tables: Catalog = {
            name: replace(
                table, few_valued=[c for (c,) in fetch(self._connection, booleans, [name])]
            )
            for name, table in schema.tables.items()
            if name not in described
        }
        schema.tables.update(self._describe(self._connection, tables) if self._describe else tables)
        return schema

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        # A cached EXPLAIN is not prepared again when the schema changes.
        copy = sqlite3.connect(
            ":memory:", isolation_level=None, cached_statements=0, check_same_thread=False
        )
        for pragma in zip(
            ("foreign_keys", "case_sensitive_like"), self._dump.settings, strict=True
        ):
            copy.execute("PRAGMA {} = {}".format(*pragma))
        _define_stand_ins(copy, self._dump)
        for database, statements in self._dump.databases:
            if database not in ("main", "temp"):
                copy.execute(f"ATTACH ':memory:' AS {quote(database)}")
            for statement in filter(None, statements.split("\0")):
                _define(copy, database, statement)
        return copy


def _define_stand_ins(copy: sqlite3.Connection, dump: SchemaDump) -> None:
    """For the application's functions and collations, which are named but never called."""
    own = {row[0] for row in fetch(copy, _FUNCTIONS)}
    for name, arguments, kind in dump.functions:
        if name not in own and kind == "s":
            copy.create_function(name, arguments, _nothing, deterministic=True)
        elif name not in own:
            copy.create_window_function(name, arguments, _nothing)
    for name in set(dump.collations) - {"BINARY", "NOCASE", "RTRIM"}:
        copy.create_collation(name, _nothing)


def _nothing(*arguments: object) -> Any:
    return None


def _define(copy: sqlite3.Connection, database: str, statement: str) -> None:
    try:
        copy.execute(_BEFORE_NAME.sub(lambda m: f"{m[0]}{quote(database)}.", statement, count=1))
    except sqlite3.Error as error:
        # A virtual table makes its own shadow tables, and its module may be an extension that we
        # lack. The statements that read it are then refused.
        is_table_or_index = re.match("CREATE (TABLE|(UNIQUE )?INDEX)", statement)
        if is_table_or_index and "already exists" not in str(error):
            cause = f"cannot make the planning copy: {error}"
            raise GqtError(cause, hint=f"in: {statement[:200]}") from None


def _quoted(name: str) -> str:
    """Only if it must be, as a keyword must."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(":memory:")) as probe:
        if name.isidentifier() and probe.execute(f"CREATE TABLE {name} ({name})"):
            return name
    return quote(name)
