"""Running a case: engines, the cache of built fixtures, deadlines, and the steps."""

from gqt_runner.execution.deadline import TimedOut
from gqt_runner.execution.engines import Started, make_engine
from gqt_runner.execution.explain import Request, explain_case, explanations
from gqt_runner.execution.judging import (
    Failure,
    Judged,
    check_claim_engines,
    failures_of,
    judge_case,
    kept_of,
)
from gqt_runner.execution.refill import refill
from gqt_runner.execution.runner import OpenCase, Runner, read_case

__all__ = [
    "Failure",
    "Judged",
    "OpenCase",
    "Request",
    "Runner",
    "Started",
    "TimedOut",
    "check_claim_engines",
    "explain_case",
    "explanations",
    "failures_of",
    "judge_case",
    "kept_of",
    "make_engine",
    "read_case",
    "refill",
]
