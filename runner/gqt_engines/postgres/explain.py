"""EXPLAIN's JSON as a plan in our model."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from itertools import pairwise
from typing import Any

from gqt import Fact, Plan
from gqt.plan import Node, PlannedSql, all_of, as_node, probe_leaves
from gqt.sql import tokens
from gqt_engines.postgres import access
from gqt_engines.postgres.access import Native
from gqt_engines.postgres.catalog import Relation
from gqt_engines.postgres.cursors import Declared, json_answer, values_of
from gqt_engines.postgres.foreign_keys import KeysByTable, foreign_key_lookups
from gqt_engines.postgres.placeholders import PLACEHOLDER
from gqt_engines.postgres.pruning import PartitionScan, mark_pruning
from gqt_engines.postgres.wording import DIALECT, Wording
from gqt_engines.postgres.work import rows_handled
from gqt_engines.sql import first_word, with_lookups
from gqt_engines.sql.expressions import conjunction

# Not COLUMNS: a scan's `Output` may list every column of the table when two are needed.
SHOWS = frozenset(
    {
        Fact.ACCESS,
        Fact.INDEXES,
        Fact.INDEX_NAMES,
        Fact.COVERING,
        Fact.FILTERS,
        Fact.JOINS,
        Fact.SORTS,
        Fact.PRUNING,
    }
)
EXPLAIN = "EXPLAIN (FORMAT JSON, VERBOSE) "
ANALYSE = "EXPLAIN (ANALYZE, TIMING OFF, SUMMARY OFF, FORMAT JSON, VERBOSE) "

_PLANNED = ("SELECT", "WITH", "VALUES", "TABLE", "INSERT", "UPDATE", "DELETE", "MERGE", "(")
_COMMON = {
    "Nested Loop": "NestedLoopJoin",
    "Limit": "Page",
    "Append": "Union",
    "Incremental Sort": "Sort",
    "Group": "Aggregate",
}
_UNINDEXED = {
    "Seq Scan": "sequential",
    "Sample Scan": "sequential",
    "Tid Range Scan": "sequential",
    "Tid Scan": "id_lookup",
}
_DETAILS = {
    "Strategy": "strategy",
    "Command": "command",
    "CTE Name": "cte",
    "Function Name": "function",
    "Conflict Resolution": "on_conflict",
    "Sampling Method": "sampling",
}
_CONDITIONS = ("One-Time Filter", "Conflict Filter")
_RUNS_QUERIES = re.compile(r"ts_stat|ts_rewrite|\w+_to_xml")
_ONLY_COMPUTES = re.compile(
    r"\W|unnest|generate_(series|subscripts)|jsonb?_(array|each|object|path|populate|to)\w*"
    r"|regexp_(matches|split_to_table)|string_to_table"
)
_HANDED_ON = re.compile(r'NULL::[\w (),]+|(?:(?:\w+|"[^"]*")\.)?(?:[^\W\d]\w*|"[^"]*"|\*)')


def has_plan(sql: str) -> bool:
    return first_word(sql) in _PLANNED


def explain(
    cursor: Any,
    sql: str,
    params: object,
    relations: Callable[[Collection[str]], Sequence[Relation]],
    execute: str = "",
    verb: str = EXPLAIN,
    keys: KeysByTable | None = None,
    with_native: bool = True,
) -> Plan:
    """One statement's plan. Only `ANALYSE` runs it. `relations` looks tables up by bare name.

    `execute` is an EXECUTE of the statement as it was prepared, to be explained in its place.
    A caller that knows when its schema changes can keep `keys` until then.
    """
    declaration = params.declaration if isinstance(params, Declared) else ""
    answer = json_answer(cursor, verb + (execute or declaration + sql), None if execute else params)
    # Rules can turn one statement into several, or into none.
    roots = [entry["Plan"] for entry in answer if isinstance(entry, dict)]
    nodes = list(native_nodes(roots))
    targets = [(node, target) for node in nodes for target in _targets(node)]
    named = [*nodes, *(target for _, target in targets)]
    names = {node["Relation Name"] for node in named if "Relation Name" in node}
    reader = _Reader(sql, relations(names), generic=bool(execute))
    trees = [reader.tree(root) for root in roots]
    mark_pruning(cursor, reader.partitions)
    several: Node = {"node": "Statements", "may_read": False, "inputs": trees}
    physical = trees[0] if len(trees) == 1 else several
    modified = [(node, table) for node, target in targets if (table := reader.table(target))]
    lookups = foreign_key_lookups(cursor, sql, modified, {} if keys is None else keys)
    physical = with_lookups(physical, lookups)
    planned = PlannedSql(sql, DIALECT, PLACEHOLDER, copy(values_of(params)))
    native = json.dumps(answer, indent=2) if with_native else ""
    return Plan({"physical_plan": physical}, SHOWS, native, sql=planned)


def native_nodes(roots: Sequence[Native]) -> Iterator[Native]:
    for root in roots:
        yield root
        yield from native_nodes(root.get("Plans", ()))


def _targets(native: Native) -> Sequence[Native]:
    """What a node writes: its own table, or else that table's partitions or children."""
    return native.get("Target Tables", [native]) if native["Node Type"] == "ModifyTable" else ()


