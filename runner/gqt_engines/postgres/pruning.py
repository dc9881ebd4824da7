"""Which partitions a plan reads, and which columns spared it the others.

EXPLAIN only leaves out the partitions that were pruned. Those that a join or a subquery will
prune while the query runs are all still there, and nothing marks them. So the columns are worked
out from the table's partition keys and from what its scans test.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from gqt.plan import Node, Pruning, conjuncts
from gqt_engines.postgres.cursors import Asking, json_answer

# A key that is an expression has no name. Its columns are marked as parts of their own table.
_LEVELS = """
    SELECT coalesce(json_agg(json_build_object(
        'oid', p.partrelid::bigint,
        'root', pg_partition_root(p.partrelid)::oid::bigint,
        'strategy', p.partstrat,
        'keys', ARRAY(
            SELECT a.attname FROM unnest(p.partattrs::int2[]) WITH ORDINALITY k(attnum, place)
            LEFT JOIN pg_attribute a ON a.attrelid = p.partrelid AND a.attnum = k.attnum
            ORDER BY k.place),
        'columns', ARRAY(
            SELECT a.attname FROM pg_depend d
            JOIN pg_attribute a ON a.attrelid = d.objid AND a.attnum = d.objsubid
            WHERE d.classid = 'pg_class'::regclass AND d.objid = p.partrelid
              AND d.refobjid = d.objid AND d.deptype = 'i'),
        'children', ARRAY(SELECT inhrelid::bigint FROM pg_inherits WHERE inhparent = p.partrelid),
        'prunes', current_setting('enable_partition_pruning')::bool
    )), '[]')::text
    FROM pg_partitioned_table p
    WHERE pg_partition_root(p.partrelid) IN (
        SELECT pg_partition_root(leaf) FROM unnest('{{{}}}'::oid[]) leaf)"""
_NAME = r'(?:\w+|"[^"]*")'
_COMPARISON = re.compile(r"(?P<left>.+?) (?P<operator>=|<=?|>=?) (?P<right>.+)")
_CALL = re.compile(r"\b(?!(?:initplan|cast)\()\w+\(", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class PartitionScan:
    node: Node
    oid: int
    appended: bool
    """Whether it stands right below an Append, the one operator that prunes while running."""


@dataclass(frozen=True, slots=True)
class PartitionLevel:
    """A partitioned table, which may itself be a partition."""

    oid: int
    root: int
    strategy: str
    keys: Sequence[str | None]
    """None for an expression."""
    columns: Sequence[str]
    """Those that the keys read."""
    children: Sequence[int]
    prunes: bool


def mark_pruning(cursor: Asking, found: Sequence[PartitionScan]) -> None:
    """Uses of a table that share an alias cannot be told apart, so they count as one."""
    if not found:
        return
    answer = json_answer(cursor, _LEVELS.format(",".join(str(scan.oid) for scan in found)))
    levels = {level["oid"]: PartitionLevel(**level) for level in answer}
    roots = {child: level.root for level in levels.values() for child in level.children}
    uses: dict[tuple[int, str | None], list[PartitionScan]] = defaultdict(list)
    for scan in found:
        if scan.oid in roots:
            uses[roots[scan.oid], scan.node["binding"]].append(scan)
    for (root, _), use in uses.items():
        pruning = _pruning(use, root, levels)
        for scan in use:
            scan.node["pruning"] = pruning


def _leaves(oid: int, levels: Mapping[int, PartitionLevel]) -> set[int]:
    if oid not in levels:
        return {oid}
    return {leaf for child in levels[oid].children for leaf in _leaves(child, levels)}


def _pruning(
    use: Sequence[PartitionScan], root: int, levels: Mapping[int, PartitionLevel]
) -> Pruning:
    read = {scan.oid for scan in use}
    planned, running = set(), set()
    for level in levels.values():
        parts = [leaves for child in level.children if (leaves := _leaves(child, levels))]
        below = set().union(*parts)
        scans = [scan for scan in use if scan.oid in below]
        kept = sum(not read.isdisjoint(leaves) for leaves in parts)
        if 0 < kept < len(parts):
            planned |= _tested_keys(level, scans)
        if kept > 1 and level.prunes and all(scan.appended for scan in scans):
            running |= _keys_given_later(level, scans)
    every = _leaves(root, levels)
    pruning: Pruning = {"read": len(read), "of": len(every), "by": sorted(planned | running)}
    return pruning | {"while_running": sorted(running)} if running else pruning


def _tested_keys(level: PartitionLevel, scans: Sequence[PartitionScan]) -> set[str]:
    """The columns that pruned a level of which the planner left something out."""
    tested = {key for key in level.columns if all(_tests(scan.node, key) for scan in scans)}
    if level.strategy != "r" or None in level.keys:
        return tested
    # As in an index, a range's later key counts only after equalities on those before it.
    keys = [key for key in level.keys if key]
    leading = keys[:1]
    for before, key in pairwise(keys):
        if not (_compared(scans, before, "=") and _compared(scans, key, "[=<>]")):
            break
        leading.append(key)
    return tested.intersection(leading)


def _tests(scan: Node, column: str) -> list[str]:
    wanted = {"binding": scan["binding"], "property": column}
    return [t["text"] for t in conjuncts(scan.get("filter")) if wanted in t.get("reads", ())]


def _compared(scans: Sequence[PartitionScan], column: str, operator: str) -> bool:
    opening = re.compile(rf'(?:{_NAME}\.)?"?{re.escape(column)}"? {operator}')
    return all(any(map(opening.match, _tests(scan.node, column))) for scan in scans)


def _keys_given_later(level: PartitionLevel, scans: Sequence[PartitionScan]) -> set[str]:
    """A hash needs an equality on every key. Any comparison with its first key prunes a range."""
    hashed = level.strategy == "h"
    keys = level.keys if hashed else level.keys[:1]
    given = all(key and _is_given_later(key, scan.node, hashed) for key in keys for scan in scans)
    return set(filter(None, keys)) if given else set()


def _is_given_later(column: str, scan: Node, needs_equality: bool) -> bool:
    """Whether the scan compares the column with another table's value, or with a subquery's."""
    binding = scan["binding"]
    for test in conjuncts(scan.get("filter")):
        sides = _COMPARISON.fullmatch(test["text"])
        if not sides or (needs_equality and sides["operator"] != "="):
            continue
        owners = [read["binding"] for read in test.get("reads", ())]
        for key, value in (sides.group("left", "right"), sides.group("right", "left")):
            is_key = key.replace('"', "") in (column, f"{binding}.{column}")
            later = "initplan()" in value or len(owners) > 1
            # A function may be volatile, and then nothing is pruned.
            plain = not _CALL.search(value) and not re.search(" (OR|AND) ", value)
            if is_key and later and plain and owners.count(binding) == 1:
                return True
    return False
