"""The plans inside a recursive query, which Spark makes only as each round begins."""

from __future__ import annotations

from typing import TYPE_CHECKING

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from gqt_engines.spark.expressions import kind_of, members

if TYPE_CHECKING:
    from py4j.java_gateway import JavaObject
    from pyspark.sql import SparkSession

_ROWS = "org.apache.spark.sql.execution.LogicalRDD"


def loop_parts(spark: SparkSession, loop: JavaObject) -> list[JavaObject]:
    """The physical plans of the anchor and of the first round, or none if they cannot be had."""
    datasets = spark._jvm.org.apache.spark.sql.classic.Dataset

    def planned(logical: JavaObject) -> JavaObject:
        return datasets.ofRows(spark._jsparkSession, logical).queryExecution().executedPlan()

    def first_round(logical: JavaObject) -> JavaObject:
        if kind_of(logical) == "UnionLoopRef" and logical.loopId() == loop.loopId():
            return _rows_of_anchor(spark, logical.output(), loop.anchor())
        children = [first_round(child) for child in members(logical.children())]
        return logical.withNewChildren(spark._jvm.PythonUtils.toSeq(children))

    try:
        return [planned(loop.anchor()), planned(first_round(loop.recursion()))]
    except (Py4JError, PySparkException):
        return []


def is_last_round(scan: JavaObject) -> bool:
    """Whether a scan of an RDD is our stand-in for the rows that the round before gave."""
    return kind_of(scan.rdd()) == "EmptyRDD"


def _rows_of_anchor(spark: SparkSession, columns: JavaObject, anchor: JavaObject) -> JavaObject:
    """As Spark hands them to the first round: with the anchor's estimates. Nothing is run."""
    jvm = spark._jvm
    nothing = jvm.scala.Option.empty()
    arguments = [
        columns,
        spark.sparkContext._jsc.emptyRDD().rdd(),
        jvm.org.apache.spark.sql.catalyst.plans.physical.UnknownPartitioning(0),
        jvm.PythonUtils.toSeq([]),
        False,
        nothing,
        spark._jsparkSession,
        jvm.scala.Option.apply(anchor.stats()),
        nothing,
    ]
    # Later versions take a flag more.
    [constructor] = jvm.java.lang.Class.forName(_ROWS).getConstructors()
    arguments += [False] * (constructor.getParameterCount() - len(arguments))
    return getattr(jvm, _ROWS)(*arguments)
