"""Pairing the nodes of two plans, so that one inserted node is one difference."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from gqt.plan import SCANS, Node


@dataclass(eq=False, slots=True)
class PairedNode:
    """A node in its tree, with what is known of it for pairing."""

    node: Node
    parent: "PairedNode | None"
    own: str
    """Its own fields, less estimates and work."""
    subtree: int = 0
    """Equal for equal subtrees, estimates aside."""
    reads: int = 0
    """Equal for nodes with the same scans below them, in any order."""
    twin: "PairedNode | None" = None

    @property
    def kind(self) -> str:
        return self.node["node"]

    def paired_ancestor(self) -> "PairedNode | None":
        above = self.parent
        while above and not above.twin:
            above = above.parent
        return above


def _scan_key(*fields: str) -> Callable[[PairedNode], Hashable]:
    return lambda p: tuple(p.node.get(f) for f in fields) if p.kind in SCANS else None


# From the surest sign that two nodes are the same one to the weakest. None pairs with nothing.
_SIGNS: list[Callable[[PairedNode], Hashable]] = [
    lambda paired: paired.subtree,
    _scan_key("table", "binding"),
    lambda paired: (paired.own, paired.reads),
    lambda paired: None if paired.kind in SCANS else (paired.kind, paired.reads),
    lambda paired: paired.reads if paired.kind.endswith("Join") else None,
    lambda paired: paired.own,
    _scan_key("table"),
    lambda paired: paired.kind,
]


def pair(old: Node, new: Node) -> tuple[list[PairedNode], list[PairedNode]]:
    """The places of both trees, each before its inputs, with twins filled in."""
    numbers: dict[Hashable, int] = {}
    before, after = _paired_nodes(old, numbers), _paired_nodes(new, numbers)
    for sign in _SIGNS:
        waiting: defaultdict[Hashable, deque[PairedNode]] = defaultdict(deque)
        for paired in before:
            if not paired.twin and (key := sign(paired)) is not None:
                waiting[key].append(paired)
        if not waiting:
            continue
        for paired in after:
            if not paired.twin and (queue := waiting.get(sign(paired))):
                paired.twin = queue.popleft()
                paired.twin.twin = paired
    return before, after


def _paired_nodes(root: Node, numbers: dict[Hashable, int]) -> list[PairedNode]:
    nodes: list[PairedNode] = []
    stack: list[tuple[Node, PairedNode | None]] = [(root, None)]
    while stack:
        node, parent = stack.pop()
        fields = {k: v for k, v in node.items() if k not in ("inputs", "estimate", "work")}
        nodes.append(PairedNode(node, parent, json.dumps(fields, sort_keys=True)))
        stack += [(child, nodes[-1]) for child in reversed(node.get("inputs", ()))]
    below: defaultdict[PairedNode | None, list[int]] = defaultdict(list)
    for paired in reversed(nodes):
        paired.subtree = numbers.setdefault((paired.own, *below.pop(paired, ())), len(numbers))
        below[paired.parent].append(paired.subtree)
        if paired.kind in SCANS:
            paired.reads += hash((paired.node.get("table"), paired.node.get("binding")))
        if paired.parent:
            paired.parent.reads += paired.reads
    return nodes
