"""DuckDB's dialect."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from gqt import Column, Fixture, Plan, Result, Statement
from gqt.engine import Catalog, Work
from gqt.plan import scans, total_work
from gqt.sql import tokens
from gqt_engines.common import TableRows
from gqt_engines.duckdb.catalog import Relation, Schema, read_schema
from gqt_engines.duckdb.driver import connect, refusals
from gqt_engines.duckdb.explain import has_plan, read_plan
from gqt_engines.duckdb.outside import add_file_columns
from gqt_engines.sql import (
    Dialect,
    TargetTable,
    bind,
    first_word,
    load_fixture,
    only_reads,
    plain_cell,
    quote_name,
    quote_text,
    require_one,
    run_scripts,
)

_NO_INDEXES = ("index_scan_percentage", "index_scan_max_count")
_READS = ("DESCRIBE", "SHOW", "SUMMARIZE", "PIVOT", "UNPIVOT", "EXPLAIN")
_SHAPES = {
    **dict.fromkeys(["TINYINT", "SMALLINT", "INTEGER"], "I32"),
    # A sum of integers is a HUGEINT, where other engines give 64 bits.
    **dict.fromkeys(["BIGINT", "HUGEINT"], "I64"),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMP WITH TIME ZONE"], "DateTime"),
    "UINTEGER": "U32",
    "UBIGINT": "U64",
    "FLOAT": "F32",
    "DOUBLE": "F64",
    "VARCHAR": "String",
    "BOOLEAN": "Bool",
    "DATE": "Date",
}


def build(path: Path, fixture: Fixture, settings: Mapping[str, str]) -> None:
    if fixture.migrate:
        fixture.migrate(f"duckdb:///{path.as_posix()}")
    # The order of rows on disk must not depend on threads, since it decides what a scan skips.
    with closing(DuckDBDialect(path, {**settings, "threads": "1"}, {}, private=True)) as dialect:
        run_scripts(fixture.schema, dialect.execute)
        load_fixture(dialect, fixture)
        run_scripts(fixture.setup, dialect.execute)
        dialect.execute("CHECKPOINT")


class DuckDBDialect(Dialect):
    def __init__(
        self, path: Path, settings: Mapping[str, str], schemas: dict[Path, Schema], *, private: bool
    ) -> None:
        """`schemas` is a cache, since reading one takes longer than most queries do."""
        self._schemas = schemas
        self._path = path
        self._settings = settings
        self._private = private
        self._in_transaction = False
        # How far other threads have read when a limit is reached differs from run to run.
        self.counts_work = settings["threads"] == "1"
        self._connection = connect(path, settings, read_only=not private)

    @refusals()
    def read(self, statement: Statement, *, indexes: bool) -> Result:
        require_one(statement.text)
        sql, params = _bound(statement)
        # Even a database that is read-only obeys SET, COPY TO and CREATE TEMP.
        if not has_plan(sql) and first_word(sql) not in _READS:
            raise only_reads()
        with nullcontext() if indexes else self._without_indexes(), self.transaction("READ ONLY"):
            return self._run(statement, sql, params)

    @refusals()
    def write(self, statement: Statement) -> Result:
        sql, params = _bound(statement)
        if not statement.execute:
            if not has_plan(sql):
                return Result()
            answer = self._connection.execute(f"EXPLAIN (FORMAT JSON) {sql}", params).fetchall()
            return Result(read_plan(answer[0][1], sql, params, self._schema))
        result = self._run(statement, sql, params)
        if not has_plan(sql):
            self._schemas.pop(self._path, None)
        if first_word(sql) in ("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT"):
            self._in_transaction = first_word(sql) in ("BEGIN", "START")
        rows = result.rows or []
        if any(token[0].upper() == "RETURNING" for token in tokens(sql)):
            return replace(result, affected={"rows": len(rows)})
        if [column.name for column in result.columns] == ["Count"]:
            return Result(result.plan, (), [], {"rows": rows[0][0] if rows else 0}, result.work)
        return replace(result, affected={"rows": 0})

    @refusals()
    def execute(self, sql: str) -> None:
        self._connection.execute(sql)

    @contextmanager
    def transaction(self, mode: str = "") -> Iterator[None]:
        """Within one that the case has begun this adds nothing: DuckDB has no savepoints."""
        if self._in_transaction:
            yield
            return
        self.execute(f"BEGIN TRANSACTION {mode}")
        try:
            yield
        # After Ctrl-C the connection may be closed before this block is.
        except (Exception, KeyboardInterrupt):
            self._schemas.pop(self._path, None)
            self._connection.rollback()
            raise
        self.execute("COMMIT")

    def filling(self) -> AbstractContextManager[None]:
        """No transaction, which a refused row would abort."""
        return nullcontext()

    @refusals()
    def catalog(self) -> Catalog:
        return self._schema.catalog()

    @refusals()
    def tables(self) -> list[TargetTable]:
        return [self._target(table) for table in read_schema(self._connection).relations]

    @refusals()
    def insert(self, table: TargetTable, rows: TableRows, *, upsert: bool) -> None:
        import pyarrow as pa

        sql = f"INSERT INTO {table.sql} BY NAME FROM gqt_rows"
        if upsert:
            rest = [quote_name(name) for name in rows.columns if name not in table.key]
            action = "UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in rest)
            key = ", ".join(map(quote_name, table.key))
            sql += f" ON CONFLICT ({key}) DO {action if rest else 'NOTHING'}"
        self._connection.register("gqt_rows", pa.table(rows.columns))
        self._connection.execute(sql)
        self._connection.unregister("gqt_rows")

    def cancel(self) -> None:
        self._connection.interrupt()

    def reconnect(self) -> None:
        self._connection.close()
        self._in_transaction = False
        self._schemas.pop(self._path, None)
        self._connection = connect(self._path, self._settings, read_only=not self._private)

    def close(self) -> None:
        self._connection.close()

    @property
    def _schema(self) -> Schema:
        if self._path not in self._schemas:
            self._schemas[self._path] = read_schema(self._connection)
        return self._schemas[self._path]

    def _target(self, table: Relation) -> TargetTable:
        import pyarrow as pa

        from gqt_engines.common.arrow import fields_of

        def loadable(kind: pa.DataType) -> pa.DataType:
            # DuckDB reads enums and intervals from text, which Arrow does not.
            return (
                pa.string() if pa.types.is_dictionary(kind) or pa.types.is_interval(kind) else kind
            )

        schema = pa.schema(
            pa.field(field.name, loadable(field.type), field.name not in table.required)
            for field in pa.table(self._connection.sql(f"FROM {table.sql} LIMIT 0")).schema
        )
        # A row cannot refer to a later one of its own table, so a refused one can be sought.
        others = sorted(table.refers_to - {table.name})
        return TargetTable(
            table.name, table.sql, fields_of(schema, infinities=True), table.key, others
        )

    @contextmanager
    def _without_indexes(self) -> Iterator[None]:
        for name in _NO_INDEXES:
            self._connection.execute(f"SET {name} = 0")
        try:
            yield
        finally:
            for name in _NO_INDEXES:
                given = self._settings.get(name)
                self._connection.execute(
                    f"RESET {name}" if given is None else f"SET {name} = {quote_text(given)}"
                )

    def _run(self, statement: Statement, sql: str, params: Mapping[str, object]) -> Result:
        """A statement runs even if only its plan is wanted: EXPLAIN does not show index use."""
        connection = self._connection
        schema = self._schema if statement.explain and has_plan(sql) else None
        connection.execute(sql, params)
        columns = [Column(name, _shape(str(kind))) for name, kind, *_ in connection.description]
        rows = connection.fetchall()
        plan = None
        if schema:
            native = connection.get_profiling_information()
            # An INSERT of values has no operator that DuckDB thinks worth profiling.
            if statement.writes and '"extra_info"' not in native:
                native = connection.execute(f"EXPLAIN (FORMAT JSON) {sql}", params).fetchall()[0][1]
            plan = read_plan(native, sql, params, schema)
            add_file_columns(plan, connection, [sql, *schema.behind(sql)])
            plan = plan if statement.measure else replace(plan, counters={})
        cells = [[*map(plain_cell, row)] for row in rows] if statement.execute else None
        work = self._work(plan) if plan and statement.count_work else None
        return Result(plan, columns, cells, work=work)

    def _work(self, plan: Plan) -> Work:
        read = {scan.get("table") for scan in scans(plan.physical)}
        table_rows = {
            table.name: self._connection.execute(f"SELECT count(*) FROM {table.sql}").fetchall()[0][
                0
            ]
            for table in self._schema.relations
            if table.name in read
        }
        return Work(total_work(plan.physical), "rows", table_rows)


def _bound(statement: Statement) -> tuple[str, dict[str, object]]:
    return bind(statement.text, statement.params, "${}".format)


def _shape(kind: str) -> str | None:
    if kind.endswith("[]"):
        element = _shape(kind.removesuffix("[]"))
        return element and f"[{element}]"
    return _SHAPES.get(kind)
