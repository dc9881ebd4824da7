"""DuckDB's JSON, from EXPLAIN or from the profile of a run, as a plan in our model."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from gqt import Fact, Plan, PlanningError
from gqt.plan import Node, Predicate, as_node, scans
from gqt.sql import tokens
from gqt_engines.duckdb.catalog import Relation, Schema
from gqt_engines.duckdb.outside import FileNaming, outside_scan, reads_files
from gqt_engines.duckdb.scans import Info, listed, table_scan
from gqt_engines.sql import first_word, without_clock
from gqt_engines.sql.expressions import conjunction, predicates, sort_key, spell, table_aliases

SHOWS = frozenset(
    {
        Fact.ACCESS,
        Fact.INDEXES,
        Fact.INDEX_NAMES,
        Fact.COLUMNS,
        Fact.FILTERS,
        Fact.JOINS,
        Fact.SORTS,
        Fact.PRUNING,
    }
)

_PLANNED = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "INSERT", "UPDATE", "DELETE", "MERGE", "(")
_COMMON = {
    "ORDER_BY": "Sort",
    "TOP_N": "Sort",
    "LIMIT": "Page",
    "STREAMING_LIMIT": "Page",
    "HASH_GROUP_BY": "Aggregate",
    "PERFECT_HASH_GROUP_BY": "Aggregate",
    "UNGROUPED_AGGREGATE": "Aggregate",
    "PARTITIONED_AGGREGATE": "Aggregate",
    "CROSS_PRODUCT": "CrossJoin",
    "BLOCKWISE_NL_JOIN": "NestedLoopJoin",
    "PIECEWISE_MERGE_JOIN": "MergeJoin",
    "DELETE_OPERATOR": "Delete",
}
_SORTING = ("WINDOW", "IE_JOIN", "PIECEWISE_MERGE_JOIN", "ASOF_JOIN")
_PAIRING = ("NESTED_LOOP_JOIN", "BLOCKWISE_NL_JOIN")
_WRAPPERS = ("RESULT_COLLECTOR", "EXPLAIN_ANALYZE")
_IGNORE_ORDER = re.compile(r'"?(min|max|sum|avg|count|sum_no_overflow|count_star)"?\(')
_OUTSIDE_DATA = re.compile(r"READ_\w+|\w+_SCAN\w*")
_READS_NO_TABLE = re.compile(
    r"(COLUMN_DATA|CHUNK|DELIM|EXPRESSION|REC_REC_CTE)_SCAN|MERGE_ACTION_SOURCE"
    r"|REPEAT(_ROW)?|JSON_(EACH|TREE)|GLOB|PG_TIMEZONE_NAMES|ICU_CALENDAR_NAMES"
    r"|(DUCKDB|PRAGMA|TEST)_\w+|PARQUET_(SCHEMA|\w*METADATA)"
)
_POSITION = re.compile(r"'(?:[^']|'')*'|#(\d+)")
_DETAILS = {"Limit": "limit", "Offset": "offset"}


class _Operator(TypedDict, total=False):
    name: str
    operator_name: str
    extra_info: Info
    children: list["_Operator"]
    rows_scanned: int
    operator_rows_scanned: int
    intermediate_rows: int
    operator_cardinality: int


def has_plan(sql: str) -> bool:
    return first_word(sql) in _PLANNED


def read_plan(
    native: str, sql: str, params: object, schema: Schema, naming: FileNaming | None = None
) -> Plan:
    """`native` is EXPLAIN's list of operators, or else a profile, which shows index use too."""
    answer = json.loads(native)
    ran = isinstance(answer, dict)
    # Version 2 moved the tree from `children` to `operator`.
    roots = answer.get("operator") or answer.get("children") if ran else answer
    if not roots:
        raise PlanningError("DuckDB gave no plan for this statement")
    root = roots[0]
    while _kind(root) in _WRAPPERS:
        root = root["children"][0]
    hidden = schema.behind(sql)
    of_files = [one["extra_info"] for one in _operators(root) if reads_files(one["extra_info"])]
    names = dict(zip(map(id, of_files), naming(of_files), strict=True)) if naming else {}
    physical = _Reader(sql, hidden, schema.relations, ran, names).tree(root)
    document = without_clock({"physical_plan": physical}, "\n".join([sql, *hidden, str(params)]))
    counters = {"rows scanned": sum(map(_rows_scanned, _operators(root)))} if ran else {}
    return Plan(document, SHOWS, json.dumps(_outline(root), indent=2), counters=counters)


def _kind(native: _Operator) -> str:
    return (native.get("name") or native["operator_name"]).strip()


def _operators(native: _Operator) -> Iterator[_Operator]:
    yield native
    for child in native.get("children", ()):
        yield from _operators(child)


def _rows_scanned(native: _Operator) -> int:
    return native.get("rows_scanned", 0) + native.get("operator_rows_scanned", 0)


def _rows_given(native: _Operator) -> int:
    return native.get("intermediate_rows", 0) + native.get("operator_cardinality", 0)


def _rows_handled(native: _Operator) -> int:
    """The profile leaves out the pairs that a nested loop tests and discards."""
    pairs = math.prod(map(_rows_given, native["children"])) if _kind(native) in _PAIRING else 0
    return max(_rows_scanned(native), _rows_given(native), pairs)


def _outline(native: _Operator) -> _Operator:
    """The operators without the timings and sizes of one run."""
    children = [_outline(child) for child in native.get("children", ())]
    return {"name": _kind(native), "extra_info": native["extra_info"], "children": children}


