"""EXPLAIN QUERY PLAN as a tree in the plan model."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gqt import Fact, GqtError, Plan
from gqt.plan import WHOLE_READS, Node, as_node, scans
from gqt_engines.sql import Write, lookups, with_lookups
from gqt_engines.sqlite.aliases import Target, candidates, with_unique_aliases, words
from gqt_engines.sqlite.bytecode import is_foreign_key_action, programs, reads
from gqt_engines.sqlite.foreign_keys import ForeignKeys
from gqt_engines.sqlite.scans import Loop, access_fields, either, in_operator_scan, parse_loop
from gqt_engines.sqlite.schema import Schema, spaced

SHOWS = frozenset(
    {Fact.ACCESS, Fact.INDEXES, Fact.INDEX_NAMES, Fact.COVERING, Fact.JOINS, Fact.SORTS}
)
_DEFINES = ("MATERIALIZE ", "CO-ROUTINE ")
_BLOOM_FILTER = "BLOOM FILTER ON "
# Steps whose reads, if they have any, are all on lines of their own.
_STRUCTURE = re.compile(
    r"(?:CORRELATED |REUSE )?(?:SCALAR |LIST |LEFT-MOST )?SUBQUERY|MATERIALIZE|CO-ROUTINE"
    r"|(?:UNION|EXCEPT|INTERSECT)\b.*|LEFT|RIGHT|SETUP|RECURSIVE STEP|CREATE BLOOM FILTER"
)
_TEMP_TREE = "USE TEMP B-TREE FOR "
_CONSTANT = re.compile(r"SCAN (?:\d+ )?CONSTANT ROWS?|SCAN \d+-ROW VALUES CLAUSE")

_WRITES = frozenset({"insert", "update", "delete", "replace"})

Explain = Callable[[str, str], list[Any]]
"""The rows of `EXPLAIN` or `EXPLAIN QUERY PLAN` for a text, or none if SQLite refuses it."""


@dataclass(slots=True)
class _PlanLine:
    detail: str
    loop: Loop | None = None
    target: Target | None = None
    below: list["_PlanLine"] = field(default_factory=list)


def read_plan(
    sql: str, rows: list[Any], schema: Schema, explain: Explain, keys: ForeignKeys
) -> Plan:
    """`rows` are those of EXPLAIN QUERY PLAN. Their ids and costs vary, and are not kept."""
    root, lines = _PlanLine(""), []
    by_id = {0: root}
    for number, parent, _, detail in rows:
        loop = None if _CONSTANT.fullmatch(detail) else parse_loop(detail, schema)
        lines.append(_PlanLine(detail, loop))
        by_id.get(parent, root).below.append(lines[-1])
        by_id[number] = lines[-1]
    text = words(sql)
    if not _resolve(lines, lines, candidates(text, schema, _derived(lines)), schema):
        _resolve_by_twin(sql, lines, schema, explain)

    only_reads = _only_reads(text)
    writes = [] if only_reads else keys.writes(text)
    for_keys = lookups(writes, keys.referring_to) if writes else []
    checked = {scan["table"] for scan in for_keys}

    def in_bytecode() -> list[list[Node]]:
        found = []
        for number, program in enumerate(programs(explain("EXPLAIN", sql))):
            told = checked if number and is_foreign_key_action(program) else ()
            found.append([scan for scan in reads(program, schema) if scan["table"] not in told])
        return found or [[]]

    try:
        own = _without_key_checks(root.below, writes, keys, text) if writes else root.below
        tree = _TreeBuilder(schema, lambda: in_bytecode()[0], text).select(own, _order_keys(text))
        native = "\n".join(_native(root.below))
    except RecursionError:
        raise GqtError("the plan is nested too deeply") from None
    if not only_reads:
        listed = {line.target.table for line in lines if line.target}
        tree = _with_unlisted_reads(tree, listed, *in_bytecode())
    physical = with_lookups(tree or {"node": "Statement", "may_read": False}, for_keys)
    return Plan({"physical_plan": physical}, SHOWS, native)


def _without_key_checks(
    lines: list[_PlanLine], writes: list[Write], keys: ForeignKeys, text: list[str]
) -> list[_PlanLine]:
    """The lookups in the tables that refer to this one come last, and look like a join's loops."""
    checks = Counter[str]()
    for write in writes:
        for key in keys.referring_to(write.table):
            if key.is_checked_by(write):
                # An update looks for the old key and for the new one.
                checks[key.table] += 1 if write.columns is None else 2
    # An insert has more, for each unique index. They can be told apart if it reads nothing itself.
    only_values = "values" in map(str.lower, text) and {"select", "from"}.isdisjoint(
        map(str.lower, text)
    )
    kept = []
    for line in reversed(lines):
        name = line.loop.name if line.loop else ""
        if name in checks and (checks[name] > 0 or only_values):
            checks[name] -= 1
        else:
            kept.append(line)
    return kept[::-1]


