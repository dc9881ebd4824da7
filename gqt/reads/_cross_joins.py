"""Joins that pair every row of one side with every row of the other."""

from gqt.engine import Catalog
from gqt.plan import SCANS, Node, Plan, scans, walk
from gqt.reads._conditions import Condition, equal_columns
from gqt.reads._loops import bindings_within, gives_one_row
from gqt.reads._plan_conditions import PlanConditions

_MAY_BE_CROSS = ("NestedLoopJoin", "CrossJoin", "MergeJoin")


def cross_joins(plan: Plan, catalog: Catalog) -> list[Node] | None:
    """The joins with no condition, unless a side is a single row. None if that cannot be told."""
    root, conditions = plan.physical, PlanConditions(plan, catalog)
    bare = [
        node
        for node in walk(root)
        if node["node"] in _MAY_BE_CROSS
        and not (node.get("condition") or node.get("filters"))
        and node.get("join_type") not in ("semi", "anti")
        and len(sides := (node.get("inputs") or [])[:2]) == 2
        and not any(gives_one_row(side, conditions.single_rows) for side in sides)
    ]
    if bare and not conditions.shown and conditions.written is None:
        return None
    return [join for join in bare if not _has_condition(join, root, conditions)]


def _has_condition(join: Node, root: Node, conditions: PlanConditions) -> bool:
    """It may be in a scan below the join, in a filter above it, or only in the statement's text."""
    sides = join["inputs"][:2]
    mentions = [conditions.mention(scan) for scan in scans(join)]
    written = list({one for mention in mentions if mention for one in mention.surrounding})
    if conditions.written and not any(mentions):
        written = conditions.written.conditions
    around = [*walk(join), *(node for node in walk(root) if node["node"] == "Filter")]
    shown = [one for node in around for one in conditions.of_node(node)]
    unplaced = {name for one in [*shown, *written] for name in one.bindings} - bindings_within(root)
    names = [bindings_within(side) | (unplaced if _has_unnamed(side) else set()) for side in sides]
    if _link(shown, *names):
        return True
    # From `a.x = b.x AND a.x = 5` PostgreSQL keeps only `a.x = 5` and `b.x = 5`.
    one, other = (_fixed_values(side, conditions) for side in sides)
    if one & other and not all(mentions):
        return True
    hidden = not conditions.shown or one & other or any(map(_has_unnamed, sides))
    return bool(hidden) and _link(written, *names)


def _has_unnamed(side: Node) -> bool:
    """Whether it reads a function or subquery by a name that the plan does not give."""
    return any(
        node["node"].endswith("Scan")
        and node["node"] not in SCANS
        and (node.get("binding") or "(").startswith("(")
        for node in walk(side)
    )


def _link(conditions: list[Condition], left: set[str], right: set[str]) -> bool:
    """By column and not by binding, since a table and its subquery may share a name."""
    groups = [one.column_bindings for one in conditions]
    groups += [[binding for binding, _ in group] for group in equal_columns(conditions)]
    return any(len(g) > 1 and left.intersection(g) and right.intersection(g) for g in groups)


def _fixed_values(side: Node, conditions: PlanConditions) -> set[str]:
    pairs = (one.equated for node in walk(side) for one in conditions.of_node(node))
    return {pair[1] for pair in pairs if pair and isinstance(pair[1], str)}
