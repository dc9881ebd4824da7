"""Opening and filtering a report of 2,000 changes in Chromium, beside one of 20."""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from gqt.changes import compare
from gqt_runner.review import ReviewItem, changes_page, grouped
from support.browser import probed

TABLES = 12
# Asking for the height makes the browser lay the page out before the clock is read.
PROBE = """
const after = action => {
  const start = performance.now();
  action();
  document.body.offsetHeight;
  return performance.now() - start;
};
document.body.offsetHeight;
const opening = performance.now(), count = all(".change").length;
const searching = after(() => set("#search", "table_1_"));
const shown = all(".change:not([hidden])").length;
return {opening, searching, clearing: after(() => set("#clear")), count, shown};
"""


def entry(number, lost):
    def scan(position):
        table = f"table_{number}_{position}"
        node = {"node": "Scan", "table": table, "access": "sequential", "work": 20_000}
        if position != lost:
            search = {"kind": "search", "column": "id"}
            node |= {"access": "index_probe", "index": [f"{table}_id"], "index_query": search}
        return node

    tree = scan(0)
    for position in range(1, TABLES):
        tree = {"node": "HashJoin", "condition": "a.id = b.id", "inputs": [tree, scan(position)]}
    work = {"rows": 41 if lost is None else 20_000 + number}
    return {"query": ["SELECT a, b, c FROM somewhere"] * 30, "physical_plan": tree, "work": work}


def measured(count):
    old, new = ({f"q{n}": entry(n, lost) for n in range(count)} for lost in (None, 3))
    items = [
        ReviewItem(
            "plan",
            one.differences,
            "a.gqt",
            one.query,
            old=one.old,
            new=one.new,
            direction=one.direction,
        )
        for one in compare(old, new)
    ]
    page = changes_page(grouped(items), "main")
    with tempfile.TemporaryDirectory() as folder:
        runs = [probed(page, Path(folder), PROBE, waits=False) for _ in range(3)]
    assert all((run["count"], run["shown"]) == (count, 1) for run in runs), runs
    times = {
        key: statistics.median(run[key] for run in runs)
        for key in ("opening", "searching", "clearing")
    }
    return times, len(page) / 1e6


if __name__ == "__main__":
    (few, _), (many, megabytes) = measured(20), measured(2000)
    print(f"a report of 2,000 changes, each a join of {TABLES} tables: {megabytes:.0f} MB")
    for key, ms in many.items():
        print(f"  {key}: {ms:.0f} ms, {ms / few[key]:.1f} times that of 20 changes")
