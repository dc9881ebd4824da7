"""What a run does after its last test."""

import os
from collections.abc import Sequence
from pathlib import Path

import pytest

from gqt import GqtError
from gqt.errors import printable
from gqt.failure import Failure
from gqt.installation import refuse_both
from gqt_runner import UPDATE_COMMAND
from gqt_runner.pytest_glue.outcome import outcome_of
from gqt_runner.pytest_glue.python_tests import CollectedTests
from gqt_runner.pytest_glue.state import State
from gqt_runner.pytest_glue.summary import Summary, SummaryLine

_NOTHING_TO_RECORD = (
    "nothing was recorded: no case or test with `plans` ran, and the guard is off\n"
    "`gqt init --guard` turns the guard on"
)


def close_run(
    session: pytest.Session,
    state: State,
    paths: list[Path],
    reports: Sequence[pytest.TestReport],
    collected: CollectedTests,
) -> list[SummaryLine]:
    """Gives the lines of the summary, and fails the run if one of them says so."""
    summary = Summary(state, reports).close(paths, collected)
    lines = [(printable(text), fails) for text, fails in summary]
    idle = not summary and state.guard_files is None and not any(map(outcome_of, reports))
    if idle and UPDATE_COMMAND in os.environ:
        lines.append((_NOTHING_TO_RECORD, False))
    try:
        refuse_both()
    except GqtError as error:
        lines.append((str(error), True))
    if session.config.getoption("gqt_report"):
        from gqt_runner.pytest_glue.run_report import write_report

        of_run = [*state.run_failures, *(Failure(None, text) for text, fails in summary if fails)]
        lines += write_report(session, reports, of_run)
    if faults := [text for text, fails in lines if fails]:
        fail_run(session, faults[0].partition("\n")[0])
    return lines


def has_succeeded(session: pytest.Session) -> bool:
    return session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


def fail_run(session: pytest.Session, why: str) -> None:
    """For a fault of no one test. It is counted, or pytest's last line would be green."""
    if not has_succeeded(session):
        return
    session.exitstatus = pytest.ExitCode.TESTS_FAILED
    if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
        report = pytest.TestReport("gqt", ("gqt", None, "gqt"), {}, "failed", why, "call")
        terminal.stats.setdefault("failed", []).append(report)
