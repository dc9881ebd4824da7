"""Our plans of generated statements, against what each engine itself reports or counts.

No witness here reads the EXPLAIN output that our plans are made from. FULL_SIZE=1 tries 20,000
statements, and GENERATED_QUERIES=N tries N. Most go to SQLite, whose plans take the most
interpreting.
"""

import os
import re
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from gqt import Statement, StatementError
from gqt.plan import WHOLE_READS, render, scans, unknown_reads
from gqt_engines.duckdb import DuckDBEngine
from gqt_engines.postgres import PostgresEngine
from gqt_engines.sqlite import SQLiteEngine
from support import FULL_SIZE
from support.generated_queries import TABLES, Generator, schema
from support.sql_engines import fixture_of, opened

TOTAL = int(os.environ.get("GENERATED_QUERIES") or (20_000 if FULL_SIZE else 800))
_BOUNDS = ("Lt", "Le", "Gt", "Ge")
_INDEX_BOUNDS = ("IdxLT", "IdxLE", "IdxGT", "IdxGE")


def compare(plan_of, witness, share, first=0):
    """`witness` gives the tables that must be in the plan, those that may, and those read whole."""
    faults, refused, count = [], 0, round(TOTAL * share)
    for seed in range(first, first + count):
        sql, target = Generator(seed).statement()
        try:
            root = plan_of(sql).physical
        except StatementError:
            refused += 1
            continue
        must, may, whole = witness(sql, target)
        read = {scan["table"] for scan in scans(root)}
        # A scan with no table or access makes claims unjudgeable, so it hides nothing.
        unsure = {
            scan["table"] for scan in scans(root) if scan.get("access", "sequential") in WHOLE_READS
        }
        problems = {
            "not in the plan": None not in read and must - read,
            "not read": read - may - {None},
            "read whole": None not in unsure and whole - unsure,
            "not understood": [node["node"] for node in unknown_reads(root)],
        }
        if found := {name: tables for name, tables in problems.items() if tables}:
            faults.append("\n".join([f"seed {seed}: {found}", sql, *render(root)]))
    assert not faults, f"{len(faults)} disagree:\n" + "\n\n".join(sorted(faults, key=len)[:4])
    assert refused <= count // 20


@pytest.mark.parametrize(("setup", "first"), [("PRAGMA foreign_keys = ON", 0), ("ANALYZE", TOTAL)])
def test_sqlite_agrees_with_its_bytecode_and_its_authorizer(setup, first):
    with closing(sqlite3.connect(":memory:", cached_statements=0)) as connection:
        connection.executescript(schema(foreign_keys=True) + setup)
        tables = dict(connection.execute("SELECT rootpage, tbl_name FROM sqlite_master"))

        def witness(sql, target):
            named = set()
            connection.set_authorizer(lambda _, table, *rest: named.add(table) or sqlite3.SQLITE_OK)
            program = connection.execute(f"EXPLAIN {sql}").fetchall()
            connection.set_authorizer(None)
            opened, whole, cursors, rewound = set(), set(), {}, set()
            for (address, opcode, p1, p2, *_), (_, following, *_) in pairwise(program):
                if address == 0:
                    cursors, rewound = {}, set()
                if opcode in ("OpenRead", "OpenWrite", "ReopenIdx"):
                    cursors[p1] = tables[p2]
                elif opcode.startswith("Open"):
                    cursors.pop(p1, None)
                elif opcode in ("Rewind", "Last"):
                    rewound.add(p1)
                # A range that is open at one end starts there too, but tests for its other end.
                elif opcode in _INDEX_BOUNDS or (opcode == "Rowid" and following in _BOUNDS):
                    rewound.discard(p1)
                elif p1 in cursors and (opcode.startswith("Seek") or opcode in ("Next", "Prev")):
                    opened.add(cursors[p1])
                    if p1 in rewound and opcode in ("Next", "Prev"):
                        whole.add(cursors[p1])
            return opened, named | opened | {target}, whole

        compare(lambda sql: SQLiteEngine({}).explain_on(connection, sql, ()), witness, 0.35, first)


@pytest.fixture
def postgres(server_url):
    import psycopg

    with psycopg.connect(server_url) as connection:
        connection.execute(
            schema(foreign_keys=True) + "ANALYZE; SET jit = off; SET enable_seqscan = off"
        )
        connection.commit()
        yield connection


def test_postgres_agrees_with_its_counters_and_its_locks(postgres):
    engine = PostgresEngine({})
    known = engine.catalog_on(postgres)
    counters = "SELECT relname, seq_scan, idx_scan FROM pg_stat_xact_user_tables ORDER BY 1"
    locked = "SELECT relation::regclass::text FROM pg_locks WHERE pid = pg_backend_pid()"

    def witness(sql, target):
        # Planning looks at the ends of indexes, so it is done before anything is counted.
        postgres.execute(f"SET LOCAL plan_cache_mode = force_generic_plan; PREPARE q AS {sql}")
        postgres.execute("EXPLAIN EXECUTE q")
        may = {name for (name,) in postgres.execute(locked)}
        before = postgres.execute(counters).fetchall()
        postgres.execute("EXECUTE q")
        pairs = list(zip(before, postgres.execute(counters).fetchall(), strict=True))
        postgres.execute("ROLLBACK; DEALLOCATE q")
        must = {old[0] for old, new in pairs if old != new}
        whole = {old[0] for old, new in pairs if old[1] != new[1]}
        # A cascade locks its tables only once it has rows to follow.
        referring = set(TABLES[TABLES.index(target) : 4]) if sql.startswith("DELETE") else set()
        return must, may | referring, whole

    postgres.prepare_threshold = None
    compare(lambda sql: engine.explain_on(postgres, sql, None, known=known), witness, 0.15)


def test_duckdb_agrees_with_its_serialized_plan(tmp_path):
    import duckdb

    fixture = fixture_of(schema(foreign_keys=False))
    with (
        opened(DuckDBEngine({}), fixture, tmp_path, writes=True) as session,
        duckdb.connect(config={"threads": 1}) as connection,
    ):
        connection.execute(schema(foreign_keys=False))
        connection.execute("SET disabled_optimizers = 'statistics_propagation'")

        def witness(sql, target):
            serialized = "SELECT json_serialize_plan(?::VARCHAR, optimize := true)"
            [(logical,)] = connection.execute(serialized, [sql]).fetchall()
            assert logical.startswith('{"error":false'), logical
            read = set(re.findall(r'"function_data":\{[^{}]*"table":"(\w+)"', logical))
            return read, read, set()

        def plan_of(sql):
            writes = sql.startswith(("INSERT", "UPDATE", "DELETE"))
            return session.run(Statement(sql, writes=writes, execute=False)).plan

        compare(plan_of, witness, 0.15)
