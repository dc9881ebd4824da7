"""Joining the physical plan to the logical one, which alone has aliases and partition filters.

The physical planner keeps the shape of the joins, but may swap the sides of any. So the two trees
are walked together, and at each join the sides are paired by what they have in common.
"""

import re
from collections import Counter
from collections.abc import Iterator

from gqt.sql import tokens
from gqt_engines.datafusion.text import (
    Logical,
    Operator,
    cut,
    items,
    logical_nodes,
    plain_lists,
    untyped,
)

Traits = Counter[tuple[str, ...]]

_ALIASED = re.compile(r"SubqueryAlias: (.+)\n *TableScan: (.+)")
_QUALIFIER = re.compile(r"""('(?:[^']|'')*')|\b[^\W\d]\w*\.(?=\w)|@\d+|["()]""")


def bind_scans(root: Operator, logical: Logical, as_written: str) -> None:
    """Give each scan its binding and partition filters, where they can be told.

    `as_written` is the logical plan before it was optimised. Afterwards, the name of a subquery
    can sit right on a scan, just as a table's alias does.
    """
    aliases = {(table.split(".")[-1], alias) for alias, table in _ALIASED.findall(as_written)}
    subqueries: list[Logical] = []
    _prepare(logical, None, aliases, subqueries)
    _pair(root, logical, subqueries)

    every = [scan for tree in (logical, *subqueries) for scan in _logical_scans(tree)]
    for scan in _physical_scans(root):
        same = [other for other in every if other["Relation Name"] == scan.table]
        if scan.binding is None and len({other["binding"] for other in same}) == 1:
            scan.binding = same[0]["binding"]
        if scan.partition_filters is None and len({s.get("Full Filters") for s in same}) == 1:
            scan.partition_filters = _partition_filters(same[0])


def _prepare(
    node: Logical, alias: str | None, aliases: set[tuple[str, str]], subqueries: list[Logical]
) -> None:
    """Note each scan's binding, and take the subqueries within expressions out of the tree."""
    if node["Node Type"] == "TableScan":
        table = node["Relation Name"]
        node["binding"] = alias if (table, alias) in aliases else table
    inputs: list[Logical] = []
    nested: list[Logical] = []
    for child in node["Plans"]:
        in_expression = child["Node Type"] == "Subquery" and "Alias" not in child
        (nested if in_expression else inputs).append(child)
    node["Plans"] = inputs
    subqueries += nested
    for child in nested:
        _prepare(child, None, aliases, subqueries)
    for child in inputs:
        _prepare(child, node.get("Alias", alias) if len(inputs) == 1 else None, aliases, subqueries)


def _pair(physical: Operator, logical: Logical, subqueries: list[Logical]) -> None:
    while len(physical.inputs) == 1 or physical.name == "ScalarSubqueryExec":
        physical, *nested = physical.inputs
        for tree in nested:
            traits = _physical_traits(tree)
            if scored := [(_likeness(traits, _logical_traits(s)), s) for s in subqueries]:
                best = max(scored, key=lambda pair: pair[0])[1]
                # Of two that are alike, the next takes the other.
                subqueries.sort(key=lambda subquery: subquery is best)
                _pair(tree, best, subqueries)
    while len(logical["Plans"]) == 1:
        logical = logical["Plans"][0]

    if physical.table is not None and physical.table == logical.get("Relation Name"):
        physical.binding = logical["binding"]
        physical.partition_filters = _partition_filters(logical)
    elif len(physical.inputs) == len(logical["Plans"]):
        sides = logical["Plans"]
        if "Join" in physical.name:
            physical.swapped = _swapped(physical, logical)
            sides = sides[::-1] if physical.swapped else sides
        for child, side in zip(physical.inputs, sides, strict=True):
            _pair(child, side, subqueries)


def _swapped(physical: Operator, logical: Logical) -> bool:
    before, after = logical["Node Type"], physical.fields.get("join_type", "")
    if before.startswith(("Left", "Right")) and after.startswith(("Left", "Right")):
        return before.startswith("Left") != after.startswith("Left")
    ours = [_physical_traits(side) for side in physical.inputs]
    theirs = [_logical_traits(side) for side in logical["Plans"]]
    for pair in items(physical.fields.get("on", "[]")):
        for traits, key in zip(ours, items(pair), strict=False):
            traits.update(_traits("key", key))
    for pair in cut(logical.get("Join Keys", "")):
        for traits, key in zip(theirs, pair.split(" = "), strict=False):
            traits.update(_traits("key", untyped(key)))
    # Sides that are alike have the same statistics, and then the planner leaves them be.
    straight = sum(map(_likeness, ours, theirs))
    return sum(map(_likeness, ours, theirs[::-1])) > straight


def _likeness(one: Traits, other: Traits) -> int:
    return -((one - other).total() + (other - one).total())


def _physical_traits(node: Operator) -> Traits:
    traits: Traits = Counter()
    if node.table:
        traits[("table", node.table)] += 100
        traits += _traits("column", node.fields.get("projection", "")[1:-1])
        traits += _traits("filter", node.fields.get("predicate", ""))
    if node.name == "AggregateExec":
        traits += _traits("aggregate", node.fields.get("aggr", "")[1:-1])
    if fetch := re.search(r"\b(?:fetch|limit)\W+(\d+)", str(node.fields)):
        traits[("fetch", fetch[1])] += 1
    return sum(map(_physical_traits, node.inputs), traits)


def _logical_traits(node: Logical) -> Traits:
    traits: Traits = Counter()
    if "Relation Name" in node:
        traits[("table", node["Relation Name"])] += 100
        traits += _traits("column", ", ".join(node["Output"]))
        traits += _traits("filter", " AND ".join(cut(untyped(node.get("Partial Filters", "")))))
    traits += _traits("aggregate", untyped(node.get("Aggregates", "")))
    if "Fetch" in node:
        traits[("fetch", str(node["Fetch"]))] += 1
    return sum(map(_logical_traits, node["Plans"]), traits)


def _traits(kind: str, text: str) -> Traits:
    """The words of an expression, alone and in threes, without what the two plans spell apart."""
    bare = _QUALIFIER.sub(lambda found: found[1] or " ", text)
    words = [token[0] for token in tokens(bare)]
    runs = zip(words, words[1:], words[2:], strict=False)
    return Counter([*((kind, word) for word in words), *((kind, *run) for run in runs)])


def _partition_filters(scan: Logical) -> list[str]:
    """As the physical plan would print them, though a column's position is not known."""
    qualified = rf"""('(?:[^']|'')*')|(?:\w+\.)*{re.escape(scan["Relation Name"])}\.(\w+)"""
    text = plain_lists(untyped(scan.get("Full Filters", "")))
    return cut(re.sub(qualified, lambda found: found[1] or f'"{found[2]}"@0', text))


def _physical_scans(node: Operator) -> Iterator[Operator]:
    if node.table:
        yield node
    for child in node.inputs:
        yield from _physical_scans(child)


def _logical_scans(node: Logical) -> Iterator[Logical]:
    return (each for each in logical_nodes(node) if "Relation Name" in each)
