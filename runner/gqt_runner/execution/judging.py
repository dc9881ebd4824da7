"""Judging each step of a case, and gathering what was observed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gqt import GqtError, Result, Statement, StatementError, Unsupported
from gqt.case import (
    Case,
    StepRun,
    affected_counts,
    result_rows,
    row_differences,
    shape_differences,
    shape_lines,
)
from gqt.claims import claim_failure
from gqt.errors import shorten, suggest
from gqt.failure import Failure, failures_of
from gqt.observation import Observation
from gqt.text import deep_nesting
from gqt_runner.execution.deadline import TimedOut
from gqt_runner.execution.runner import OpenCase

_ONLY_PLANNED = "work is on, so the query is run: if it can only be planned, say `work: false`"


@dataclass(slots=True)
class JudgedCase:
    failures: list[Failure] = field(default_factory=list)
    observations: dict[str, Observation] = field(default_factory=dict)
    """By the key of its entry, each step that a snapshot would keep, whether or not it holds."""


def check_claim_engines(case: Case, engines: tuple[str, ...]) -> None:
    """A claim for an engine that the case does not run on would never be judged."""
    for claim in (claim for step in case.steps for claim in step.claims):
        if claim.engine and claim.engine not in engines:
            cause = f"this claim is for `{claim.engine}`, on which the case does not run"
            raise GqtError(cause, claim.at, suggest(claim.engine, engines))


def judge_case(run: OpenCase) -> JudgedCase:
    """Raises `Unsupported` only if nothing has failed so far: a skip must not hide a failure."""
    judged = JudgedCase()
    with deep_nesting():
        for step_run in run.case.step_runs():
            try:
                failures = _judge_step_run(run, step_run, judged)
                if not failures:
                    continue
                ends = step_run.step.kind != "query" and any(f.cause == "error" for f in failures)
            except Unsupported:
                if judged.failures:
                    break
                raise
            except GqtError as error:
                failures = failures_of(error, step_run.step.at)
                ends = step_run.step.kind != "query" or isinstance(error, TimedOut)
            if step_run.loop:
                value = f"with    ${step_run.loop[0]} = {step_run.loop[1]}"
                failures = [replace(one, lines=[value, *one.lines]) for one in failures]
            key, text = step_run.key, step_run.step.body.text.strip()
            judged.failures += [replace(one, query=key, text=text) for one in failures]
            if ends:
                break
    return judged


def _judge_step_run(run: OpenCase, step_run: StepRun, judged: JudgedCase) -> list[Failure]:
    step, engine = step_run.step, run.started.name
    expected = step.expects.get("error")
    statement = None
    try:
        statement = run.statement(step_run)
        result = run.perform(step_run, statement)
    except StatementError as error:
        statement = statement or Statement(step.body.text)
        if expected is None:
            at = step.body.at.down(error.line - 1) if error.line and not step.saved else step.at
            cause = f"{step.kind} failed on {engine}: {error.cause}"
            hint = error.hint or _unbound_hint(run, statement)
            if statement.count_work and run.wants_work and not statement.execute:
                hint += f"\n{_ONLY_PLANNED}"
            return failures_of(GqtError(cause, at, hint.strip()))
        if expected.argument not in error.cause:
            lines = [f"expected {expected.argument}", f"found    {shorten(error.cause, 2000)}"]
            return [Failure(expected.at, f"another error on {engine}", lines)]
        if step.kind == "query":
            # The engine's own wording changes between versions, so the case's part of it is kept.
            seen = judged.observations[step_run.key] = run.observe(step_run, statement, Result())
            seen.error = expected.argument
        return []
    if expected:
        lines = [f"expected {expected.argument}", "but the statement succeeded"]
        return [Failure(expected.at, f"no error on {engine}", lines)]
    seen = run.observe(step_run, statement, result)
    failures = [f for claim in run.claims(step_run) if (f := claim_failure(claim, seen, engine))]
    if step.expects:
        failures += _result_failures(run, step_run, result)
    if not failures and (snapshot := step.expects.get("snapshot")):
        seen.rows = result_rows(result, ordered=snapshot.argument == "ordered")
    if seen.plan or seen.rows is not None:
        judged.observations[step_run.key] = seen
    return failures


def _unbound_hint(run: OpenCase, statement: Statement) -> str:
    """For SQL whose parameters are in a driver's style, such as `?`."""
    names = [f":{name}" for name in statement.params]
    if run.started.engine.language == "sql" and not any(name in statement.text for name in names):
        return f"write a parameter as `{names[0]}`" if names else ""
    return ""


def _result_failures(run: OpenCase, step_run: StepRun, result: Result) -> Iterator[Failure]:
    engine, expects = run.started.name, step_run.step.expects
    if result.rows is None and (unmet := expects.keys() & {"rows", "shape", "snapshot"}):
        yield Failure(expects[min(unmet)].at, f"this statement gives no rows on {engine}")
        return
    if (shape := expects.get("shape")) and (
        lines := list(shape_differences(shape_lines(shape.body), result))
    ):
        yield Failure(shape.at, f"wrong shape on {engine}", lines, "rows")
    if rows := expects.get("rows"):
        try:
            lines = row_differences(
                step_run.filled(rows.body), result, ordered=rows.argument == "ordered"
            )
        except GqtError as error:
            yield Failure(error.at or rows.at, error.cause, error.hint.splitlines(), "rows")
        else:
            if lines:
                hint = "if these rows are right, `gqt update --rows` writes them into the case"
                advice = [] if step_run.loop else [hint]
                yield Failure(rows.at, f"wrong rows on {engine}", lines, "rows", advice=advice)
    if (affected := expects.get("affected")) and affected_counts(affected) != result.affected:
        found = " ".join(f"{name}={count}" for name, count in (result.affected or {}).items())
        lines = [f"expected {affected.argument}", f"found    {found or 'no count'}"]
        yield Failure(affected.at, f"wrong count on {engine}", lines)
