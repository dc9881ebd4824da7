"""Judging a claim on several statements."""

from collections.abc import Iterator, Sequence

from gqt import Location, Plan
from gqt.claims import Claim, Evidence, guess, not_held_lines, not_held_title
from gqt.errors import listing
from gqt.plan import scan_name, scans
from gqt_runner.capture.recorder import CapturedStatement
from gqt_runner.execution import Failure

_MOST_STATEMENTS = 5


def unplanned(statements: Sequence[CapturedStatement], engine: str, at: Location) -> list[Failure]:
    """Why these statements are no ground for any verdict."""
    if not statements:
        lines = [
            "is this the connection that the application uses? does it answer from a cache?",
            "a lazy query must be read inside the block",
        ]
        return [Failure(at, f"nothing to check: no statement read a table on {engine}", lines)]
    return [
        Failure(
            at,
            f"cannot plan a statement on {engine}",
            [*f"because {captured.error}".split("\n"), *captured.origin()],
        )
        for captured in statements
        if captured.plan is None
    ][:_MOST_STATEMENTS]


def claim_failures(
    claim: Claim, statements: Sequence[CapturedStatement], engine: str
) -> Iterator[Failure]:
    """It must hold for every statement that it is about, and be about at least one."""
    planned = [(captured, captured.plan) for captured in statements if captured.plan]
    about = [(captured, plan) for captured, plan in planned if _is_about(claim, plan)]
    if not about:
        lines = _none_about(claim, planned)
        yield Failure(claim.at, f"claim failed on {engine}", [f"claim   {claim.text}", *lines])
    # A name in a claim of absence need only be known to one of the statements.
    texts = "\n".join(captured.text for captured in statements)
    tables = {name: table for captured in statements for name, table in captured.catalog.items()}
    faults = 0
    for captured, plan in about:
        catalog = {**tables, **captured.catalog}
        evidence = Evidence(plan, texts, catalog.copy)
        if (not_held := claim.judge(evidence)) and (faults := faults + 1) <= _MOST_STATEMENTS:
            lines = not_held_lines(claim, not_held, plan)
            tree = lines.index("")
            lines[tree:tree] = captured.origin()
            yield Failure(claim.at, f"{not_held_title(not_held)} on {engine}", lines)
    if faults > _MOST_STATEMENTS:
        yield Failure(None, f"... and for {faults - _MOST_STATEMENTS} more statements")


def _subjects(claim: Claim) -> list[str]:
    """The tables or aliases that a statement must read for the claim to be about it."""
    if claim.form.opening == "no":
        return []
    named = [claim.arguments.get(key) for key in ("table", "one", "other")]
    return list(filter(None, named)) or list(claim.arguments.get("names") or ())


def _is_about(claim: Claim, plan: Plan) -> bool:
    """A scan whose table or alias is unknown may be the one meant, so it is left to the judge."""
    binding = claim.arguments.get("binding")
    keys = ("table",) if "table" in claim.arguments else ("table", "binding")
    read = [s for s in scans(plan.physical) if not binding or s.get("binding") in (binding, None)]
    names = {scan.get(key) for scan in read for key in keys}
    return None in names or names.issuperset(_subjects(claim))


def _none_about(claim: Claim, planned: list[tuple[CapturedStatement, Plan]]) -> list[str]:
    subjects, binding = _subjects(claim), claim.arguments.get("binding")
    read = sorted({scan_name(scan) for _, plan in planned for scan in scans(plan.physical)})
    tables = {name for captured, _ in planned for name in captured.catalog}
    hints = [guess(subject, tables) for subject in subjects if subject not in tables]
    return [
        f"found   no statement that reads {' and '.join(subjects)}"
        + f" as {binding}" * bool(binding),
        f"the statements read {listing(read) or 'no table'}",
        *filter(None, hints),
    ]
