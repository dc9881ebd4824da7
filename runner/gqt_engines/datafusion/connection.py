"""A DataFusion context on a folder of tables."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
from datafusion import DataFrame, ExecutionPlan, SessionContext, SQLOptions
from datafusion.object_store import LocalFileSystem

from gqt import Column, Fact, GqtError, Plan, Result, Statement, StatementError
from gqt.errors import suggest
from gqt.sql import tokens
from gqt_engines.common.arrow import shape_of
from gqt_engines.datafusion.bindings import bind_scans
from gqt_engines.datafusion.nodes import to_node
from gqt_engines.datafusion.text import Reader, ScannedTable, partitions_read
from gqt_engines.sql import bind, only_reads, quote_name, quote_text
from gqt_engines.sql.parquet import (
    SHOWS,
    Database,
    Role,
    folder_name,
    role_of,
    rows_of,
    stored_schema,
)

_PARAMETER_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "TEXT"}


def start(options: Mapping[str, str]) -> Callable[[Database], "DataFusionConnection"]:
    return DataFusionConnection


class DataFusionConnection:
    def __init__(self, database: Database) -> None:
        self._context = SessionContext()
        self._tables = {folder_name(table.name): table for table in database.layout.tables}
        self._distributed = database.settings["datafusion.execution.target_partitions"] != "1"
        for key, value in database.settings.items():
            self._set(key, value)
        # Behind a store of its own, no part of the folder's path can reach a plan.
        store = LocalFileSystem(str(database.folder))
        self._context.register_object_store("fixture://", store, "tables")
        pruning = database.settings.get("datafusion.execution.parquet.pruning", "true")
        for table in database.layout.tables:
            # Before DataFusion 55, `register_listing_table` collects no statistics.
            self._context.register_parquet(
                quote_name(table.name),
                f"fixture://tables/{folder_name(table.name)}/",
                schema=stored_schema(table),
                parquet_pruning=pruning.lower() == "true",
                table_partition_cols=[
                    (name, table.schema.field(name).type) for name in table.partitioned_by
                ],
            )

    def define(self, text: str) -> None:
        # DataFusion has no temporary views, but every view of its own is one.
        text = re.sub(r"(?i)\A(CREATE\s+(OR\s+REPLACE\s+)?)TEMP(ORARY)?\s", r"\1", text)
        with refusals():
            self._context.sql(text)

    def run(self, statement: Statement) -> Result:
        text, values = _bound(statement)
        if not statement.writes and role_of(text) not in (Role.DATA, Role.REFUSED):
            raise only_reads()
        allowed = SQLOptions().with_allow_ddl(False).with_allow_statements(False)
        with refusals():
            frame = self._context.sql(text, allowed.with_allow_dml(statement.writes), values)
            physical = frame.execution_plan()
        # Once it has run, a plan shows the values that its joins and subqueries found.
        plan = self._plan(frame, physical, text, values) if statement.explain else None
        columns = [Column(field.name, shape_of(field.type)) for field in frame.schema()]
        if not (statement.execute or statement.measure or statement.writes):
            return Result(plan, columns)
        with refusals():
            batches = frame.collect()
        rows = pa.Table.from_batches(batches) if batches else frame.schema().empty_table()
        if plan and statement.measure:
            plan = replace(plan, counters=_counters(frame.execution_plan()))
        if physical.display().startswith("DataSinkExec"):
            return Result(plan, affected={"rows": rows[0][0].as_py()})
        return Result(plan, columns, rows_of(rows))

    def close(self) -> None:
        """A context holds nothing but memory."""

    def _plan(
        self, frame: DataFrame, physical: ExecutionPlan, text: str, values: dict[str, object]
    ) -> Plan:
        # This is the one form of the logical plan that has the subqueries within expressions.
        with refusals():
            explained = self._context.sql(f"EXPLAIN FORMAT pgjson {text}", param_values=values)
            logical = json.loads(explained.to_pylist()[0]["plan"])[0]["Plan"]
        written = [t[0][1:-1].replace("''", "'") for t in tokens(text) if t[0].startswith("'")]
        written += [value for value in values.values() if isinstance(value, str)]
        native = physical.display_indent()
        reader = Reader(logical, frame.optimized_logical_plan().display_indent(), native, written)
        root = reader.operator(physical, self._scanned)
        bind_scans(root, logical, frame.logical_plan().display_indent())
        shows = SHOWS | {Fact.DISTRIBUTION} if self._distributed else SHOWS
        return Plan({"physical_plan": to_node(root, distributed=self._distributed)}, shows, native)

    def _scanned(self, scan: ExecutionPlan, first_file: str) -> ScannedTable | None:
        if not (table := self._tables.get(first_file.partition("/")[0])):
            return None
        pruning = partitions_read(scan) if table.partitioned_by else None
        return ScannedTable(table.name, table.partitioned_by, pruning)

    def _set(self, key: str, value: str) -> None:
        try:
            self._context.sql(f"SET {key} = {quote_text(value)}")
        except Exception as error:
            known = _setting_names()
            if key not in known:
                raise GqtError(f"unknown setting `{key}`", hint=suggest(key, known)) from None
            raise GqtError(f"the setting `{key}` cannot be {value}", hint=str(error)) from None


def _bound(statement: Statement) -> tuple[str, dict[str, object]]:
    """INSERT takes only numbered parameters, and converts one only if it is told its type."""
    numbers = {name: str(number) for number, name in enumerate(statement.params, 1)}

    def placeholder(name: str) -> str:
        value = statement.params[name]
        if statement.writes and value is None:
            return "NULL"
        kind = _PARAMETER_TYPES.get(type(value)) if statement.writes else None
        return f"CAST(${numbers[name]} AS {kind})" if kind else f"${numbers[name]}"

    text, used = bind(statement.text, statement.params, placeholder)
    return text, {numbers[name]: value for name, value in used.items()}


def _setting_names() -> list[str]:
    context = SessionContext()
    context.sql("SET datafusion.catalog.information_schema = true")
    return [row["name"] for row in context.sql("SHOW ALL").to_pylist()]


def _counters(physical: ExecutionPlan) -> dict[str, int]:
    reads = [m for name, m in physical.collect_metrics() if name.startswith("DataSourceExec: file")]
    return {
        "io bytes": sum(metrics.sum_by_name("bytes_scanned") or 0 for metrics in reads),
        # A scan that tests rows itself counts only those that pass as its output.
        "rows scanned": sum(
            (metrics.output_rows or 0) + (metrics.sum_by_name("pushdown_rows_pruned") or 0)
            for metrics in reads
        ),
    }


@contextmanager
def refusals() -> Iterator[None]:
    """DataFusion raises plain `Exception` and `ValueError`, and a panic is not even the first."""
    try:
        yield
    except BaseException as error:
        message = str(error).removeprefix("DataFusion error: ").replace("\ncaused by\n", ": ")
        if re.search(r"(DDL|DML|Statement) not supported", message):
            raise only_reads() from None
        line = re.search(r"at Line: (\d+)", message)
        raise StatementError(message, line=int(line[1]) if line else 0) from None
