"""SQLite's dialect."""

import datetime
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

from gqt import Column, Fixture, Location, Plan, Result, Source, Statement, StatementError
from gqt.engine import Catalog, Work
from gqt.errors import nearest, shorten
from gqt_engines.common import Field, TableRows
from gqt_engines.sql import (
    MUTATE_HINT,
    Dialect,
    TargetTable,
    bind,
    first_word,
    load_fixture,
    only_reads,
    run_scripts,
    statements,
)
from gqt_engines.sqlite.dumps import adapted, add_dump_functions
from gqt_engines.sqlite.explain import explain_plan
from gqt_engines.sqlite.schema import Schema, fetch, quote, read_schema
from gqt_engines.sqlite.unindexed import without_indexes
from gqt_engines.sqlite.work import counting, steps_of, steps_of_read, table_rows

READ_ONLY = "?mode=ro&immutable=1"
# Any other statement may leave its mark on a connection: a pragma, or a temporary table. So may a
# pragma that is called as a function.
_LEAVES_NO_MARK = re.compile(r"\s*(?:select|with)\b(?!.*pragma_)", re.IGNORECASE | re.DOTALL)
_DEFINING = ("CREATE", "DROP", "ALTER", "ANALYZE", "REINDEX", "VACUUM")
_ON_ROWS = ("SELECT", "WITH", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE")
# SQLite stores anything anywhere, so the declared type is all that can catch a bad value.
_DECLARED = {
    "INT": "int64",
    "CHAR|CLOB|TEXT": "string",
    "BLOB": "binary",
    "REAL|FLOA|DOUB": "double",
    "DEC|NUMERIC": "decimal",
    "BOOL": "bool",
    "TIME": "time",
    "DATE": "date32[day]",
    "JSON": "string",
}
_TYPES = {int: "I64", float: "F64", str: "String"}
REFUSALS = (sqlite3.Error, OverflowError, ValueError)


@contextmanager
def query_only(connection: sqlite3.Connection) -> Iterator[None]:
    [(before,)] = fetch(connection, "PRAGMA query_only")
    connection.execute("PRAGMA query_only = 1")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA query_only = {before}")


class SpareConnection:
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


def build(fixture: Fixture, path: Path) -> None:
    def execute(part: str, sql: str) -> None:
        try:
            dialect.execute(adapted(dialect.connection, sql))
        except StatementError as error:
            raise StatementError(f"{part} failed on sqlite: {error.cause}") from None

    path.touch()
    if fixture.migrate:
        fixture.migrate(f"sqlite:///{path}")
    with closing(SQLiteDialect(path.absolute().as_uri(), (), None, SpareConnection())) as dialect:
        add_dump_functions(dialect.connection)
        run_scripts(fixture.schema, partial(execute, "schema"))
        load_fixture(dialect, fixture)
        run_scripts(fixture.setup, partial(execute, "setup"))
        dialect.connection.commit()
        # Readers open the file as immutable, and would not see a write-ahead log.
        dialect.execute("PRAGMA journal_mode = DELETE")


class SQLiteDialect(Dialect):
    # REPLACE goes by any unique index, and with none it adds the row again.
    upserts_without_key = True
    empties_before_batch = True
    counts_work = True

    def __init__(
        self, uri: str, pragmas: Sequence[str], schema: Schema | None, spare: SpareConnection
    ) -> None:
        self._uri, self._pragmas, self._schema, self._spare = uri, pragmas, schema, spare
        self._writable = not uri.endswith(READ_ONLY)
        self._as_new = not self._writable
        self._cancelled = False
        self.connection = self._running = spare.take(uri) or self._connect()

    def _connect(self) -> sqlite3.Connection:
        # A cached EXPLAIN is not prepared again when the schema changes.
        connection = sqlite3.connect(self._uri, uri=True, isolation_level=None, cached_statements=0)
        _heed_signals(connection)
        writable = ["PRAGMA synchronous = OFF"] if self._writable else []
        for pragma in (*self._pragmas, *writable):
            connection.execute(pragma)
        return connection

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            self._schema = read_schema(self.connection)
        return self._schema

    def read(self, statement: Statement, *, indexes: bool) -> Result:
        plain = bool(_LEAVES_NO_MARK.match(statement.text))
        self._as_new = self._as_new and plain
        # Only planned, it would be accepted, do nothing, and meet every claim of absence.
        if not statement.execute and not plain and first_word(statement.text) in _DEFINING:
            raise only_reads()
        try:
            if not indexes:
                return self._read_without_indexes(statement)
            if self._writable and statement.execute:
                with query_only(self.connection):
                    result = self._run(statement.text, statement)
            else:
                result = self._run(statement.text, statement)
            if statement.count_work and result.plan and first_word(statement.text) in _ON_ROWS:
                steps = self._steps_unseen(statement, result.plan)
                _heed_signals(self.connection)
                return replace(result, work=Work(steps, "steps", self._table_rows(result.plan)))
            return result
        except REFUSALS as error:
            raise self._refusal(error, statement) from None

    def write(self, statement: Statement) -> Result:
        self._as_new, before = False, self.connection.total_changes
        # The driver takes a spare semicolon for a second statement.
        sql = "".join(part.text for part in statements([Source(statement.text, Location(Path()))]))
        with self._refusals(statement):
            try:
                result = self._run(sql, statement) if sql else Result()
            finally:
                self._schema = None
            # `changes()` leaves out what triggers did, but is stale after DDL.
            changed = self.connection.total_changes != before
            rows = fetch(self.connection, "SELECT changes()")[0][0] if changed else 0
        return replace(result, affected={"rows": rows})

    def execute(self, sql: str) -> None:
        self._schema = None
        with self._refusals():
            self.connection.execute(sql).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        connection = self.connection
        connection.execute("SAVEPOINT gqt_write")
        try:
            yield
        except BaseException:
            self._schema = None
            # A conflict clause or a COMMIT may have ended the transaction.
            if connection.in_transaction:
                connection.execute("ROLLBACK TO gqt_write")
            raise
        finally:
            if connection.in_transaction:
                with self._refusals():
                    connection.execute("RELEASE gqt_write")

    def filling(self) -> AbstractContextManager[None]:
        # A schema may have switched foreign keys on, and files come in no particular order.
        self.execute("PRAGMA foreign_keys = OFF")
        return self.transaction()

    def catalog(self) -> Catalog:
        return self.schema.tables

    def tables(self) -> list[TargetTable]:
        return [TargetTable(name, quote(name), list(self._fields(name))) for name in self.catalog()]

    def insert(self, table: TargetTable, rows: TableRows, *, upsert: bool) -> None:
        into = f"{table.sql} ({', '.join(map(quote, rows.columns))})"
        places = ", ".join("?" * len(rows.columns))
        sql = f"{'REPLACE' if upsert else 'INSERT'} INTO {into} VALUES ({places})"
        last: list[object] = []
        try:
            with self.transaction(), self._refusals():
                self.connection.executemany(
                    sql, ((last := [*map(_stored, row)]) for row in rows.tuples())
                )
        except StatementError as error:
            error.hint = f"the row is {shorten(repr(dict(zip(rows.columns, last, strict=False))))}"
            raise

    def cancel(self) -> None:
        self._as_new, self._cancelled = False, True
        self._running.interrupt()

    def reconnect(self) -> None:
        self.connection.close()
        self.connection = self._running = self._connect()
        self._schema = None

    def close(self) -> None:
        if self._as_new:
            self._spare.keep(self._uri, self.connection)
        else:
            self.connection.close()

    def _fields(self, table: str) -> Iterator[Field]:
        for _, name, declared, not_null, _, key in fetch(
            self.connection, f"PRAGMA table_info({quote(table)})"
        ):
            kinds = (
                kind for marks, kind in _DECLARED.items() if re.search(marks, declared.upper())
            )
            kind = next(kinds, "null")
            as_given = kind in ("time", "null")
            yield Field(
                name,
                "null" if as_given else "double" if kind == "decimal" else kind,
                required=bool(not_null and not key and not as_given),
                time_as_written=kind == "time",
                never_null=bool(not_null or key),
                exact=kind == "decimal",
            )

    def _read_without_indexes(self, statement: Statement) -> Result:
        with closing(without_indexes(self.connection)) as copy:
            _heed_signals(copy)
            self._running = copy
            try:
                for pragma in (*self._pragmas, "PRAGMA automatic_index = OFF"):
                    copy.execute(pragma)
                return self._run(statement.text, statement, read_schema(copy))
            finally:
                self._running = self.connection

    def _steps_unseen(self, statement: Statement, plan: Plan) -> int:
        """The steps of a run that leaves no mark, although the statement may write."""
        connection, sql, params = self.connection, statement.text, dict(statement.params)
        try:
            with query_only(connection) if self._writable else nullcontext():
                return steps_of_read(connection, sql, params, plan)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY:
                raise
        if self._writable:
            with self.transaction():
                steps = steps_of(connection, sql, params)
                connection.execute("ROLLBACK TO gqt_write")
            return steps
        with closing(sqlite3.connect("", isolation_level=None)) as copy:
            connection.backup(copy)
            self._running = copy
            try:
                # The last reads the schema, which takes steps too.
                for setup in (*self._pragmas, "SELECT 1 FROM sqlite_master LIMIT 0"):
                    copy.execute(setup)
                return steps_of(copy, sql, params)
            finally:
                self._running = connection

    def _table_rows(self, plan: Plan) -> dict[str, int]:
        known = {} if self._writable else self.schema.table_rows
        return table_rows(self.connection, plan, self.schema, known)

    def _run(self, sql: str, statement: Statement, schema: Schema | None = None) -> Result:
        connection, params, plan = self._running, dict(statement.params), None
        if statement.explain:
            plan = explain_plan(connection, sql, params, schema or self.schema)
        if not statement.execute:
            return Result(plan)
        work = None
        if statement.count_work and statement.writes and plan:
            tables = self._table_rows(plan)
            with counting(connection) as steps:
                rows = (cursor := connection.execute(sql, params)).fetchall()
            _heed_signals(connection)
            work = Work(steps.count, "steps", tables)
        else:
            rows = (cursor := connection.execute(sql, params)).fetchall()
        if cursor.description is None:
            return Result(plan, work=work)
        columns = []
        for position, (name, *_) in enumerate(cursor.description):
            # A value has a type, and a column has none: it is known only if the values agree.
            kinds = {type(row[position]) for row in rows} - {type(None)}
            kinds = {float} if kinds == {int, float} else kinds
            columns.append(Column(name, _TYPES.get(kinds.pop()) if len(kinds) == 1 else None))
        return Result(plan, columns, rows, work=work)

    @contextmanager
    def _refusals(self, statement: Statement | None = None) -> Iterator[None]:
        try:
            yield
        except REFUSALS as error:
            raise self._refusal(error, statement) from None

    def _refusal(self, error: Exception, statement: Statement | None) -> BaseException:
        # The driver swallows what a signal raises in the progress handler.
        interrupted = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT
        if interrupted and not self._cancelled:
            return KeyboardInterrupt()
        if statement is None:
            return StatementError(str(error))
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
            hint = MUTATE_HINT
        return StatementError(cause, line=line, hint=hint)


def _heed_signals(connection: sqlite3.Connection) -> None:
    """Python handles Ctrl-C only while it runs Python code."""
    connection.set_progress_handler(lambda: None, 100_000)


def _stored(value: object) -> object:
    if isinstance(value, (datetime.date, datetime.time)):
        return str(value)
    if not isinstance(value, Decimal):
        return value
    # SQLite has no decimals. Only whole numbers of 64 bits keep all of their digits.
    return int(value) if abs(value) < 2**63 and value == int(value) else float(value)
