"""xdist's workers and pytest-split's shards, beside one serial run."""

import re
import shutil

import pytest

from support import Project
from support.suites import count_builds, litter, write_suite


@pytest.fixture
def changed(project):
    """Nine cases: six snapshots differ, one claim is false, two pass. And an orphan."""
    write_suite(project, cases=10)
    count_builds(project)
    project.update().passed()
    (project.root / "cases/c9.gqt").unlink()
    for number in (0, 1, 3, 5, 6, 8):
        project.edit(f"cases/c{number}.gqt", "a = 1", "a = 2")
    claim = "--- expect plan\nno full scan\n--- expect unordered"
    project.edit("cases/c4.gqt", "--- expect unordered", claim)
    shutil.rmtree(project.root / ".gqt")
    project.write("builds", "")
    return project


def run_in_a_copy(project, name, *arguments):
    """The copy, with its verdicts and its orphans."""
    copy = Project(project.root.with_name(name))
    shutil.copytree(project.root, copy.root, dirs_exist_ok=True)
    out = copy.pytest("-rA", *arguments, env={"COLUMNS": "300"}).failed().out
    verdicts = re.findall(r"(?m)^(?:PASSED|FAILED) .*", out)
    return copy, sorted(verdicts), re.findall(r"(?m)^orphaned snapshot .*", out)


def test_workers_and_shards_agree_with_a_serial_run(changed, tmp_path):
    serial, verdicts, orphans = run_in_a_copy(changed, "serial")
    assert [line.split()[0] for line in verdicts] == ["FAILED"] * 7 + ["PASSED"] * 2
    assert len(orphans) == 1

    parallel, *found = run_in_a_copy(changed, "parallel", "-n", "3")
    assert found == [verdicts, orphans]
    assert (parallel.read("builds"), litter(parallel)) == ("x", [])

    merged = []
    for group in "123":
        shard, some, named = run_in_a_copy(changed, group, "--splits", "3", "--group", group)
        assert (len(some), named) == (3, orphans)
        merged += some
        shutil.copytree(shard.root / ".gqt/pending", tmp_path / "merged", dirs_exist_ok=True)
    assert sorted(merged) == verdicts

    before = changed.snapshots()
    changed.gqt("accept", tmp_path / "merged").passed()
    serial.gqt("accept").passed()
    assert changed.snapshots() == serial.snapshots()
    assert len(changed.snapshots().items() - before.items()) == 6
