"""Whole projects on postgres and duckdb: what a user sees, and what must not move a snapshot."""

import os
import sys

import pytest

from support import require

ENGINES = ["postgres", "duckdb"]
SCHEMA = """
CREATE TABLE rooms (id INTEGER PRIMARY KEY, name TEXT, built TIMESTAMPTZ);
INSERT INTO rooms SELECT i, 'r' || i % 50, '2020-01-01' FROM generate_series(1, 150000) t(i);
"""


def case(engine, body, options=""):
    return f"--- runner\nengine: {engine}\n{options}\n{body}".encode()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_machine_stays_out_of_snapshots(project, tmp_path, engine):
    require(engine)
    project.write("fixtures/hotel/schema.sql", SCHEMA)
    queries = {
        "grouped": "SELECT a.name FROM rooms a JOIN rooms b ON a.id = b.id + 1 GROUP BY a.name",
        "odd": "SELECT id FROM rooms WHERE name = 'a\u2028b\fc\rd'",
        "dated": "SELECT id FROM rooms WHERE built < '2020-06-01' AND built < now()",
    }
    for name, query in queries.items():
        project.write(f"cases/{name}.gqt", case(engine, f"--- fixture hotel\n--- query\n{query}\n"))
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0)), sys.executable, "-m", "pytest"]
    project.run(*one_core, env={"UPDATE_SNAPSHOTS": "1"}).passed("3 written")

    temporary = tmp_path / ("a folder " + "x" * 140)
    temporary.mkdir()
    (tmp_path / "link").symlink_to(temporary)
    elsewhere = {"TMPDIR": str(tmp_path / "link"), "TZ": "Asia/Tokyo", "PGTZ": "Asia/Tokyo"}
    project.edit("cases/odd.gqt", "\u2028", "\u2029")
    project.pytest("-n", "2", env=elsewhere).failed("1 failed, 2 passed", r"a\u2028b", r"a\u2029b")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_hung_query_is_stopped_and_satisfies_no_expected_error(project, engine):
    require(engine)
    hangs = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
    for name, query, expect in [
        ("hangs", hangs, "error: cancel"),
        ("next", "SELECT 1 AS n", 'unordered\n{"n": 1}'),
    ]:
        body = f"--- schema\nCREATE TABLE t (a INT);\n--- query\n{query}\n--- expect {expect}\n"
        timeout = "timeout_ms: 200\n" * (name == "hangs")
        project.write(f"cases/{name}.gqt", case(engine, body, f"{timeout}snapshot: false\n"))
    project.pytest().failed("timed out", "1 failed, 1 passed")


def test_a_probe_claim_on_a_tiny_postgres_table_names_the_cause(project):
    require("postgres")
    body = (
        "--- schema\nCREATE TABLE t (id INT PRIMARY KEY);\n"
        '--- seed\n{"type": "t", "data": {"id": 1}}\n'
        "--- query\nSELECT * FROM t WHERE id = 1\n--- expect plan\nscan t: access index_probe id\n"
    )
    project.write("cases/tiny.gqt", case("postgres", body))
    project.pytest().failed("t has only 1 row", "--- seed generate:")


def test_duckdb_cannot_judge_which_of_two_like_indexes_was_used(project):
    body = (
        "--- schema\nCREATE TABLE t (a INT); INSERT INTO t VALUES (1);\n"
        "CREATE INDEX one ON t (a); CREATE INDEX other ON t (a);\n"
        "--- query\nSELECT * FROM t WHERE a = 1\n"
        "--- expect plan\nscan t: access index_probe a\nscan t: access index_probe a using one\n"
    )
    project.write("cases/twins.gqt", case("duckdb", body))
    ran = project.pytest().failed("twins.gqt:11: ", "the plan gives no `index`")
    assert "twins.gqt:10: " not in ran.out
