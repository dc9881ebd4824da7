"""A corpus whose queries its fixture's command writes."""

import json
from contextlib import closing

import pytest

from gqt_runner.execution import Runner, cases_to_run

SCRIPT = """
import os, pathlib, sqlite3

with sqlite3.connect(os.environ["GQT_DATABASE_URL"].removeprefix("sqlite:///")) as db:
    db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, n)")
queries = pathlib.Path("../../cases/app/queries")
queries.mkdir(exist_ok=True)
(queries / "q.sql").write_text(pathlib.Path("../../app.txt").read_text())
with open("../../runs.log", "a") as log:
    log.write(".")
"""
PROBE, SCAN = "SELECT n FROM t WHERE id = 1", "SELECT n FROM t WHERE n = 1"


@pytest.fixture
def manifest(project):
    project.write("app.txt", PROBE)
    project.write("fixtures/app/dump.py", SCRIPT)
    toml = 'command = ["python", "dump.py"]\nwatch = ["../../app.txt"]'
    project.write("fixtures/app/fixture.toml", toml)
    corpus = {"engine": "sqlite", "fixture": "app", "query_files": "queries/*.sql"}
    return project.write("cases/app/corpus.json", json.dumps(corpus | {"claims": ["no full scan"]}))


def test_the_first_run_after_an_edit_checks_the_new_query(project, manifest):
    project.update().passed("1 written")
    project.write("app.txt", SCAN)
    project.pytest().failed("no full scan")


def test_the_command_runs_again_for_a_fixture_that_is_cached_but_not_the_latest(project, manifest):
    for query, runs in ((PROBE, 1), (PROBE, 1), (SCAN, 2), (PROBE, 3)):
        project.write("app.txt", query)
        with closing(Runner()) as runner:
            assert cases_to_run(runner, manifest).case("q").steps[0].body.text == query
        assert len(project.read("runs.log")) == runs
