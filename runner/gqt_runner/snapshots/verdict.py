"""From a case and an engine to a verdict."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gqt import EngineUnavailable, GqtError, Location, Unsupported
from gqt.case import Case
from gqt.snapshot import Snapshot
from gqt_runner.execution import (
    Failure,
    Judged,
    Runner,
    check_claim_engines,
    failures_of,
    judge_case,
)
from gqt_runner.project import Config
from gqt_runner.snapshots.pending import drop_pending
from gqt_runner.snapshots.store import Update, settle

_MOST_FAILURES = 20


@dataclass(frozen=True, slots=True)
class Policy:
    """What the command line and the environment ask of every case."""

    update: Update = Update.OFF
    snapshots: bool = True
    skip_missing: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Literal["passed", "failed", "skipped", "xfailed"]
    failures: list[Failure] = field(default_factory=list)
    reason: str = ""
    """Why it is skipped, or expected to fail."""
    written: bool = False
    tolerated: int = 0
    kind: str = ""
    """The gravest kind of change to its snapshot, or `unchanged`. Empty if it was not compared."""

    def message(self) -> str:
        shown = [str(failure) for failure in self.failures[:_MOST_FAILURES]]
        if cut := len(self.failures) - len(shown):
            shown.append(f"... and {cut} more failures in this case")
        return "\n\n".join(shown)


def decide(runner: Runner, case: Case, engine: str, snapshot: Path, policy: Policy) -> Verdict:
    """Run the case. Its snapshot is looked at only if all else holds."""
    if case.skip:
        return Verdict("skipped", reason=case.skip)
    project = runner.project(case.path.parent)
    opened = False
    try:
        check_claim_engines(case, project.engines(case.options))
        with runner.open(case, engine) as run:
            opened = True
            judged = judge_case(run)
        if not judged.failures and not case.options.xfail:
            if not (policy.snapshots and case.options.snapshot):
                return Verdict("passed")
            new = Snapshot(engine, run.started.version, judged.entries)
            settled = settle(project, snapshot, new, policy.update, case, judged.places)
            kind = settled.changes[0].kind if settled.changes else "unchanged"
            if settled.failure:
                return Verdict("failed", [settled.failure], kind=kind)
            tolerated = 0 if settled.written else len(settled.changes)
            return Verdict("passed", written=settled.written, tolerated=tolerated, kind=kind)
    except Unsupported as error:
        # Else one added statement would switch off every check of the case, unseen by the gate.
        if policy.snapshots and snapshot.exists():
            title = f"the case has a snapshot on {engine}, but would now be skipped: {error.cause}"
            lines = [f"take out what needs it, or delete {Location(snapshot)}"]
            return Verdict("failed", [Failure(Location(case.path, 1), title, lines)])
        return Verdict("skipped", reason=error.cause)
    except EngineUnavailable as error:
        if policy.skip_missing:
            return Verdict("skipped", reason=error.cause)
        error.hint += "\nor leave it out, with --gqt-engines or --gqt-skip-missing"
        return Verdict("failed", failures_of(error))
    except GqtError as error:
        judged = Judged(failures_of(error, Location(case.path, 1)))
        if not case.options.engines and engine == Config().engine and not opened:
            note = f"the case names no engine, so it ran on {engine}: name one under `--- runner`"
            judged.failures.append(Failure(None, note))
    drop_pending(project, snapshot)
    return _unsettled(case, engine, judged.failures, policy)


def _unsettled(case: Case, engine: str, failures: list[Failure], policy: Policy) -> Verdict:
    """The verdict on a case whose snapshot is not looked at."""
    others = [failure for failure in failures if failure.cause != "claim"]
    if reason := case.options.xfail:
        if not failures:
            lines = [f"xfail: {reason}", "remove `xfail`, and record the snapshot"]
            title = f"every claim holds on {engine}, though the case is marked xfail"
            return Verdict("failed", [Failure(case.options.place("xfail"), title, lines)])
        return Verdict("failed", others) if others else Verdict("xfailed", reason=reason)
    if len(others) < len(failures):
        step = "mend the plan, or change the claim: `gqt explain` prints the claims that hold"
        failures = [*failures, Failure(None, step)]
    if policy.update is not Update.OFF:
        note = "no snapshot was written: an update never approves a case that fails"
        failures = [*failures, Failure(None, note)]
    return Verdict("failed", failures)
