"""PostgreSQL's dialect."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial

from psycopg.errors import ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus
from psycopg.types.json import Jsonb
from psycopg.types.numeric import Int4

from gqt import Column, Fixture, Plan, Result, Source, Statement
from gqt.engine import Catalog
from gqt.sql import tokens
from gqt.text import exact_json
from gqt_engines.common import Field, TableRows
from gqt_engines.postgres.access import Native, index_nodes
from gqt_engines.postgres.catalog import Relation, read_relations
from gqt_engines.postgres.cursors import json_answer, literal, refusals
from gqt_engines.postgres.driver import (
    Connection,
    Cursor,
    run_deferred_triggers,
    undone,
    write_undone,
)
from gqt_engines.postgres.explain import ANALYSE, EXPLAIN, explain, has_plan, native_nodes
from gqt_engines.postgres.generic_plans import prepared
from gqt_engines.postgres.restoring import restore
from gqt_engines.postgres.roles import acting_as, owners_under_policies
from gqt_engines.postgres.settings import Settings
from gqt_engines.postgres.statistics import vacuum_and_analyse
from gqt_engines.postgres.tables import as_catalog
from gqt_engines.postgres.work import counted
from gqt_engines.sql import (
    Dialect,
    TargetTable,
    bind,
    load_fixture,
    plain_cell,
    quote_name,
    require_one,
)

_REMEDY = "give it some thousands of rows, with `--- seed generate:` or a fixture's generate.yaml"
_NO_INDEXES = dict.fromkeys(
    ["enable_indexscan", "enable_indexonlyscan", "enable_bitmapscan"], "off"
) | {"enable_seqscan": "on"}
_SHAPES = {
    "int2": "I32",
    "int4": "I32",
    "int8": "I64",
    "float4": "F32",
    "float8": "F64",
    "bool": "Bool",
    "date": "Date",
    "timestamp": "DateTime",
    "timestamptz": "DateTime",
    **dict.fromkeys(["text", "varchar", "bpchar", "name"], "String"),
}
# Rows that sequential scans read, and entries that indexes gave. EXPLAIN's own counts are
# averages over loops, which round many small reads down to none.
_ROWS_READ = """
    SELECT to_json(coalesce(sum(pg_stat_get_xact_tuples_returned(oid)), 0)) FROM pg_class
    WHERE relnamespace NOT IN ('pg_catalog'::regnamespace, 'pg_toast'::regnamespace)
