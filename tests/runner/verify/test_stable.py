"""`gqt verify --stable` on planners with planted faults. One run serves most of these tests."""

import json
import os
import re
import sys

import pytest

from gqt_runner.verify.stable import _CONTROLS
from support import Project

PLANNER = """
import json, os, random, sys, time

fault = sys.stdin.read().strip()
scan = {"op": "Scan", "table": "orders"}
document = {"plan": {"op": "Sort", "inputs": [scan]}}
if fault == "cores":
    scan["partitions"] = len(os.sched_getaffinity(0))
elif fault == "temp":
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        scan["detail"] = f"spills to {folder}/run.bin, sorted"
elif fault == "flip":
    scan["op"] = random.choice(["Scan", "IndexScan"])
    document["elapsed_ms"] = random.random()
elif fault == "pick":
    document["chosen"] = random.choice([0, 1])
elif fault == "machine":
    document |= {"script": os.path.realpath(__file__), "zone": time.strftime("%z")}
    document |= {"locale": os.environ.get("LC_ALL"), "search": {"seen": hash("orders")}}
print(json.dumps(document))
"""
FAULTS = ["sound", "cores", "temp", "flip", "pick", "machine"]

# SQLite itself, but for what it is made to do before it plans.
ENGINE = """
import os, random
from dataclasses import replace

from gqt_engines.sqlite.engine import SQLiteEngine

opened = []


class Moody(SQLiteEngine):
    def build(self, fixture, folder):
        with open(os.environ["BUILDS"], "a") as log:
            print(fixture.key, os.getpid(), file=log)
        super().build(fixture, folder)

    def open(self, fixture, workspace):
        session = super().open(fixture, workspace)
        run = session.run

        def moody(statement):
            if "coin" in statement.text and random.random() < 0.5:
                statement = replace(statement, text=statement.text.replace("WHERE ", "WHERE +"))
            result = run(statement)
            if "first" in statement.text:
                opened.append(1)
            if "second" in statement.text:
                result.plan.physical["warm"] = len(opened) > 0
            return result

        session.run = moody
        return session
"""
CASE = """
--- runner
engine: moody
--- schema
CREATE TABLE t (a INTEGER, b INTEGER);
CREATE INDEX by_a ON t (a);
--- query name: %s
SELECT b AS %s FROM t WHERE a = 1
"""


def corpus(project, faults, **more):
    project.write("cases/planner.py", PLANNER)
    manifest = {
        "command": [sys.executable, "-S", "planner.py"],
        "sections": {"search": "$.search"},
        "queries": [{"id": fault, "query": fault} for fault in faults],
    }
    project.write("cases/corpus.json", json.dumps(manifest | more))


