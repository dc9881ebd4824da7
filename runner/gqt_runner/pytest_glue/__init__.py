"""Cases as pytest items, and the summary and report of a run."""

from gqt_runner.pytest_glue.closing import close_run, fail_run, has_succeeded
from gqt_runner.pytest_glue.items import UNREADABLE, CaseFile, CaseItem, VerdictItem
from gqt_runner.pytest_glue.outcome import (
    Outcome,
    attach_outcome,
    check_of,
    failures_of_report,
    outcome_of,
)
from gqt_runner.pytest_glue.python_tests import (
    CollectedTests,
    collected_tests,
    folder_of,
    owner,
    owner_and_engine,
    stem_of,
)
from gqt_runner.pytest_glue.state import State
