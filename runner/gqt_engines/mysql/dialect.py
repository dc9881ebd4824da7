"""The dialect of MySQL and MariaDB."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from pymysql.constants import FIELD_TYPE

from gqt import Column, Fixture, GqtError, Plan, Result, Source, Statement
from gqt.engine import Catalog, Work
from gqt.sql import tokens
from gqt.text import exact_json
from gqt_engines.common import Field, TableRows
from gqt_engines.mysql import driver
from gqt_engines.mysql.driver import Connection, Refusal, ask, cursor_on, quote_name
from gqt_engines.mysql.explain import explain, has_plan, is_write
from gqt_engines.mysql.schema import ColumnDefinition, Schema, SchemaCatalog, read_schema
from gqt_engines.mysql.text import in_standard_spelling, script_statements
from gqt_engines.mysql.work import count_work
from gqt_engines.sql import (
    Dialect,
    TargetTable,
    bind,
    first_word,
    load_fixture,
    mistakes_at,
    only_reads,
    plain_cell,
    require_one,
)

_REMEDY = "give it some thousands of rows, with `--- seed generate:` or a fixture's generate.yaml"
_SHAPES = {
    **dict.fromkeys([FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG], "I32"),
    **dict.fromkeys([FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP], "DateTime"),
    **dict.fromkeys([FIELD_TYPE.VAR_STRING, FIELD_TYPE.STRING, FIELD_TYPE.BLOB], "String"),
    FIELD_TYPE.LONGLONG: "I64",
    FIELD_TYPE.FLOAT: "F32",
    FIELD_TYPE.DOUBLE: "F64",
    FIELD_TYPE.DATE: "Date",
}
# The values of any other type go to the server as they are, for it to read.
_FIELD_TYPES = {
    **dict.fromkeys(["smallint", "mediumint", "int", "bigint"], "int64"),
    **dict.fromkeys(
        ["binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"], "binary"
    ),
    **dict.fromkeys(["char", "varchar", "text", "mediumtext", "longtext", "json"], "string"),
    "double": "double",
    "date": "date32[day]",
    "datetime": "timestamp[us]",
}
# Statistics come from a random sample of pages, unless it covers the table. The rebuild removes
# deleted rows, which are otherwise purged at a time of the server's choosing.
_STEADY = "STATS_PERSISTENT = 1, STATS_AUTO_RECALC = 0, STATS_SAMPLE_PAGES = 65535, FORCE"


def build(connect: Callable[[], Connection], fixture: Fixture) -> None:
    # Each part has a connection of its own, since a dump's SET statements would outlast it.
    with closing(MySqlDialect(connect)) as dialect:
        dialect.restore(fixture.schema)
        load_fixture(dialect, fixture)
        dialect.restore(fixture.setup)
        dialect.analyse()


class MySqlDialect(Dialect):
    counts_work = True
    switches_indexes = False

    def __init__(
        self,
        connect: Callable[[], Connection],
        drop: Callable[[], None] | None = None,
        copy: Callable[[], "MySqlDialect"] | None = None,
    ) -> None:
        """`drop` disposes of a database that is this connection's alone. `copy` gives such a one
        in place of a database that is shared."""
        self._connect, self._drop, self._copy = connect, drop, copy
        self._connection = connect()
        self._running = self

    @cached_property
    def _schema(self) -> Schema:
        return read_schema(self._connection)

    def in_standard_spelling(self, sql: str) -> str:
        return in_standard_spelling(sql)

    def read(self, statement: Statement, *, indexes: bool) -> Result:
        sql, connection = self._spliced(statement), self._connection
        # DDL would commit the read-only transaction, and then run.
        if not has_plan(sql) and first_word(sql) not in ("SHOW", "DESCRIBE", "DESC", "EXPLAIN"):
            ask(connection, "PREPARE gqt FROM %s", [sql])
            raise only_reads()
        plan = self._plan(statement, sql)
        writes = plan is not None and is_write(plan)
        if writes and statement.execute:
            raise only_reads()
        work = self._work(plan, sql) if plan and statement.count_work else None
        if plan and not statement.execute:
            return Result(plan, work=work)
        try:
            with driver.transaction(connection, undone=True, read_only=True):
                return replace(self._result(statement, sql, plan), work=work)
        except Refusal as refusal:
            raise only_reads() if refusal.tried_to_write else refusal from None

    def write(self, statement: Statement) -> Result:
        sql = self._spliced(statement)
        plan = self._plan(statement, sql)
        work = self._work(plan, sql) if plan and statement.count_work else None
        if not statement.execute:
            return Result(plan, work=work)
        vars(self).pop("_schema", None)
        return replace(self._result(statement, sql, plan), work=work)

    def restore(self, scripts: Iterable[Source]) -> None:
        for script in scripts:
            with mistakes_at(script):
                statements = list(script_statements(script))
            for statement in statements:
                with mistakes_at(statement):
                    self.execute(statement.text)
        self.execute("COMMIT")
        self.reconnect()

    def execute(self, sql: str) -> None:
        vars(self).pop("_schema", None)
        ask(self._connection, sql)

    def transaction(self) -> AbstractContextManager[None]:
        return driver.transaction(self._connection)

    def catalog(self) -> Catalog:
        return SchemaCatalog(self._schema, _REMEDY)

    def tables(self) -> list[TargetTable]:
        return [
            TargetTable(
                name,
                quote_name(name),
                [_field(*column) for column in table.columns.items()],
                table.indexes.get("PRIMARY", ()),
                [key.parent for key in self._schema.foreign_keys if key.table == name],
            )
            for name, table in self._schema.relations.items()
        ]

    def insert(self, table: TargetTable, rows: TableRows, *, upsert: bool) -> None:
        names = [quote_name(name).replace("%", "%%") for name in rows.columns]
        into = f"{table.sql.replace('%', '%%')} ({', '.join(names)})"
        sql = f"INSERT INTO {into} VALUES ({', '.join(['%s'] * len(names))})"
        if upsert:
            sql += " ON DUPLICATE KEY UPDATE " + ", ".join(f"{n} = VALUES({n})" for n in names)
        values = [
            [exact_json(cell) if isinstance(cell, dict | list) else cell for cell in row]
            for row in rows.tuples()
        ]
        with self.transaction(), cursor_on(self._connection) as cursor:
            cursor.executemany(sql, values)

    def after_write(self, statement: Statement) -> None:
        # New tables and indexes, and ANALYZE, get their statistics from a random sample.
        words = {token[0].upper() for token in tokens(statement.text)}
        if statement.execute and words & {"ANALYZE", "CREATE", "ALTER", "OPTIMIZE"}:
            self.analyse()

    def after_load(self) -> None:
        self.analyse()

    def analyse(self) -> None:
        # It would commit a transaction that the case has begun.
        if driver.in_transaction(self._connection):
            return
        for name, table in self._schema.relations.items():
            if table.storage == "InnoDB":
                self.execute(f"ALTER TABLE {quote_name(name)} {_STEADY}")
            self.execute(f"ANALYZE TABLE {quote_name(name)}")

    def cancel(self) -> None:
        with suppress(GqtError), closing(self._connect()) as other:
            ask(other, f"KILL QUERY {self._running._connection.thread_id()}")

    def reconnect(self) -> None:
        self._disconnect()
        self._connection = self._connect()

    def close(self) -> None:
        self._disconnect()
        if self._drop:
            self._drop()

    def _disconnect(self) -> None:
        if self._connection.open:
            self._connection.close()

    def _spliced(self, statement: Statement) -> str:
        """The protocol's own parameters are not used by either driver: they escape each value."""
        require_one(statement.text)
        sql, used = bind(
            statement.text, statement.params, "%({})s".format, lambda text: text.replace("%", "%%")
        )
        values = {name: exact_json(v) if isinstance(v, dict) else v for name, v in used.items()}
        with cursor_on(self._connection) as cursor:
            return str(cursor.mogrify(sql, values))

    def _plan(self, statement: Statement, sql: str) -> Plan | None:
        if not has_plan(sql):
            return None
        if not statement.explain and statement.execute and statement.writes:
            return None
        schema = self._schema
        # Planning runs lookups and subqueries, and with them any function that they call.
        with driver.transaction(self._connection, undone=True):
            return explain(self._connection, schema, sql)

    def _work(self, plan: Plan, sql: str) -> Work:
        writes = is_write(plan)
        with closing(self._copy()) if writes and self._copy else nullcontext(self) as own:
            self._running = own
            try:
                with driver.transaction(own._connection, undone=True):
                    return count_work(own._connection, plan, sql, writes=writes)
            finally:
                self._running = self

    def _result(self, statement: Statement, sql: str, plan: Plan | None) -> Result:
        with cursor_on(self._connection) as cursor:
            cursor.execute(sql)
            described, found = cursor.description or (), cursor.fetchall()
            affected = {"rows": max(cursor.rowcount, 0)} if statement.writes else None
        rows = [[*map(_cell, row)] for row in found]
        columns = [
            Column(name, None if any(isinstance(r[n], bytes) for r in rows) else _SHAPES.get(code))
            for n, (name, code, *_) in enumerate(described)
        ]
        return Result(plan if statement.explain else None, columns, rows, affected)


def _cell(value: object) -> object:
    """A TIME may be negative or longer than a day, so the driver gives a duration."""
    if not isinstance(value, timedelta):
        return plain_cell(value)
    minutes, seconds = divmod(abs(value) // timedelta(seconds=1), 60)
    fraction = f".{abs(value).microseconds:06}" * bool(value.microseconds)
    return (
        f"{'-' * (value < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"
    )


def _field(name: str, column: ColumnDefinition) -> Field:
    if column.full_type == "tinyint(1)":
        return Field(name, "bool", never_null=not column.nullable)
    if column.kind in _FIELD_TYPES and column.full_type.split(" ")[1:2] != ["unsigned"]:
        return Field(name, _FIELD_TYPES[column.kind], never_null=not column.nullable)
    return Field(name, never_null=not column.nullable, exact=True)
