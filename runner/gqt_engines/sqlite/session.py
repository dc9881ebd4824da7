"""One case's connection to its fixture."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from gqt import (
    Batches,
    Column,
    GqtError,
    Location,
    Plan,
    Result,
    Source,
    Statement,
    StatementError,
)
from gqt.engine import Catalog
from gqt.errors import nearest
from gqt_engines.sql.script import bind, first_word, statements
from gqt_engines.sqlite import loading
from gqt_engines.sqlite.plans import read_plan
from gqt_engines.sqlite.schema import Schema, fetch, quote, read_schema

READ_ONLY = "?mode=ro&immutable=1"
# Any other statement may leave its mark on a connection: a pragma, or a temporary table. So may a
# pragma that is called as a function.
_LEAVES_NO_MARK = re.compile(r"\s*(?:select|with)\b(?!.*pragma_)", re.IGNORECASE | re.DOTALL)
_DEFINING = ("CREATE", "DROP", "ALTER", "ANALYZE", "REINDEX", "VACUUM")
_MUTATE = "a statement that writes goes under `--- mutate`"
_TYPES = {int: "I64", float: "F64", str: "String"}
REFUSALS = (sqlite3.Error, OverflowError, ValueError)


def explain_plan(
    connection: sqlite3.Connection, text: str, params: Any, schema: Schema, prefix: str = ""
) -> Plan:
    def explain_more(verb: str, sql: str) -> list[Any]:
        try:
            return fetch(connection, f"{verb} {prefix}{sql}", params)
        except sqlite3.Error:
            return []

    rows = fetch(connection, f"EXPLAIN QUERY PLAN {prefix}{text}", params)
    return read_plan(text, rows, schema, explain_more)


class Spare:
    """The last case's connection. A new one must read the whole schema before it can plan."""

    def __init__(self) -> None:
        self._uri = ""
        self._connection: sqlite3.Connection | None = None

    def take(self, uri: str) -> sqlite3.Connection | None:
        if uri != self._uri:
            return None
        self._uri, connection, self._connection = "", self._connection, None
        return connection

    def keep(self, uri: str, connection: sqlite3.Connection | None) -> None:
        if self._connection:
            self._connection.close()
        self._uri, self._connection = uri, connection