"""
_BLOCKS = ("Shared Hit", "Shared Read", "Local Hit", "Local Read", "Temp Read")
# The values of any other type go to the server as they are, for it to read.
_FIELD_TYPES = {
    "smallint": "int16",
    "integer": "int32",
    "bigint": "int64",
    "double precision": "double",
    "boolean": "bool",
    "date": "date32[day]",
    "timestamp without time zone": "timestamp[us]",
    "timestamp with time zone": "timestamp[us, tz=UTC]",
    "bytea": "binary",
    **dict.fromkeys(["text", "character varying", "character", "json", "jsonb"], "string"),
}


def build(
    connect: Callable[[], Connection], fixture: Fixture, settings: Settings, *, guest: bool
) -> None:
    # Each part has a connection of its own, since a dump's SET statements would outlast it.
    with closing(PostgresDialect(connect, settings)) as dialect:
        dialect.restore(fixture.schema, guest=guest)
        dialect.commit_and_reconnect()
        load_fixture(dialect, fixture)
        dialect.restore(fixture.setup, guest=guest)
        dialect.commit_and_reconnect()
        dialect.analyse()


class PostgresDialect(Dialect):
    counts_work = True

    def __init__(
        self,
        connect: Callable[[], Connection],
        settings: Settings,
        drop: Callable[[], None] | None = None,
        copy: Callable[[], "PostgresDialect"] | None = None,
    ) -> None:
        """`drop` disposes of a database that is this connection's alone. `copy` gives such a one
        in place of a database that is shared."""
        self._copy = copy
        self._running = self
        self._connect, self._settings, self._drop = connect, settings, drop
        self._connection = connect()
        self._owners: list[str] | None = None

    def read(self, statement: Statement, *, indexes: bool) -> Result:
        if statement.count_work and indexes and has_plan(statement.text):
            return self._with_work(statement, partial(self.read, indexes=True))
        settings = {} if indexes else _NO_INDEXES
        with refusals(), self._as_the_application(), undone(self._connection, settings) as cursor:
            return self._run(cursor, statement)

    def write(self, statement: Statement) -> Result:
        if not has_plan(statement.text):
            # It may add a policy, and it may be unable to run in a transaction.
            self._owners = None
            with refusals(), self._connection.cursor() as cursor:
                return self._run(cursor, statement)
        if statement.count_work:
            return self._with_work(statement, self.write)
        with refusals(), self._as_the_application(), self._connection.cursor() as cursor:
            return self._run(cursor, statement)

    def _as_the_application(self) -> AbstractContextManager[None]:
        if self._owners is None:
            self._owners = owners_under_policies(self._connection)
        role = self._settings.role
        return (
            acting_as(self._connection, role, self._owners)
            if role or self._owners
            else nullcontext()
        )

    def restore(self, scripts: Iterable[Source], *, guest: bool) -> None:
        restore(self._connection, scripts, guest=guest, role=self._settings.role)

    def execute(self, sql: str) -> None:
        with refusals(sql):
            self._connection.execute(sql)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with refusals(), self._connection.transaction():
            yield

    @contextmanager
    def filling(self) -> Iterator[None]:
        with self.transaction():
            yield
        self._advance_sequences()

    def catalog(self) -> Catalog:
        with refusals(), undone(self._connection) as cursor:
            return as_catalog(read_relations(cursor), _REMEDY)

    @refusals()
    def tables(self) -> list[TargetTable]:
        relations = read_relations(self._connection.cursor())
        referred = _referred_tables(relations)
        return [
            TargetTable(table.name, table.sql, _fields(table), table.key, referred[table.name])
            for table in relations
        ]

    def insert(self, table: TargetTable, rows: TableRows, *, upsert: bool) -> None:
        names = list(map(quote_name, rows.columns))
        into = f"{table.sql} ({', '.join(names)})"
        values = (
            [exact_json(cell) if isinstance(cell, dict) else cell for cell in row]
            for row in rows.tuples()
        )
        with self.transaction(), self._connection.cursor() as cursor:
            if upsert:
                cursor.executemany(_upsert(table, into, names), values)
                return
            with cursor.copy(f"COPY {into} FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)

    def after_write(self, statement: Statement) -> None:
        # ANALYZE has just replaced our statistics with a random sample.
        words = {token[0].upper() for token in tokens(statement.text)}
        if statement.execute and words & {"ANALYZE", "ANALYSE"}:
            self.analyse()

    def after_load(self) -> None:
        self._advance_sequences()
        self.analyse()

    @refusals()
    def analyse(self) -> None:
        # VACUUM cannot run in a transaction, such as one that the case has begun.
        if self._connection.info.transaction_status == TransactionStatus.IDLE:
            vacuum_and_analyse(self._connection, self._settings)

    def cancel(self) -> None:
        self._running._connection.cancel_safe()

    def reconnect(self) -> None:
        self._connection.close()
        self._connection = self._connect()

    def commit_and_reconnect(self) -> None:
        self._connection.commit()
        self.reconnect()

    @refusals()
    def close(self) -> None:
        self._connection.close()
        if self._drop:
            self._drop()

    @refusals()
    def _advance_sequences(self) -> None:
        """Rows that came with their ids must not collide with those that a case then inserts."""
        for table in read_relations(self._connection.cursor()):
            for column, sequence in table.sequences.items():
                top = f"max({quote_name(column)})"
                self._connection.execute(
                    f"SELECT setval({literal(sequence)}, {top}) FROM {table.sql} "
                    f"HAVING {top} > coalesce(pg_sequence_last_value({literal(sequence)}), 0)"
                )

    def _with_work(self, statement: Statement, run: Callable[[Statement], Result]) -> Result:
        """EXPLAIN ANALYZE gives no rows, so the run that counts is one more."""
        require_one(statement.text)
        found = self._counted(statement)
        if not (statement.execute or statement.measure):
            return found
        result = run(replace(statement, count_work=False, explain=statement.measure))
        assert found.plan
        plan = replace(found.plan, counters=result.plan.counters if result.plan else {})
        return replace(result, plan=plan, work=found.work)

    def _counted(self, statement: Statement) -> Result:
        sql, params = _bound(statement)

        def analyse(cursor: Cursor) -> Plan:
            with self._prepared(cursor, sql, params) as execute:
                relations = partial(read_relations, cursor)
                return explain(cursor, sql, params, relations, execute, ANALYSE)

        def analyse_write(cursor: Cursor) -> Plan:
            plan = analyse(cursor)
            run_deferred_triggers(cursor)
            return plan

        with refusals(ANALYSE + sql):
            if not statement.writes:
                # A write that is only to be planned may stand under `--- query`.
                passed = () if statement.execute else (ReadOnlySqlTransaction,)
                with (
                    suppress(*passed),
                    self._as_the_application(),
                    undone(self._connection) as cursor,
                ):
                    return counted(cursor, partial(analyse, cursor))
            with closing(self._copy()) if self._copy else nullcontext(self) as own:
                self._running = own
                try:
                    with write_undone(own._connection) as cursor, own._as_the_application():
                        return counted(cursor, partial(analyse_write, cursor))
                finally:
                    self._running = self

    def _prepared(
        self, cursor: Cursor, sql: str, params: list[object]
    ) -> AbstractContextManager[str]:
        generic = params and self._settings.generic_plans
        return prepared(cursor, sql, params) if generic else nullcontext("")

    def _run(self, cursor: Cursor, statement: Statement) -> Result:
        require_one(statement.text)
        sql, params = _bound(statement)
        plan = None
        if has_plan(sql) and (statement.explain or not statement.execute):
            with self._prepared(cursor, sql, params) as execute, refusals(EXPLAIN + sql):
                plan = explain(cursor, sql, params, partial(read_relations, cursor), execute)
                if statement.measure and not statement.writes:
                    counters = _measured(cursor, execute or sql, [] if execute else params)
                    plan = replace(plan, counters=counters)
        if not statement.execute and (plan or statement.writes):
            return Result(plan)
        with refusals(sql):
            cursor.execute(sql, params)
            return self._result(cursor, plan, statement)

    def _result(self, cursor: Cursor, plan: Plan | None, statement: Statement) -> Result:
        columns = [Column(c.name, self._shape(c.type_code)) for c in cursor.description or ()]
        rows = [[*map(plain_cell, row)] for row in cursor.fetchall()] if cursor.description else []
        affected = {"rows": max(cursor.rowcount, 0)} if statement.writes else None
        return Result(plan if statement.explain else None, columns, rows, affected)

    def _shape(self, oid: int) -> str | None:
        kind = self._connection.adapters.types.get(oid)
        shape = kind and _SHAPES.get(kind.name)
        return f"[{shape}]" if kind and shape and oid == kind.array_oid else shape or None


def _fields(table: Relation) -> list[Field]:
    return [
        Field(
            name,
            _FIELD_TYPES[kind],
            name in table.required,
            psql_times=kind.startswith(("date", "time")),
        )
        if kind in _FIELD_TYPES
        else Field(name, never_null=name in table.required, exact=True)
        for name, kind in table.columns.items()
    ]


def _referred_tables(relations: Sequence[Relation]) -> dict[str, list[str]]:
    """Rows may be given for a partition or for its root, and a foreign key may be either's."""
    by_oid = {table.oid: table for table in relations}
    referred: dict[str, list[str]] = {table.name: [] for table in relations}
    for table in relations:
        others = [by_oid[oid] for oid in sorted(table.refers_to) if oid in by_oid]
        for name in dict.fromkeys([table.name, table.root]):
            referred[name] += [named for other in others for named in (other.name, other.root)]
    return referred


