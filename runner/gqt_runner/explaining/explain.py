"""A case's plans, and claims that protect them."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from gqt import GqtError, Location, Result, Statement, StatementError
from gqt.case import Case, StepRun
from gqt.claims import Evidence, evidence_of, suggested_claims
from gqt.engine import Saving, Work
from gqt.errors import suggest
from gqt.observation import Observation
from gqt.plan import Plan, render, render_memo
from gqt.text import deep_nesting
from gqt_runner.execution import OpenCase, Runner, cases_to_run
from gqt_runner.explaining.adding_claims import add_sections, plan_sections
from gqt_runner.project import MANIFEST, write_atomically


@dataclass(frozen=True, slots=True)
class Request:
    query: str | None = None
    engine: str | None = None
    native: bool = False
    memo: bool = False
    save: Path | None = None
    only: Literal["plan", "logical", "memo"] | None = None
    """This part alone, as a page of docs shows it."""
    write: bool = False


ObservedSteps = dict[int, list[Observation]]
"""By the line of its step, each run of a query that was explained."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """Of one query on one engine."""

    key: str
    engine: str
    seen: Observation
    text: str

    def __str__(self) -> str:
        return self.text


Explained = Iterator[Explanation | str | GqtError]
"""A string is a remark, such as that a query is skipped."""


def explain_file(runner: Runner, path: Path, request: Request) -> Explained:
    listing = cases_to_run(runner, path, [request.engine] if request.engine else None)
    names = listing.names
    if path.name != MANIFEST:
        yield from explanations(runner, listing.case(path.stem), request)
    elif request.write:
        hint = "paste the claims into the manifest, as `gqt explain` prints them without it"
        raise GqtError("--write takes a case, and this is a corpus", Location(path), hint)
    elif request.query and request.query in names:
        yield from explanations(runner, listing.case(request.query), replace(request, query=None))
    elif request.query:
        cause = f"the corpus has no id `{request.query}`"
        raise GqtError(cause, Location(path), suggest(request.query, names))
    elif request.save:
        raise GqtError("--save takes one plan", hint="choose it with --query ID")
    else:
        for name in names:
            try:
                case = listing.case(name)
                if case.skip:
                    yield f"{name} is skipped: {case.skip}"
                else:
                    yield from explanations(runner, case, request)
            except GqtError as error:
                yield error


def explanations(runner: Runner, case: Case, request: Request) -> Explained:
    """For each engine and wanted query, its explanation or why there is none."""
    if case.skip:
        raise GqtError(case.skip, Location(case.path))
    engines = runner.project(case.path.parent).engines(case.options)
    if request.engine and request.engine not in engines:
        cause = f"the case does not run on `{request.engine}`"
        raise GqtError(cause, case.options.place("engine"), suggest(request.engine, engines))
    chosen = (request.engine,) if request.engine else engines
    wanted = _wanted(case, request.query)
    if request.save and len(wanted) * len(chosen) > 1:
        raise GqtError(
            "--save takes one plan", hint="choose it with --query NAME and --engine NAME"
        )
    before = case.path.read_bytes() if request.write else b""
    observed: dict[str, ObservedSteps] = {engine: {} for engine in chosen}
    for engine in chosen:
        with runner.open(case, engine) as run, deep_nesting():
            yield from _on_engine(run, wanted, request, observed[engine])
    if request.write:
        yield _write_claims(case, before, observed, engines)


def _write_claims(
    case: Case, before: bytes, observed: dict[str, ObservedSteps], engines: tuple[str, ...]
) -> str:
    """A step in a loop gets only what holds in every turn, so each must have been explained."""
    turns = Counter(step_run.step.at.line for step_run in case.step_runs())
    bare = [s.at.line for s in case.steps if not s.claims and "error" not in s.expects]
    sections = {}
    for line in bare:
        runs = {engine: steps.get(line, []) for engine, steps in observed.items()}
        with deep_nesting():
            claims = {
                e: suggested_claims(seen) for e, seen in runs.items() if len(seen) == turns[line]
            }
        if lines := plan_sections(claims, engines):
            sections[line] = lines
    if not sections:
        why = (
            "there is none to suggest"
            if any(line in steps for line in bare for steps in observed.values())
            else "each query has its own"
        )
        return f"wrote no claim into {Location(case.path)}: {why}"
    add_sections(case, before, sections)
    queries = "1 query" if len(sections) == 1 else f"{len(sections)} queries"
    return f"wrote claims for {queries} into {Location(case.path)}"


def _wanted(case: Case, name: str | None) -> list[str]:
    step_runs = [
        step_run
        for step_run in case.step_runs()
        if step_run.step.kind == "query" or step_run.step.claims
    ]
    keys = [step_run.key for step_run in step_runs]
    if not keys:
        raise GqtError("the case has no query", Location(case.path))
    if name is None or name in keys:
        return [name] if name else keys
    if looped := [step_run.key for step_run in step_runs if step_run.step.label == name]:
        return looped
    raise GqtError(f"the case has no query `{name}`", Location(case.path), suggest(name, keys))


def _on_engine(
    run: OpenCase, wanted: list[str], request: Request, observed: ObservedSteps
) -> Explained:
    for step_run in run.case.step_runs():
        step = step_run.step
        try:
            if step_run.key in wanted:
                seen = _observe(run, step_run, request)
                observed.setdefault(step.at.line, []).append(seen)
                text = "\n".join(_explanation(run, step_run, seen, request))
                yield Explanation(step_run.key, run.started.name, seen, text)
            elif step.kind != "query":
                # A later plan depends on what is written before it.
                run.perform(step_run, run.statement(step_run))
        except StatementError as error:
            if "error" not in step.expects:
                yield error.placed(step.body.at)
                if step.kind != "query":
                    return
            elif step_run.key in wanted:
                yield f"{_heading(run, step_run)}\n  fails: {error.cause}"
        if step_run.key == wanted[-1]:
            return


def _heading(run: OpenCase, step_run: StepRun) -> str:
    return f"{step_run.key} on {run.started.name} ({step_run.step.at})"


def _statement(run: OpenCase, step_run: StepRun) -> Statement:
    statement = run.statement(step_run)
    return replace(statement, explain=True, execute=statement.writes or statement.measure)


def _observe(run: OpenCase, step_run: StepRun, request: Request) -> Observation:
    statement = _statement(run, step_run)
    result = _performed(run, step_run, statement, request)
    seen = replace(run.observe(step_run, statement, result), work=result.work)
    # The session can list its tables only until the next step.
    return replace(seen, catalog=dict(seen.catalog()).copy) if seen.catalog else seen


def _explanation(
    run: OpenCase, step_run: StepRun, seen: Observation, request: Request
) -> Iterator[str]:
    evidence = evidence_of(seen)
    if request.only:
        yield from _part(evidence, request.only, step_run)
        return
    yield _heading(run, step_run)
    if evidence is None:
        yield "  this statement has no plan"
    elif request.native and evidence.plan.native:
        yield evidence.plan.native
    elif request.native or evidence.plan.opaque:
        yield json.dumps(evidence.plan.document, indent=2, ensure_ascii=False)
    else:
        yield from _tree(evidence.plan, seen.work, request.memo)
        if claims := suggested_claims([seen]):
            yield from ("", "--- expect plan", *claims)
    if request.save:
        _save(run, _statement(run, step_run), request.save)
        yield f"\nsaved the plan in {request.save}"


def _performed(run: OpenCase, step_run: StepRun, statement: Statement, request: Request) -> Result:
    """Work is counted unasked, since a ceiling is suggested, unless the query cannot be run."""
    if request.only or request.native:
        return run.perform(step_run, replace(statement, count_work=False))
    if not (statement.count_work or run.why_uncounted or run.case.options.work is False):
        try:
            return run.afresh().perform(step_run, replace(statement, count_work=True))
        except GqtError:
            if statement.writes:
                raise
    return run.perform(step_run, statement)


def _part(evidence: Evidence | None, part: str, step_run: StepRun) -> list[str]:
    plan = evidence and evidence.plan
    if plan and not plan.opaque and part != "memo":
        return render(plan.physical if part == "plan" else plan.logical)
    if plan and not plan.opaque and (memo := plan.document.get("memo")):
        return render_memo(memo)
    raise GqtError(f"`{step_run.key}` has no {part} to show", step_run.step.at)


def _tree(plan: Plan, work: Work | None, with_memo: bool) -> Iterator[str]:
    yield from (f"  {line}" for line in render(plan.physical))
    if work:
        yield f"  work: {work.count:,} {work.unit}"
    if plan.counters:
        yield "  measured: " + ", ".join(f"{name} {n}" for name, n in plan.counters.items())
    if with_memo:
        memo = plan.document.get("memo")
        yield ""
        yield from (f"  {line}" for line in (render_memo(memo) if memo else ["there is no memo"]))


def _save(run: OpenCase, statement: Statement, path: Path) -> None:
    text = run.can.need(Saving, "save plans").save_plan(statement)
    write_atomically(path.absolute(), text.encode())
