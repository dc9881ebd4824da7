"""What users stored and wrote with the release stays green, and is not rewritten."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support import REPO, require

RECORDED = Path(__file__).parent / "recorded"
ALL_BUT_SPARK = "sqlite,postgres,duckdb,datafusion,lance,graph,command,adapter"
UPDATING = {"UPDATE_SNAPSHOTS": "1"}


def contents(root):
    """The bytes of each file, except in caches."""
    caches = {".gqt", ".pytest_cache", "__pycache__", "calls.log"}
    paths = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return {path: (root / path).read_bytes() for path in paths if caches.isdisjoint(path.parts)}


def assert_stays_green(project, *args, counts, envs=({}, UPDATING)):
    before = contents(project.root)
    for env in envs:
        project.pytest(*args, env=env).passed(f" {counts} in ")
        assert contents(project.root) == before


def test_cases_corpora_and_captures(recorded):
    for engine in ("postgres", "duckdb", "datafusion"):
        require(engine)
    project = recorded("project")
    assert_stays_green(project, "--gqt-engines", ALL_BUT_SPARK, counts="21 passed, 2 skipped")


def test_spark(recorded):
    # Spark is slow to start. An update that passes and writes nothing found no difference.
    require("spark")
    project = recorded("project")
    counts = "2 passed, 21 deselected"
    assert_stays_green(project, "-k", "spark", counts=counts, envs=[UPDATING])


def test_every_key_of_the_configuration(recorded):
    project = recorded("language")
    assert_stays_green(project, "--ignore=plans/claims.gqt", counts="1 passed, 1 xfailed")


def test_a_dropped_index_fails_claims_and_old_snapshots(recorded):
    require("postgres")
    project = recorded("project")
    project.write("fixtures/shop/setup.sql", "")
    project.edit("cases/foreign_keys.gqt", "CREATE INDEX books_author ON books (author_id);", "")
    project.edit("tests/test_application.py", "ON books (author_id)", "ON books (title)")
    cases = ("cases/reads.gqt", "cases/foreign_keys.gqt", "tests")
    ran = project.pytest("--gqt-engines", "sqlite,postgres", *cases)
    ran.failed("6 failed", "claim failed", "index_probe author_id -> sequential")


@pytest.mark.parametrize("source", ["last run", "artifact"])
def test_pending_snapshots_are_accepted(recorded, tmp_path, source):
    project = recorded("project")
    before = contents(project.root)
    pending = [path for path in contents(RECORDED / "pending") if path.suffix == ".json"]
    for path in pending:
        (project.root / path).unlink()
    folder = project.root if source == "last run" else tmp_path / "artifact"
    shutil.copytree(RECORDED / "pending", folder / ".gqt/pending")
    archive = [shutil.make_archive(str(folder), "zip", folder)] if source == "artifact" else []
    project.gqt("accept", *archive).passed(f"accepted: {len(pending)}, refused: 0")
    assert contents(project.root) == before


def test_the_files_of_gqt_init(recorded):
    assert_stays_green(recorded("init"), counts="1 passed")


def test_the_workflow_of_gqt_init(recorded, tmp_path):
    project, load = recorded("init"), YAML(typ="safe").load
    given = load(project.root / ".github/workflows/gqt.yml")["jobs"]["snapshots"]["steps"][-1]
    assert set(given["with"]) <= set(load(REPO / "action.yml")["inputs"])

    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for words in ("init", "add .", "commit -m first", "update-ref refs/remotes/origin/main HEAD"):
        project.run(*git, *words.split()).passed()
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"body": ""}}))
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ARGUMENTS": given["with"]["pytest-args"],
        "GITHUB_BASE_REF": "main",
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_WORKSPACE": str(project.root),
    }
    for step in load(project.root / ".github/actions/gqt/action.yml")["runs"]["steps"]:
        if "run" in step:
            project.run("bash", "-ec", step["run"], env=env).passed()
    assert "<html" in project.read("gqt-report/changes.html")


def test_a_third_party_engine(recorded):
    project = recorded("third_party")
    # The suite skips a capability that it does not find, so all of the release's tests must pass.
    # Those added since may skip.
    surface = json.loads((RECORDED.parent / "surface.json").read_text())
    facts = surface["python"]["gqt_runner.testing:EngineConformance"]
    tests = re.findall(r"test_\w+", " ".join(facts))
    project.pytest("-v", "-k", "TestToy").passed(*(f"TestToy::{name} PASSED" for name in tests))
    assert_stays_green(project, "cases", "test_toy.py::test_capture", counts="2 passed")
    project.gqt("check").passed("mistakes: 0")
    assert set(project.read("calls.log").split()) == {"engine_version", "lint", "stop"}
