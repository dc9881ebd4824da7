"""One table of a plan, as a scan: which table it is, and how it is read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gqt.plan import IndexQuery, Node, Pruning, all_of, as_node, joined
from gqt_engines.mysql.rewritten import Mention
from gqt_engines.mysql.schema import Relation, Schema

Native = Mapping[str, Any]
"""An object of EXPLAIN's JSON."""

_PROBES = (
    *("const", "eq_ref", "ref", "ref_or_null", "range", "fulltext"),
    *("unique_subquery", "index_subquery"),
)


def pair_with_mentions(
    tables: Sequence[tuple[Native, int | None]], mentions: Sequence[Mention], schema: Schema
) -> dict[int, Mention]:
    """By the id of each table of the plan, given with its select's number, its mention.

    One alias may stand for several tables, as Django's `U0` does. A table is left out if it could
    be either of two, and it matters which.
    """
    paired: dict[int, Mention] = {}

    def candidates(native: Native, select: int | None) -> list[Mention]:
        named = [one for one in mentions if one.alias == native["table_name"]]
        misfits = {one: _misfit(native, schema.relations.get(one.table)) for one in named}
        found = [one for one in named if misfits[one] == min(misfits.values())]
        found = [one for one in found if one not in paired.values()] or found
        return [one for one in found if one.select == select] or found

    for native, select in sorted(tables, key=lambda one: len(candidates(*one))):
        found = candidates(native, select)
        rivals = [
            other
            for other, _ in tables
            if other["table_name"] == native["table_name"] and id(other) not in paired
        ]
        ways = {(other.get("access_type"), other.get("key")) for other in rivals}
        if len({one.table for one in found}) == 1 or (found and len(ways) == 1):
            paired[id(native)] = found[0]
    return paired


def _misfit(native: Native, relation: Relation | None) -> int:
    """How many of the columns and indexes that the plan names this table lacks."""
    if relation is None:
        return 0
    alias = re.escape(native["table_name"])
    tested = re.findall(rf"\b{alias}`?\.`?([\w$]+)", native.get("attached_condition", ""))
    columns = {name.lower() for name in relation.columns}
    used = [name for name in [*native.get("used_columns", ()), *tested] if name.isidentifier()]
    key = native.get("key") if native.get("access_type") in (*_PROBES, "index") else None
    indexes = {*native.get("possible_keys", ()), *filter(None, [key])}
    return len(indexes - relation.indexes.keys()) + len(set(map(str.lower, used)) - columns)


def access_of(native: Native, relation: Relation | None) -> Node:
    # Behind MariaDB's hash joins, `hash_range` reads the last index of `#hash#$hj:by_day`.
    kind = native.get("access_type", "").removeprefix("hash_")
    index = native.get("key", "")
    index = index.partition(":")[2] if index.startswith("#hash#") else index
    if kind in ("ALL", "system"):
        return {"access": "sequential", "index": None, "index_query": None, "covering": False}
    covering = any(key.startswith("using_index") and native[key] for key in native)
    covering = covering and "index_condition" not in native
    scan: Node = {"access": "index_probe", "index": [index], "covering": covering}
    if native.get("backward_index_scan"):
        scan |= as_node({"backward": True})
    searches = _searches(index, native.get("used_key_parts", ()), relation)
    if kind == "index_merge":
        merge = native.get("index_merge")
        parts = list(_merged(merge, relation) if merge else _merged_by_name(index, relation))
        either = "union" in str(merge or index)
        names = list(dict.fromkeys(str(leaf["index"]) for part in parts for leaf in part))
        query = joined("or" if either else "and", list(filter(None, map(all_of, parts))))
        return scan | {"index": names, "index_query": query}
    if kind == "index" or _visits_all_keys(native, searches):
        return scan | {"access": "index_walk", "index_query": None}
    if kind in _PROBES:
        return scan | {"index_query": all_of(searches)}
    return as_node({"method": kind})


def _visits_all_keys(native: Native, searches: Sequence[IndexQuery]) -> bool:
    """Whether it is a `range` over all values of the index's first key, or all but a few."""
    if native.get("access_type") not in ("range", "hash_range") or not searches:
        return False
    tests = " ".join(native.get(key, "") for key in ("index_condition", "attached_condition"))
    key = rf"\b{re.escape(native['table_name'])}`?\.`?{re.escape(searches[0]['column'])}\b`?"
    compares = r"(?:<=>|[<>]?=|[<>])"
    narrowed = re.search(
        rf"{key} (?:{compares}|in|between|like|is null)[ )]| {compares} \S*{key}", tests
    )
    excludes = re.search(rf"{key} (?:<>|not in) | <> \S*{key}", tests)
    if native.get("using_index_for_skip_scan"):
        return True
    return bool(excludes or native.get("using_index_for_group_by")) and not narrowed


def _searches(index: str, used: Sequence[str], relation: Relation | None) -> list[IndexQuery]:
    """Past its own keys an index has those of the primary key, which the plan names rightly."""
    keys = relation.indexes.get(index, []) if relation else []
    columns = [*keys[: len(used) or 1], *used[len(keys) :]]
    return [{"kind": "search", "index": index, "column": column} for column in columns]


def _merged(merge: object, relation: Relation | None) -> Iterator[list[IndexQuery]]:
    if isinstance(merge, dict) and "key" in merge:
        yield _searches(merge["key"], merge.get("used_key_parts", ()), relation)
    elif isinstance(merge, dict | list):
        for part in merge.values() if isinstance(merge, dict) else merge:
            yield from _merged(part, relation)


def _merged_by_name(key: str, relation: Relation | None) -> Iterator[list[IndexQuery]]:
    """MySQL says only `union(a,intersect(b,c))`, so of each index the first key is known."""
    for index in re.findall(r"(?<=[(,])[^(),]+(?=[,)])", key):
        yield _searches(index, (), relation)


def pruning_of(native: Native, relation: Relation, conditions: str) -> Pruning:
    read, alias = len(native["partitions"]), re.escape(native["table_name"])
    tests = " ".join(re.split(r"\b(?:where|on)\b", conditions)[1:])
    tested = [
        c for c in relation.partitioned_by if re.search(rf"\b{alias}\.{re.escape(c)}\b", tests)
    ]
    return {"read": read, "of": relation.partitions, "by": tested * (read < relation.partitions)}
