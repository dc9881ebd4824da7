"""Work, as the rows that EXPLAIN ANALYZE shows, and those that are read out of its sight."""

from collections import Counter
from collections.abc import Callable

from gqt import GqtError, Plan, Result
from gqt.engine import Work
from gqt.plan import Node, scans, total_work
from gqt_engines.postgres.access import Native
from gqt_engines.postgres.catalog import read_relations
from gqt_engines.postgres.cursors import Asking, configure, json_answer

_REMOVED = ("Filter", "Join Filter", "Index Recheck", "Conflict Filter")
# Live rows alone: whether an index still points at a dead one depends on other connections.
_ROWS_READ = """
    SELECT CASE WHEN current_setting('track_counts')::bool
                THEN coalesce(json_agg(json_build_array(relname, n)), '[]') END
    FROM (
        SELECT c.relname, pg_stat_get_xact_tuples_fetched(r.oid)
            + CASE WHEN r.oid = c.oid THEN pg_stat_get_xact_tuples_returned(c.oid) ELSE 0 END AS n
        FROM pg_class r
        LEFT JOIN pg_index i ON i.indexrelid = r.oid
        JOIN pg_class c ON c.oid = coalesce(i.indrelid, r.oid)
        WHERE c.relkind IN ('r', 'm') AND c.relnamespace <> 'pg_catalog'::regnamespace) counts
    WHERE n > 0"""


def rows_handled(native: Native) -> int:
    """The rows that a node gave or discarded, with those of the nodes that make its bitmap.

    Its counts are averages over its loops, which before version 18 are whole numbers. So they
    are rounded on every version, and a loop that finds nothing counts as one row.
    """
    rows = native["Actual Rows"] + sum(native.get(f"Rows Removed by {by}", 0) for by in _REMOVED)
    parts = (part for part in native.get("Plans", ()) if part["Node Type"].startswith("Bitmap"))
    bitmaps = parts if native["Node Type"].startswith("Bitmap") else ()
    own: int = max(round(rows), 1) * native["Actual Loops"]
    return own + sum(rows_handled(part) for part in bitmaps if "Subplan Name" not in part)


def counted(cursor: Asking, analyse: Callable[[], Plan]) -> Result:
    """`analyse` runs the statement, within a transaction that the caller then undoes."""
    # How many workers are free depends on the machine. With none, the plan is still the same.
    configure(cursor, {"max_parallel_workers": "0", "synchronize_seqscans": "off"}, local=True)
    before = _rows_read(cursor)
    plan = analyse()
    _share_unseen(_rows_read(cursor) - before, plan.physical)
    names = {scan.get("table") for scan in scans(plan.physical)}
    bare = {_relname(scan) for scan in scans(plan.physical)}
    table_rows: Counter[str] = Counter()
    for relation in read_relations(cursor, bare):
        if relation.stored and relation.root in names:
            table_rows[relation.root] += max(relation.rows, 0)
    return Result(plan, work=Work(total_work(plan.physical), "rows", table_rows))


def _rows_read(cursor: Asking) -> Counter[str]:
    counts = json_answer(cursor, _ROWS_READ)
    if counts is None:
        cause = "PostgreSQL cannot count work while `track_counts` is off"
        raise GqtError(cause, hint="turn it on in the server's configuration, as it is by default")
    read: Counter[str] = Counter()
    for name, rows in counts:
        read[name] += rows
    return read


def _share_unseen(read: Counter[str], root: Node) -> None:
    """What foreign keys, triggers and functions read is in no node of EXPLAIN's."""
    for name, rows in read.items():
        own = [scan for scan in scans(root) if _relname(scan) == name]
        if (unseen := rows - sum(scan.get("work", 0) for scan in own)) > 0:
            node = next((scan for scan in own if "work" not in scan), root)
            node["work"] = node.get("work", 0) + unseen


def _relname(scan: Node) -> str:
    return str(scan.get("partition") or scan.get("table")).rpartition(".")[2]
