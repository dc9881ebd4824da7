"""What format 1 spelled otherwise on SQLite. Both sides are brought to one spelling."""

from gqt.plan import WHOLE_READS, IndexQuery, Node, scans
from gqt.snapshot import Entry

_GROUPING = ("NestedLoopJoin", "Select", "Statement")


def spelled_alike(older: Entry, newer: Entry) -> tuple[Entry, Entry]:
    if "physical_plan" not in older or "physical_plan" not in newer:
        return older, newer
    old, new = _respelled(older["physical_plan"]), _respelled(newer["physical_plan"])
    if new["node"] == "WithForeignKeys":
        old, new = _with_lookups_apart(old, *new["inputs"])
    return {**older, "physical_plan": old}, {**newer, "physical_plan": new}


def _respelled(node: Node) -> Node:
    """With no scan under a Bloom filter, and with one name for every expression of an index."""
    alike = node.copy()
    if query := node.get("index_query"):
        alike["index_query"] = _without_expressions(query)
    if inputs := [_respelled(n) for n in alike.pop("inputs", ()) if n.get("for") != "bloom filter"]:
        alike["inputs"] = inputs
    return alike


def _without_expressions(query: IndexQuery) -> IndexQuery:
    if "left" in query:
        left, right = map(_without_expressions, (query["left"], query["right"]))
        return {**query, "left": left, "right": right}
    return query if query["column"].isidentifier() else {**query, "column": "<expr>"}


def _with_lookups_apart(old: Node, statement: Node, *lookups: Node) -> tuple[Node, Node]:
    """Format 1 had them as joins and triggers. What it held of each is whether it is a probe."""
    tables, own = {scan["table"] for scan in lookups}, scans(statement)
    listed = []
    for scan in scans(old):
        if scan in own:
            own.remove(scan)
        elif scan.get("table") in tables and scan.get("binding") == scan["table"]:
            listed.append(scan)
    names = sorted({scan["table"] or "" for scan in listed})

    def apart(tree: Node, found: list[Node]) -> Node:
        whole = {scan["table"] for scan in found if scan.get("access") in WHOLE_READS}
        inputs = [_without(tree, found) or {"node": "Statement"}]
        for name in names:
            access = "sequential" if name in whole else "index_probe"
            inputs.append({"node": "Scan", "table": name, "binding": name, "access": access})
        return {"node": "Statement", "inputs": inputs}

    return apart(old, listed), apart(statement, list(lookups))


def _without(node: Node, gone: list[Node]) -> Node | None:
    if "inputs" not in node:
        return None if any(node is scan for scan in gone) else node
    inputs = [kept for child in node["inputs"] if (kept := _without(child, gone))]
    if len(inputs) == 1 and node["node"] in _GROUPING:
        return inputs[0]
    return {**node, "inputs": inputs} if inputs else None
