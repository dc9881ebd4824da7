"""Names that differ only in letter case."""

import json

import pytest

SAYS = "would be one file on macOS and Windows"
CASE = "--- runner\nengine: sqlite\n--- fixture f\n--- query\nSELECT 1\n"
TESTS = """
    import sqlite3
    import pytest

    def planned(plans):
        return plans.explain(sqlite3.connect(":memory:"), "SELECT * FROM sqlite_master")

    @pytest.mark.parametrize("order", ["asc", "ASC"])
    def test_order(plans, order):
        assert planned(plans) == plans.snapshot

    def test_names(plans):
        assert planned(plans) == plans.snapshot(name="all")
        assert planned(plans) == plans.snapshot(name="All")
"""


@pytest.fixture(autouse=True)
def _fixture(project):
    project.write("fixtures/f/schema.sql", "CREATE TABLE t (n INT);")
    if (project.root / "PYPROJECT.toml").exists():
        pytest.skip("this file system ignores letter case")


def test_neither_case_is_recorded(project):
    for name in ("ByDepot", "bydepot", "In/a", "in/a", "In/alone", "in/b"):
        project.write(f"cases/{name}.gqt", CASE)
    corpus = {"engine": "sqlite", "fixture": "f", "queries": [{"id": "b", "query": "SELECT 1"}]}
    project.write("cases/IN/corpus.json", json.dumps(corpus))
    project.update().failed(
        "ByDepot.sqlite.json and snapshots/bydepot.sqlite.json", SAYS, "6 failed"
    )
    assert list(project.snapshots()) == ["snapshots/In/alone.sqlite.json"]
    assert not list(project.root.glob(".gqt/pending/**/*.json"))


def test_cases_that_were_recorded_stay_green_and_can_be_updated(project):
    project.write("cases/a.gqt", CASE)
    project.update().passed()
    project.write("snapshots/A.sqlite.json", project.snapshots()["snapshots/a.sqlite.json"])
    project.write("cases/A.gqt", CASE)
    project.edit("cases/a.gqt", "SELECT 1", "SELECT 2")
    project.update().passed("2 checked, 1 written")


def test_neither_test_is_recorded_and_those_that_were_stay_green(project):
    project.write("test_it.py", TESTS)
    project.update().failed(SAYS, "3 failed")
    assert not list(project.root.glob("__plans__/*/*"))
    project.update("test_it.py::test_order[asc]").passed()
    project.update("test_it.py::test_order[ASC]").failed(SAYS)
    stored = project.read("__plans__/test_it/test_order[asc].sqlite.json").encode()
    for name in ("test_order[ASC]", "test_names@all", "test_names@All"):
        project.write(f"__plans__/test_it/{name}.sqlite.json", stored)
    project.pytest().passed("3 passed")
