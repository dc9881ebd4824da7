"""The schema's rules, checked once, on what a draft would leave."""

import pyarrow as pa
import pyarrow.compute as pc

from gqt.errors import listing, shorten
from gqt_engines.graph.compute.arrays import Array, Table, among, flat
from gqt_engines.graph.language.expr import DST, ID, SRC
from gqt_engines.graph.language.schema import Entity, Rule
from gqt_engines.graph.language.types import FLOATS, Type
from gqt_engines.graph.storage.draft import Change, Draft, Violation


def commit_checked(draft: Draft, *, fixture: bool = False) -> None:
    """Commit all of the draft or, with a `Violation`, none of it.

    A fixture may bring a node in one commit and its edges in another, as every recipe does.
    """
    written = (
        {}
        if fixture
        else {c.entity.name: c.added for c in draft.changes.values() if not c.entity.ends}
    )
    for change in list(draft.changes.values()):
        entity = change.entity
        if len(change.added):
            for name, kind in entity.columns.items():
                _check_values(draft, change, name, kind)
            for rule in entity.rules_of("range", "check"):
                _check_rule(draft, change, rule)
            for rule in entity.rules_of("unique"):
                _check_unique(draft, change, rule)
            for column, end in zip((SRC, DST), entity.ends, strict=False):
                _check_end(draft, change, column, draft.store.schema.nodes[end])
        if not entity.ends and len(change.removed):
            _check_no_edge_dangles(draft, change)
    for edge in draft.store.schema.edges.values():
        if edge.cardinality != (0, None):
            _check_cardinality(
                draft, edge, written.get(edge.ends[0]) if edge.cardinality[0] else None
            )
    draft.commit()


def _refuse(
    draft: Draft, rows: Table, broken: Array, column: str, before: str, after: str, hint: str = ""
) -> None:
    """Raise at the first broken row, with its value between `before` and `after`."""
    offending = rows.filter(broken)
    if len(offending):
        value = shorten(str(offending[column][0].as_py()), 80)
        draft.refuse(offending, f"{before} '{value}' {after}", hint)


def _check_values(draft: Draft, change: Change, name: str, kind: Type) -> None:
    rows, subject = change.added, f"{change.entity.name}.{name}"
    column = rows[name]
    if kind.domain:
        outside = pc.and_(pc.is_valid(column), pc.invert(pc.is_in(column, pa.array(kind.domain))))
        expected = f"for {subject} (expected: {listing(kind.domain)})"
        _refuse(draft, rows, outside, name, "invalid enum value", expected)
    if kind.scalar and kind.base in FLOATS:
        # Lance and Arrow compare NaN differently, so pushing a filter down would change the rows.
        infinite = pc.invert(pc.is_finite(column))
        _refuse(draft, rows, infinite, name, "the value", f"for {subject} is not a finite number")
    if draft.store.legacy:
        cause = f"Lance's legacy format cannot store this value of {subject}"
        hint = "it keeps nulls only in Strings, and reads an empty String back as null"
        lost = pc.equal(column, "") if kind.is_a("String") else pc.is_null(column)
        draft.refuse(rows.filter(lost), cause, hint)


def _check_rule(draft: Draft, change: Change, rule: Rule) -> None:
    rows, (name,) = change.added, rule.columns
    subject = f"@{rule.kind} violation on {change.entity.name}.{name}: value"
    if rule.kind == "check":
        try:
            broken = pc.invert(pc.match_substring_regex(rows[name], rule.pattern))
        except pa.ArrowInvalid as error:
            raise Violation(f"the @check on {change.entity.name}.{name}: {error}") from None
        _refuse(draft, rows, broken, name, subject, f"does not match '{rule.pattern}'")
        return
    # Python compares any two numbers exactly, so find the extremes and let it judge them.
    extremes = pc.min_max(rows[name]).as_py()
    low, high = (_at_width(bound, rows[name]) for bound in rule.bounds)
    least, most = extremes["min"], extremes["max"]
    if least is not None and low is not None and least < low:
        broken = pc.equal(rows[name], pc.min(rows[name]))
        _refuse(draft, rows, broken, name, subject, f"is below the minimum {rule.bounds[0]}")
    if most is not None and high is not None and most > high:
        broken = pc.equal(rows[name], pc.max(rows[name]))
        _refuse(draft, rows, broken, name, subject, f"is above the maximum {rule.bounds[1]}")


