"""What format 1 could not hold. Such a snapshot is compared with the rest, and so stays green."""

from gqt.plan import Node, as_node
from gqt.snapshot._format import Entry

_LATER_FIELDS = frozenset({"pruning", "broadcast", "unpartitioned"})
_FILE_READERS = ("read_", "parquet_")


def in_format_1(entry: Entry) -> Entry:
    """Less what plans have gained since. Work stays: a project gets it only by asking."""
    tree = entry.get("physical_plan")
    return {**entry, "physical_plan": _tree(tree)} if tree else entry


def _tree(node: Node) -> Node:
    if node["node"] == "WithForeignKeys":
        return _tree(node["inputs"][0])
    later = _later_fields(node)
    older = as_node({key: value for key, value in node.items() if key not in later})
    if "inputs" in older:
        older["inputs"] = list(map(_tree, node["inputs"]))
    return older


def _later_fields(node: Node) -> frozenset[str]:
    # Spark's recursive loops were leaves.
    if node["node"] == "UnionLoop":
        return _LATER_FIELDS | {"inputs"}
    # DuckDB's scans of files, which are named after their readers, did not say what they read.
    unaliased = "pruning" in node and "binding" not in node
    if unaliased and (node.get("table") or "").startswith(_FILE_READERS):
        return _LATER_FIELDS | {"filter", "projection"}
    return _LATER_FIELDS
