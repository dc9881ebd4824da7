"""What format 1 could not hold. Such a snapshot is compared with the rest, and so stays green."""

from gqt.plan import Node, as_node
from gqt.snapshot._format import Entry

_LATER_FIELDS = frozenset({"pruning", "broadcast"})


def in_format_1(entry: Entry) -> Entry:
    """Less what plans have gained since. Work stays: a project gets it only by asking."""
    tree = entry.get("physical_plan")
    return {**entry, "physical_plan": _tree(tree)} if tree else entry


def _tree(node: Node) -> Node:
    if node["node"] == "WithForeignKeys":
        return _tree(node["inputs"][0])
    older = as_node({key: value for key, value in node.items() if key not in _LATER_FIELDS})
    if "inputs" in node:
        older["inputs"] = list(map(_tree, node["inputs"]))
    return older
