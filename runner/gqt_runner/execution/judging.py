"""Judging each step of a case, and gathering the entries of its snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from gqt import GqtError, Location, Result, Statement, StatementError, Unsupported
from gqt.case import (
    Case,
    StepRun,
    affected_counts,
    result_rows,
    row_differences,
    shape_differences,
    shape_lines,
)
from gqt.claims import Refuted, not_held_lines, not_held_title
from gqt.errors import ErrorList, printable, shorten, suggest
from gqt.plan import short_plan
from gqt.snapshot import Entry, query_text
from gqt.text import deep_nesting
from gqt_runner.execution.deadline import TimedOut
from gqt_runner.execution.runner import OpenCase

Cause = Literal["claim", "rows", "snapshot", "error"]


@dataclass(frozen=True, slots=True)
class Failure:
    at: Location | None
    title: str
    lines: list[str] = field(default_factory=list)
    cause: Cause = "error"
    """`claim` only for a claim that the plan refutes, which is what `xfail` expects."""

    def __str__(self) -> str:
        head = f"{self.at}: {self.title}" if self.at else self.title
        return printable("\n".join([head, *(f"  {line}".rstrip() for line in self.lines)]))


def failures_of(error: GqtError, at: Location | None = None) -> list[Failure]:
    failures = []
    for one in error.errors if isinstance(error, ErrorList) else [error]:
        title, *rest = shorten(one.cause, 5000).split("\n")
        failures.append(Failure(one.at or at, title, [*rest, *filter(None, one.hint.split("\n"))]))
    return failures


@dataclass(slots=True)
class Judged:
    failures: list[Failure] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    places: dict[str, Location] = field(default_factory=dict)
    """Where each entry's step is."""


def check_claim_engines(case: Case, engines: tuple[str, ...]) -> None:
    """A claim for an engine that the case does not run on would never be judged."""
    for claim in (claim for step in case.steps for claim in step.claims):
        if claim.engine and claim.engine not in engines:
            cause = f"this claim is for `{claim.engine}`, on which the case does not run"
            raise GqtError(cause, claim.at, suggest(claim.engine, engines))


def judge_case(run: OpenCase) -> Judged:
    """Raises `Unsupported` only if nothing has failed so far: a skip must not hide a failure."""
    judged = Judged()
    with deep_nesting():
        for step_run in run.case.step_runs():
            try:
                failures = _judge_step_run(run, step_run, judged)
                ends = step_run.step.kind != "query" and any(f.cause == "error" for f in failures)
            except Unsupported:
                if judged.failures:
                    break
                raise
            except GqtError as error:
                failures = failures_of(error, step_run.step.at)
                ends = step_run.step.kind != "query" or isinstance(error, TimedOut)
            if step_run.loop:
                for failure in failures:
                    failure.lines.insert(0, f"with    ${step_run.loop[0]} = {step_run.loop[1]}")
            judged.failures += failures
            if ends:
                break
    return judged


def _judge_step_run(run: OpenCase, step_run: StepRun, judged: Judged) -> list[Failure]:
    step, engine = step_run.step, run.started.name
    expected = step.expects.get("error")
    statement = Statement(step.body.text)
    try:
        statement = run.statement(step_run)
        result = run.perform(step_run, statement)
    except StatementError as error:
        if expected is None:
            at = step.body.at.down(error.line - 1) if error.line and not step.saved else step.at
            cause = f"{step.kind} failed on {engine}: {error.cause}"
            return failures_of(GqtError(cause, at, error.hint or _unbound_hint(run, statement)))
        if expected.argument not in error.cause:
            lines = [f"expected {expected.argument}", f"found    {shorten(error.cause, 2000)}"]
            return [Failure(expected.at, f"another error on {engine}", lines)]
        # The engine's own wording changes between versions, so the case's part of it is kept.
        _keep(
            judged,
            step_run,
            statement,
            {"error": expected.argument} if step.kind == "query" else {},
        )
        return []
    if expected:
        lines = [f"expected {expected.argument}", "but the statement succeeded"]
        return [Failure(expected.at, f"no error on {engine}", lines)]
    failures = [
        *claim_failures(run, step_run, statement, result),
        *_result_failures(run, step_run, result),
    ]
    if not failures:
        _keep(judged, step_run, statement, kept_of(run, step_run, statement, result))
    return failures


def _unbound_hint(run: OpenCase, statement: Statement) -> str:
    """For SQL whose parameters are in a driver's style, such as `?`."""
    names = [f":{name}" for name in statement.params]
    if run.started.engine.language == "sql" and not any(name in statement.text for name in names):
        return f"write a parameter as `{names[0]}`" if names else ""
    return ""


def claim_failures(
    run: OpenCase, step_run: StepRun, statement: Statement, result: Result
) -> Iterator[Failure]:
    engine, claims = run.started.name, run.claims(step_run)
    evidence = run.evidence(statement, result) if claims else None
    for claim in claims:
        if evidence is None:
            lines = [f"claim   {claim.text}", "but     this statement has no plan"]
            yield Failure(claim.at, f"cannot judge claim on {engine}", lines)
        elif not_held := claim.judge(evidence):
            lines = not_held_lines(claim, not_held, evidence.plan)
            cause: Cause = "claim" if type(not_held) is Refuted else "error"
            yield Failure(claim.at, f"{not_held_title(not_held)} on {engine}", lines, cause)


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
                lines += [] if step_run.loop else [hint]
                yield Failure(rows.at, f"wrong rows on {engine}", lines, "rows")
    if (affected := expects.get("affected")) and affected_counts(affected) != result.affected:
        found = " ".join(f"{name}={count}" for name, count in (result.affected or {}).items())
        lines = [f"expected {affected.argument}", f"found    {found or 'no count'}"]
        yield Failure(affected.at, f"wrong count on {engine}", lines)


def kept_of(run: OpenCase, step_run: StepRun, statement: Statement, result: Result) -> Entry:
    kept: Entry = {}
    if result.plan and result.plan.opaque:
        kept["document"] = run.rules.kept(result.plan.document)
    elif result.plan and statement.explain:
        wanted = run.case.options.estimates
        kept |= short_plan(
            result.plan, estimates=result.plan.estimates if wanted is None else wanted
        )
    if snapshot := step_run.step.expects.get("snapshot"):
        kept["rows"] = result_rows(result, ordered=snapshot.argument == "ordered")
    return kept


def _keep(judged: Judged, step_run: StepRun, statement: Statement, kept: Entry) -> None:
    if not kept:
        return
    step = step_run.step
    entry: Entry = {"query": f"saved: {step.saved}" if step.saved else query_text(step.body.text)}
    if statement.params:
        entry["params"] = dict(sorted(statement.params.items()))
    judged.entries[step_run.key], judged.places[step_run.key] = entry | kept, step.at
