"""Whether a change is worse. Calling a regression neutral or better is never allowed."""

from collections.abc import Sequence
from dataclasses import replace

from gqt.changes._at_size import CostPair
from gqt.changes._harm import PlanComparison
from gqt.changes._model import Change, Difference, Direction, Severity
from gqt.changes._query_text import text_of
from gqt.changes._work import WorkPair
from gqt.plan import SCANS, Node, walk
from gqt.snapshot import Entry

_HARMLESS = {"layout", "columns", "first count"}
_OUTPUTS = {"projection", "exprs", "columns"}
_EXPRESSIONS = {"filter", "filters", "residual", "condition", "keys", "index_query", "presorted"}


def directed_change(
    key: str, old: Entry, new: Entry, differences: Sequence[Difference], *, upgraded: bool
) -> Change:
    """`upgraded` says that the two come from different versions of the engine."""
    edited = any(one.kind == "query" and one.field not in _HARMLESS for one in differences)
    other_columns = any(one.kind == "query" and one.field == "columns" for one in differences)
    plans = PlanComparison(differences, text_of(new), edited=edited)
    judged = []
    for one in differences:
        if one.field == "count":
            way = Direction.WORSE if one.severity is Severity.HARM else Direction.BETTER
        elif _is_nothing(one, upgraded=upgraded, other_columns=other_columns):
            way = Direction.NEUTRAL
        else:
            way = plans.direction(one)
        judged.append(
            (replace(one, severity=Severity.HARM) if way is Direction.WORSE else one, way)
        )
    work = WorkPair.of(old, new)
    direction = _with_work(judged, work) if work else _of_plans(judged)
    if cost := CostPair.of(old, new):
        direction = _with_cost(judged, cost, edited=edited)
    # Work says nothing of whether other rows, or an error, are right.
    if direction.is_safe and any(one.kind in ("failure", "rows") for one in differences):
        direction = Direction.UNKNOWN
    # A reader skips by whole row groups, and even a large fixture may have only one.
    if work and direction is Direction.NEUTRAL and _lost_pushdown(old, new, differences):
        direction = Direction.UNKNOWN
    if work and work.direction is Direction.NEUTRAL:
        # Among harms, the first is one that equal work does not clear.
        judged.sort(
            key=lambda one: _of_harm_unseen(one[0], work).rank if one[1] is Direction.WORSE else 0
        )
    ordered = tuple(sorted((one for one, _ in judged), key=lambda one: one.rank))
    amount = work or cost
    return Change(key, ordered, direction, amount.growth if amount else 1, old, new)


def _is_nothing(difference: Difference, *, upgraded: bool, other_columns: bool) -> bool:
    """Whether it leaves the engine with the same things to do."""
    old, new, field = difference.old, difference.new, difference.field
    if difference.kind != "plan":
        return difference.kind in ("cost", "search") or field in _HARMLESS
    if field in _OUTPUTS or (not (old and new) and (old or new or {}).get("node") == "Projection"):
        return other_columns or (upgraded and (field != "projection" or _no_more(old, new, field)))
    # A version spells an expression in its own way, but must still have it in the same place.
    return upgraded and field in _EXPRESSIONS and _size(old, field) == _size(new, field)


def _lost_pushdown(old: Entry, new: Entry, differences: Sequence[Difference]) -> bool:
    """Whether a test has left a scan, and is made above it instead."""
    shrunk = any(
        one.field == "filter" and _size(one.new, "filter") < _size(one.old, "filter")
        for one in differences
    )
    return shrunk and _tests_above_scans(new) >= max(_tests_above_scans(old), 1)


def _tests_above_scans(entry: Entry) -> int:
    nodes = walk(entry["physical_plan"])
    return sum(_size(node, "filters") for node in nodes if node["node"] == "Filter")


def _no_more(old: Node | None, new: Node | None, field: str) -> bool:
    return _size(new, field) <= _size(old, field)


def _size(node: Node | None, field: str) -> int:
    value = dict(node or {}).get(field)
    return len(value) if isinstance(value, list) else bool(value)


def _of_plans(judged: list[tuple[Difference, Direction]]) -> Direction:
    ways = {way for _, way in judged}
    if Direction.WORSE in ways:
        return Direction.WORSE
    if Direction.BETTER not in ways:
        return Direction.UNKNOWN if Direction.UNKNOWN in ways else Direction.NEUTRAL
    gained = [one.new for one, way in judged if way is Direction.BETTER and one.new]
    doubts = (one for one, way in judged if way is Direction.UNKNOWN)
    explained = all(gained and _comes_with_a_gain(one, gained) for one in doubts)
    return Direction.BETTER if explained else Direction.UNKNOWN


def _comes_with_a_gain(difference: Difference, gained: list[Node]) -> bool:
    if difference.kind != "plan":
        return False
    if difference.new:
        return any(difference.new is scan for scan in gained)
    gone = difference.old
    if gone is None:
        return difference.severity is Severity.ASIDE
    return gone["node"] in ("Sort", "Filter", "Union") or "partition" in gone


def _with_work(judged: list[tuple[Difference, Direction]], work: WorkPair) -> Direction:
    harm = [one for one, way in judged if way is Direction.WORSE]
    if work.direction is not Direction.NEUTRAL:
        return Direction.WORSE if any(one.field == "count" for one in harm) else work.direction
    if harm:
        rest = _with_work([(one, way) for one, way in judged if way is not Direction.WORSE], work)
        ways = [_of_harm_unseen(one, work) for one in harm] + [rest] * (not rest.is_safe)
        return min(ways, key=lambda way: way.rank)
    direction = _of_plans(judged)
    if direction is Direction.BETTER and work.new > work.old:
        return Direction.NEUTRAL
    if direction is not Direction.UNKNOWN:
        return direction
    # Equal work settles the doubt only where the fixture could have shown a difference.
    read_anew = [
        one.new.get("table")
        for one, way in judged
        if way is Direction.UNKNOWN and one.new and one.new["node"] in SCANS
        if one.old is None or one.field == "access"
    ]
    telling = any(map(work.is_large, work.table_rows)) and all(map(work.is_large, read_anew))
    return Direction.NEUTRAL if telling else Direction.UNKNOWN


def _with_cost(
    judged: list[tuple[Difference, Direction]], cost: CostPair, *, edited: bool
) -> Direction:
    """An estimate can prove a change worse. It clears no harm, and no edit of the query."""
    direction = _of_plans(judged)
    if cost.direction is Direction.WORSE:
        return Direction.WORSE
    if direction is Direction.WORSE:
        # The cost leaves out the lookups for foreign keys.
        for_key = any("key_columns" in (one.new or {}) for one, way in judged if way is direction)
        cheaper = cost.same_tables and cost.new <= cost.old and not for_key
        return Direction.UNKNOWN if cheaper else direction
    if direction is Direction.BETTER:
        return direction if cost.new <= cost.old else Direction.UNKNOWN
    return direction if edited or not cost.same_tables else cost.direction


def _of_harm_unseen(harm: Difference, work: WorkPair) -> Direction:
    """A lost index is cleared only if it spared little: much of a large table was read anyway."""
    table = harm.new.get("table") if harm.new and harm.field == "access" else None
    if not work.is_large(table) or work.old < work.half_of(table):
        return Direction.WORSE
    return Direction.NEUTRAL if work.new - work.old < work.half_of(table) else Direction.UNKNOWN
