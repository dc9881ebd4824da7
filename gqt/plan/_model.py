"""The one plan model, spelled as JSON. `plan.schema.json` describes its fields."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeVar, cast

from gqt.plan._shapes import IndexQuery, IndexStatus, Node, PlanDocument, Predicate

Joinable = TypeVar("Joinable", Predicate, IndexQuery)

# For each unit, a count of work that is too small to matter.
LITTLE_WORK = {"rows": 200, "steps": 1000}
SCANS = frozenset({"Scan", "TableScan"})
ACCESSES = ("sequential", "index_probe", "index_walk", "auto_index", "id_lookup", "runtime")
WHOLE_READS = frozenset({"sequential", "index_walk", "auto_index"})
JOIN_METHODS = {
    "HashJoin": "hash",
    "MergeJoin": "merge",
    "NestedLoopJoin": "nested_loop",
    "CrossJoin": "nested_loop",
    "ContainsJoin": "nested_loop",
}


class Fact(StrEnum):
    """Something that an engine's plans show. A claim that needs any other cannot be judged."""

    ACCESS = "access"
    """Whether each scan reads its table whole."""
    INDEXES = "indexes"
    """The engine has indexes, and a probe shows the columns by which it narrows."""
    INDEX_NAMES = "index_names"
    COVERING = "covering"
    COLUMNS = "columns"
    """A scan's `projection` is the columns that it reads."""
    FILTERS = "filters"
    """A scan's `filter` and a Filter's `conjuncts` are whole, with what they read."""
    JOINS = "joins"
    SORTS = "sorts"
    """Whatever sorts is a `Sort`, or a node with `"sorts": true`."""
    PASSES = "passes"
    GRAPH = "graph"
    """Expands, blocks, ranking, runtime filters and tie-breaks."""
    TYPES = "types"
    """Typed expressions, aggregates and result columns."""
    COVERAGE = "coverage"
    """The `index_facts` statistics rows."""
    MEMO = "memo"
    HYDRATION = "hydration"
    PIPELINES = "pipelines"
    PRUNING = "pruning"
    """Each scan of a partitioned table, or of files, has `pruning`."""
    DISTRIBUTION = "distribution"
    """Nodes say whether they `broadcast`, `shuffle`, or are an `unpartitioned` window."""


@dataclass(slots=True)
class PlannedSql:
    """The statement that a plan is for. What the plan does not show is read from it."""

    text: str
    dialect: str
    """As sqlglot names it."""
    placeholder: re.Pattern[str] | None = None
    params: object = None
    """The placeholders' values, by name or by position."""
    views: Mapping[str, str] = field(default_factory=dict)
    """Each `CREATE VIEW`, by the view's name in lower case."""


@dataclass(frozen=True, slots=True)
class Plan:
    """What an engine says about one statement. Only `document` reaches a snapshot."""

    document: dict[str, Any]
    """`physical_plan` and, where there are any, `logical_plan`, `passes`, `statistics`, `memo`."""
    shows: frozenset[Fact] = frozenset()
    native: str = ""
    """The engine's own text of the plan."""
    ran: Mapping[int, str] = field(default_factory=dict)
    """By node `id`, the side that ran of a node that can switch."""
    counters: Mapping[str, int] = field(default_factory=dict)
    """Any of `io bytes`, `io requests`, `planning io bytes`, `planning io requests` and
    `rows scanned`."""
    estimates: bool = False
    """Whether its estimates are repeatable, so that snapshots keep them unless told not to."""
    opaque: bool = False
    """Whether `document` is a planner's own JSON, and not in this model."""
    sql: PlannedSql | None = field(default=None, compare=False, repr=False)
    """Given where the plan shows no filters, or not how many rows a limit keeps."""

    @property
    def parts(self) -> PlanDocument:
        """`document`, with the types that it has unless the plan is `opaque`."""
        return cast(PlanDocument, self.document)

    @property
    def physical(self) -> Node:
        return self.parts["physical_plan"]

    @property
    def logical(self) -> Node:
        """The logical tree or, on an engine that has none, the physical one."""
        return self.parts.get("logical_plan") or self.physical

    def index_facts(self) -> dict[str, list[IndexStatus]]:
        """For each table read, what its `index_facts(<table>)` statistics row says."""
        return {
            row["statistic"].removeprefix("index_facts(")[:-1]: json.loads(row["value"])
            for row in self.parts.get("statistics", ())
            if row["statistic"].startswith("index_facts(")
        }


def walk(root: Node) -> Iterator[Node]:
    """Every node of a tree, each before its inputs."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        if inputs := node.get("inputs"):
            stack += inputs[::-1]


def scans(root: Node) -> list[Node]:
    return [node for node in walk(root) if node["node"] in SCANS]


def total_work(root: Node) -> int:
    return sum(node.get("work", 0) for node in walk(root))


def table_name(table: str) -> str:
    """A table as claims name it: a graph's `node:Person` is `Person`."""
    return table.removeprefix("node:").removeprefix("edge:")


def probe_leaves(scan: Node) -> list[IndexQuery]:
    """The searches in a scan's `index_query`, left to right."""
    leaves = []
    stack = [top] if (top := scan.get("index_query")) else []
    while stack:
        query = stack.pop()
        if query.get("kind") == "search":
            leaves.append(query)
        else:
            stack.extend(query[side] for side in ("input", "right", "left") if side in query)
    return leaves


def index_names(scan: Node | IndexQuery) -> list[str]:
    """The indexes that a scan uses. A lookup by id has one name, and a probe a list."""
    index = scan.get("index") or []
    return [index] if isinstance(index, str) else list(index)


def conjuncts(predicate: Predicate | None) -> list[Predicate]:
    """The parts of a predicate that `and` joins, left to right."""
    parts = []
    stack = [predicate] if predicate else []
    while stack:
        part = stack.pop()
        if part.get("kind") == "and":
            stack += [part["right"], part["left"]]
        else:
            parts.append(part)
    return parts


def joined(kind: str, parts: list[Joinable]) -> Joinable | None:
    """Predicates, or index searches, joined by `and` or by `or` and nested to the left."""
    whole: Joinable | None = None
    for part in parts:
        whole = part if whole is None else {"kind": kind, "left": whole, "right": part}
    return whole


def all_of(parts: list[Joinable]) -> Joinable | None:
    return joined("and", parts)