def _only_reads(text: list[str]) -> bool:
    first = text[0].lower() if text else ""
    return first == "select" or (first == "with" and _WRITES.isdisjoint(map(str.lower, text)))


def _with_unlisted_reads(
    tree: Node | None, listed: set[str | None], own: list[Node], *triggers: list[Node]
) -> Node | None:
    listed = listed | {scan["table"] for scan in (scans(tree) if tree else ())}
    unlisted = [s for s in own if s["table"] not in listed and s["access"] in WHOLE_READS]
    unlisted += [{"node": "Trigger", "inputs": found} for found in triggers if found]
    if not unlisted:
        return tree
    return {"node": "Statement", "inputs": [*([tree] if tree else []), *unlisted]}


def _derived(lines: list[_PlanLine]) -> set[str]:
    return {
        line.detail.partition(" ")[2].lower() for line in lines if line.detail.startswith(_DEFINES)
    }


def _resolve(
    lines: list[_PlanLine], named: list[_PlanLine], known: dict[str, set[Target]], schema: Schema
) -> bool:
    """Give each loop its target, by the name in the same line of `named`. True if all have one."""
    for line, other in zip(lines, named, strict=True):
        if not (line.loop and other.loop) or line.target:
            continue
        name = other.loop.name.lower()
        targets = known.get(name) or known.get(name.partition(".")[2], set())
        if line.loop.index in schema.indexes:
            table = schema.indexes[line.loop.index][0]
            targets = {one for one in targets if one.table == table} or {
                Target(table, line.loop.name)
            }
        if len(targets) == 1:
            (line.target,) = targets
        elif len({(target.table, target.derived) for target in targets}) == 1:
            line.target = min(targets, key=lambda target: target.binding)
        elif not targets and (line.loop.virtual or name.startswith("(")):
            line.target = Target(None, line.loop.name, name)
        elif not targets and name in schema.folded:
            # A foreign key's check reads a table that the statement does not name.
            line.target = Target(schema.folded[name], schema.folded[name])
    return all(line.target for line in lines if line.loop)


def _resolve_by_twin(sql: str, lines: list[_PlanLine], schema: Schema, explain: Explain) -> None:
    if twin := with_unique_aliases(sql, schema):
        named = [
            _PlanLine(row[3], parse_loop(row[3], schema))
            for row in explain("EXPLAIN QUERY PLAN", twin[0])
        ]
        if len(named) == len(lines):
            known = candidates(words(twin[0]), schema, _derived(named)) | twin[1]
            _resolve(lines, named, known, schema)


