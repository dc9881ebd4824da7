"""What `gqt verify` selects, and that it is never green without checking."""

import sqlite3

from gqt_runner.execution import Runner

CASE = """
--- runner
engine: sqlite
--- schema
CREATE TABLE t (a INTEGER);
--- query
SELECT a FROM t
"""


def test_each_check_that_is_asked_for_must_check_something(project, verify):
    project.write("cases/a.gqt", CASE)
    verify("indexes").passed()
    verify("indexes", "plans").failed("the sqlite engine has no memo", "plans: nothing was checked")


def test_leaving_out_every_engine_is_not_green(project, verify):
    project.write("cases/a.gqt", CASE)
    verify(engines="duckdb").failed(
        "--engines leaves out sqlite\n    cases/a.gqt", "checked nothing"
    )


def test_an_engine_that_cannot_start_is_a_finding(project, verify, monkeypatch):
    project.write("cases/a.gqt", CASE)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 1))
    verify("indexes").failed("prints plans in an older form", "leave it out, with --engines")


def test_a_broken_case_or_a_crash_does_not_hide_the_others(project, verify, monkeypatch):
    project.write("cases/a.gqt", CASE.replace("--- query", "--- qeury"))
    project.write("cases/b.gqt", CASE)
    project.write("cases/c.gqt", CASE)
    opening = Runner.open

    def crash_on_b(self, case, *rest, **named):
        return 1 / 0 if case.path.stem == "b" else opening(self, case, *rest, **named)

    monkeypatch.setattr(Runner, "open", crash_on_b)
    verify("indexes").failed(
        "cases/a.gqt:5: unknown section", "cases/b.gqt:1: crashed", "queries compared 1"
    )


def test_a_process_that_dies_is_a_finding(project, verify, monkeypatch):
    project.write("cases/a.gqt", CASE)
    project.write("hooks/sitecustomize.py", "import os; os.write(2, b'out of luck'); os._exit(9)")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "hooks"))
    verify("stable").failed("the process died in a on sqlite\n  out of luck", "nothing was checked")


def test_paths_select_cases_and_mistakes_in_arguments_are_named(project):
    project.write("cases/good/a.gqt", CASE)
    project.write("cases/bad/a.gqt", "nonsense")
    (project.root / "empty").mkdir()
    project.gqt("verify", "--indexes", "cases/good").passed("indexes ...", "queries compared 1")
    project.gqt("verify", "empty").failed("there is no .gqt file")
    project.gqt("verify", "--engines", "sqlit").failed("did you mean `sqlite`?")
