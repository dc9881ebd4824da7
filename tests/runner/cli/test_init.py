"""What `gqt init` does to a project that is already there."""

import tomllib

import pytest
from ruamel.yaml import YAML

from gqt_runner.cli import workflow
from gqt_runner.cli.settings import add_to_config, add_to_testpaths
from gqt_runner.cli.workflow import github_files
from gqt_runner.review import FileTree, pytest_options


def test_a_project_with_testpaths_runs_its_tests_and_its_first_case(project):
    project.write("pyproject.toml", '[tool.pytest.ini_options]\ntestpaths = ["tests"]\n')
    project.write("tests/test_a.py", "def test_a():\n    pass\n")
    project.gqt("init", "--engine", "sqlite").passed("added  cases to testpaths")
    project.pytest().passed("2 passed")
    assert tomllib.loads(project.read("pyproject.toml"))["tool"]["gqt"] == {
        "record_claims": True,
        "work": True,
    }


@pytest.mark.parametrize(
    ("name", "text", "paths"),
    [
        ("pyproject.toml", "[tool.pytest]\r\ntestpaths = [\r\n  'a',  # why\r\n]\r\n", "cases a"),
        ("pyproject.toml", "[tool.pytest.ini_options]\ntestpaths = 'a b'\n", "cases a b"),
        ("pyproject.toml", "[tool.pytest]\ntestpaths = ['.']\n", "."),
        ("pytest.ini", "[pytest]\ntestpaths =\n    a\n    b\n", "cases a b"),
        ("setup.cfg", "[tool:pytest]\ntestpaths: a\n", "cases a"),
        ("tox.ini", "[pytest]\ntestpaths = a cases/\n", "a cases/"),
    ],
)
def test_testpaths_gains_the_cases_however_it_is_written(project, name, text, paths):
    project.write(name, text.encode())
    add_to_testpaths(project.root / "cases")
    assert pytest_options(FileTree(project.root), name)["testpaths"] == paths.split()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[tool.gqt] # ours\r\nb = 2\r\n", "[tool.gqt] # ours\r\na = 1\r\nb = 2\r\n"),
        ("[tool.gqt]", "[tool.gqt]\na = 1\n"),
        ("[tool.gqt.x]\nb = 2", "[tool.gqt.x]\nb = 2\n\n[tool.gqt]\na = 1\n"),
        ("[tool.gqt]\na = 0\n", "[tool.gqt]\na = 0\n"),
        ("[tool]\ngqt = {b = 2}\n", "[tool]\ngqt = {b = 2}\n"),
    ],
)
def test_the_configuration_keeps_every_other_byte(project, before, after):
    project.write("pyproject.toml", before.encode())
    add_to_config(project.root, "tool.gqt", "a = 1")
    assert project.read("pyproject.toml") == after


def test_the_workflow_installs_and_runs_the_projects_own_tests(project):
    project.write("pyproject.toml", "[project.optional-dependencies]\ntest = []\ndocs = []\n")
    project.write("requirements-dev.txt", "")
    text = github_files(project.root, "sqlite")[project.root / ".github/workflows/gqt.yml"]
    flow = YAML(typ="safe").load(text)
    *_, install, action = flow["jobs"]["snapshots"]["steps"]
    assert install["run"] == "pip install -r requirements-dev.txt --editable '.[test]'"
    assert action["with"] == {"working-directory": ".", "receipts": True}
    assert "merge_group" in flow["on"]


def test_the_wheel_that_the_workflow_installs_is_still_to_be_built(project, monkeypatch):
    monkeypatch.setattr(workflow, "_origin", lambda: None)
    monkeypatch.chdir(project.root)
    assert workflow.install_advice(project.root).startswith("Before CI can run, build vendor/")
