"""Counting work on the SQL engines: what is seen, and that a run for it leaves no mark."""

import re
import sqlite3
from contextlib import closing

import pytest

from gqt.plan import scans, walk
from gqt_engines.sqlite.work import steps_of
from gqt_runner.execution import Runner, judge_case, read_case
from support import require

SCHEMA = """
CREATE TABLE parent (id INTEGER PRIMARY KEY);
CREATE TABLE child (id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES parent (id));
"""
SETUP = """
INSERT INTO parent WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 101)
  SELECT i FROM n;
INSERT INTO child WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
  SELECT i, 1 + i % 100 FROM n;
"""
SETTINGS = {"sqlite": "{foreign_keys: true}"}
ENGINES = ["sqlite", "postgres"]


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with closing(Runner(tmp_path_factory.mktemp("cache"))) as runner:
        yield runner


@pytest.fixture
def run_case(runner, project):
    def judged(engine, steps, *, setup="", work=True, settings=None):
        require(engine)
        settings = settings or SETTINGS.get(engine, "{}")
        head = f"--- runner\nwork: {work}\nsettings: {settings}\n"
        text = f"{head}--- schema\n{SCHEMA}--- setup\n{SETUP}{setup}\n{steps}\n"
        with runner.open(read_case(project.write("cases/a.gqt", text)), engine) as run:
            return judge_case(run)

    return judged


def works(judged):
    assert not judged.failures, str(judged.failures[0])
    return [seen.work for seen in judged.observations.values()]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_claim_counts_with_work_off_and_keeps_the_count_out_of_the_snapshot(run_case, engine):
    step = "--- query\nSELECT max(id + parent_id) FROM child\n--- expect plan\nwork <= {}"
    [seen] = run_case(engine, step.format(100_000), work=False).observations.values()
    assert "work" not in str(seen.entry())
    count = seen.count_work().count
    assert 5000 <= count <= 100_000
    assert not run_case(engine, step.format(count), work=False).failures
    [failure] = run_case(engine, step.format(count - 1), work=False).failures
    assert re.search(rf"found   {count:,} (rows|steps) of work", str(failure))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("before", ["", "--- mutate\nINSERT INTO parent VALUES (500)\n"])
def test_a_write_that_is_only_planned_is_counted_and_leaves_no_mark(run_case, engine, before):
    delete = "--- query\nDELETE FROM child WHERE parent_id < 50\n"
    count = '--- query\nSELECT count(*) AS n FROM child\n--- expect unordered\n{"n": 5000}'
    first, second, _ = works(run_case(engine, before + delete + delete + count))
    assert first == second
    assert first.count >= 5000
    assert first.table_rows["child"] == 5000


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
@pytest.mark.parametrize("kind", ["query", "mutate"])
def test_what_a_foreign_key_reads_is_work(run_case, engine, kind):
    step = f"--- {kind}\nDELETE FROM parent WHERE id = 101\n--- expect plan\nwork <= 100000"
    [unindexed] = works(run_case(engine, step))
    [indexed] = works(run_case(engine, step, setup="CREATE INDEX by_parent ON child (parent_id);"))
    assert indexed.count < 300
    assert unindexed.count >= 5000


@pytest.mark.parametrize("engine", ENGINES)
def test_a_query_that_fails_only_when_run_says_why_it_was_run(run_case, engine):
    [failure] = run_case(engine, "--- query\nINSERT INTO parent VALUES (1)").failures
    assert "say `work: false`" in str(failure)


def test_postgres_counts_deferred_keys_and_functions(run_case):
    setup = """
        ALTER TABLE child ALTER CONSTRAINT child_parent_id_fkey DEFERRABLE INITIALLY DEFERRED;
        CREATE FUNCTION children(p int) RETURNS bigint LANGUAGE plpgsql STABLE
          AS $$ BEGIN RETURN (SELECT count(*) FROM child WHERE parent_id = p); END $$;"""
    steps = (
        "--- query\nDELETE FROM parent WHERE id = 101\n"
        "--- query\nSELECT children(id) FROM parent WHERE id < 4"
    )
    delete, calls = works(run_case("postgres", steps, setup=setup))
    assert 5000 <= delete.count < 5300
    assert 15_000 <= calls.count < 15_200


def test_postgres_draws_from_a_sequence_once(run_case):
    steps = """--- mutate
INSERT INTO log (note) VALUES ('a')
--- expect plan
work <= 10
--- query
SELECT id FROM log
--- expect unordered
{"id": 1}"""
    assert works(run_case("postgres", steps, setup="CREATE TABLE log (id serial, note text);"))


def test_postgres_gives_each_node_its_share_and_uses_no_workers(run_case):
    settings = "{max_parallel_workers_per_gather: 2, parallel_setup_cost: 0, "
    settings += "parallel_tuple_cost: 0, min_parallel_table_scan_size: 0}"
    judged = run_case("postgres", "--- query\nSELECT sum(parent_id) FROM child", settings=settings)
    [seen] = judged.observations.values()
    tree = seen.entry()["physical_plan"]
    assert [(node["node"], node["work"]) for node in walk(tree)] == [
        *(("Aggregate", 1), ("Gather", 1), ("Aggregate", 1), ("Scan", 5000))
    ]
    assert scans(tree)[0]["parallel"]
    assert seen.work.count == 5003


@pytest.mark.parametrize("rows", [10, 50_000])
def test_sqlite_counts_a_short_read_exactly_and_a_long_one_to_the_next_hundred(run_case, rows):
    sql = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
    sql += "SELECT sum(i) FROM n"
    [work] = works(run_case("sqlite", f"--- query\n{sql}"))
    with closing(sqlite3.connect(":memory:")) as connection:
        exact = steps_of(connection, sql, ())
    assert work.count == (exact if rows == 10 else exact // 100 * 100 + 100)


def test_sqlite_counts_a_virtual_table_alike_on_its_first_use_and_later(run_case):
    setup = "CREATE VIRTUAL TABLE words USING fts5(w); INSERT INTO words SELECT 'a' FROM child;"
    step = "--- query\nSELECT w FROM words WHERE words MATCH 'a'\n"
    assert len({work.count for work in works(run_case("sqlite", step * 3, setup=setup))}) == 1


@pytest.mark.parametrize(
    ("rest", "rows"),
    [
        ("", 3000),
        ("LIMIT 5 OFFSET 10", 15),
        ("WHERE b > 1999 LIMIT 5", 2005),
        ("WHERE a < 100", 100),
        ("WHERE a < 100 LIMIT 5", 5),
        ("WHERE a < 100 ORDER BY b LIMIT 5", 100),
    ],
)
def test_lance_counts_the_rows_that_its_scan_needs(runner, project, rest, rows):
    require("lance")
    columns = "{a: {kind: ordinal}, b: {kind: ordinal}}"
    text = f"""--- runner\nwork: true\n--- schema\nCREATE TABLE t (a BIGINT, b BIGINT)
--- seed generate: v1 seed: 1\ntables: [{{name: t, rows: 3000, columns: {columns}}}]
--- setup\nALTER TABLE t CREATE INDEX by_a USING btree (a)\n--- query\nSELECT b FROM t {rest}"""
    with runner.open(read_case(project.write("cases/a.gqt", text)), "lance") as run:
        assert [work.count for work in works(judge_case(run))] == [rows]
