"""A plan as the `Plan` that the runner judges."""

import math
from collections.abc import Mapping
from itertools import count

from gqt import Fact, Plan
from gqt.plan import as_node, label
from gqt_engines.graph.explain.expressions import Json
from gqt_engines.graph.explain.fields import logical_fields, physical_fields
from gqt_engines.graph.planner import nodes
from gqt_engines.graph.planner.context import Context
from gqt_engines.graph.planner.estimates import scan_estimate
from gqt_engines.graph.planner.memo import Choice, Memo
from gqt_engines.graph.planner.nodes import Node
from gqt_engines.graph.planner.plan import Planned
from gqt_engines.graph.storage.view import View
from gqt_engines.lance import statistics_row

COUNTED_PLANS = 1000

_SHOWS = frozenset(Fact) - {
    *(Fact.COVERING, Fact.HYDRATION, Fact.PIPELINES, Fact.MEMO),
    *(Fact.PRUNING, Fact.DISTRIBUTION),
}


def explain(
    planned: Planned,
    view: View,
    memo: Json | None,
    sides: Mapping[int, str],
    counters: Mapping[str, int],
    shares: Mapping[int, int],
) -> Plan:
    """By a node's `id()`, `sides` has the side that ran if it can switch, and `shares` its work."""
    context = Context(view, planned.values)
    numbers = count()
    ran, unshown = {}, dict(shares)

    def physical(node: Node) -> Json:
        inputs = [physical(child) for child in node.inputs]
        fields = physical_fields(node) | _versions(node, view) | {"id": next(numbers)}
        # A scan that several parents share is drawn under each.
        if id(node) in unshown:
            fields["work"] = unshown.pop(id(node))
        if id(node) in sides:
            ran[fields["id"]] = sides[id(node)]
        rows = _rows(node, [child["properties"]["rows"] for child in inputs], context)
        fields["properties"] = {"rows": "unknown" if rows is None else {"known": rows}}
        return fields | {"inputs": inputs} if inputs else fields

    def logical(node: Node) -> Json:
        inputs = [logical(child) for child in node.inputs]
        return logical_fields(node) | {"inputs": inputs} if inputs else logical_fields(node)

    document = {
        "logical_plan": logical(planned.logical_plan),
        "physical_plan": physical(planned.plan),
        "passes": list(planned.passes),
        "statistics": [
            statistics_row(table, view.dataset(table), view.facts(table))
            for table in nodes.tables_read(planned.plan)
        ],
        **({"memo": memo} if memo else {}),
    }
    shows = _SHOWS | {Fact.MEMO} if memo else _SHOWS
    return Plan(document, shows, ran=ran, counters=counters, estimates=True)


def memo_section(memo: Memo, choice: Choice, costs: Mapping[int, list[float | None]]) -> Json:
    """`costs` are those that selection saw. A group that it never reached shows its own."""
    choices, complete = memo.enumerate(COUNTED_PLANS)
    listing = []
    for number, group in enumerate(memo.groups):
        seen = costs.get(number) or [candidate.cost for candidate in group.candidates]
        candidates = [
            {
                "name": candidate.name,
                "origin": candidate.origin,
                "reads": list(candidate.reads),
                "cost": seen[position],
                "chosen": choice.get(number) == position,
            }
            for position, candidate in enumerate(group.candidates)
        ]
        expression = label(as_node(physical_fields(group.expression)))
        listing.append({"group": number, "expression": expression, "candidates": candidates})
    return {
        "groups": len(memo.groups),
        "candidates": sum(len(group.candidates) for group in memo.groups),
        "plans": len(choices),
        "complete": complete,
        "listing": listing,
    }


def _versions(node: Node, view: View) -> Json:
    if isinstance(node, nodes.Scan | nodes.MetadataCount):
        return {"version": view.versions[node.table]}
    if isinstance(node, nodes.Expand):
        return {"versions": {m.edge_type: view.versions[m.table] for m in node.edges.members}}
    return {}


def _rows(node: Node, inputs: list[Json | str], context: Context) -> int | None:
    """The rows of a node whose number follows from the tables. Traversals and filters hide it."""
    known: list[int] = [rows["known"] for rows in inputs if isinstance(rows, dict)]
    match node:
        case nodes.Scan(inputs=()):
            fetch = node.ranked.fetch if node.ranked else None
            rows = scan_estimate(node, context)
            return rows if fetch is None else min(rows, fetch)
        case nodes.MetadataCount():
            return 1
        case nodes.Page():
            return min([node.rows, *known])
        case nodes.RankFuse() if len(known) == 2:
            return min(known[0], node.limit)
        case nodes.Projection() | nodes.Sort() | nodes.CrossJoin(conjuncts=()):
            return math.prod(known) if len(known) == len(inputs) else None
    return None
