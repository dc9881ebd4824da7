"""Judging a claim on what was observed, and the failure if it does not hold."""

from collections.abc import Sequence
from dataclasses import replace

from gqt.claims._claim import Claim
from gqt.claims._evidence import CannotJudge, Evidence, Refuted, guess
from gqt.errors import listing
from gqt.failure import Cause, Failure
from gqt.observation import Observation
from gqt.plan import Plan, render, scan_name, scans, unknown_reads, walk

_MOST_NODES = 40
_MOST_STATEMENTS = 5


def evidence_of(seen: Observation) -> Evidence | None:
    return Evidence(seen.plan, seen.text, seen.catalog, seen.count_work) if seen.plan else None


def claim_failure(claim: Claim, seen: Observation, engine: str) -> Failure | None:
    """None if the claim holds."""
    return _failure(claim, evidence_of(seen), seen, engine)


def capture_failures(claim: Claim, seen: Sequence[Observation], engine: str) -> list[Failure]:
    """It must hold for every statement that it is about, and be about at least one."""
    if claim.counts_statements:
        return _count_failures(claim, seen, engine)
    # A name in a claim of absence need only be known to one of the statements.
    texts = "\n".join(one.text for one in seen)
    tables = {name: table for one in seen if one.catalog for name, table in one.catalog().items()}
    about, failures = False, []
    for one in seen:
        if one.plan and _is_about(claim, one.plan):
            about, catalog = True, {**tables, **(one.catalog() if one.catalog else {})}
            if failure := _failure(
                claim, Evidence(one.plan, texts, catalog.copy, one.count_work), one, engine
            ):
                failures.append(failure)
    if not about:
        lines = [f"claim   {claim.text}", *_none_about(claim, seen, list(tables))]
        return [Failure(claim.at, f"claim failed on {engine}", lines, claim=claim.text)]
    if cut := len(failures[_MOST_STATEMENTS:]):
        failures[_MOST_STATEMENTS:] = [Failure(None, f"... and for {cut} more statements")]
    return failures


def _count_failures(claim: Claim, sent: Sequence[Observation], engine: str) -> list[Failure]:
    try:
        claim.form.judge(sent, **claim.arguments)
    except Refuted as refuted:
        lines = [f"claim   {claim.text}", f"found   {refuted.found}", *refuted.notes]
        cause: Cause = "claim" if type(refuted) is Refuted else "error"
        return [Failure(claim.at, f"claim failed on {engine}", lines, cause, claim=claim.text)]
    return []


def _failure(
    claim: Claim, evidence: Evidence | None, seen: Observation, engine: str
) -> Failure | None:
    not_held = claim.judge(evidence) if evidence else CannotJudge("this statement has no plan")
    if not_held is None:
        return None
    judged = not isinstance(not_held, CannotJudge)
    lines = [
        f"claim   {claim.text}",
        f"{'found' if judged else 'but':8}{not_held.found}",
        *(line for note in not_held.notes for line in note.split("\n")),
        *seen.origin(),
    ]
    title = f"{'claim failed' if judged else 'cannot judge claim'} on {engine}"
    failure = Failure(claim.at, title, lines, "claim" if type(not_held) is Refuted else "error")
    failure = replace(failure, text="\n".join(seen.lines), claim=claim.text)
    if seen.plan is None or seen.plan.opaque:
        return failure
    marked = {id(node) for node in not_held.nodes}
    in_logical = any(id(node) in marked for node in walk(seen.plan.logical))
    tree = seen.plan.logical if in_logical else seen.plan.physical
    return replace(failure, background=render(tree, not_held.nodes, _MOST_NODES))


def _subjects(claim: Claim) -> list[str]:
    """The tables or aliases that a statement must read for the claim to be about it."""
    if claim.form.opening == "no":
        return []
    named = [claim.arguments.get(key) for key in ("table", "one", "other")]
    listed = claim.arguments.get("names")
    return [str(name) for name in (listed if isinstance(listed, list) else named) if name]


def _is_about(claim: Claim, plan: Plan) -> bool:
    """A scan whose table or alias is unknown may be the one meant, so it is left to the judge."""
    binding = claim.arguments.get("binding")
    read = [s for s in scans(plan.physical) if not binding or s.get("binding") in (binding, None)]
    names = {name for scan in read for name in (scan.get("table"), *scan.get("inherits", ()))}
    if any(
        not binding or n.get("binding") in (binding, None) for n in unknown_reads(plan.physical)
    ):
        return True
    if "table" not in claim.arguments:
        names |= {scan.get("binding") for scan in read}
    return None in names or names.issuperset(_subjects(claim))


def _none_about(claim: Claim, seen: Sequence[Observation], tables: list[str]) -> list[str]:
    subjects, binding = _subjects(claim), claim.arguments.get("binding")
    read = {scan_name(scan) for one in seen if one.plan for scan in scans(one.plan.physical)}
    hints = [guess(subject, tables) for subject in subjects if subject not in tables]
    return [
        f"found   no statement that reads {' and '.join(subjects)}"
        + f" as {binding}" * bool(binding),
        f"the statements read {listing(sorted(read)) or 'no table'}",
        *filter(None, hints),
    ]
