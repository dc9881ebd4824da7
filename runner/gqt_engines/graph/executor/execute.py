"""Runs a plan, each operator on the whole result of its inputs."""

import pyarrow as pa

from gqt_engines.graph.compute.arrays import Table, row_numbers
from gqt_engines.graph.compute.evaluate import output_name
from gqt_engines.graph.executor import aggregates, joins, ordering, scans
from gqt_engines.graph.executor.expand import expand
from gqt_engines.graph.executor.filters import keep
from gqt_engines.graph.executor.run import Run
from gqt_engines.graph.planner import nodes
from gqt_engines.graph.planner.nodes import Node

_WIDENINGS = (1, 4, 16, 2**63)


def execute(node: Node, run: Run) -> Table:
    rows = _execute(node, run)
    run.finished(node, len(rows))
    return rows


def _execute(node: Node, run: Run) -> Table:
    """These operators decide whether, when or how often their inputs run."""
    match node:
        case nodes.Sort():
            return _sort(node, run)
        case nodes.AntiJoin():
            return _block(node, run)
        case nodes.HashJoin(inputs=(traversal, nodes.Scan() as scan)):
            rows, run.sides[id(node)] = scans.hash_join(scan, execute(traversal, run), run)
            run.finished(scan, 0)
            return rows
        case nodes.ContainsJoin(inputs=(left, nodes.Scan() as scan)):
            needles = execute(left, run)
            haystack = scans.sieved(scan, needles, run)
            run.finished(scan, len(haystack))
            run.finished(node, len(needles) * len(haystack))
            return joins.contains_join(node, needles, haystack, run)
        case nodes.RankFuse():
            # An arm has its own window, which is never widened.
            sorted_later, run.widening = run.widening is not None, None
            arms = [execute(arm, run) for arm in node.inputs]
            run.cut_short = False
            return ordering.fuse(node, arms, run, ties=sorted_later)
    return _apply(node, [execute(child, run) for child in node.inputs], run)


def _apply(node: Node, inputs: list[Table], run: Run) -> Table:
    match node:
        case nodes.Scan():
            return scans.id_lookup(node, inputs[0], run) if inputs else scans.table_scan(node, run)
        case nodes.OuterReference():
            outer = run.outer[-1]
            names = [name for name in outer.column_names if name.split(".")[0] in node.variables]
            return pa.table(
                {aggregates.TAG: row_numbers(len(outer))} | {n: outer[n] for n in names}
            )
        case nodes.MetadataCount():
            count = pa.array([run.view.row_count(node.table)], pa.int64())
            return pa.table({output_name(item.column): count for item in node.items})
        case nodes.Filter():
            return keep(inputs[0], node.conjuncts, run)
        case nodes.Expand():
            return expand(node, inputs[0], run)
        case nodes.CrossJoin():
            run.finished(node, len(inputs[0]) * len(inputs[1]))
            return joins.cross_join(node, inputs[0], inputs[1], run)
        case nodes.Projection():
            return aggregates.project(node.items, inputs[0], run.values)
        case nodes.Aggregate():
            return aggregates.aggregate(node.items, inputs[0], run.values)
        case nodes.Page():
            return inputs[0][: node.rows]
    raise ValueError(f"a {type(node).__name__} with these inputs cannot run")


def _sort(node: nodes.Sort, run: Run) -> Table:
    """Where later steps drop what `nearest` found, search wider until the limit is filled."""
    for widening in _WIDENINGS:
        run.widening, run.cut_short = widening, False
        rows = execute(node.inputs[0], run)
        if not run.cut_short or len(rows) >= (node.fetch or 0):
            break
    return ordering.ordered(rows, node.keys, node.tiebreak, run, node.fetch)


def _block(node: nodes.AntiJoin, run: Run) -> Table:
    """The inner tree runs once, over all the outer rows, which carry their positions as tags."""
    outer = execute(node.inputs[0], run)
    run.outer.append(outer)
    inner = execute(node.inputs[1], run)
    run.outer.pop()
    return outer.filter(aggregates.block_verdicts(node.test, inner, len(outer), run.values))
