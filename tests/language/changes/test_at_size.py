"""Directions from estimated cost."""

import pytest

from gqt.changes import compare_snapshots, snapshot_to_store
from gqt.snapshot import Snapshot

PROBE = {"access": "index_probe", "index_query": {"kind": "search", "column": "a"}}
WHOLE = {"access": "sequential"}


def snapshot(cost, scan=PROBE, above="Result", query="SELECT 1 FROM t WHERE a = 1", rows=1000):
    tree = {"node": above, "inputs": [{"node": "Scan", "table": "t", **scan}]}
    entry = {"query": query, "at_size": {"cost": cost, "tables": {"t": rows}}}
    return Snapshot("postgres", "15", {"q": entry | {"physical_plan": tree}})


@pytest.mark.parametrize(
    ("new", "direction"),
    [
        (snapshot(199), None),
        (snapshot(201), "worse"),
        (snapshot(150, WHOLE), "worse"),
        (snapshot(10, WHOLE), "unknown"),
        (snapshot(10, WHOLE, rows=5), "worse"),
        (snapshot(150, above="Material"), "neutral"),
        (snapshot(10, above="Material"), "better"),
        (snapshot(10, above="Material", rows=5), "unknown"),
        (snapshot(10, query="SELECT 1 FROM t WHERE a = 1 AND f(b)"), "unknown"),
    ],
)
def test_direction(new, direction):
    changes = compare_snapshots(snapshot(100), new)
    assert [change.direction for change in changes] == [direction] * bool(direction)


def test_the_headline_says_that_it_is_an_estimate():
    [change] = compare_snapshots(snapshot(8), snapshot(5000, WHOLE))
    assert change.headline.startswith(
        "worse: estimated cost 8 -> 5,000, where t has 1,000 rows in production; t: index_probe"
    )


def test_slow_growth_is_caught_in_the_end():
    old, new = snapshot(100), snapshot(190, above="Material")
    stored = snapshot_to_store(old, new, compare_snapshots(old, new))
    [change] = compare_snapshots(stored, snapshot(250, above="Material"))
    assert change.direction == "worse"
