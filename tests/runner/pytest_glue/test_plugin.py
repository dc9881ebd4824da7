"""Cases behave as any other pytest test does."""

from xml.etree import ElementTree

import pytest

GOOD = (
    "--- runner\nengine: sqlite\nsnapshot: false\n--- query\nSELECT 1\n--- expect plan\nno sort\n"
)
ABSENT = """
from gqt import EngineUnavailable

class Absent:
    language = "sql"
    def __init__(self, settings): pass
    def version(self):
        raise EngineUnavailable("absent is not installed", hint="pip install absent")
"""


def add_absent_engine(project):
    project.write("absent.py", ABSENT)
    project.write("absent-1.dist-info/METADATA", "Name: absent\nVersion: 1\n")
    project.write("absent-1.dist-info/entry_points.txt", "[gqt.engines]\nabsent = absent:Absent\n")


def test_a_malformed_case_fails_alone_and_last_failed_finds_it(project):
    project.write("cases/good.gqt", GOOD)
    project.write("cases/bad.gqt", GOOD.replace("no sort", "no srot"))
    project.write("cases/binary.gqt", b"\xff\xfe")
    project.pytest("--junitxml=out.xml").failed(
        "cases/bad.gqt:7: cannot read the claim `no srot`\n  did you mean `no sort`?",
        "cases/binary.gqt:1: the file is not UTF-8",
        "2 failed, 1 passed",
    )
    tests = ElementTree.parse(project.root / "out.xml").findall(".//testcase")
    assert [test.get("name") for test in tests] == ["sqlite", "unreadable", "sqlite"]
    assert "no srot" in tests[0].find("failure").text
    project.write("cases/bad.gqt", GOOD)
    (project.root / "cases/binary.gqt").unlink()
    assert "good.gqt" not in project.pytest("--lf", "-v").passed("bad.gqt::sqlite PASSED").out


def test_an_engine_that_cannot_start_fails_unless_it_is_left_out(project):
    add_absent_engine(project)
    project.write("cases/a.gqt", GOOD.replace("engine: sqlite", "engines: [sqlite, absent]"))
    project.pytest().failed("cases/a.gqt:2: absent is not installed", "pip install absent")
    counts = ("absent: 0 checked, 0 written, 1 skipped", "sqlite: 1 checked")
    project.pytest("--gqt-skip-missing").passed(*counts)
    project.pytest("--gqt-engines", "sqlite").passed(*counts)
    project.pytest("--gqt-engines", "sqlit").failed("did you mean `sqlite`?")
    project.pytest("-k", "absent", "--gqt-skip-missing").failed("every case was skipped")


def test_a_skipped_engine_keeps_its_snapshot(project):
    add_absent_engine(project)
    project.write("cases/a.gqt", "--- runner\nengines: [sqlite, absent]\n--- query\nSELECT 1\n")
    project.write("snapshots/a.absent.json", '{"format": 1, "engine": "absent", "queries": {}}')
    project.update("--gqt-skip-missing").passed(
        "absent: 0 checked, 0 written, 1 skipped, 0 orphaned"
    )
    assert "snapshots/a.absent.json" in project.snapshots()


def test_a_run_that_checks_nothing_is_not_green(project):
    (project.root / "cases").mkdir()
    assert project.pytest("cases").code == 5
    project.write("cases/a.gqt", GOOD)
    assert project.pytest("cases", "-k", "nothing").code == 5
    project.write("cases/a.gqt", "--- seam\nat: x\n")
    project.pytest("-rs", "-n", "1").failed("every case was skipped", "cases/a.gqt:1", "`--- seam`")


def test_cases_in_a_folder_named_build_are_run(project):
    project.write("cases/build/a.gqt", GOOD)
    project.write("cases/dist/a.gqt", GOOD)
    project.pytest("cases", "--ignore", "cases/dist").passed("sqlite: 1 checked")


def test_a_project_without_cases_is_left_alone(project):
    heavy = ("gqt", "lance", "pyarrow", "deepdiff", "jsonschema", "lark", "sqlglot")
    project.write("test_a.py", f"import sys\ndef test_a(): assert not sys.modules.keys() & {heavy}")
    assert "- gqt -" not in project.pytest(env={"UPDATE_SNAPSHOTS": "true"}).passed().out
    assert not (project.root / ".gqt").exists()


@pytest.mark.parametrize("configured_above", [False, True])
def test_an_earlier_report_is_not_taken_for_a_test_path(project, configured_above):
    project.write("test_a.py", "def test_a(): pass")
    project.write("../report.html", "earlier")
    if configured_above:
        project.write("../pytest.ini", "[pytest]")
    ran = project.pytest("--gqt-report", "../report.html")
    ran.passed(f"rootdir: {project.root}\n", "configfile: pyproject.toml")
    assert "<html" in project.read("../report.html")


def test_a_passing_case_imports_little_and_from_plain_bytecode(project):
    project.write("cases/a.gqt", GOOD)
    project.update().passed()
    hook = """
        import sys
        def pytest_unconfigure():
            print("loaded by", type(sys.modules["gqt_runner.snapshots"].__loader__).__name__)
            print("also", sys.modules.keys() & {"gqt.changes", "jsonschema", "sqlglot"})
    """
    project.write("conftest.py", hook)
    project.pytest().passed("loaded by SourceFileLoader", "also set()")


def test_a_test_among_the_snapshots_is_still_collected(project):
    project.write("cases/a.gqt", GOOD)
    project.update().passed("1 passed")
    project.write("snapshots/deep/test_pictures.py", "def test_one(): pass")
    project.pytest().passed("2 passed")


def test_a_failure_of_the_whole_run_is_counted_unless_a_test_has_failed(project):
    project.write("cases/a.gqt", GOOD)
    project.write("snapshots/b.sqlite.json", '{"format": 1, "engine": "sqlite", "queries": {}}')
    project.pytest().failed("orphaned snapshot", "FAILED gqt", "= 1 failed, 1 passed in")
    project.write("cases/c.gqt", GOOD.replace("no sort", "no srot"))
    project.pytest().failed("orphaned snapshot", "= 1 failed, 1 passed in")


def test_a_receipt_that_cannot_be_written_at_the_end_is_counted_as_a_failure(project):
    project.write("test_a.py", "import os\ndef test_a(): os.mkdir('receipt.json')")
    project.pytest("--gqt-receipt=receipt.json").failed("= 1 failed, 1 passed in")