def files(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def has_cores():
    return hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    project = Project(folder / "project")
    corpus(project, [fault for fault in FAULTS if fault != "cores" or has_cores()])
    project.write("../engine/moody.py", ENGINE)
    project.write("../engine/moody-1.dist-info/METADATA", "Name: moody\nVersion: 1\n")
    project.write(
        "../engine/moody-1.dist-info/entry_points.txt", "[gqt.engines]\nmoody = moody:Moody"
    )
    for name in ("coin", "first", "second"):
        project.write(f"cases/{name}.gqt", CASE % (name, name))
    claim = "--- expect plan\nscan t: access index_probe a\n"
    project.write("cases/claimed.gqt", CASE % ("claimed", "coin") + claim)
    env = {"PYTHONPATH": str(folder / "engine"), "BUILDS": str(folder / "builds"), "LC_ALL": "C"}
    project.pytest("cases/first.gqt", "-p", "no:cacheprovider", env=env).failed("no snapshot")
    project.before = files(project)
    project.ran = project.gqt("verify", "--stable", env=env | {"UPDATE_SNAPSHOTS": "1"}).failed()
    return project


def finding(planted, title):
    """The finding with this in its first line."""
    found = re.findall(rf"(?m)^cases\S+ .*{title}.*\n(?: .*\n|\n(?= ))*", planted.ran.out)
    assert len(found) == 1, planted.ran.out
    return found[0]


def test_a_core_count_is_named_with_its_condition(planted):
    if not has_cores():
        pytest.skip("this needs two cores")
    text = finding(planted, "the snapshot of cores on command varies")
    assert "$.plan.inputs[0].partitions varies on one core: " in text
    assert '{"at": "$.plan.inputs[*].partitions"}' in text


def test_a_temp_path_is_named_as_chance(planted):
    text = finding(planted, "the snapshot of temp on command varies")
    assert "$.plan.inputs[0].detail varies from run to run, with nothing changed: " in text


def test_each_field_has_its_own_condition(planted):
    text = finding(planted, "the snapshot of machine on")
    assert "$.script varies from another directory: " in text
    assert "$.zone varies in another time zone (Pacific/Chatham): " in text
    assert re.search(r"\$.locale varies under another locale \([^)]+\): ", text)
    assert "$.search.seen varies under another hash seed: " in text


def test_a_plan_that_depends_on_the_cases_before_it_is_named(planted):
    text = finding(planted, "the snapshot of second on moody varies")
    assert "$.physical_plan.warm varies in reverse order: true | absent" in text


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("flip on command", ['{"op": "Scan", "table"', '{"op": "IndexScan", "table"']),
        ("pick on command", ['"chosen": 0', '"chosen": 1']),
        ("coin on moody", ["Scan t  sequential", "Scan t  index_probe a using by_a"]),
        ("claimed on moody", ["Scan t  sequential", "Scan t  index_probe a using by_a"]),
    ],
)
def test_a_flipping_plan_is_shown_in_both_forms_and_never_stripped(planted, name, forms):
    text = finding(planted, f"the plan of {name} is unstable: it has 2 forms")
    assert "varies  from run to run, with nothing changed" in text
    assert all(form in text for form in forms)
    assert '"at"' not in text


def test_a_flaky_claim_is_an_unstable_verdict(planted):
    text = finding(planted, "the verdict on moody is unstable")
    assert "it passes" in text
    assert "cases/claimed.gqt:9: claim failed on moody" in text


def test_sound_cases_are_not_named(planted):
    assert "sound" not in planted.ran.out
    assert "first" not in planted.ran.out


def test_fixtures_are_rebuilt_in_each_process_and_the_project_is_untouched(planted):
    assert any("pending" in path.parts for path in planted.before)
    assert files(planted) == planted.before
    # pytest's own process, one for each condition, and those that look for the cause.
    _, *builders = planted.read("../builds").splitlines()
    conditions = planted.ran.out.count("running the cases ")
    assert len(set(builders)) == len(builders) >= conditions + _CONTROLS


def test_progress_is_no_verdict_and_no_line_of_it_is_repeated(planted):
    lines = re.findall(r"(?m)^\w.* \.\.\.$", planted.ran.out)
    assert lines[0] == "running the cases as they are ..."
    assert lines[-1] == "looking for what makes some of them vary ..."
    assert len(lines) == len(set(lines))


def test_the_suggested_rules_work_when_pasted(planted, project):
    pasted = re.findall(r"add this to `strip` in the corpus:\n +(.*)", planted.ran.out)
    faults = [fault for fault in ("cores", "temp", "machine") if fault != "cores" or has_cores()]
    assert len(pasted) == len(faults)
    corpus(project, faults, strip=json.loads(f"[{', '.join(pasted)}]"))
    project.gqt("verify", "--rounds", "1").passed(
        f"stable: cases compared {len(faults)}", "findings: 0", "the command engine has no memo"
    )
    project.update().passed()
    # Only the noise is gone.
    scan = project.json("snapshots/temp.command.json")["queries"]["temp"]["document"]["plan"]
    assert scan["inputs"] == [{"detail": "spills to , sorted", "op": "Scan", "table": "orders"}]


def test_rows_that_vary_are_not_taken_for_a_plan(project, verify):
    query = "SELECT random() AS mode\n--- expect snapshot\n"
    project.write("cases/a.gqt", f"--- runner\nengine: sqlite\n--- query\n{query}")
    ran = verify("stable").failed(
        "$.rows[0].mode varies from run to run", "the same rows each time"
    )
    assert "unstable" not in ran.out
