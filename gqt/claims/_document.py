"""Claims about the plan as a whole, and about the work that it did."""

import re
from typing import Any

from gqt.claims._evidence import CannotJudge, Evidence, Refuted, bracketed
from gqt.claims._forms import form
from gqt.plan import Fact

PASSES = (
    "resolve|predicate_pushdown|aggregate_pushdown|projection_pushdown|fragment_scope"
    "|address_short_circuit|late_materialization|join_algorithm|expand_mode|access_path"
    "|anti_join_strategy|key_to_id|scan_access"
)
_PIPELINE = re.compile(
    r"(?P<flow>.+?)(?: partitions (?P<width>\d+))?(?: after (?P<after>[\d, ]+))?"
)


def _passes(evidence: Evidence, name: str, fired: bool) -> None:
    passes = evidence.plan.parts.get("passes")
    if passes is None:
        raise CannotJudge("the plan does not list its passes")
    if (name in passes) != fired:
        if name == "late_materialization":
            evidence.need(Fact.HYDRATION)
        raise Refuted(
            f"{'not ' if fired else ''}pass {name}", notes=[f"passes {bracketed(passes)}"]
        )


@form(f"pass <name:{PASSES}>", "pass key_to_id", Fact.PASSES)
def pass_fired(evidence: Evidence, name: str) -> None:
    _passes(evidence, name, fired=True)


@form(f"not pass <name:{PASSES}>", "not pass key_to_id", Fact.PASSES)
def pass_idle(evidence: Evidence, name: str) -> None:
    _passes(evidence, name, fired=False)


@form("validation scope <scope:exact_subset|invariants_only>", "validation scope invariants_only")
def validation(evidence: Evidence, scope: str) -> None:
    found = (evidence.plan.document.get("validation") or {}).get("scope")
    if found is None:
        raise CannotJudge("this engine's plans do not show a validation scope")
    if found != scope:
        raise Refuted(f"validation scope {found}")


def _pipeline_text(entry: dict[str, Any]) -> str:
    flow = " -> ".join([entry["source"]["node"], *(one["name"] for one in entry["operators"])])
    return _spelled(
        f"{flow} => {entry['sink']['name']}", entry.get("partitions"), entry["depends_on"]
    )


def _spelled(flow: str, width: int | str | None, after: list[str]) -> str:
    text = flow if str(width or 1) == "1" else f"{flow} partitions {width}"
    return f"{text} after {', '.join(map(str, after))}" if after else text


@form(
    "pipeline <number:number>~:~<source:text> => <sink:text>",
    "pipeline 1: Scan -> Filter => Sort after 0",
    Fact.PIPELINES,
)
def pipeline(evidence: Evidence, number: int, source: str, sink: str) -> None:
    flow, width, after = _PIPELINE.fullmatch(f"{source} => {sink}").groups()  # type: ignore[union-attr]
    entries = evidence.plan.document.get("pipelines", ())
    found = [_pipeline_text(entry) for entry in entries if entry["id"] == number]
    if _spelled(flow, width, re.findall(r"\d+", after or "")) not in found:
        raise Refuted(f"pipeline {number}: {found[0]}" if found else f"no pipeline {number}")


@form("memo <what:groups|candidates|plans> <count:number>", "memo plans 4", Fact.MEMO)
def memo(evidence: Evidence, what: str, count: int) -> None:
    counts = evidence.plan.parts.get("memo")
    if counts is None:
        raise CannotJudge("this plan has no memo")
    if what == "plans" and not counts["complete"]:
        raise CannotJudge(f"the memo has more than the {counts['plans']} plans that were counted")
    if counts.get(what) != count:
        raise Refuted(f"memo {what} {counts.get(what)}")


@form("rows <unit:scanned>~<=~<ceiling:number>", "rows scanned <= 100")
def rows_scanned(evidence: Evidence, unit: str, ceiling: int) -> None:
    _at_most(evidence, f"rows {unit}", ceiling)


@form("io <unit:bytes|requests>~<=~<ceiling:number>", "io bytes <= 100000")
def io(evidence: Evidence, unit: str, ceiling: int) -> None:
    _at_most(evidence, f"io {unit}", ceiling)


@form("planning io <unit:bytes|requests>~<=~<ceiling:number>", "planning io requests <= 2")
def planning_io(evidence: Evidence, unit: str, ceiling: int) -> None:
    _at_most(evidence, f"planning io {unit}", ceiling)


def _at_most(evidence: Evidence, counter: str, ceiling: int) -> None:
    found = evidence.plan.counters.get(counter)
    if found is None:
        raise CannotJudge(f"this engine does not count {counter}")
    if found > ceiling:
        raise Refuted(f"{counter} = {found}")
