"""The rows that passed through an operator, read from its metrics after a run."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from gqt_engines.spark.expressions import kind_of, members, optional

if TYPE_CHECKING:
    from py4j.java_gateway import JavaObject

_PAIRING = ("BroadcastNestedLoopJoinExec", "CartesianProductExec")
_ORDERING = ("SortExec", "TakeOrderedAndProjectExec", "WindowExec")


def own_work(plan: JavaObject) -> int:
    kind = kind_of(plan)
    # Their own count leaves out the pairs that the condition refused.
    if kind in _PAIRING:
        return prod(map(_rows_given, members(plan.children())))
    # These keep no count.
    if kind in _ORDERING:
        return _rows_given(plan.child())
    # This only turns a scan's batches into rows, and comes and goes with the columns' types.
    return 0 if kind == "ColumnarToRowExec" else _counted(plan) or 0


def _counted(plan: JavaObject) -> int | None:
    name = "shuffleRecordsWritten" if kind_of(plan) == "ShuffleExchangeExec" else "numOutputRows"
    metric = optional(plan.metrics().get(name))
    return None if metric is None else int(metric.value())


def _rows_given(plan: JavaObject) -> int:
    if kind_of(plan) == "ReusedExchangeExec":
        return _rows_given(plan.child())
    count = _counted(plan)
    return sum(map(_rows_given, members(plan.children()))) if count is None else count