class _TreeBuilder:
    def __init__(self, schema: Schema, looped: Callable[[], list[Node]], text: list[str]) -> None:
        self._schema, self._looped, self._text = schema, looped, text

    @property
    def _reading_functions(self) -> bool:
        """Whether a virtual table may be other than those that only compute. Only aliases show."""
        texts = [self._text]
        for text in texts:
            views = (self._schema.views.get(word.lower()) for word in text)
            texts += [body for view in views if view and (body := words(view)) not in texts]
        names = {word.lower() for text in texts for word in text}
        return not names.isdisjoint(self._schema.reading_modules)

    def select(self, lines: list[_PlanLine], order: list[str] | None = None) -> Node | None:
        """Sibling lines: nested loops, outermost first, among subqueries and then sorts."""
        tree: Node | None = None
        defined: dict[str, Node] = {}
        aside, sorts = [], []
        for position, line in enumerate(lines):
            if line.detail.startswith(_TEMP_TREE):
                sorts.append(line.detail.removeprefix(_TEMP_TREE))
            elif line.detail.startswith(_DEFINES):
                kind, _, name = line.detail.partition(" ")
                aside += [defined.pop(name.lower())] if name.lower() in defined else []
                defined[name.lower()] = self._other(kind, line.below) | as_node({"name": name})
            elif line.loop or (line.detail == "MULTI-INDEX OR" and line.below):
                read = self._read(line, defined, aside)
                tree = _join(tree, read, line.loop) if tree else read
            elif line.detail.startswith(_BLOOM_FILTER):
                aside += _bloom_filter(line, lines[position:])
            else:
                aside.append(self._line(line))
        parts = [*([tree] if tree else []), *defined.values(), *aside]
        tree = {"node": "Select", "inputs": parts} if len(parts) > 1 else next(iter(parts), None)
        for purpose in sorts:
            keys = {"keys": order} if order and purpose.endswith("ORDER BY") else {}
            why = {} if keys and purpose == "ORDER BY" else {"for": purpose}
            tree = as_node({"node": "Sort", **keys, **why, "inputs": [tree] if tree else []})
            tree["may_read"] = False
        return tree

    def _read(self, line: _PlanLine, defined: dict[str, Node], aside: list[Node]) -> Node:
        if line.loop is None:
            parts = [part for branch in line.below for part in branch.below or [branch]]
            loops = [part for part in parts if part.loop or part.detail == line.detail]
            aside += [self._line(part) for part in parts if part not in loops]
            return either(
                [self._read(part, defined, aside) for part in loops]
                or [{"node": "Scan", "table": None, "binding": None}]
            )
        aside += map(self._line, line.below)
        target = line.target
        fields = access_fields(line.loop, target.table if target else None, self._schema)
        if target is None:
            return {"node": "Scan", "table": None, "binding": line.loop.name, **fields}
        if target.table:
            return {"node": "Scan", "table": target.table, "binding": target.binding, **fields}
        inputs = [defined.pop(target.derived)] if target.derived in defined else []
        kind = "FunctionScan" if line.loop.virtual else "SubqueryScan"
        unknown = bool(line.loop.virtual) and self._reading_functions
        return {
            "node": kind,
            "binding": target.binding,
            **fields,
            "may_read": unknown,
            "inputs": inputs,
        }

    def _line(self, line: _PlanLine) -> Node:
        if scan := in_operator_scan(line.detail, self._schema, self._looped):
            return scan
        # How many rows there are may be the length of a list of bound values.
        if _CONSTANT.fullmatch(line.detail):
            return self._other("SCAN CONSTANT ROW", line.below)
        # Subqueries are numbered, and one more would renumber the rest.
        return self._other(re.sub(r"(?<=SUBQUERY) \d+$", "", line.detail), line.below)

    def _other(self, name: str, below: list[_PlanLine]) -> Node:
        node: Node = {"node": name, "sorts": True} if "TEMP B-TREE" in name else {"node": name}
        if inner := self.select(below):
            node["inputs"] = inner["inputs"] if inner["node"] == "Select" else [inner]
        elif _STRUCTURE.fullmatch(name):
            node["may_read"] = False
        return node


def _bloom_filter(line: _PlanLine, later: list[_PlanLine]) -> Iterator[Node]:
    """It is filled from every row of the table, however few a later loop then probes for."""
    on = line.detail.removeprefix(_BLOOM_FILTER)
    # Flattened subqueries can bring two loops of one name together.
    loops = [one for one in later if one.loop and on.startswith(f"{one.loop.name} (")]
    targets = {one.target for one in loops if one.loop and "AUTOMATIC" not in one.loop.using}
    # Newer versions print one with every automatic index, of which it is a part.
    if loops and not targets:
        return
    node = as_node({"node": "BloomFilter", "on": on})
    if targets and all(target and not target.table for target in targets):
        node["may_read"] = False
    else:
        only = targets.pop() if len(targets) == 1 else None
        scan = {"node": "Scan", "table": only and only.table, "binding": only and only.binding}
        node["inputs"] = [as_node({**scan, "access": "sequential", "for": "bloom filter"})]
    yield node


def _join(outer: Node, inner: Node, loop: Loop | None) -> Node:
    kind: Node = {"join_type": loop.join_type} if loop and loop.join_type else {}
    return {"node": "NestedLoopJoin", **kind, "inputs": [outer, inner]}


def _order_keys(text: list[str]) -> list[str]:
    """The keys of the outermost ORDER BY, of which the plan says nothing."""
    keys: list[list[str]] = []
    start = [*map(str.lower, text), "order"].index("order")
    depth, previous = text[:start].count("(") - text[:start].count(")"), ""
    for word in text[start:]:
        lower = word.lower()
        if depth == 0 and keys and lower in ("limit", ";"):
            break
        if depth == 0 and ((previous, lower) == ("order", "by") or (keys and word == ",")):
            keys.append([])
        elif keys:
            keys[-1].append(word if word.startswith("'") else lower)
        depth, previous = depth + (word == "(") - (word == ")"), lower
    return [spaced(key) for key in keys]


def _native(lines: list[_PlanLine], indent: str = "") -> Iterator[str]:
    for line in lines:
        yield indent + line.detail
        yield from _native(line.below, indent + "  ")
