"""`gqt update --rows`: writing the rows and shapes that came back into a case."""

import json

from gqt import GqtError, Result, StatementError
from gqt.case import (
    Case,
    Step,
    result_rows,
    row_differences,
    shape_differences,
    shape_lines,
    shape_of,
)
from gqt_runner.execution.judging import judge_case
from gqt_runner.execution.runner import Runner
from gqt_runner.project import write_atomically

Bodies = dict[int, list[str]]
"""New lines for a section, by the number of its opening line."""


def refill(runner: Runner, case: Case) -> bool:
    """Whether the file was rewritten. It is not if anything but rows and shapes is wrong."""
    before = case.path.read_bytes()
    proposals = []
    for engine in runner.project(case.path.parent).engines(case.options):
        with runner.open(case, engine) as run:
            if any(failure.cause != "rows" for failure in judge_case(run).failures):
                return False
        proposals.append(_propose(runner, case, engine))
    if any(proposal != proposals[0] for proposal in proposals):
        hint = "the expected rows hold for every engine, so none were written"
        raise GqtError("the engines disagree on the rows", case.options.place("engine"), hint)
    if not proposals[0] or case.path.read_bytes() != before:
        return False
    write_atomically(case.path.resolve(), _rewritten(before, proposals[0]))
    return True


def _propose(runner: Runner, case: Case, engine: str) -> Bodies:
    bodies: Bodies = {}
    with runner.open(case, engine) as run:
        for step_run in case.step_runs():
            try:
                result = run.perform(step_run, run.statement(step_run))
            except StatementError:
                continue
            # One body serves every turn of a loop, so no single result can stand in it.
            if not step_run.loop:
                bodies |= _bodies(step_run.step, result)
    return bodies


def _bodies(step: Step, result: Result) -> Bodies:
    bodies: Bodies = {}
    if rows := step.expects.get("rows"):
        ordered = rows.argument == "ordered"
        try:
            differs = bool(row_differences(rows.body, result, ordered=ordered))
        except GqtError:
            differs = True
        if differs:
            lines = [
                json.dumps(row, ensure_ascii=False) for row in result_rows(result, ordered=ordered)
            ]
            bodies[rows.at.line] = [line.replace("${", "\\u0024{") for line in lines]
    shape, found = step.expects.get("shape"), shape_of(result)
    known = all(line.type for line in found)
    if shape and known and any(shape_differences(shape_lines(shape.body), result)):
        bodies[shape.at.line] = [str(line) for line in found]
    return bodies


def _rewritten(data: bytes, bodies: Bodies) -> bytes:
    """Only the rows of each body are replaced: comments, blank lines and line ends stay."""
    lines = data.split(b"\n")
    ending = b"\r" if lines[0].endswith(b"\r") else b""
    for opening, body in sorted(bodies.items(), reverse=True):
        rest = range(opening, len(lines))
        end = next((n for n in rest if lines[n].startswith(b"--- ")), len(lines))
        old = [n for n in range(opening, end) if lines[n].strip()[:1] not in (b"", b"#")]
        start = old[0] if old else opening
        for number in reversed(old):
            del lines[number]
        if start == len(lines):
            lines[-1] = lines[-1].removesuffix(ending) + ending
            lines.append(b"")
        lines[start:start] = [line.encode() + ending for line in body]
    return b"\n".join(lines)
