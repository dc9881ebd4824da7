"""`--plans`: every plan in a query's memo must give the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from gqt import GqtError, Result
from gqt.case import StepRun
from gqt.engine import Candidate, Enumerating
from gqt.failure import Failure
from gqt.plan import render
from gqt_runner.execution import OpenCase, TimedOut
from gqt_runner.verify.report import Report
from gqt_runner.verify.rows import Comparison, Undetermined
from gqt_runner.verify.subjects import Subjects, step_name

_CHECK = "plans"
_MOST_NODES = 30


@dataclass(frozen=True, slots=True)
class _Outcome:
    number: int
    candidate: Candidate
    result: Result | None
    """None if it failed."""
    differences: list[str]
    """From the rows of the plan that the planner picks."""

    def lines(self) -> list[str]:
        choice = ", ".join(f"{group} {name}" for group, name in self.candidate.choice.items())
        plan = self.result and self.result.plan
        tree = render(plan.physical, most=_MOST_NODES) if plan else []
        return ["", f"plan {self.number}: {choice}", *tree]


def check_plans(subjects: Subjects, report: Report, most: int) -> None:
    subjects.each_step_run(
        _CHECK, report, Enumerating, "has no memo", partial(_check, report, most)
    )


def _check(report: Report, most: int, run: OpenCase, step_run: StepRun) -> None:
    step = step_run.step
    if step.kind != "query":
        return
    if step.saved:
        report.unchecked(_CHECK, "a saved plan has no memo", step.at)
        return
    statement = replace(run.statement(step_run), execute=True, explain=True, measure=False)
    session = run.can.need(Enumerating, "list its plans")
    candidates, complete = run.afresh().deadline.within(lambda: session.candidates(statement, most))
    if not complete:
        report.unchecked(_CHECK, f"the plans after the first {most} (--max-plans)", step.at)
    if len(candidates) < 2:
        return
    comparison = Comparison(
        statement,
        run.started.engine.language,
        lambda other: run.afresh().perform(step_run, other),
        run.afresh().perform(step_run, statement),
    )
    outcomes = []
    for number, candidate in enumerate(candidates, 1):
        try:
            outcomes.append(_outcome(run, number, candidate, comparison))
        except Undetermined as why:
            report.unchecked(_CHECK, str(why), step.at)
        except TimedOut:
            report.unchecked(_CHECK, "a plan took longer than the case's `timeout_ms`", step.at)
    if len(outcomes) > 1:
        report.counts[_CHECK].update({"queries compared": 1, "plans run": len(outcomes)})
    if any(outcome.differences for outcome in outcomes):
        report.fault(_mismatch(run, step_run, outcomes))


def _outcome(run: OpenCase, number: int, candidate: Candidate, comparison: Comparison) -> _Outcome:
    try:
        result = run.afresh().deadline.within(candidate.run)
    except TimedOut:
        raise
    except Exception as error:
        # A plan that is never picked has perhaps never run, so it may fail in any way.
        cause = error.cause if isinstance(error, GqtError) else f"{type(error).__name__}: {error}"
        return _Outcome(number, candidate, None, [f"it fails: {cause}"])
    return _Outcome(number, candidate, result, comparison.differences(result))


def _mismatch(run: OpenCase, step_run: StepRun, outcomes: Sequence[_Outcome]) -> Failure:
    """Shown by the two plans that disagree and have the most in common."""
    agreeing = [outcome for outcome in outcomes if not outcome.differences]
    others = [outcome for outcome in outcomes if outcome.differences]
    name, count = step_name(run, step_run), f"{len(others)} of {len(outcomes)} plans"
    if not agreeing:
        title = f"{name}: {count} give other rows than the query does"
        return Failure(step_run.step.at, title, [*others[0].differences, *others[0].lines()])
    pairs = ((one, other) for one in agreeing for other in others)
    one, other = min(pairs, key=lambda pair: len(_choices(*pair)))
    lines = [
        *_choices(one, other),
        f"plan {one.number} gives the rows of the planner's own choice; in plan {other.number}:",
        *(f"  {line}" for line in other.differences),
        *one.lines(),
        *other.lines(),
        "",
        f"{count} differ; `gqt explain --memo` names the rule that added each candidate",
    ]
    title = f"{name}: plans {one.number} and {other.number} give different rows"
    return Failure(step_run.step.at, title, lines)


def _choices(one: _Outcome, other: _Outcome) -> list[str]:
    """A group that only one of them needs follows from a choice above it."""
    theirs = other.candidate.choice
    return [
        f"choice  {group}: {name} in plan {one.number}, {theirs[group]} in plan {other.number}"
        for group, name in one.candidate.choice.items()
        if theirs.get(group, name) != name
    ]
