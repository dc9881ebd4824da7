"""Planning a user's DataFrame, on a clone of its session."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from gqt import Fact, GqtError, Plan, StatementError
from gqt.engine import PlannedFrame, Work
from gqt.plan import Node
from gqt_engines.common import with_strings
from gqt_engines.spark.errors import message_of
from gqt_engines.spark.expressions import identity, kind_of, members
from gqt_engines.spark.frame_sources import FrameSources, arguments
from gqt_engines.spark.nodes import Converter
from gqt_engines.sql.parquet import SHOWS, without_todays_values

if TYPE_CHECKING:
    from py4j.java_gateway import JavaObject
    from pyspark.sql import DataFrame, SparkSession

_PARALLELISM = "4"
_PINNED = {
    # An adaptive plan is rewritten as it runs, by what the run measures.
    "spark.sql.adaptive.enabled": "false",
    # These two follow the cores. With one partition, Spark would leave shuffles out.
    "spark.sql.leafNodeDefaultParallelism": _PARALLELISM,
    "spark.sql.files.minPartitionNum": _PARALLELISM,
    # Or else a name has a number that all queries count up.
    "spark.sql.useCommonExprIdForAlias": "false",
}
# PySpark draws a seed for `rand()`, which then looks like one that was given.
_DRAWN = re.compile(r"'(?:[^'\\]|\\.)*'|(?i:\b(randn?\())-?\d+L?(?=\))")


def plan_frame(frame: DataFrame) -> PlannedFrame:
    _check(frame)
    with _refusals():
        # Unlike the analysed plan, this has each command's result in place of the command.
        written = frame._jdf.queryExecution().commandExecuted()
        if kind_of(written) == "CommandResult":
            cause = "this frame is the result of a command, which has run already"
            raise GqtError(cause, hint="give the frame that the command reads")
        spark = _pinned_clone(frame.sparkSession)
        sources = FrameSources(written)
        # The frame keeps the first plan that it was asked for, so ours is of a new one.
        cached = _execution(spark, written).withCachedData()
        execution = _execution(spark, _on_session(spark, cached))
        physical = execution.executedPlan()
        lines = [_without_seeds(line) for line in sources.lines]
        converter = _FrameConverter(spark, sources, written, "\n".join(lines))
        document = with_strings({"physical_plan": converter.convert(physical)}, _without_seeds)
        plan = Plan(document, SHOWS | {Fact.DISTRIBUTION}, physical.treeString())

    def count_work() -> Work | None:
        if not converter.countable:
            return None
        with _refusals():
            # No row comes to the driver.
            execution.toRdd().count()
            return converter.count_work()

    plan = without_todays_values(plan, "\n".join(lines))
    return PlannedFrame(lines, plan, sources.catalog, spark.version, count_work)


class _FrameConverter(Converter):
    def __init__(
        self, spark: SparkSession, sources: FrameSources, written: JavaObject, text: str
    ) -> None:
        super().__init__(spark, {}, written, text, sources.aliases)
        self._sources = sources

    def _stored_name(self, scan: JavaObject) -> str | None:
        return super()._stored_name(scan) or self._sources.table_at(scan.relation().location())

    def _operator(self, plan: JavaObject, kind: str) -> Node:
        if kind in ("RDDScanExec", "LocalTableScanExec") and (scan := self._memory_scan(plan)):
            return scan
        node = super()._operator(plan, kind)
        if kind == "FileSourceScanExec" and "pruning" in node:
            node["pruning"]["of"] = self._sources.partition_count(plan, node["table"])
        elif kind in ("BatchScanExec", "RowDataSourceScanExec"):
            # Their names hold paths and addresses.
            node["node"] = kind.removesuffix("Exec")
        return node

    def _memory_scan(self, plan: JavaObject) -> Node | None:
        columns = members(plan.output())
        known = (self._sources.in_memory.get(identity(column)) for column in columns)
        if not (found := next(filter(None, known), None)):
            return None
        table, binding = found
        self._expressions.bindings |= dict.fromkeys(map(identity, columns), binding)
        return {
            "node": "Scan",
            "table": table,
            "binding": binding,
            "access": "sequential",
            "projection": [column.name() for column in columns],
            "filter": None,
        }


def _check(frame: DataFrame) -> None:
    module = type(frame).__module__
    if module.startswith("pyspark.pandas"):
        raise GqtError("this is a pandas-on-Spark frame", hint="give `frame.to_spark()`")
    if module.startswith("pyspark.sql.connect"):
        hint = 'in tests, build it on a classic session: `SparkSession.builder.master("local")`'
        raise GqtError("a Spark Connect frame keeps its plan on the server", hint=hint)
    if frame.sparkSession.sparkContext._jsc is None:
        raise GqtError("the frame's session has been stopped", hint="explain it before `stop()`")
    if frame.isStreaming:
        hint = "apply the same transformations to `spark.read`, and give that frame"
        raise GqtError("a streaming frame has no plan until it is started", hint=hint)


def _pinned_clone(spark: SparkSession) -> SparkSession:
    """With the user's settings, views and functions. The constructor would make it the default."""
    clone = copy(spark)
    clone._jsparkSession = spark._jsparkSession.cloneSession()
    for key, value in _PINNED.items():
        clone._jsparkSession.conf().set(key, value)
    return clone


def _execution(spark: SparkSession, logical: JavaObject) -> JavaObject:
    datasets = spark._jvm.org.apache.spark.sql.classic.Dataset
    return datasets.ofRows(spark._jsparkSession, logical).queryExecution()


def _on_session(spark: SparkSession, logical: JavaObject) -> JavaObject:
    """A copy without what its leaves kept of the cores, from when they were built."""
    jvm, kind = spark._jvm, kind_of(logical)
    if kind == "Range":
        start, end, step, _, *rest = arguments(logical)
        return logical.copy(start, end, step, jvm.scala.Option.empty(), *rest)
    if kind == "LogicalRelation" and kind_of(logical.relation()) == "HadoopFsRelation":
        files, *rest = arguments(logical)
        return logical.copy(files.copy(*arguments(files), spark._jsparkSession), *rest)
    children = [_on_session(spark, child) for child in members(logical.children())]
    return logical.withNewChildren(jvm.PythonUtils.toSeq(children)) if children else logical


def _without_seeds(text: str) -> str:
    return _DRAWN.sub(lambda found: found[1] or found[0], text)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        raise StatementError(message_of(error)) from None
