"""What a table's indexes are and how much they cover, at the version of its handle."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gqt import PlanningError
from gqt.engine import Index
from gqt_engines.lance.tables import Dataset, failing_as

SYSTEM_INDEXES = frozenset({"__lance_frag_reuse", "__lance_mem_wal"})

SCALAR_KINDS = {
    "BTree": "btree",
    "Bitmap": "bitmap",
    "LabelList": "label_list",
    "NGram": "ngram",
    "ZoneMap": "zonemap",
    "BloomFilter": "bloomfilter",
    "Inverted": "inverted",
    "RTree": "rtree",
    "Fm": "fm",
    "MinHashLsh": "minhashlsh",
}


@dataclass(frozen=True, slots=True)
class IndexFact:
    """One index on one column."""

    name: str
    column: str
    kind: str
    """`btree`, `bitmap`, `zonemap`, `inverted` and so on; `vector`; or `unknown`."""
    covered: int | None
    """How many of the table's fragments it covers. None is unknown: neither empty nor full."""
    total: int
    """How many fragments the table has."""
    usable: bool
    """Whether it is a BTREE that is known to cover some fragment, so that Lance can probe it."""

    @property
    def full(self) -> bool:
        return self.covered == self.total > 0


def index_facts(dataset: Dataset) -> list[IndexFact]:
    """The user indexes, by name and then column. A failure to list them is a `PlanningError`."""
    with failing_as(PlanningError, f"cannot list the indexes of `{Path(dataset.uri).stem}`"):
        live = set(dataset.fragment_ids())
        facts = [fact for index in user_indexes(dataset) for fact in _facts(index, live)]
    return sorted(facts, key=lambda fact: (fact.name, fact.column))


def user_indexes(dataset: Dataset) -> list[Any]:
    """Lance's descriptions of the table's indexes, without those that it keeps for itself."""
    return [index for index in dataset.describe_indices() if index.name not in SYSTEM_INDEXES]


def segment_fragments(segment: Any) -> set[int] | None:
    """The fragments that a segment was built on, or None if it does not say.

    Lance cannot be made to write such a segment, so tests of unknown coverage replace this.
    """
    return None if segment.fragment_ids is None else set(segment.fragment_ids)


def _facts(index: Any, live: set[int]) -> list[IndexFact]:
    segments = [segment_fragments(segment) for segment in index.segments]
    # A segment keeps the ids of fragments that have since been deleted.
    known = live & set().union(*filter(None, segments))
    covered = None if None in segments else len(known)
    kind = "vector" if index.index_type.startswith("IVF") else SCALAR_KINDS.get(index.index_type)
    usable = kind == "btree" and bool(known)
    return [
        IndexFact(index.name, column, kind or "unknown", covered, len(live), usable)
        for column in index.field_names
    ]


def is_full(facts: Iterable[IndexFact], column: str) -> bool:
    """Whether the column has an index, and each one is a usable BTREE over every fragment."""
    on_column = [fact for fact in facts if fact.column == column]
    return bool(on_column) and all(fact.usable and fact.full for fact in on_column)


def statistics_row(table: str, dataset: Dataset, facts: Sequence[IndexFact]) -> dict[str, str]:
    """The plan's `index_facts(<table>)` row. `table` is as its scans name it: `node:Person`."""
    return {
        "statistic": f"index_facts({table})",
        "value": json.dumps([_as_json(fact) for fact in facts], ensure_ascii=False),
        "origin": f"{Path(dataset.uri).name} at version {dataset.version}",
    }


def _as_json(fact: IndexFact) -> dict[str, object]:
    usable = {"usable": fact.usable} if fact.kind == "btree" else {}
    coverage = None if fact.covered is None else {"covered": fact.covered, "total": fact.total}
    named = {"name": fact.name, "column": fact.column, "kind": fact.kind}
    return {**named, **usable, "coverage": coverage}


def catalog_indexes(facts: Sequence[IndexFact], implied: Iterable[str] = ()) -> list[Index]:
    """The entries for `Table.indexes`. `implied` names the indexes that exist for a key."""
    for_keys = set(implied)
    return [
        Index(name, [fact.column for fact in facts if fact.name == name], name in for_keys)
        for name in dict.fromkeys(fact.name for fact in facts)
    ]
