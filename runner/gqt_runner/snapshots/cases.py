"""From a case and an engine to a verdict."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from gqt import EngineUnavailable, GqtError, Location, Unsupported
from gqt.case import Case
from gqt.engine import SizeReporting
from gqt.failure import Failure, failures_of
from gqt_runner.execution import JudgedCase, OpenCase, Runner, check_claim_engines, judge_case
from gqt_runner.project import note_on_default
from gqt_runner.snapshots.namesakes import namesakes_of_case
from gqt_runner.snapshots.observed import Observed
from gqt_runner.snapshots.pending import drop_pending
from gqt_runner.snapshots.policy import Policy, Update
from gqt_runner.snapshots.store import compare_with_stored
from gqt_runner.snapshots.verdict import Verdict


def decide(runner: Runner, case: Case, engine: str, snapshot: Path, policy: Policy) -> Verdict:
    """Run the case. Its snapshot is looked at only if all else holds."""
    if case.skip:
        return Verdict("skipped", reason=case.skip)
    project = runner.project(case.folder)
    opened = False
    try:
        check_claim_engines(case, project.engines(case.options))
        with runner.open(case, engine) as run:
            opened = True
            judged, notes = judge_case(run), _notes(run)
            # A failure that says why a probe was lost asks the session for its tables.
            if not judged.failures and not case.options.xfail:
                if not (policy.snapshots and case.options.snapshot):
                    return Verdict("passed", note="; ".join(notes))
                version, top = run.started.version, Location(case.path, 1)
                namesakes = partial(namesakes_of_case, project, case.folder, snapshot, engine)
                observed = Observed(case, engine, version, judged.observations, top, namesakes)
                verdict = compare_with_stored(project, snapshot, observed, policy.update)
                if run.wants_work and run.why_uncounted:
                    notes.append(f"work is left out, since {run.why_uncounted}")
                if not (notes or verdict.failures):
                    return verdict
                changed = [change.query for change in verdict.changes or () if verdict.failures]
                failures = [*verdict.failures, *_masked(judged, changed)]
                return replace(verdict, failures=failures, note="; ".join(notes))
        failures = [_with_sizes(failure, judged) for failure in judged.failures]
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
        return Verdict("failed", failures_of(error) + _note_on_default(case, engine, error))
    except GqtError as error:
        failures = failures_of(error, Location(case.path, 1))
        if not opened:
            failures += _note_on_default(case, engine, error)
    drop_pending(project, snapshot)
    return _without_snapshot(case, engine, failures, policy)


def _notes(run: OpenCase) -> list[str]:
    reporting = run.can.get(SizeReporting)
    return list(reporting.size_notes()) if reporting else []


def _with_sizes(failure: Failure, judged: JudgedCase) -> Failure:
    seen = judged.observations.get(failure.query or "")
    if not (seen and seen.at_size):
        return failure
    from gqt.changes import table_sizes

    said = [
        table_sizes(seen.entry()["at_size"]),
        *(one.title for one in _masked(judged, [failure.query or ""])),
    ]
    return replace(failure, lines=[*failure.lines, *filter(None, said)])


def _masked(judged: JudgedCase, queries: list[str]) -> list[Failure]:
    sizes = [seen.at_size for key, seen in judged.observations.items() if key in queries]
    return [
        Failure(
            None,
            f"{column} is compared with a literal, but the statistics mask its values, so "
            f"production may plan otherwise: pull them with --keep {column} if they are no secret",
        )
        for column in dict.fromkeys(column for one in sizes if one for column in one.masked)
    ]


def _note_on_default(case: Case, engine: str, error: GqtError) -> list[Failure]:
    note = note_on_default(case, engine)
    return [Failure(None, note)] if note and note not in error.hint else []


def _without_snapshot(case: Case, engine: str, failures: list[Failure], policy: Policy) -> Verdict:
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
