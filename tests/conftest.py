from contextlib import closing

import pytest

from gqt_runner.execution import Runner, read_case
from gqt_runner.snapshots import Policy, decide

pytest.register_assert_rewrite("support")

from support import NO_SHARED, Project  # noqa: E402


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if count := sum(NO_SHARED in str(report.longrepr) for report in skipped):
        line = f"{NO_SHARED}, so {count} tests of public files were skipped"
        terminalreporter.write_line(line, yellow=True)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def judge(project):
    """Runs the text of a case in this process, without snapshots, and gives the verdict."""

    def verdict(text, engine="sqlite"):
        path = project.write("cases/a.gqt", text)
        config = f"[tool.gqt]\nengine = '{engine}'\n"
        project.write("pyproject.toml", config)
        with closing(Runner()) as runner:
            return decide(runner, read_case(path), engine, path, Policy(snapshots=False))

    return verdict
