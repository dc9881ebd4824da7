"""The graph engine against DuckDB, warm, on 100,000 nodes and 1,000,000 edges.

DuckDB queries the same Arrow tables in memory. Both sides are timed from text to Python rows,
in turns, and must give the same rows.
"""

import random
import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
from measuring import in_turns, megabytes, report, report_ratio, timed
from pyarrow import parquet

from gqt import Fixture, Location, Source, Statement, Workspace
from gqt_engines.graph import GraphEngine

NODES, EDGES, ROUNDS = 100_000, 1_000_000, 9
SCHEMA = "node Person { name: String @key }  edge Knows: Person -> Person"
KEY = "person-000042"

QUERIES = {
    "two hops from one key": (
        f"""match {{ $a: Person {{ name: "{KEY}" }}  $a knows{{1,2}} $b }} return {{ $b.name }}""",
        f"""
        WITH first AS (
            SELECT DISTINCT k."to" AS id FROM person a JOIN knows k ON k."from" = a.name
            WHERE a.name = '{KEY}'
        ), reached AS (
            SELECT id FROM first
            UNION SELECT k."to" FROM first JOIN knows k ON k."from" = first.id
            WHERE k."to" <> '{KEY}'
        )
        SELECT b.name FROM reached JOIN person b ON b.name = reached.id
        """,
    ),
    "neighbours of each node": (
        "match { $a: Person  $a knows $b } return { $a.name, count($b) as n }",
        """
        SELECT a.name, count(*) FROM (SELECT DISTINCT "from", "to" FROM knows) k
        JOIN person a ON a.name = k."from" JOIN person b ON b.name = k."to" GROUP BY a.name
        """,
    ),
}


def make_tables():
    names = pa.array([f"person-{number:06}" for number in range(NODES)])
    choose = random.Random(1).choices
    ends = {end: names.take(pa.array(choose(range(NODES), k=EDGES))) for end in ("from", "to")}
    return {"Person": pa.table({"name": names}), "Knows": pa.table(ends)}


def open_graph(tables, folder):
    files = {name: folder / f"{name}.parquet" for name in tables}
    for name, path in files.items():
        parquet.write_table(tables[name], path)
    fixture = Fixture("0", [Source(SCHEMA, Location(folder))], files)
    engine, built = GraphEngine({}), folder / "built"
    built.mkdir()
    engine.build(fixture, built)
    return engine.open(fixture, Workspace(folder, built))


def compare(name, gq, sql, graph, database):
    statement = Statement(f"query q() {{ {gq} }}")
    sides = (
        partial(timed, lambda: graph.run(statement).rows),
        partial(timed, lambda: database.execute(sql).fetchall()),
    )
    ours, theirs = in_turns(1, *sides)
    if sorted(ours.result) != sorted(theirs.result):
        sys.exit(f"{name}: the rows differ")
    report_ratio(f"{name}, to DuckDB", *in_turns(ROUNDS, *sides), most=2.5)
    report_ratio("  the first time", ours, theirs)


def main():
    tables = make_tables()
    database = duckdb.connect()
    for name, table in tables.items():
        database.register(name, table)
    with tempfile.TemporaryDirectory() as folder:
        graph = open_graph(tables, Path(folder))
        for name, (gq, sql) in QUERIES.items():
            compare(name, gq, sql, graph, database)
    peak = megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    report("peak memory, with loading and DuckDB", peak, "MB", most=1500)


if __name__ == "__main__":
    main()
