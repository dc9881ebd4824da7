"""Work in snapshots: where it is switched on, and that nodes' shares are kept but not compared."""

import json
from contextlib import closing

from gqt_runner.execution import Runner, read_case
from gqt_runner.snapshots import Policy, Update, decide
from support import require

CASE = """--- runner
engine: duckdb
{}
--- schema
CREATE TABLE t AS SELECT i FROM range({}) r (i)
--- query name: q
SELECT sum(i) FROM t
"""
SNAPSHOT = "snapshots/a.duckdb.json"


def verdict(project, rows, update=Update.OFF, runner_line=""):
    require("duckdb")
    project.write("pyproject.toml", "[tool.gqt]\nwork = true\n")
    case = read_case(project.write("cases/a.gqt", CASE.format(runner_line, rows)))
    with closing(Runner()) as runner:
        return decide(runner, case, "duckdb", project.root / SNAPSHOT, Policy(update))


def test_shares_reach_the_snapshot_and_never_make_a_rewrite(project):
    assert verdict(project, 1000, Update.ALL).written
    entry = project.json(SNAPSHOT)["queries"]["q"]
    assert entry["work"] == {"rows": 1001, "tables": {"t": 1000}}
    assert entry["physical_plan"]["inputs"][0]["work"] == 1000
    within = verdict(project, 1900, Update.ALL)
    assert (within.changes, within.written) == ([], False)
    [change] = verdict(project, 5000).changes
    assert [one.sentence for one in change.differences] == ["1,001 -> 5,001 rows of work"]


def test_a_case_can_turn_work_off(project):
    assert verdict(project, 1000, Update.ALL, "work: false").written
    assert "work" not in json.dumps(project.json(SNAPSHOT))


def test_the_summary_notes_an_engine_that_cannot_count(project):
    require("duckdb")
    project.write("cases/a.gqt", CASE.format("work: true\nsettings: {threads: 2}", 10))
    project.update().passed("duckdb: work is left out, since the engine cannot count it")
    assert "work" not in json.dumps(project.json(SNAPSHOT))


def test_a_lost_probe_is_reported_with_its_work_and_its_cause_on_postgres(project):
    require("postgres")
    head = "--- runner\nwork: true\n--- schema\n"
    head += "CREATE TABLE t AS SELECT i FROM generate_series(1, 5000) i; CREATE INDEX ON t (i);\n"
    with closing(Runner()) as runner:
        for column, update in (("i", Update.ALL), ("abs(i)", Update.SAFE)):
            query = f"--- query name: q\nSELECT i FROM t WHERE {column} = 7"
            case = read_case(project.write("cases/a.gqt", head + query))
            found = decide(runner, case, "postgres", project.root / "a.json", Policy(update))
    assert "worse: 1 -> 5,000 rows of work" in found.message()
    assert "why: " in found.message()
