"""The two distributions, told apart by their metadata. .ci/check-install installs the real ones."""

import sys
from importlib.metadata import PathDistribution

import pytest

from gqt import installation
from gqt_runner.cli import workflow
from gqt_runner.project import engine_names

SLIM = "Name: pytest-gqt-slim\nVersion: 2.0\n" + "".join(
    f"Provides-Extra: {extra}\n" for extra in ("duckdb", "graph", "parquet")
)
BOTH = (
    "pytest-gqt and pytest-gqt-slim are both installed",
    "pip uninstall pytest-gqt pytest-gqt-slim",
)
CASE = "--- schema\nCREATE TABLE t (a INT);\n--- query\nSELECT a FROM t\n--- expect unordered\n"


@pytest.fixture
def slim_metadata(project):
    return project.write("site/pytest_gqt_slim-2.0.dist-info/METADATA", SLIM).parent


@pytest.fixture
def slim(slim_metadata, monkeypatch):
    monkeypatch.setattr(installation, "_found", lambda: [PathDistribution(slim_metadata)])


def test_a_hint_names_no_extra_that_the_distribution_lacks():
    assert installation.install_hint("duckdb") == "pip install 'pytest-gqt[duckdb]'"
    assert installation.install_hint("parquet") == "pip install 'pytest-gqt'"


@pytest.mark.usefixtures("slim")
def test_duckdb_without_arrow_says_what_to_install(judge, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install 'pytest-gqt-slim[duckdb]'" in judge(CASE, "duckdb").message()


@pytest.mark.usefixtures("slim")
def test_a_case_that_names_no_engine_is_told_why_it_needs_lance(judge, monkeypatch):
    engine_names()  # Read, and kept, before every distribution is hidden.
    with monkeypatch.context() as patch:
        patch.setattr("importlib.metadata.Distribution.discover", lambda **_: iter(()))
        message = judge(CASE, "graph").message()
    assert "pip install 'pytest-gqt-slim[graph]'" in message
    assert "the case names no engine" in message


@pytest.mark.usefixtures("slim")
def test_the_workflow_installs_the_slim_distribution(project):
    text = workflow.github_files(project.root, "sqlite")[project.root / ".github/workflows/gqt.yml"]
    assert 'REQUIREMENT: "./vendor/pytest_gqt_slim-2.0-py3-none-any.whl"' in text
    assert "PATH/TO/pytest-gqt/packaging/slim`" in workflow.install_advice(project.root)


def test_both_at_once_fail_only_what_has_to_do_with_plans(project, slim_metadata):
    env = {"PYTHONPATH": str(slim_metadata.parent)}
    project.write("test_a.py", "def test_a(): pass")
    project.pytest(env=env).passed()
    project.write("cases/a.gqt", f"--- runner\nengine: sqlite\n{CASE}")
    project.pytest("--gqt-no-snapshots", env=env).failed("2 passed", *BOTH)
    project.gqt("check", env=env).failed(*BOTH)