def _at_width(bound: float | None, column: Array) -> float | None:
    """An F32 that was written as the bound itself must be within it."""
    if bound is None or column.type != pa.float32():
        return bound
    return float(pa.scalar(float(bound), pa.float32()).as_py())


def _check_unique(draft: Draft, change: Change, rule: Rule) -> None:
    names = list(dict.fromkeys(rule.columns))
    rows = draft.rows(change.entity, names).drop_null()
    groups = rows.group_by(names, use_threads=False).aggregate([(ID, "count"), (ID, "last")])
    shared = groups.filter(pc.greater(groups[f"{ID}_count"], 1))[f"{ID}_last"]
    shown = ", ".join(name.replace("__", "@") for name in names)
    subject = f"{change.entity.name}.{shown if len(names) == 1 else f'({shown})'}"
    broken = among(change.added[ID], shared)
    before = f"@unique violation on {subject}: value"
    _refuse(draft, change.added, broken, names[0], before, "is held by another row")


def _check_end(draft: Draft, change: Change, column: str, node: Entity) -> None:
    missing = pc.invert(among(change.added[column], draft.rows(node, [])[ID]))
    after = f"not found in {node.name} (edge {change.entity.name})"
    _refuse(draft, change.added, missing, column, column.removeprefix("__"), after)


def _check_cardinality(draft: Draft, edge: Entity, written: Table | None) -> None:
    """Of the source nodes that gain or lose an edge, and of those that are `written`."""
    sources = [] if written is None else [(written, ID)]
    ids = [flat(rows[column]) for rows, column in sources]
    if (change := draft.changes.get(edge.table)) and (len(change.added) or len(change.removed)):
        stored = draft.store.view.read(edge.table, [ID, SRC])
        losing = stored[SRC].filter(among(stored[ID], change.removed))
        ids = [flat(change.added[SRC]), flat(losing), *ids]
        sources.insert(0, (change.added, SRC))
    if not ids:
        return
    touched = pc.unique(pa.concat_arrays(ids))
    nodes = draft.rows(draft.store.schema.nodes[edge.ends[0]], [])[ID]
    touched = touched.filter(among(touched, nodes))
    counts = pc.value_counts(draft.rows(edge, [SRC])[SRC])
    found = pc.index_in(touched, counts.field("values"))
    degrees = counts.field("counts").take(found).fill_null(0)
    least, most = edge.cardinality
    broken = pc.less(degrees, least)
    if most is not None:
        broken = pc.or_(broken, pc.greater(degrees, most))
    if (first := pc.index(broken, True).as_py()) >= 0:
        bound = f"min {least}" if degrees[first].as_py() < least else f"max {most}"
        found_text = f"source '{touched[first]}' has {degrees[first]} edges ({bound})"
        cause = f"@card violation on edge {edge.name}: {found_text}"
        for rows, column in sources:
            draft.refuse(rows.filter(pc.equal(rows[column], touched[first])), cause)
        raise Violation(cause)


def _check_no_edge_dangles(draft: Draft, change: Change) -> None:
    gone = change.removed.filter(pc.invert(among(change.removed, change.added[ID])))
    for edge, column in draft.store.schema.edges_at(change.entity) if len(gone) else ():
        ends = draft.rows(edge, [column])[column]
        if len(left := ends.filter(among(ends, gone))):
            cause = f"'{left[0]}' not found in {change.entity.name}, but a {edge.name} edge has it"
            raise Violation(cause, hint=f"replace {edge.name} too, or delete that edge first")
