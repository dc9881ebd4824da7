"""Which parts of a plan run again for each row of another."""

from collections.abc import Callable, Collection

from gqt.plan import SCANS, Node, table_name, walk

_LOOPS = ("NestedLoopJoin", "CrossJoin")
_FOR_EACH_ROW = (
    *("SubPlan", "CORRELATED SCALAR SUBQUERY", "CORRELATED LIST SUBQUERY"),
    *("Trigger", "RECURSIVE STEP"),
)
_KEEP_THEIR_RESULT = (
    *("Hash", "Sort", "InitPlan", "CTE"),
    *("MATERIALIZE", "SCALAR SUBQUERY", "LIST SUBQUERY"),
)
_ADD_NO_ROWS = (
    *("Projection", "Filter", "Sort", "Page", "Result", "SubqueryScan", "Materialize"),
    *("Exchange", "BroadcastExchange", "ReusedExchange", "CoalescePartitionsExec"),
)


def binding_of(scan: Node) -> str:
    """The name that conditions give a scan, in lower case."""
    return (scan.get("binding") or table_name(scan.get("table") or "")).lower()


def bindings_within(root: Node) -> set[str]:
    return {binding_of(node) for node in walk(root)} - {""}


def rerun_scans(
    root: Node, single_rows: Collection[str], reads_outside: Callable[[Node], bool]
) -> set[int]:
    """The ids of the scans that run, or whose rows are gone through, for each row of another."""
    found, pending = set(), [(root, False)]
    while pending:
        node, again = pending.pop()
        kind, inputs = node["node"], node.get("inputs") or []
        if node.get("access") == "auto_index" or node.get("hashed"):
            again = False
        elif kind in _FOR_EACH_ROW or node.get("for") == "foreign key":
            again = True
        elif again and _keeps_result(node):
            again = reads_outside(node)
        if again and kind in SCANS:
            found.add(id(node))
        loops = kind == "RecursiveUnion" or (
            kind in _LOOPS and bool(inputs) and not gives_one_row(inputs[0], single_rows)
        )
        pending += [(child, again or (loops and n == 1)) for n, child in enumerate(inputs)]
    return found


def _keeps_result(node: Node) -> bool:
    if node["node"] == "Materialize":
        # A copy of a table's rows is as long to go through as the table. One of totals is not.
        return any(below["node"] == "Aggregate" for below in walk(node))
    if node["node"] == "Aggregate":
        return node.get("strategy") not in ("Plain", "Sorted")
    return node["node"] in _KEEP_THEIR_RESULT


def gives_one_row(node: Node, single_rows: Collection[str]) -> bool:
    """Whether it can give no more, whatever the tables hold. `single_rows` names such sources."""
    kind, inputs = node["node"], node.get("inputs") or []
    if kind == "Aggregate":
        return not node.get("keys") and not node.get("grouping_sets")
    if kind == "SubqueryScan" and binding_of(node) in single_rows:
        return True
    if kind in _LOOPS:
        return all(gives_one_row(side, single_rows) for side in inputs[:2])
    if kind in (*_ADD_NO_ROWS, "WithSubplans") and inputs:
        return gives_one_row(inputs[0], single_rows)
    return kind in ("Result", "DummyScan")
