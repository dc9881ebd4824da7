"""What two plans show by themselves: an index or pruning that is lost, or gained."""

import re
from collections.abc import Sequence

from gqt.changes._model import Difference, Direction
from gqt.plan import SCANS, WHOLE_READS, Node, index_names, probe_leaves, probed_columns

_LIMIT = re.compile(r"(?i)\b(?:limit|fetch)\b")
_CONDITION = re.compile(r"(?i)\b(?:where|join|offset)\b")


class PlanComparison:
    """Judges each difference between two trees in the light of the others."""

    def __init__(self, differences: Sequence[Difference], query: str, *, edited: bool) -> None:
        self._query, self._edited = query, edited
        self._reordered = any(one.field == "order of scans" for one in differences)
        self._new_sort = any(_sorts(one.new) and not _sorts(one.old) for one in differences)
        self._lost_sort = any(_sorts(one.old) and not _sorts(one.new) for one in differences)

    def direction(self, difference: Difference) -> Direction:
        old, new = difference.old, difference.new
        if old and new and difference.field == "access":
            return self._of_access(old, new)
        if old and new and difference.field in ("pruning", "partition_filter"):
            return _of_pruning(old, new)
        if old and new and difference.field == "broadcast":
            return Direction.WORSE if old.get("broadcast") else Direction.UNKNOWN
        if old and new and difference.field == "unpartitioned":
            return Direction.WORSE if new.get("unpartitioned") else Direction.UNKNOWN
        if new and not old and _is_harmful_addition(new):
            return Direction.WORSE
        return Direction.UNKNOWN

    def _of_access(self, old: Node, new: Node) -> Direction:
        was, now = old.get("access"), new.get("access")
        if was is None or now is None:
            return Direction.UNKNOWN
        if was not in WHOLE_READS and now in WHOLE_READS:
            return Direction.WORSE
        if self._new_sort and index_names(old):
            # An index gave the order. With a limit, it spared reading the other rows at all.
            if was == "index_walk":
                lost = now == "sequential" or bool(_LIMIT.search(self._query))
            else:
                lost = not self._edited and probed_columns(old) == probed_columns(new)
            if lost:
                return Direction.WORSE
        if self._lost_sort and not self._new_sort and self._spares_a_sort(old, new):
            return Direction.BETTER
        if was in WHOLE_READS:
            # A walk may have been stopping early, which a probe need not.
            gained = now not in WHOLE_READS and was != "index_walk"
            return Direction.BETTER if gained else Direction.UNKNOWN
        return self._of_probes(old, new) if was == now == "index_probe" else Direction.UNKNOWN

    def _spares_a_sort(self, old: Node, new: Node) -> bool:
        if new.get("access") != "index_walk":
            return bool(probed_columns(old)) and probed_columns(old) == probed_columns(new)
        # With a condition, the walk may pass over many rows before it has enough.
        stops = _LIMIT.search(self._query) and not _CONDITION.search(self._query)
        return old.get("access") == "sequential" and bool(stops)

    def _of_probes(self, old: Node, new: Node) -> Direction:
        before, after = set(probed_columns(old)), set(probed_columns(new))
        if before == after:
            searches = ([leaf.get("search") for leaf in probe_leaves(one)] for one in (old, new))
            alike = next(searches) == next(searches) and (
                new.get("covering") or not old.get("covering")
            )
            return Direction.NEUTRAL if alike else Direction.UNKNOWN
        if before < after:
            return Direction.BETTER
        # In another join order a table is rightly probed by another column.
        if self._reordered or all(map(self._is_weak, before - after)):
            return Direction.UNKNOWN
        return Direction.WORSE

    def _is_weak(self, column: str) -> bool:
        """Whether the query only asks if it is null or true, which most rows may well be."""
        test = r"(?:is (?:not )?|= ?)(?:null|true|false)\b"
        return bool(re.search(rf'(?i)\b{re.escape(column)}["`]? {test}', self._query))


def _sorts(node: Node | None) -> bool:
    return bool(node and (node.get("node") == "Sort" or node.get("sorts")))


def _is_harmful_addition(node: Node) -> bool:
    if node["node"] not in SCANS:
        return False
    # A snapshot of format 1 has no `pruning`, and shows its loss as scans of more partitions.
    if "partition" in node:
        return "pruning" not in node
    return node.get("for") == "foreign key" and node.get("access") in WHOLE_READS


def _of_pruning(old: Node, new: Node) -> Direction:
    before, after = old.get("pruning", {}), new.get("pruning", {})
    if set(before.get("by", ())) - set(after.get("by", ())):
        return Direction.WORSE
    if old.get("partition_filter") and not new.get("partition_filter"):
        return Direction.WORSE
    if not all("read" in one and "of" in one for one in (before, after)):
        return Direction.UNKNOWN
    if after["read"] > before["read"]:
        # A table that was read whole gains nothing but partitions.
        skipped = before["of"] - before["read"] > after["of"] - after["read"]
        return Direction.WORSE if skipped else Direction.UNKNOWN
    if after["read"] < before["read"]:
        return Direction.BETTER if after["of"] >= before["of"] else Direction.UNKNOWN
    return Direction.NEUTRAL
