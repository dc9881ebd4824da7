"""`gqt diff`, `gqt gate` and `gqt accept` on the snapshots of Python tests."""

import json

import pytest

TESTS = """
import sqlite3

PROBE = "scan t: access index_probe a"


def test_page(plans):
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE t (a, b); CREATE INDEX by_a ON t (a)")
    with plans.capture(db) as seen:
        for n in range(1):
            db.execute("SELECT * FROM t WHERE a = ?", [n])
    seen.check(PROBE, "no sort")
    assert seen == plans.snapshot
"""
MODULE = "tests/test_a.py"
SNAPSHOT = "tests/__plans__/test_a/test_page.sqlite.json"


def git(project, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    project.run("git", *identity, *words).passed()


@pytest.fixture(autouse=True)
def _committed(project):
    project.write(MODULE, TESTS)
    project.write("app.py", "plans = []\n")
    project.write(".gitignore", "__pycache__\n")
    project.update().passed("1 written")
    git(project, "init", "-b", "main")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")


def changes(project):
    return json.loads(project.gqt("diff", "--base", "main", "--format", "json").out)["changes"]


def test_a_count_is_accepted_shown_and_gated(project):
    project.edit(MODULE, "range(1)", "range(4)")
    project.pytest().failed("`gqt accept`")
    project.gqt("accept").passed(f"wrote    {SNAPSHOT}")
    project.pytest().passed()
    [change] = changes(project)
    assert (change["snapshot"], change["query"], change["kind"]) == (SNAPSHOT, "select t", "plan")
    assert change["details"] == ["sent 4 times, was once: an N+1, with one query for each row?"]
    project.write("body.md", "## Snapshot changes\n")
    project.gqt("gate", "--base", "main", "--body", "body.md").failed(MODULE, "sent 4 times")
    project.write("body.md", f"## Snapshot changes\n\n- `{MODULE}`: each tab loads by itself now\n")
    project.gqt("gate", "--base", "main", "--body", "body.md").passed()


def test_a_pending_snapshot_is_refused_once_its_test_is_edited(project):
    project.edit(MODULE, "range(1)", "range(4)")
    project.pytest().failed()
    project.edit(MODULE, "range(4)", "range(5)")
    project.gqt("accept").failed(f"{MODULE} has changed since")


def test_checking_less_needs_a_reason(project):
    project.edit(MODULE, "access index_probe a", "not access sequential")
    project.edit(MODULE, "capture(db)", "capture(db, prefer_indexes=True)")
    project.edit(MODULE, "def test_page", "@pytest.mark.skip\ndef test_page")
    project.edit(MODULE, "    assert seen == plans.snapshot\n", "")
    project.write("body.md", "")
    project.gqt("gate", "--base", "main", "--body", "body.md").failed(
        "claim removed: scan t: access index_probe a",
        "test eased: prefer_indexes",
        "test eased: skip",
        "snapshot left uncompared",
    )


def test_a_module_that_moves_keeps_its_snapshots_and_other_python_is_left_alone(project):
    git(project, "mv", MODULE, "tests/test_b.py")
    git(project, "mv", "tests/__plans__/test_a", "tests/__plans__/test_b")
    git(project, "rm", "app.py")
    assert [change["kind"] for change in changes(project)] == ["moved"]
    git(project, "rm", "-rf", "tests")
    project.gqt("diff", "--base", "main").says("test module deleted")


@pytest.mark.parametrize(
    ("before", "inside", "word"),
    [
        ("pytest.skip(allow_module_level=True)", "", "skip"),
        ("x = pytest.importorskip('x')", "", "importorskip"),
        ("pytestmark: list = [pytest.mark.xfail]", "", "xfail"),
        ("", "pytestmark = pytest.mark.skip", "skip"),
        ("later = pytest.mark.skip", "@later", "skip"),
        ("", "@skipUnlessDBFeature('x')", "skipUnlessDBFeature"),
    ],
)
def test_a_skip_is_seen_wherever_it_is_written(project, before, inside, word):
    module = "{}\nclass TestA:\n    {}\n    def test_b(self, plans):\n        a.check('no sort')\n"
    project.write(MODULE, module.format("", ""))
    git(project, "commit", "-am", "A class")
    project.write(MODULE, module.format(before, inside))
    project.gqt("diff", "--base", "main").says(f"test eased: {word}")


def test_a_narrower_capture_needs_a_reason(project):
    project.edit(MODULE, "capture(db)", "capture(db, stable=True, ignore=['u'])")
    project.edit(MODULE, "seen.check", "seen.matching(table='t').check")
    project.write("body.md", "")
    project.gqt("gate", "--base", "main", "--body", "body.md").failed(
        "test eased: stable", "test eased: ignore='u'", "test eased: matching table='t'"
    )
