"""Ten times the cases, the plan nodes and the seed rows, each against the smaller run.

Each side is a whole process, so the smaller one is large enough to outweigh the start.
"""

import json
import shutil
from functools import partial

from joins import write_cases
from measuring import PYTEST_GQT, check, in_turns, project, record, report, report_ratio, run, write

ROUNDS, MOST = 3, 12
SQL_SCHEMA = "CREATE TABLE T (id INTEGER PRIMARY KEY, a INTEGER, b TEXT);"


def cases(root, count):
    write_cases(root, count, 1)
    record(root)
    return partial(check, root, "sqlite", count)


def write_union(root, scans):
    """SQLite allows 500 parts in one union, so these are unions of unions."""
    parts = [f"SELECT b FROM T WHERE a = {number}" for number in range(scans)]
    groups = (" UNION ALL ".join(parts[start : start + 100]) for start in range(0, scans, 100))
    query = " UNION ".join(f"SELECT * FROM ({group})" for group in groups)
    write(root / "fixtures/f/schema.sql", f"{SQL_SCHEMA} CREATE INDEX t_a ON T (a);")
    write(root / "cases/a.gqt", f"--- runner\nengine: sqlite\n--- fixture f\n--- query\n{query}\n")
    record(root)
    assert (root / "snapshots/a.sqlite.json").read_text().count("index_probe") == scans


def same_nodes(root, count):
    write_union(root, count)
    return partial(check, root, "sqlite", 1)


def changed_nodes(root, count):
    write_union(root, count)
    write(root / "fixtures/f/schema.sql", SQL_SCHEMA)
    return partial(run, root, *PYTEST_GQT, fails=True, says=["index_probe a -> sequential"])


def seed_rows(engine, root, count):
    """Each run builds its fixture."""
    schema, query = SQL_SCHEMA, "SELECT count(*) AS n FROM T"
    if engine == "graph":
        schema = "node T {\nid: I64 @key\na: I64\nb: String\n}"
        query = "query q() { match { $t: T } return { count($t) as n } }"
    rows = ({"type": "T", "data": {"id": n, "a": n % 500, "b": f"b{n}"}} for n in range(count))
    seed = "\n".join(map(json.dumps, rows))
    write(
        root / "cases/a.gqt",
        f"--- runner\nengine: {engine}\n--- schema\n{schema}\n--- seed\n{seed}\n"
        f'--- query\n{query}\n--- expect unordered\n{{"n": {count}}}\n',
    )
    record(root)

    def cold():
        shutil.rmtree(root / ".gqt")
        return check(root, engine, 1)

    return cold


def compare(what, prepare, count):
    with project() as one, project() as other:
        small, large = in_turns(ROUNDS, prepare(one, count), prepare(other, 10 * count))
    work = f"{10 * count:,} {what}, to {count:,}"
    report_ratio(work, large, small, most=MOST)
    detail = f"{large.megabytes:.0f} MB against {small.megabytes:.0f} MB"
    report("  their memory", large.megabytes / small.megabytes, "times", most=MOST, detail=detail)


if __name__ == "__main__":
    compare("cases", cases, 1_000)
    compare("scans in a plan", same_nodes, 2_000)
    compare("changed scans in a plan", changed_nodes, 2_000)
    # To say why a probe is lost, we pair scans with the text, up to 2,000 of them.
    compare("changed scans in a plan", changed_nodes, 150)
    compare("seed rows on sqlite", partial(seed_rows, "sqlite"), 50_000)
    compare("seed rows on graph", partial(seed_rows, "graph"), 50_000)
