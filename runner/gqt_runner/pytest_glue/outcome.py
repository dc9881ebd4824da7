"""What a case or a Python test puts on pytest's report, for the summary and the run's report.

These are plain data, since xdist carries them to its controller.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import pytest

from gqt import Location
from gqt.failure import Cause, Failure
from gqt_runner.snapshots import Verdict

_PlainFailure = tuple[
    str, int, str, Sequence[str], Cause, Sequence[str], Sequence[str], str, str, str
]


class Check(TypedDict):
    """One verdict."""

    engine: str
    snapshot: str | None
    verdict: str
    kind: str
    written: bool
    tolerated: int
    differs: bool
    changes: list[tuple[str, float, str, str]]
    """For each, worst first: its direction, its growth, its query and its headline."""
    upgrade: str
    note: str


class CorpusOutcome(TypedDict):
    name: str
    matched: list[str] | None
    """The rules that matched its document, if that went through them all."""


class Outcome(TypedDict):
    source: str
    checks: list[Check]
    failures: list[_PlainFailure]
    case: NotRequired[str]
    """The name that a case's snapshots have."""
    corpus: NotRequired[CorpusOutcome]
    engines: NotRequired[list[str]]
    """Those on which a Python test planned."""
    records_claims: NotRequired[bool]
    claims: NotRequired[list[tuple[str, str, str, int]]]
    """Each that held in a Python test, with its engine, and the file and line that made it."""


def check_of(verdict: Verdict, engine: str, snapshot: Path | None = None) -> Check:
    return Check(
        engine=engine,
        snapshot=str(snapshot) if snapshot else None,
        verdict=verdict.outcome,
        kind=verdict.kind,
        written=verdict.written,
        tolerated=verdict.tolerated,
        differs=any(failure.cause == "snapshot" for failure in verdict.failures),
        changes=[(str(c.direction), c.growth, c.query, c.headline) for c in verdict.changes or ()],
        upgrade=verdict.upgrade,
        note=verdict.note,
    )


def attach_outcome(
    report: pytest.TestReport, source: Path, checks: list[Check], failures: Sequence[Failure]
) -> Outcome:
    # What has no place is advice on all that has.
    closing = [one.title for one in failures if not one.at]
    plain: list[_PlainFailure] = [
        (
            str(one.at.path),
            one.at.line,
            one.title,
            one.lines,
            one.cause,
            one.background,
            [*one.advice, *closing],
            one.query,
            one.text,
            one.claim,
        )
        for one in failures
        if one.at and report.failed
    ]
    outcome = report.__dict__["gqt"] = Outcome(source=str(source), checks=checks, failures=plain)
    return outcome


def outcome_of(report: pytest.TestReport) -> Outcome | None:
    return report.__dict__.get("gqt")


def failures_of_report(report: pytest.TestReport, test: Location) -> list[Failure]:
    """Ours, or else what pytest says of the exception that ended the test."""
    if (outcome := outcome_of(report)) and outcome["failures"]:
        return [Failure(Location(Path(one[0]), one[1]), *one[2:]) for one in outcome["failures"]]
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = (crash.message if crash else report.longreprtext).split("\n")
    return [Failure(test, f"{report.head_line} failed", lines)]
