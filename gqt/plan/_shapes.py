"""The parts of a plan. At run time each is a plain dict, and `plan.schema.json` describes it."""

from collections.abc import Mapping
from typing import TypedDict, cast


class ColumnRead(TypedDict):
    binding: str | None
    property: str | None


class Predicate(TypedDict, total=False):
    """One test, or with `kind` "and" the two on its `left` and `right`."""

    kind: str
    text: str
    reads: list[ColumnRead]
    left: "Predicate"
    right: "Predicate"


class IndexQuery(TypedDict, total=False):
    """A "search" of one index, an "and" or "or" of `left` and `right`, or a "not" of `input`."""

    kind: str
    index: str | None
    column: str
    search: str
    family: str
    left: "IndexQuery"
    right: "IndexQuery"
    input: "IndexQuery"


class Pruning(TypedDict, total=False):
    """How many of a table's partitions or files are read, and the columns that pick them."""

    read: int
    of: int
    by: list[str]
    while_running: list[str]
    """Those of `by` that skip more during the run. With any, `read` is only an upper bound."""


class ScanFields(TypedDict, total=False):
    table: str | None
    binding: str | None
    access: str
    index: str | list[str] | None
    index_query: IndexQuery | None
    residual: str | None
    covering: bool
    projection: list[str] | None
    filter: Predicate | None
    """A snapshot keeps only the texts of its conjuncts."""
    inherits: list[str]
    """The tables whose rows include this one's. A claim about one of them is about this scan."""
    key_columns: list[str]
    """In a lookup for a foreign key, the key's columns in this table."""
    references: str
    """The table that this key refers to."""
    narrow: bool
    """On a planning copy: statistics say that its probe finds few of the rows."""
    partition_filter: str
    pruning: Pruning
    known_columns: list[str]
    """Columns that exist, in files that no catalog describes."""
    converted: Mapping[str, str]
    """The indexed columns that a comparison converts unasked, each with a sentence that says so."""
    ranked: Mapping[str, object]
    runtime_filter: Mapping[str, object]


class EdgeSelection(TypedDict):
    kind: str
    members: list[Mapping[str, str]]


class Node(ScanFields, total=False):
    """An operator, or some of its fields. An engine adds fields of its own with `as_node`."""

    node: str
    id: int
    inputs: list["Node"]
    may_read: bool
    """Whether it may read tables that no scan below it shows. See `unknown_reads`."""
    advice: str
    """Where it may, why the plan says no more, and what to do about that."""
    estimate: Mapping[str, object]
    work: int
    """Its own share of the statement's work. It is shown, and never compared."""
    properties: Mapping[str, object]
    conjuncts: list[Predicate]
    filters: list[str]
    hashed: bool
    """Whether a SubPlan runs once, to fill a hash table, and not for each row."""
    join_type: str
    broadcast: bool
    shuffle: bool
    unpartitioned: bool
    condition: str
    mode: str
    keys: list[str]
    sorts: bool
    fetch: int | None
    exprs: list[str]
    columns: list[str]
    aggregate: Mapping[str, object] | None
    edges: EdgeSelection
    src: str
    dst: str


def as_node(fields: Mapping[str, object]) -> Node:
    """For fields that `Node` does not list. Snapshots keep them like any other."""
    return cast(Node, fields)


class IndexStatus(TypedDict):
    """An element of an `index_facts` statistics row."""

    name: str
    column: str
    coverage: Mapping[str, int] | None


class MemoCandidate(TypedDict):
    name: str
    origin: str
    reads: list[int]
    cost: float | None
    chosen: bool


class MemoGroup(TypedDict):
    group: int
    expression: str
    candidates: list[MemoCandidate]


class Memo(TypedDict, total=False):
    groups: int
    candidates: int
    plans: int
    complete: bool
    listing: list[MemoGroup]


class PlanDocument(TypedDict, total=False):
    physical_plan: Node
    logical_plan: Node
    passes: list[str]
    statistics: list[Mapping[str, str]]
    memo: Memo


class ShortPlan(TypedDict, total=False):
    """What a snapshot keeps of a plan."""

    physical_plan: Node
    passes: list[str]
    index_facts: dict[str, list[IndexStatus]]
    memo: Memo
