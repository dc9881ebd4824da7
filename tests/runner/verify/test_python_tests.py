"""`gqt verify --stable` on tests that use the `plans` fixture."""

TESTS = """
import sqlite3

import pytest

CACHE = {}


@pytest.fixture
def db():
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE t (a, b); CREATE TABLE kinds (k); CREATE INDEX t_a ON t (a)")
    return db


def page(db):
    if not CACHE:
        CACHE["kinds"] = db.execute("SELECT k FROM kinds").fetchall()
    db.execute("SELECT b FROM t WHERE a = ?", [1])


def test_first(plans, db):
    with plans.capture(db) as seen:
        page(db)
    assert seen == plans.snapshot


def test_steady(plans, db):
    assert plans.explain(db, "SELECT b FROM t WHERE a = 1") == plans.snapshot


def test_second(plans, db):
    with plans.capture(db) as seen:
        page(db)
    seen.check("scan t: access index_probe a")


def test_that_plans_nothing():
    raise AssertionError
"""


def test_a_statement_that_depends_on_the_order_of_tests_is_found(project, verify, monkeypatch):
    from gqt_runner.verify.conditions import AS_THEY_ARE, REVERSE, Condition

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "gqt_runner.plugin,syrupy,xdist.plugin")
    two = [AS_THEY_ARE, Condition(REVERSE, seed=2, reverse=True)]
    monkeypatch.setattr("gqt_runner.verify.stable.conditions", lambda report: two)
    monkeypatch.setattr("gqt_runner.verify.stable._CONTROLS", 1)
    project.write("tests/test_page.py", TESTS)
    ran = verify("stable").failed(
        "tests/test_page.py:21: `select kinds` in test_first.sqlite.json is sent in only",
        "varies  in reverse order",
        "tests compared 3",
        "findings: 1",
    )
    assert "test_steady" not in ran.out
    assert not list(project.root.rglob("*.json"))
