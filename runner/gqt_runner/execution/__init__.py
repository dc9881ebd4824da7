"""Running a case: engines, the cache of built fixtures, deadlines, and the steps."""

from gqt_runner.execution.deadline import TimedOut
from gqt_runner.execution.engines import LoadedEngine, load_engine
from gqt_runner.execution.judging import JudgedCase, check_claim_engines, judge_case
from gqt_runner.execution.listing import cases_to_run
from gqt_runner.execution.refilling import refill
from gqt_runner.execution.runner import OpenCase, Runner, read_case