def _bound(statement: Statement) -> tuple[str, list[object]]:
    numbers: dict[str, str] = {}
    sql, used = bind(
        statement.text,
        statement.params,
        lambda name: numbers.setdefault(name, f"${len(numbers) + 1}"),
    )
    return sql, [_parameter(value) for value in used.values()]


def _parameter(value: object) -> object:
    """A value with the type that it would have as a literal, so that it gives the same plan."""
    if isinstance(value, dict):
        return Jsonb(value)
    if isinstance(value, list):
        return [_parameter(item) for item in value]
    if isinstance(value, float):
        return Decimal(repr(value))
    return Int4(value) if type(value) is int and abs(value) < 2**31 else value


def _upsert(table: TargetTable, into: str, names: list[str]) -> str:
    places = ", ".join(f"${number}" for number in range(1, len(names) + 1))
    key = ", ".join(map(quote_name, table.key))
    updates = ", ".join(f"{name} = excluded.{name}" for name in names)
    return f"INSERT INTO {into} VALUES ({places}) ON CONFLICT ({key}) DO UPDATE SET {updates}"


def _measured(cursor: Cursor, sql: str, params: list[object]) -> dict[str, int]:
    """Every page touched counts as read, as if nothing were cached.

    It is the second run that counts, since the first also loads the connection's own caches.
    """
    analyse = f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) {sql}"
    cursor.execute(analyse, params)
    before = json_answer(cursor, _ROWS_READ)
    root = json_answer(cursor, analyse, params)[0]["Plan"]
    rows = (
        json_answer(cursor, _ROWS_READ) - before + sum(map(_uncounted_rows, native_nodes([root])))
    )
    pages = sum(root[f"{kind} Blocks"] for kind in _BLOCKS)
    facts = "current_setting('block_size')::int, current_setting('track_counts')::bool"
    page_size, counted = json_answer(cursor, f"SELECT json_build_array({facts})")
    counters = {"io requests": pages, "io bytes": pages * page_size}
    # What a parallel worker reads is counted in that worker.
    whole = counted and "Workers Launched" not in str(root)
    # Nor does the server count what a foreign or custom scan reads.
    whole &= not any(
        n["Node Type"] in ("Foreign Scan", "Custom Scan") for n in native_nodes([root])
    )
    return counters | {"rows scanned": rows} if whole else counters


def _uncounted_rows(node: Native) -> int:
    """Rows that no index entry stands for. A lossy bitmap, such as BRIN's, gives whole pages."""
    if node["Node Type"] != "Tid Scan" and not node.get("Lossy Heap Blocks"):
        return 0
    kinds = ("Actual Rows", "Rows Removed by Index Recheck", "Rows Removed by Filter")
    read = sum(node.get(kind, 0) for kind in kinds) * node["Actual Loops"]
    entries = sum(index["Actual Rows"] * index["Actual Loops"] for index in index_nodes(node))
    return int(max(0, round(read - entries)))