class SQLiteSession:
    def __init__(
        self, uri: str, pragmas: Sequence[str], schema: Schema | None, spare: Spare
    ) -> None:
        self._uri, self._pragmas, self._schema, self._spare = uri, pragmas, schema, spare
        self._writable = not uri.endswith(READ_ONLY)
        self._as_new = not self._writable
        self._connection = self._running = spare.take(uri) or self._connect()

    def _connect(self) -> sqlite3.Connection:
        # A cached EXPLAIN is not prepared again when the schema changes.
        connection = sqlite3.connect(self._uri, uri=True, isolation_level=None, cached_statements=0)
        writable = ["PRAGMA synchronous = OFF"] if self._writable else []
        for pragma in (*self._pragmas, *writable):
            connection.execute(pragma)
        return connection

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            self._schema = read_schema(self._connection)
        return self._schema

    def run(self, statement: Statement) -> Result:
        plain = bool(_LEAVES_NO_MARK.match(statement.text))
        self._as_new = self._as_new and plain
        try:
            if self._writable:
                self._connection.execute(
                    f"PRAGMA query_only = {int(not statement.writes and statement.execute)}"
                )
            if statement.writes:
                return self._write(statement)
            # Only planned, it would be accepted, do nothing, and meet every claim of absence.
            if not statement.execute and not plain and first_word(statement.text) in _DEFINING:
                raise StatementError("a query may only read", hint=_MUTATE)
            return _run(self._connection, statement.text, statement, self.schema)
        except REFUSALS as error:
            raise self._refusal(error, statement) from None

    def _write(self, statement: Statement) -> Result:
        connection = self._connection
        parts = [part.text for part in statements([Source(statement.text, Location(Path()))])]
        several = len(parts) > 1
        if several and statement.explain:
            raise GqtError("claims need one statement", hint="give each its own `--- mutate`")
        if several:
            connection.execute("SAVEPOINT gqt_write")
        result, changed = Result(), 0
        try:
            for part in parts:
                before = connection.total_changes
                result = _run(connection, part, statement, self.schema)
                # `changes()` leaves out what triggers did, but is stale after DDL.
                if connection.total_changes != before:
                    changed += fetch(connection, "SELECT changes()")[0][0]
        except BaseException:
            if several and connection.in_transaction:
                connection.execute("ROLLBACK TO gqt_write")
            raise
        finally:
            self._schema = None
            if several and connection.in_transaction:
                connection.execute("RELEASE gqt_write")
        return Result(result.plan, result.columns, result.rows, {"rows": changed})

    def _refusal(self, error: Exception, statement: Statement) -> StatementError:
        bind(statement.text, statement.params, str)
        cause, hint, line = str(error), "", 0
        if named := re.fullmatch(r'no such (table|column): (?:\w+\.)?(.+)|near "(.+)": .*', cause):
            word = re.search(rf"(?<!\w){re.escape(named[2] or named[3])}(?!\w)", statement.text)
            line = statement.text.count("\n", 0, word.start()) + 1 if word else 0
            tables = self.schema.tables
            columns = [column for table in tables.values() for column in table.columns]
            if named[1] and (
                close := nearest(named[2], tables if named[1] == "table" else columns)
            ):
                hint = f"did you mean `{close}`?" if close != named[2] else ""
        elif "readonly" in cause:
            hint = _MUTATE
        return StatementError(cause, line=line, hint=hint)

    def run_without_indexes(self, statement: Statement) -> Result:
        with closing(loading.without_indexes(self._connection)) as copy:
            self._running = copy
            try:
                for pragma in (*self._pragmas, "PRAGMA automatic_index = OFF"):
                    copy.execute(pragma)
                return _run(copy, statement.text, statement, read_schema(copy))
            except REFUSALS as error:
                raise self._refusal(error, statement) from None
            finally:
                self._running = self._connection

    def load(self, batches: Batches, mode: Literal["insert", "upsert", "replace"]) -> None:
        from gqt_engines.common.rows import record_rows

        connection = self._connection
        emptied: set[str] = set()
        connection.execute("PRAGMA query_only = 0")
        schemas = loading.arrow_schemas(connection)
        for batch in batches:
            rows = list(record_rows([batch], schemas))
            for table in {table for table, _, _ in rows if mode == "replace"} - emptied:
                connection.execute(f"DELETE FROM {quote(table)}")
                emptied.add(table)
            try:
                loading.insert(connection, rows, "REPLACE" if mode == "upsert" else "INSERT")
            except GqtError as error:
                raise StatementError(error.cause, hint=error.hint) from None

    def catalog(self) -> Catalog:
        return self.schema.tables

    def cancel(self) -> None:
        self._as_new = False
        self._running.interrupt()

    def restart(self) -> None:
        self._connection.close()
        self._connection = self._running = self._connect()
        self._schema = None

    def close(self) -> None:
        if self._as_new:
            self._spare.keep(self._uri, self._connection)
        else:
            self._connection.close()


def _run(connection: sqlite3.Connection, text: str, statement: Statement, schema: Schema) -> Result:
    params = dict(statement.params)
    plan = explain_plan(connection, text, params, schema) if statement.explain else None
    if not statement.execute:
        return Result(plan)
    cursor = connection.execute(text, params)
    rows = cursor.fetchall()
    if cursor.description is None:
        return Result(plan)
    columns = []
    for position, (name, *_) in enumerate(cursor.description):
        # A value has a type, and a column has none: it is known only if the values agree.
        kinds = {type(row[position]) for row in rows} - {type(None)}
        kinds = {float} if kinds == {int, float} else kinds
        columns.append(Column(name, _TYPES.get(kinds.pop()) if len(kinds) == 1 else None))
    return Result(plan, columns, rows)
