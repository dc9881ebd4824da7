"""An old and a new plan as rows to draw, with what changed marked and the rest folded."""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from gqt.changes import Difference
from gqt.plan import Node, label, scan_name, scans, whole_label
from gqt_runner.review.report.words import Stretch, one_side, word_diff

_MOST_UNFOLDED = 40
_MOST_UNCHANGED = 400
_MOST_DEPTH = 32
_CONTEXT = 2
_LEAST_FOLD = 4


@dataclass(slots=True)
class NodeRow:
    depth: int
    text: list[Stretch]
    mark: str
    """`added`, `removed`, `changed`, `moved`, or nothing."""
    work: int | None


@dataclass(frozen=True, slots=True)
class Fold:
    """Unchanged nodes in a row. Past a bound they are only counted."""

    count: int
    rows: list[NodeRow]


@dataclass(slots=True)
class DrawnPlan:
    rows: list[NodeRow | Fold] = field(default_factory=list)
    order: list[tuple[str, bool]] = field(default_factory=list)
    """If the order of its tables changed, each of them with whether it moved."""
    most_work: int = 0


def drawn_plans(
    old: Node | None, new: Node | None, differences: Sequence[Difference]
) -> tuple[DrawnPlan | None, DrawnPlan | None]:
    marks, texts = _marks(differences)
    orders: list[list[tuple[str, bool]]] = [[], []]
    if old and new and any(one.field == "order of scans" for one in differences):
        moved = _moved_scans(scans(old), scans(new))
        marks = dict.fromkeys(moved, "moved") | marks
        orders = [[(_alias(s), id(s) in moved) for s in scans(tree)] for tree in (old, new)]
    before, after = (
        _drawn(tree, marks, texts, order) if tree else None
        for tree, order in zip((old, new), orders, strict=True)
    )
    return before, after


def _marks(differences: Sequence[Difference]) -> tuple[dict[int, str], dict[int, list[Stretch]]]:
    """By each node's `id`, its mark and, if its fields changed, its text with those picked out."""
    marks: dict[int, str] = {}
    twins: dict[int, tuple[Node, Node]] = {}
    fields: defaultdict[int, set[str]] = defaultdict(set)
    for one in differences:
        if one.old and one.new and one.field != "order of scans":
            twins[id(one.new)] = one.old, one.new
            fields[id(one.new)].add("estimate" if one.kind == "cost" else one.field)
        elif node := (one.old is None and one.new) or (one.new is None and one.old):
            marks[id(node)] = "added" if one.new else "removed"
    texts = {}
    for key, (old, new) in twins.items():
        before, after = whole_label(old, fields[key]), whole_label(new, fields[key])
        marks[id(old)] = marks[id(new)] = "moved" if before == after else "changed"
        stretches = word_diff(before, after)
        texts[id(old)], texts[id(new)] = one_side(stretches, "old"), one_side(stretches, "new")
    return marks, texts


def _alias(scan: Node) -> str:
    return scan.get("binding") or scan_name(scan)


def _moved_scans(old: list[Node], new: list[Node]) -> set[int]:
    """Those outside the longest order that both plans share."""
    before, after = list(map(scan_name, old)), list(map(scan_name, new))
    blocks = difflib.SequenceMatcher(None, before, after).get_matching_blocks()
    stayed = {id(s) for a, b, n in blocks for s in (*old[a : a + n], *new[b : b + n])}
    shared = set(before) & set(after)
    return {id(scan) for scan in (*old, *new) if scan_name(scan) in shared} - stayed


def _outline(root: Node) -> Iterator[tuple[int, Node]]:
    stack = [(0, root)]
    while stack:
        depth, node = stack.pop()
        yield depth, node
        stack += [(depth + 1, child) for child in reversed(node.get("inputs", ()))]


def _drawn(
    root: Node,
    marks: dict[int, str],
    texts: dict[int, list[Stretch]],
    order: list[tuple[str, bool]],
) -> DrawnPlan:
    nodes = list(_outline(root))
    marked = [number for number, (_, node) in enumerate(nodes) if id(node) in marks]
    near = {n for number in (0, *marked) for n in range(number - _CONTEXT, number + _CONTEXT + 1)}
    if len(nodes) <= _MOST_UNFOLDED or (len(nodes) <= _MOST_UNCHANGED and (order or not marked)):
        near = set(range(len(nodes)))

    def row(number: int) -> NodeRow:
        depth, node = nodes[number]
        text = texts.get(id(node)) or [Stretch("both", label(node))]
        return NodeRow(depth, text, marks.get(id(node), ""), node.get("work"))

    plan, room = DrawnPlan(order=order), _MOST_UNCHANGED
    for shown, group in groupby(range(len(nodes)), near.__contains__):
        run = list(group)
        if shown or len(run) < _LEAST_FOLD:
            plan.rows += map(row, run)
        else:
            plan.rows.append(Fold(len(run), list(map(row, run[:room]))))
            room = max(room - len(run), 0)
    rows = [r for one in plan.rows for r in (one.rows if isinstance(one, Fold) else [one])]
    # What is cut leaves no gap in the indentation.
    levels = {depth: level for level, depth in enumerate(sorted({one.depth for one in rows}))}
    for one in rows:
        one.depth = min(levels[one.depth], _MOST_DEPTH)
    plan.most_work = max(node.get("work", 0) for _, node in nodes)
    return plan
