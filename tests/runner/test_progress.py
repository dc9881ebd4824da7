import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

CASE = """
    --- runner
    engine: sqlite
    snapshot: false
    --- fixture slow
    --- query
    SELECT 1 AS one
    --- expect unordered
    {"one": 1}
"""
# It ends once the test has seen the line, so a busy machine changes nothing.
MIGRATION = """
    import os, sqlite3, time
    for _ in range(int(os.environ["TENTHS"])):
        if not os.path.exists("../../seen"):
            time.sleep(0.1)
    sqlite3.connect(os.environ["GQT_DATABASE_URL"][10:]).execute("CREATE TABLE t (a)")
"""
LINE = b"building the fixture of cases/a.gqt:4 ("


@pytest.fixture
def slow(project):
    project.write("cases/a.gqt", CASE)
    project.write("fixtures/slow/migrate.py", MIGRATION)
    settings = 'command = ["python", "migrate.py"]\nwatch = ["migrate.py"]\n'
    project.write("fixtures/slow/fixture.toml", settings)
    return project


@pytest.mark.parametrize("command", [["pytest"], ["gqt_runner", "explain", "cases/a.gqt"]])
def test_a_slow_fixture_is_named_at_a_terminal_and_the_line_is_erased(slow, command):
    ours, theirs = pty.openpty()
    env = {"TENTHS": "200", "TERM": "xterm", "PATH": os.environ["PATH"]}
    with subprocess.Popen(
        [sys.executable, "-m", *command],
        cwd=slow.root,
        env=env,
        stdout=subprocess.DEVNULL,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        shown = b""
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
                if LINE in shown:
                    slow.write("seen", "")
        os.close(ours)
    assert process.returncode == 0
    assert LINE in shown
    assert shown.endswith(b"\x1b8\x1b[K")


def test_a_log_gets_no_such_line(slow):
    ran = slow.pytest(env={"TENTHS": "25"}).passed("1 passed")
    assert "building" not in ran.out
