"""A traversal probes the edge table for each hop, or builds an adjacency of all of it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from gqt_engines.graph.language.checked import Member
from gqt_engines.graph.language.errors import plan_error
from gqt_engines.graph.language.expr import DST, SRC
from gqt_engines.graph.planner.costs import ExpandInputs
from gqt_engines.graph.planner.estimates import edge_count, estimate
from gqt_engines.graph.planner.memo import Candidate, Group, Memo
from gqt_engines.graph.planner.nodes import Expand
from gqt_engines.graph.storage.view import View
from gqt_engines.lance import is_full

NEAR_COLUMNS = {"out": (SRC,), "in": (DST,), "both": (SRC, DST)}


def expand_mode(group: Group, memo: Memo) -> Iterator[Candidate]:
    logical, context = group.expression, memo.context
    if not isinstance(logical, Expand):
        return
    frontier = estimate(logical.inputs[0], context)
    expand = replace(logical, inputs=(), frontier_estimate=frontier)
    if context.work_limit and context.traversal == "csr":
        cause = "edge selections do not support traversal = csr"
        raise plan_error(4, cause, "use `# traversal: auto` or `indexed`")
    if context.work_limit or context.traversal != "auto":
        mode = "csr" if context.traversal == "csr" else "indexed_scan"
        origin = "budgeted" if context.work_limit else "pinned"
        yield Candidate(mode, origin, replace(expand, mode=mode), group.children)
        return
    (member,) = expand.edges.members
    inputs = ExpandInputs(
        edge_count(expand, context),
        context.view.row_count(f"node:{expand.src_type}"),
        expand.max_hops,
        len(NEAR_COLUMNS[member.direction]),
        coverage(member, context.view),
        "pinned_index_facts",
    )
    costs = {"indexed_scan": inputs.indexed_cost(frontier), "csr": inputs.csr_cost(warm=False)}
    for mode, cost in costs.items():
        node = replace(expand, mode=mode, cost_inputs=inputs)
        yield Candidate(mode, "expand_mode", node, group.children, cost, ("expand_mode",))


def coverage(member: Member, view: View) -> Literal["Indexed", "Degraded"]:
    """Whether a probe finds a node's edges without reading some fragment whole."""
    facts = view.facts(member.table)
    covered = all(is_full(facts, column) for column in NEAR_COLUMNS[member.direction])
    return "Indexed" if covered else "Degraded"
