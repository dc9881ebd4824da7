"""The direction of a change to a planner's own document, from the `cost` section of its corpus."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gqt.changes._documents import Delta
from gqt.changes._model import Change, Difference, Direction, Severity
from gqt.changes._sections import DocumentPlace, Key, Sections
from gqt.snapshot import Entry

_Costs = dict[tuple[Key, ...], float]
_ANY_POSITION = 2**63


def document_change(
    key: str,
    old: Entry,
    new: Entry,
    differences: Sequence[Difference],
    deltas: Sequence[Delta],
    sections: Sections,
) -> Change:
    ordered = tuple(sorted(differences, key=lambda one: one.rank))
    kinds = {one.kind for one in differences if one.field != "layout"} - {"search"}
    if not kinds:
        return Change(key, ordered, Direction.NEUTRAL, 1, old, new)
    before, after = (_outermost_costs(one["document"], sections) for one in (old, new))
    if not before or before.keys() != after.keys() or "failure" in kinds:
        return Change(key, ordered, Direction.UNKNOWN, 1, old, new)
    rose, fell = (any(a[k] > b[k] for k in a) for a, b in ((after, before), (before, after)))
    if rose:
        direction = Direction.UNKNOWN if fell else Direction.WORSE
    else:
        direction = Direction.BETTER if fell else Direction.NEUTRAL
    growth = max((after[k] / before[k] for k in before if before[k] > 0), default=1)
    if direction is Direction.WORSE and (rises := list(filter(_is_rise, deltas))):
        # A harm leads the headline. The shortest path is that of the outermost cost.
        cause = min(rises, key=lambda one: len(str(one.at))).difference()
        marked = (replace(one, severity=Severity.HARM) if one == cause else one for one in ordered)
        ordered = tuple(sorted(marked, key=lambda one: one.rank))
    return Change(key, ordered, direction, growth, old, new)


def _is_rise(delta: Delta) -> bool:
    old, new = delta.old, delta.new
    rose = isinstance(old, (int, float)) and isinstance(new, (int, float)) and new > old
    return rose and delta.kind == "cost"


def _outermost_costs(document: object, sections: Sections) -> _Costs:
    """The costs nearest the top, which include those below. Like ones are added up."""
    level = [(DocumentPlace.start(sections, document), [document])] if "cost" in sections else []
    while level:
        costs: _Costs = defaultdict(float)
        for place, values in level:
            if place.kind == "cost":
                _add_up(values, place, place.location()[-1:], costs)
        if costs:
            return costs
        level = [
            (place.down(key), alike)
            for place, values in level
            for key, alike in _members_by_key(values, place).items()
        ]
    return {}


def _members_by_key(values: list[object], place: DocumentPlace) -> dict[Key, list[object]]:
    """A document may have a million places. Those that no section tells apart are taken as one."""
    grouped: dict[Key, list[object]] = defaultdict(list)
    named = place.named_keys()
    for value in values:
        if isinstance(value, dict):
            for key, member in value.items():
                grouped[key].append(member)
        elif isinstance(value, list):
            for position, member in enumerate(value):
                grouped[position if position in named else _ANY_POSITION].append(member)
    return grouped


def _add_up(
    values: list[object], place: DocumentPlace, name: tuple[Key, ...], costs: _Costs
) -> None:
    if numbers := [n for n in values if isinstance(n, (int, float)) and not isinstance(n, bool)]:
        costs[tuple(key for key in name if isinstance(key, str))] += sum(numbers)
    for key, alike in _members_by_key(values, place).items():
        _add_up(alike, place, (*name, key), costs)
