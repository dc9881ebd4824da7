"""Which join brings two scans together, and in what order tables are joined."""

from gqt.plan._model import SCANS, walk
from gqt.plan._shapes import Node


def meeting_point(root: Node, one: Node, other: Node) -> Node:
    """The lowest node that has both below it, or is one of them."""
    parents = {id(child): node for node in walk(root) for child in node.get("inputs") or ()}
    above = {id(one)}
    while id(one) in parents:
        one = parents[id(one)]
        above.add(id(one))
    while id(other) not in above:
        other = parents[id(other)]
    return other


def join_order(node: Node) -> list[Node]:
    """The scans in the order in which they enter the result.

    A table that is joined to an earlier join's result comes after it, on whichever side it stands.
    """
    sides = [join_order(child) for child in node.get("inputs") or ()]
    sides.sort(key=lambda side: len(side) == 1)
    return [scan for side in sides for scan in side] + ([node] if node["node"] in SCANS else [])
