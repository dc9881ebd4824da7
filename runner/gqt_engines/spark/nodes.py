"""Spark's physical operators in the plan model."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gqt.engine import Work
from gqt.plan import Node, Predicate, Pruning, all_of, as_node
from gqt_engines.spark.expressions import (
    Aliases,
    Expressions,
    aliases_in,
    identity,
    kind_of,
    members,
    optional,
)
from gqt_engines.spark.loops import is_last_round, loop_parts
from gqt_engines.spark.work import own_work
from gqt_engines.sql.expressions import conjunction
from gqt_engines.sql.parquet import probe_first, pruning

if TYPE_CHECKING:
    from py4j.java_gateway import JavaObject
    from pyspark.sql import SparkSession

_JOINS = {
    "BroadcastHashJoinExec": "HashJoin",
    "ShuffledHashJoinExec": "HashJoin",
    "SortMergeJoinExec": "MergeJoin",
    "BroadcastNestedLoopJoinExec": "NestedLoopJoin",
    "CartesianProductExec": "CrossJoin",
}
_JOIN_TYPES = {
    "Inner": "inner",
    "Cross": "inner",
    "LeftOuter": "left",
    "RightOuter": "right",
    "FullOuter": "full",
    "LeftSemi": "semi",
    "LeftAnti": "anti",
    "ExistenceJoin": "mark",
    "LeftSingle": "left",
}
_AGGREGATES = {"HashAggregateExec": "hash", "ObjectHashAggregateExec": "object hash"}
_AGGREGATES["SortAggregateExec"] = "sort"
_PUSHDOWN = {name: f"spark.sql.{name}.filterPushdown" for name in ("parquet", "orc")}
_PUSHDOWN |= {name: f"spark.sql.{name}.filterPushdown.enabled" for name in ("csv", "json", "avro")}
_LIMITS = ("CollectLimitExec", "GlobalLimitExec", "LocalLimitExec")


class Converter:
    """Converts one statement's plan, inputs first, so that a column's binding is known in time."""

    def __init__(
        self,
        spark: SparkSession,
        tables: Mapping[str, str],
        analyzed: JavaObject,
        text: str,
        aliases: Aliases | None = None,
    ) -> None:
        self._spark = spark
        self._tables = tables
        self._aliases = aliases_in(analyzed) if aliases is None else aliases
        written = re.findall(r"is(?:not)?null\((\w+)#", analyzed.treeString())
        self._null_tested = {name.casefold() for name in written}
        self._expressions = Expressions(spark._jvm, text)
        self._scans: dict[int, JavaObject] = {}
        self._running: list[tuple[Node, JavaObject]] = []
        self.countable = True
        """False if other scans may run than those in the tree."""
        self._repeating = False
        """Whether this subtree is shown for a second time, though it runs once."""
        self._renamed: Mapping[str, str] | None = None
        """Under a reused exchange, the binding that each of the original's stands for."""

    def convert(self, plan: JavaObject) -> Node:
        kind = kind_of(plan)
        # These two are no operators: they mark where generated code begins and ends.
        if kind in ("WholeStageCodegenExec", "InputAdapter"):
            return self.convert(plan.child())
        if kind == "AdaptiveSparkPlanExec":
            self.countable = False
            return {"node": "AdaptiveSparkPlan", "inputs": [self.convert(plan.initialPlan())]}
        if kind == "ReusedExchangeExec":
            return self._reused(plan)
        if kind == "RDDScanExec" and is_last_round(plan):
            return {"node": "WorkTable"}
        inputs = [self.convert(child) for child in self._children(plan, kind)]
        inputs += [self.convert(subquery) for subquery in members(plan.subqueries())]
        node = self._operator(plan, kind)
        if not self._repeating and kind != "ReusedSubqueryExec":
            self._running.append((node, plan))
        if inputs:
            node["inputs"] = inputs
        builds = kind in _JOINS and node["node"] in ("HashJoin", "NestedLoopJoin")
        if builds and plan.buildSide().toString() == "BuildLeft":
            probe_first(node)
        return node

    def counters(self) -> dict[str, int]:
        """After the run."""
        if not self.countable:
            return {}
        metrics = [scan.metrics().apply("numOutputRows") for scan in self._scans.values()]
        return {"rows scanned": sum(metric.value() for metric in metrics)}

    def count_work(self) -> Work | None:
        """After the run. Each node gets its share."""
        if not self.countable:
            return None
        for node, plan in self._running:
            node["work"] = own_work(plan)
        return Work(sum(node["work"] for node, _ in self._running))

    def _children(self, plan: JavaObject, kind: str) -> list[JavaObject]:
        """Spark calls these two leaves, though they run whole plans of their own."""
        if kind == "UnionLoopExec":
            self.countable = False
            return loop_parts(self._spark, plan)
        if kind == "InMemoryTableScanExec":
            self.countable = False
            return [plan.relation().cachedPlan()]
        return members(plan.children())

    def _operator(self, plan: JavaObject, kind: str) -> Node:
        spelled = self._expressions
        if kind == "FileSourceScanExec":
            return self._scan(plan)
        if kind in _JOINS:
            return self._join(plan, kind)
        if kind in _AGGREGATES:
            return self._aggregate(plan, kind)
        if kind in _LIMITS:
            return {"node": "Page", **_window(plan, kind != "LocalLimitExec")}
        match kind:
            case "FilterExec":
                tests, inferred = self._tests([plan.condition()])
                return as_node({"node": "Filter", "conjuncts": tests, "not_null": inferred})
            case "ProjectExec":
                return {"node": "Projection", "exprs": spelled.texts(plan.projectList())}
            case "SortExec":
                return {"node": "Sort", "keys": spelled.keys(plan.sortOrder()), "fetch": None}
            case "TakeOrderedAndProjectExec":
                keys, exprs = spelled.keys(plan.sortOrder()), spelled.texts(plan.projectList())
                return {"node": "Sort", "keys": keys, **_window(plan, True), "exprs": exprs}
            case "WindowExec":
                exprs, whole = (
                    spelled.texts(plan.windowExpression()),
                    plan.partitionSpec().isEmpty(),
                )
                return {"node": "Window", "exprs": exprs, "unpartitioned": whole}
            case "ShuffleExchangeExec":
                return self._exchange(plan.outputPartitioning())
            case "ReusedSubqueryExec":
                # The subquery is in the tree where it runs, with its scans.
                return {"node": "ReusedSubquery", "may_read": False}
            case "RangeExec":
                bounds = {"start": plan.start(), "end": plan.end(), "step": plan.step()}
                return as_node({"node": "Range", **bounds})
        node: Node = {"node": plan.nodeName().strip()}
        if exprs := spelled.texts(plan.expressions()):
            node["exprs"] = exprs
        return node

    def _scan(self, scan: JavaObject) -> Node:
        self._scans[scan.id()] = scan
        stored = self._stored_name(scan)
        node: Node = {"node": "Scan", "table": self._tables.get(stored or "", stored)}
        columns = members(scan.output())
        if binding := self._binding(scan, stored):
            binding = self._tables.get(binding, binding) if binding == stored else binding
            node["binding"] = binding
            self._expressions.bindings |= dict.fromkeys(map(identity, columns), binding)
        else:
            for column in columns:
                self._expressions.bindings.pop(identity(column), None)
        on_folders, _ = self._tests(members(scan.partitionFilters()))
        on_files, inferred = self._tests(self._pushed(scan))
        node |= {
            "access": "sequential",
            "projection": [column.name() for column in columns],
            "filter": all_of([*on_folders, *on_files]),
        }
        node |= as_node({"not_null": inferred})
        if on_folders:
            node["partition_filter"] = conjunction([test["text"] for test in on_folders])
        if scan.relation().partitionSchema().nonEmpty():
            node["pruning"] = self._pruning(scan)
        node["estimate"] = {"bytes": scan.relation().sizeInBytes()}
        return node

    def _stored_name(self, scan: JavaObject) -> str | None:
        identifier = optional(scan.tableIdentifier())
        return identifier.table() if identifier else None

    def _pruning(self, scan: JavaObject) -> Pruning:
        """A test with a subquery in it waits for the run: that is dynamic partition pruning."""
        jvm = self._spark._jvm
        known, planned, running = [], set[str](), set[str]()
        for test in members(scan.partitionFilters()):
            columns = {column.name() for column in members(test.references().toSeq())}
            if _has_subquery(test):
                running |= columns
            else:
                known.append(test)
                # Spark infers this one, and no partition's value is null.
                planned |= set() if kind_of(test) == "IsNotNull" else columns
        as_sequence = jvm.PythonUtils.toSeq
        listed = scan.relation().location().listFiles(as_sequence(known), as_sequence([]))
        return pruning(listed.size(), planned, running)

    def _tests(self, conditions: list[JavaObject]) -> tuple[list[Predicate], list[str]]:
        """The conjuncts, and apart from them the columns that Spark infers cannot be null.

        It pushes `x IS NOT NULL` even where it cannot push the test of x that the query has, and
        that would keep a claim that the scan filters on x true.
        """
        tests, inferred = [], []
        for test in self._expressions.conjuncts(conditions):
            column = re.fullmatch(r"((?:\w+\.)?(\w+)) IS NOT NULL", test["text"])
            if column and column[2].casefold() not in self._null_tested:
                inferred.append(column[1])
            else:
                tests.append(test)
        return tests, inferred

    def _binding(self, scan: JavaObject, table: str | None) -> str | None:
        if table is None:
            return None
        names = self._aliases[table, None]
        # The scan's own columns may be none. A copy of a CTE has ids that were never analysed.
        if len(names) > 1 and (logical := optional(scan.logicalLink())):
            first = logical.collectLeaves().head().output().head()
            names = self._aliases[table, identity(first)] or names
        if len(names) != 1:
            return None
        (name,) = names
        if self._renamed is None or len(self._aliases[table, None]) == 1:
            return name
        return self._renamed.get(name)

    def _pushed(self, scan: JavaObject) -> list[JavaObject]:
        """The conditions that the reader gets. `PushedFilters` lists them even with that off."""
        switch = _PUSHDOWN.get(scan.relation().fileFormat().toString().lower())
        if not switch or self._spark.conf.get(switch).lower() == "false":
            return []
        sources = self._spark._jvm.org.apache.spark.sql.execution.datasources
        strategy = getattr(getattr(sources, "DataSourceStrategy$"), "MODULE$")
        return [
            condition
            for condition in members(scan.dataFilters())
            if strategy.translateFilter(self._as_constants(condition), True).isDefined()
        ]

    def _as_constants(self, expression: JavaObject) -> JavaObject:
        """A scalar subquery is pushed too, as the literal that it will have become."""
        jvm = self._spark._jvm
        if kind_of(expression) == "ScalarSubquery":
            literal = jvm.org.apache.spark.sql.catalyst.expressions.Literal
            return literal.default(expression.dataType())
        children = [self._as_constants(child) for child in members(expression.children())]
        return expression.withNewChildren(jvm.PythonUtils.toSeq(children))

    def _join(self, join: JavaObject, kind: str) -> Node:
        spelled = self._expressions
        join_type = "Inner" if kind == "CartesianProductExec" else join.joinType().productPrefix()
        node: Node = {"node": _JOINS[kind], "join_type": _JOIN_TYPES.get(join_type, join_type)}
        if kind.startswith("Broadcast"):
            node["broadcast"] = True
        keys = zip(spelled.texts(join.leftKeys()), spelled.texts(join.rightKeys()), strict=True)
        tests = [f"{left} = {right}" for left, right in keys]
        if condition := optional(join.condition()):
            tests += [conjunct["text"] for conjunct in spelled.conjuncts([condition])]
        if tests:
            node["condition"] = conjunction(tests)
        return node

    def _aggregate(self, plan: JavaObject, kind: str) -> Node:
        calls = members(plan.aggregateExpressions())
        node: Node = {
            "node": "Aggregate",
            "keys": self._expressions.texts(plan.groupingExpressions()),
            "exprs": [self._expressions.text(call) for call in calls],
        }
        node |= as_node({"method": _AGGREGATES[kind]})
        if modes := dict.fromkeys(call.mode().toString() for call in calls):
            node["mode"] = ", ".join(modes)
        # It is a projection too, once it has its final values.
        results = [each for each in members(plan.resultExpressions()) if kind_of(each) == "Alias"]
        worked = [each for each in results if each.child().children().nonEmpty()]
        if worked:
            node |= as_node({"computes": [self._expressions.text(each) for each in worked]})
        return node

    def _exchange(self, partitioning: JavaObject) -> Node:
        kind = kind_of(partitioning).removesuffix("$")
        node = as_node(
            {
                "node": "Exchange",
                "partitioning": kind.removesuffix("Partitioning").removesuffix("Partition").lower(),
                "partitions": partitioning.numPartitions(),
                "shuffle": not self._repeating,
            }
        )
        if kind == "HashPartitioning":
            node["keys"] = self._expressions.texts(partitioning.expressions())
        elif kind == "RangePartitioning":
            node["keys"] = self._expressions.keys(partitioning.ordering())
        return node

    def _reused(self, plan: JavaObject) -> Node:
        """Shows the subtree again, under this use's bindings, so that claims can name them."""
        bindings, outer = self._expressions.bindings, self._renamed
        before, repeating = dict(bindings), self._repeating
        self._renamed, self._repeating = None, True
        self.convert(plan.child())
        pairs = list(zip(members(plan.child().output()), members(plan.output()), strict=True))
        self._renamed = {
            bindings[identity(original)]: alias
            for original, ours in pairs
            if identity(original) in bindings and (alias := self._alias_of(ours))
        }
        subtree = self.convert(plan.child())
        renamed = {identity(ours): bindings.get(identity(original)) for original, ours in pairs}
        self._renamed, self._repeating = outer, repeating
        bindings.clear()
        bindings |= before | {column: name for column, name in renamed.items() if name}
        return {"node": "ReusedExchange", "inputs": [subtree]}

    def _alias_of(self, column: JavaObject) -> str | None:
        wanted = identity(column)
        names = [
            name for (_, id_), names in self._aliases.items() if id_ == wanted for name in names
        ]
        return names[0] if len(names) == 1 else None


def _has_subquery(expression: JavaObject) -> bool:
    if kind_of(expression) in ("ScalarSubquery", "InSubqueryExec"):
        return True
    return any(map(_has_subquery, members(expression.children())))


def _window(plan: JavaObject, has_offset: bool) -> Node:
    """Spark's limit counts the rows that are skipped, and is -1 where there is none."""
    skip = plan.offset() if has_offset else 0
    node: Node = {"fetch": plan.limit() - skip if plan.limit() >= 0 else None}
    return node | as_node({"skip": skip}) if skip else node