class _Reader:
    def __init__(
        self,
        sql: str,
        hidden: Sequence[str],
        relations: Sequence[Relation],
        ran: bool,
        file_tables: Mapping[int, str | None],
    ) -> None:
        """`file_tables` names scans of files, by the `id` of their details."""
        self._file_tables = file_tables
        self._relations = relations
        self._ran = ran
        # Plans have no aliases, and a view or macro may read a table under another.
        self._aliases = {} if hidden else table_aliases(sql, "duckdb")
        self._orders = any(t[0].upper() == "ORDER" for s in [sql, *hidden] for t in tokens(s))

    def tree(self, native: _Operator) -> Node:
        kind, info = _kind(native), native["extra_info"]
        children = native.get("children", ())
        inputs = [self.tree(child) for child in children]
        outputs = _outputs(children[0]) if len(children) == 1 else []

        def named(key: str) -> list[str]:
            return [_by_name(text, outputs) for text in listed(info, key)]

        node: Node = {"node": _COMMON.get(kind, kind.title().replace("_", ""))}
        if not children and "Table" in info:
            table = self._table(info["Table"])
            node = table_scan(info, table, self._aliases.get(table.path[2].casefold()), self._ran)
        elif not children and _OUTSIDE_DATA.fullmatch(info.get("Function", "")):
            node = outside_scan(info, self._file_tables.get(id(info), info["Function"].lower()))
        elif kind == "FILTER":
            node["conjuncts"] = self._conjuncts(named("Expression"), inputs[0])
        elif "Join Type" in info:
            node["join_type"] = info["Join Type"].lower().replace("_", " ")
            tests = [*listed(info, "Conditions"), *listed(info, "Condition")]
            node["condition"] = conjunction(sorted(spell(test, "duckdb") for test in tests))
        elif children and (exprs := _computed(listed(info, "Projections"), outputs)):
            node["exprs"] = exprs
        elif kind == "PROJECTION":
            # One that only rearranges columns comes and goes between releases, and does no work.
            return inputs[0]
        if not children and _READS_NO_TABLE.fullmatch(info.get("Function", kind)):
            node["may_read"] = False
        if keys := named("Order By") or named("Groups"):
            node["keys"] = [sort_key(key, "duckdb") for key in keys]
        if aggregates := named("Aggregates"):
            node["exprs"] = [spell(text, "duckdb") for text in aggregates]
        if "Top" in info:
            node["fetch"] = int(info["Top"])
        # An aggregate's own ORDER BY is not printed, so any that could have one is suspect.
        if kind in _SORTING or (self._orders and not all(map(_IGNORE_ORDER.match, aggregates))):
            node["sorts"] = True
        node |= as_node({ours: info[key] for key, ours in _DETAILS.items() if key in info})
        # The names of those that the optimizer adds are numbered.
        if not info.get("CTE Name", "__").startswith("__"):
            node |= as_node({"cte": info["CTE Name"]})
        if "Estimated Cardinality" in info:
            node["estimate"] = {"rows": int(info["Estimated Cardinality"])}
        # Each version has other projections, and none adds or drops a row.
        if self._ran and kind != "PROJECTION":
            node["work"] = _rows_handled(native)
        return node | {"inputs": inputs} if inputs else node

    def _table(self, printed: str) -> Relation:
        """Version 1.4 prints a bare name, and later ones database, schema and name."""
        for spelled in (lambda table: ".".join(table.path), lambda table: table.path[2]):
            wanted = printed.replace('"', "")
            found = [t for t in self._relations if spelled(t).replace('"', "") == wanted]
            if len(found) == 1:
                return found[0]
        raise PlanningError(
            f"DuckDB's plan reads `{printed}`, which is no one table of its catalog"
        )

    def _conjuncts(self, texts: Sequence[str], below: Node) -> list[Predicate]:
        """Columns are printed bare: each belongs to the one scan below that reads such a column."""
        found = [predicate for text in texts for predicate in predicates(text, "duckdb")]
        for predicate in found:
            reads = predicate.pop("reads", None)
            positional = any(place[1] for place in _POSITION.finditer(predicate["text"]))
            if reads is None or positional:
                continue
            owners = [_owners(read["property"], below) for read in reads]
            if all(len(names) == 1 for names in owners):
                pairs = zip(reads, owners, strict=True)
                predicate["reads"] = [read | {"binding": name} for read, (name,) in pairs]
        return found


def _owners(column: str | None, below: Node) -> list[str | None]:
    reading = [s for s in scans(below) if (read := s.get("projection")) is None or column in read]
    return [scan.get("binding") or scan["table"] for scan in reading]


def _outputs(native: _Operator) -> list[str]:
    """What an operator gives, by position. Empty if that is not known."""
    kind, info, children = _kind(native), native["extra_info"], native.get("children", ())
    if kind != "PROJECTION" and children:
        return []
    below = _outputs(children[0]) if children else []
    return [_by_name(text, below) for text in listed(info, "Projections")]


def _by_name(text: str, outputs: Sequence[str]) -> str:
    """An expression with each `#2` replaced by what the operator below gives there."""

    def replacement(found: re.Match[str]) -> str:
        if found[1] is None or int(found[1]) >= len(outputs):
            return found[0]
        return outputs[int(found[1])]

    return _POSITION.sub(replacement, text)


def _computed(texts: Sequence[str], outputs: Sequence[str]) -> list[str]:
    worked_out = (text for text in texts if not re.fullmatch(r"#\d+|(?!\d)[\w .\"]+", text))
    return [spell(_by_name(text, outputs), "duckdb") for text in worked_out]
