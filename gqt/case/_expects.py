"""Reading a step's `--- expect` sections."""

import re

from gqt.case._model import Expect, Step
from gqt.case._sections import Section, content_lines
from gqt.case._shape import shape_lines
from gqt.claims import parse_claim
from gqt.errors import GqtError, suggest

# Working out the advice for a wrong claim takes milliseconds.
_MOST_ERRORS = 100
_MODES = ("ordered", "unordered", "shape", "plan", "snapshot", "ok", "error:", "affected:")
_ALLOWED = {
    "query": {"rows", "shape", "plan", "snapshot", "error"},
    "mutate": {"rows", "shape", "plan", "snapshot", "error", "ok", "affected"},
    "load": {"ok", "error"},
    "restart": set(),
}
_MODE_AND_ARGUMENT = re.compile(r"(\w*:?)\s*(.*)")
_AFFECTED = re.compile(r"rows=\d{1,18}|nodes=\d{1,18} +edges=\d{1,18}", re.ASCII)
_SETS_AN_ORDER = re.compile(r"\border\b|^[ \t]*(?:show|branch)\b", re.IGNORECASE | re.MULTILINE)


def add_expect(step: Step, section: Section, errors: list[GqtError]) -> None:
    """Attach the section to the step. Each bad claim goes to `errors`, and hides no other."""
    mode, argument = _MODE_AND_ARGUMENT.findall(section.argument)[0]
    if mode not in _MODES:
        cause = f"unknown expect `{section.argument}`" if section.argument else "expect what?"
        raise GqtError(cause, section.at, suggest(mode, _MODES))
    kind = "rows" if mode.endswith("ordered") else mode.removesuffix(":")
    _check_place(step, section, kind)
    if kind == "plan":
        _add_claims(step, Section("expect plan", argument, section.at, section.body), errors)
        return
    _check_form(section, kind, argument)
    argument = mode if kind == "rows" else argument
    if kind in ("rows", "snapshot") and argument == "ordered":
        _check_order(step, section)
    step.expects[kind] = Expect(section.at, argument, section.body)


def _check_place(step: Step, section: Section, kind: str) -> None:
    if kind not in _ALLOWED[step.kind]:
        hint = "a statement that writes goes under `--- mutate`" if step.kind == "query" else ""
        raise GqtError(
            f"`--- {step.kind}` cannot have `expect {section.argument}`", section.at, hint
        )
    if kind in step.expects:
        hint = f"the first is in line {step.expects[kind].at.line}; is a `--- query` line missing?"
        raise GqtError(f"the step expects {kind} twice", section.at, hint)
    if "error" in step.expects or (kind == "error" and (step.expects or step.claims)):
        cause = "a step that is to fail has no rows or plan to check"
        raise GqtError(cause, section.at, "keep `expect error:` or the other expects")


def _check_form(section: Section, kind: str, argument: str) -> None:
    if kind == "error":
        if not argument:
            raise GqtError("`expect error:` needs part of the message", section.at)
    elif kind == "affected":
        if not _AFFECTED.fullmatch(argument):
            hint = "write `affected: rows=1`, or for a graph `affected: nodes=1 edges=0`"
            raise GqtError(f"cannot read `{argument}`", section.at, hint)
    elif argument and not (kind == "snapshot" and argument == "ordered"):
        hint = suggest(argument, ["ordered"]) if kind == "snapshot" else "remove it"
        raise GqtError(f"unknown argument `{argument}`", section.at, hint)
    if kind == "shape":
        shape_lines(section.body)
    elif kind != "rows":
        section.without_body()


def _check_order(step: Step, section: Section) -> None:
    if step.kind == "query" and not step.saved and not _SETS_AN_ORDER.search(step.body.text):
        hint = "order the query, or compare its rows unordered"
        raise GqtError("`ordered` needs a query that sets an order", section.at, hint)


def _add_claims(step: Step, section: Section, errors: list[GqtError]) -> None:
    engine = section.arguments(["engine"]).get("engine")
    lines = list(content_lines(section.body))
    if not lines:
        hint = "`gqt explain` prints true claims to paste"
        raise GqtError("`expect plan` has no claim", section.at, hint)
    for line in lines:
        if len(errors) >= _MOST_ERRORS:
            break
        # Omnigraph's claims on how a write is validated have no meaning on any engine here.
        if step.kind == "mutate" and line.text.startswith("load "):
            continue
        try:
            claim = parse_claim(line, engine)
            if claim.counts_statements:
                cause = f"`{line.text}` is about what an application sends, and a step is one query"
                raise GqtError(cause, line.at, "claim it of `plans.capture(...)` in a Python test")
            step.claims.append(claim)
        except GqtError as error:
            errors.append(error)


def affected_counts(expect: Expect) -> dict[str, int]:
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", expect.argument)}
