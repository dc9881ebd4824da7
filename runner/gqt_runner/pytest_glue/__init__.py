"""Cases as pytest items, and the summary and report of a run."""

from gqt_runner.pytest_glue.items import UNREADABLE, CaseFile, VerdictItem
from gqt_runner.pytest_glue.run_report import write_report
from gqt_runner.pytest_glue.state import State
from gqt_runner.pytest_glue.summary import SummaryLine, ci_rule, settle_orphan

__all__ = [
    "UNREADABLE",
    "CaseFile",
    "State",
    "SummaryLine",
    "VerdictItem",
    "ci_rule",
    "settle_orphan",
    "write_report",
]
