"""The differences between two physical plans, each as one sentence."""

from collections.abc import Iterator

from gqt.changes._matching import PairedNode, pair
from gqt.changes._model import Difference, Severity
from gqt.changes._values import arrow, field_sentences
from gqt.errors import listing
from gqt.plan import (
    JOIN_METHODS,
    SCANS,
    WHOLE_READS,
    Node,
    access_text,
    index_names,
    label,
    node_name,
    scan_name,
    walk,
)
from gqt.text import same

_ACCESS_FIELDS = {"access", "index", "index_query", "residual", "covering", "reason"}


def tree_differences(old: Node, new: Node) -> list[Difference]:
    before, after = pair(old, new)
    found: list[Difference] = []
    for paired in after:
        if paired.twin:
            found += _node_differences(paired.twin.node, paired.node)
        else:
            found.append(_unpaired("added", None, paired.node))
    found += [_unpaired("removed", paired.node, None) for paired in before if not paired.twin]
    found += _moves(before, after)
    if before[0].subtree != after[0].subtree and all(one.kind == "cost" for one in found):
        found.append(Difference("plan", "operators changed places", Severity.OPERATORS, old, new))
    return found


def _unpaired(verb: str, old: Node | None, new: Node | None) -> Difference:
    return Difference("plan", f"{verb} {label(old or new or {})}", Severity.OPERATORS, old, new)


def _node_differences(old: Node, new: Node) -> Iterator[Difference]:
    name, told = node_name(new), {"node", "inputs", "estimate", "work"}
    if old["node"] != new["node"]:
        ways = (JOIN_METHODS.get(node["node"], node["node"]) for node in (old, new))
        sentence = f"join of {_inputs(new)}: {arrow(*ways)}"
        if JOIN_METHODS.get(old["node"], 0) == JOIN_METHODS.get(new["node"]):
            sentence = f"join of {_inputs(new)}: {arrow(old['node'], new['node'])}"
        yield Difference("plan", sentence, Severity.OPERATORS, old, new)
    elif new["node"] in SCANS:
        if scan_name(old) != name:
            told |= {"table", "binding"}
            yield Difference(
                "plan", f"scan {arrow(scan_name(old), name)}", Severity.ACCESS, old, new
            )
        if access_text(old) != access_text(new):
            told |= _ACCESS_FIELDS
            yield _access_difference(old, new)
    if old.get("pruning") != new.get("pruning"):
        told.add("pruning")
        sentence = f"{name}: reads {_pruning_text(old)} -> {_pruning_text(new)}"
        yield Difference("plan", sentence, Severity.ACCESS, old, new, "pruning")
    for key in dict.fromkeys([*old, *new]):
        if key not in told and not same(old.get(key), new.get(key)):
            severity = Severity.OPERATORS if key == "mode" else Severity.DETAIL
            # A snapshot leaves out a flag that is false.
            absent = False if old.get(key, new.get(key)) is True else None
            for sentence in field_sentences(key, old.get(key, absent), new.get(key, absent)):
                yield Difference("plan", f"{name}: {sentence}", severity, old, new, key)
    if not same(old.get("estimate"), new.get("estimate")):
        for sentence in field_sentences(
            "estimate", old.get("estimate", {}), new.get("estimate", {})
        ):
            yield Difference("cost", f"{name}: {sentence}", Severity.DETAIL, old, new)


def _access_difference(old: Node, new: Node) -> Difference:
    before, after = access_text(old, indexes=False), access_text(new, indexes=False)
    whole_before, whole_after = old.get("access") in WHOLE_READS, new.get("access") in WHOLE_READS
    severity = Severity.ACCESS
    if whole_before != whole_after:
        severity = Severity.HARM if whole_after else Severity.GAINED_INDEX
    if before == after or (index_names(old) and index_names(new)):
        change = f"{access_text(old)} -> {access_text(new)}"
    else:
        verb, names = ("was", index_names(old)) if index_names(old) else ("now", index_names(new))
        change = f"{before} -> {after}" + (f" ({verb} using {listing(names)})" if names else "")
    return Difference("plan", f"{scan_name(new)}: {change}", severity, old, new, "access")


def _moves(before: list[PairedNode], after: list[PairedNode]) -> Iterator[Difference]:
    """Paired nodes that stand elsewhere in the new tree."""
    was = [paired for paired in before if paired.kind in SCANS and paired.twin]
    now = [paired.twin for paired in after if paired.kind in SCANS and paired.twin]
    if was != now:
        order = arrow(*([_alias(paired.node) for paired in nodes] for nodes in (was, now)))
        first = next(new for old, new in zip(was, now, strict=True) if old is not new)
        what = "join" if any(paired.kind.endswith("Join") for paired in after) else "scan"
        moved = first.twin.node if first.twin else None
        sentence = f"{what} order {order}"
        yield Difference("plan", sentence, Severity.OPERATORS, first.node, moved, "order of scans")
        return
    for paired in after:
        if paired.twin and paired.kind not in SCANS:
            above, was_above = paired.paired_ancestor(), paired.twin.paired_ancestor()
            if (above and above.twin) is not was_above:
                where = f"under {node_name(above.node)}" if above else "to the top"
                sentence = f"{node_name(paired.node)} moved {where}"
                yield Difference(
                    "plan", sentence, Severity.OPERATORS, paired.twin.node, paired.node
                )


def _alias(scan: Node) -> str:
    return str(scan.get("binding") or scan_name(scan))


def _inputs(join: Node) -> str:
    """Its leaves. Those that are no scans read a CTE, a function or a list of values."""
    leaves = (node for node in walk(join) if node["node"] in SCANS or not node.get("inputs"))
    names = (
        _alias(leaf)
        if leaf["node"] in SCANS
        else str(leaf.get("cte") or leaf.get("function") or node_name(leaf))
        for leaf in leaves
    )
    return listing(names, 6)


def _pruning_text(scan: Node) -> str:
    pruning = scan.get("pruning", {})
    text = f"{pruning.get('read', 'some')} of {pruning.get('of', 'its')} partitions"
    return text + (f", pruned by {listing(pruning['by'])}" if pruning.get("by") else "")