class _Reader:
    def __init__(self, sql: str, relations: Sequence[Relation], *, generic: bool) -> None:
        self._relations = relations
        self._wording = Wording(sql, relations, generic=generic)
        self.partitions: list[PartitionScan] = []

    def tree(self, native: Native) -> Node:
        kind = native["Node Type"]
        is_scan = kind == "Foreign Scan" or ("Relation Name" in native and kind != "ModifyTable")
        node = self._scan(native) if is_scan else self._operator(native)
        if "partition" in node and (table := self.table(native)):
            appended = native.get("Parent Relationship") == "Member"
            self.partitions.append(PartitionScan(node, table.oid, appended))
        below = [] if kind == "Bitmap Heap Scan" else native.get("Plans", ())
        if inputs := [self.tree(child) for child in below if "Subplan Name" not in child]:
            node["inputs"] = inputs
        node |= as_node({ours: native[key] for key, ours in _DETAILS.items() if key in native})
        if native.get("Parallel Aware"):
            node |= as_node({"parallel": True})
        if computed := self._computed(native):
            node["exprs"] = computed
        node["estimate"] = {"rows": native["Plan Rows"], "cost": native["Total Cost"]}
        if "Actual Loops" in native:
            node["work"] = rows_handled(native)
        if "Filter" in native and not is_scan:
            conjuncts = self._wording.predicates(native["Filter"])
            node = {"node": "Filter", "conjuncts": conjuncts, "inputs": [node]}
        # Kept apart, so that a subquery is not taken for one more side of a join.
        if subplans := [self._subplan(child, native) for child in _subplans(native)]:
            node = {"node": "WithSubplans", "inputs": [node, *subplans]}
        return node

    def _subplan(self, native: Native, parent: Native) -> Node:
        name = native["Subplan Name"]
        if name.startswith("CTE "):
            return as_node(
                {"node": "CTE", "cte": name.removeprefix("CTE "), "inputs": [self.tree(native)]}
            )
        node: Node = {"node": native["Parent Relationship"], "inputs": [self.tree(native)]}
        # Only the expression that uses it says that it runs once, to fill a hash table.
        hashed = re.search(rf"hashed {re.escape(name)}\)", str(parent))
        return node | {"hashed": True} if hashed else node

    def _operator(self, native: Native) -> Node:
        kind, wording = native["Node Type"], self._wording
        node: Node = {"node": _COMMON.get(kind, kind.replace(" ", ""))}
        if kind == "ModifyTable":
            table = self.table(native)
            target = table.root if table else native["Relation Name"]
            node = as_node({"node": native["Operation"], "target": target})
        if kind in ("Function Scan", "Table Function Scan"):
            node["may_read"] = kind == "Function Scan" and _calls_a_reader(native)
        if kind == "Function Scan" and native.get("Schema", "pg_catalog") != "pg_catalog":
            # The project's own function may read any table in any way.
            binding = wording.binding(native["Alias"])
            node = {"node": "Scan", "table": native["Function Name"], "binding": binding}
            node["may_read"] = True
        if sets := native.get("Grouping Sets"):
            groups = (keys for one in sets for keys in one.get("Hash Keys") or one["Group Keys"])
            node |= as_node(
                {"grouping_sets": [f"({', '.join(map(wording.spell, k))})" for k in groups]}
            )
        if "Join Type" in native:
            node["join_type"] = native["Join Type"].lower()
            tests = [native.get(key) for key in ("Hash Cond", "Merge Cond", "Join Filter")]
            if parts := [part["text"] for test in tests for part in wording.predicates(test)]:
                node["condition"] = conjunction(parts)
        if keys := native.get("Sort Key") or native.get("Group Key"):
            node["keys"] = [wording.sort_key(key) for key in keys]
        if "Presorted Key" in native:
            node |= as_node(
                {"presorted": [wording.sort_key(key) for key in native["Presorted Key"]]}
            )
        if native.get("Partial Mode", "Simple") != "Simple":
            node["mode"] = native["Partial Mode"]
        if kind == "Aggregate" and _sorts_within(native):
            node["sorts"] = True
        for key in _CONDITIONS:
            if key in native:
                node["condition"] = wording.spell(native[key])
        return node

    def table(self, native: Native) -> Relation | None:
        """None for a view that a trigger writes, or a sequence."""
        named = [r for r in self._relations if r.relname == native["Relation Name"]]
        # EXPLAIN says pg_temp for pg_temp_3.
        schema = re.compile(re.escape(native["Schema"]).replace("pg_temp", r"pg_temp_\d+"))
        return next((relation for relation in named if schema.fullmatch(relation.schema)), None)

    def _scan(self, native: Native) -> Node:
        if "Relation Name" not in native:
            return as_node({"node": "Scan", "remote": native.get("Remote SQL")})
        table, binding = self.table(native), self._wording.binding(native["Alias"])
        if table is None:
            return {"node": "Scan", "table": native["Relation Name"], "binding": binding}
        scan: Node = {"node": "Scan", "table": table.root, "binding": binding}
        if table.name != table.root:
            scan |= as_node({"partition": table.name})
        if table.inherits:
            scan["inherits"] = list(table.inherits)
        kind = native["Node Type"]
        indexes = [access.definition(part, table) for part in access.index_nodes(native)]
        if kind in _UNINDEXED:
            scan |= {"access": _UNINDEXED[kind], "index": None, "index_query": None}
        elif indexes and all(indexes):
            query = access.index_query(native, table, self._wording, binding)
            scan["access"] = "index_probe" if query else "index_walk"
            scan["index"] = list(dict.fromkeys(index.name for index in indexes if index))
            scan["index_query"] = query
        else:
            # A foreign or custom scan: how it reads, and all that it tests, is its own affair.
            return scan | as_node({"method": kind, "remote": native.get("Remote SQL")})
        scan["covering"] = kind == "Index Only Scan"
        if kind == "Bitmap Heap Scan":
            scan |= as_node({"bitmap": True})
        if native.get("Scan Direction") == "Backward":
            scan |= as_node({"backward": True})
        if "Order By" in native:
            scan |= as_node({"order": self._wording.spell(native["Order By"])})
        # A partial index tests its own predicate, which only a bitmap scan repeats.
        implied = indexes[0].predicate if "Index Name" in native and indexes[0] else None
        return scan | self._tests(native, scan, implied)

    def _tests(self, native: Native, scan: Node, implied: str | None) -> Node:
        texts = [native.get(key) for key in ("Index Cond", "Recheck Cond", "TID Cond", "Filter")]
        tests = [
            predicate
            for text in [implied, *texts]
            for predicate in self._wording.predicates(text, scan["binding"])
        ]
        found: Node = {"filter": all_of(tests)}
        if probe_leaves(scan):
            rest = [part["text"] for part in self._wording.predicates(native.get("Filter"))]
            found["residual"] = conjunction(rest) or None
        return found

    def _computed(self, native: Native) -> list[str]:
        """What a node works out itself, as against the columns and results that it hands on."""
        outputs = [text for text in native.get("Output", ()) if not _HANDED_ON.fullmatch(text)]
        if not outputs:
            return []
        handed = {
            self._wording.spell(text)
            for child in native.get("Plans", ())
            for text in child.get("Output", ())
        }
        return [text for text in map(self._wording.spell, outputs) if text not in handed]


def _calls_a_reader(native: Native) -> bool:
    """Whether a function in FROM may run queries. Of several in one scan, no schema is given."""
    if native.get("Schema") == "pg_catalog":
        return bool(_RUNS_QUERIES.match(native["Function Name"]))
    depth = 0
    for word, after in pairwise(token[0] for token in tokens(native.get("Function Call", ""))):
        depth += (word == "(") - (word == ")")
        if not depth and after == "(" and not _ONLY_COMPUTES.fullmatch(word):
            return True
    return False


def _subplans(native: Native) -> Iterator[Native]:
    for child in native.get("Plans", ()):
        if "Subplan Name" in child:
            yield child
        elif native["Node Type"].startswith("Bitmap"):
            yield from _subplans(child)


def _sorts_within(native: Native) -> bool:
    """An aggregate sorts by itself for DISTINCT, ORDER BY and some grouping sets."""
    text = " ".join([*native.get("Output", ()), native.get("Filter", "")])
    words = " ".join(token[0] for token in tokens(text) if token.lastgroup != "string")
    sets = native.get("Grouping Sets", ())
    return "( DISTINCT " in words or " ORDER BY " in words or any("Sort Key" in s for s in sets)
