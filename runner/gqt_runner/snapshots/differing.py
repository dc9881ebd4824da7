"""When the snapshot on disk is not the one observed: its changes, and whether it is written."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gqt import GqtError, Location
from gqt.changes import (
    Change,
    Sections,
    change_lines,
    compare_snapshots,
    recorded_claim_changes,
    snapshot_to_store,
)
from gqt.failure import Failure
from gqt.snapshot import ForeignFile, Snapshot, parse_snapshot
from gqt.text import deep_nesting, read_text, same
from gqt_runner.project import Project
from gqt_runner.snapshots.causes import lost_probe_causes
from gqt_runner.snapshots.namesakes import refuse_namesakes
from gqt_runner.snapshots.observed import Observed
from gqt_runner.snapshots.pending import drop_pending, write_pending
from gqt_runner.snapshots.policy import Update
from gqt_runner.snapshots.verdict import Verdict

_MOST_ORIGINS = 3


def judge_difference(
    project: Project,
    path: Path,
    observed: Observed,
    new: Snapshot,
    update: Update,
    write: Callable[[Path, bytes], None],
) -> Verdict:
    """The file may be missing or damaged, or differ only in its spelling."""
    rules = observed.source.rules
    sections = rules.sections if rules else None
    try:
        old, changes = _stored(path, new, sections)
    except ForeignFile:
        raise
    except GqtError as error:
        if update is not Update.ALL:
            error.hint += "\nUPDATE_SNAPSHOTS=1 writes this snapshot afresh"
            raise
        old, changes = None, compare_snapshots(None, new)
    stored_claims = old.claims if old else {}
    if observed.claims is not None and observed.unfinished:
        new = replace(new, claims={**new.claims, **stored_claims})
    elif observed.claims is not None:
        changes += recorded_claim_changes(stored_claims, new.claims)
        changes.sort(key=lambda change: change.rank)
    if changes:
        refuse_namesakes(path, observed.namesakes(), observed.at)
    damaged = old is None and path.exists()
    upgraded = old and changes and old.engine_version != new.engine_version
    upgrade = f"{old.engine_version} -> {new.engine_version}" if old and upgraded else ""
    verdict = Verdict("passed", changes=changes, upgrade=upgrade)
    if (changes or damaged) and update.takes(changes, missing=old is None):
        write(path, snapshot_to_store(old, new, changes).dumps().encode())
        verdict = replace(verdict, written=True)
    elif any(change.kind not in project.config.tolerate for change in changes):
        stored = snapshot_to_store(old, new, changes)
        pending = write_pending(project, path, stored, observed.source, observed.inputs(project))
        failure = _failure(observed, verdict, path, pending, missing=old is None)
        return replace(verdict, outcome="failed", failures=[failure])
    elif changes:
        verdict = replace(verdict, tolerated=len(changes))
    drop_pending(project, path)
    return verdict


def _stored(
    path: Path, new: Snapshot, sections: Sections | None
) -> tuple[Snapshot | None, list[Change]]:
    """The snapshot on disk, if any, and the changes. It is validated only if any show."""
    if not path.exists():
        return None, compare_snapshots(None, new)
    text = read_text(path)
    old, changes = parse_snapshot(text, path, validate=False), []
    with deep_nesting(), suppress(LookupError, TypeError, AttributeError, ValueError):
        if not same(old.queries, new.queries):
            changes = compare_snapshots(old, new, sections)
        if not changes and not recorded_claim_changes(old.claims, new.claims):
            return old, []
    old = parse_snapshot(text, path)
    return old, changes or compare_snapshots(old, new, sections)


def _failure(
    observed: Observed, verdict: Verdict, path: Path, pending: Path | None, *, missing: bool
) -> Failure:
    seen, changes = observed.observations, verdict.changes or ()
    worst = seen.get(changes[0].query)
    at = (worst and worst.at) or observed.at
    files = [
        f"snapshot  {Location(path)}",
        *([f"pending   {Location(pending)}"] if pending else []),
    ]
    if missing:
        advice = "record it with UPDATE_SNAPSHOTS=1 or `gqt update`, and commit it"
        lines = [change.headline for change in changes if not change.direction.is_safe]
        return Failure(at, f"no snapshot on {observed.engine}", lines, "snapshot", files, [advice])
    background = []
    captured = [one.query for one in changes if one.query in seen and seen[one.query].senders]
    for key in captured[:_MOST_ORIGINS]:
        background += [f"{key} is now", *seen[key].origin(), ""]
    background += [f"the engine version changed: {verdict.upgrade}"] if verdict.upgrade else []
    title = changes[0].headline
    heading = f"the snapshot differs on {observed.engine}"
    lines = [heading, *change_lines(changes), *lost_probe_causes(changes, seen)]
    steps = [*_advice_to_strip(observed, changes), *_advice(changes)]
    return Failure(at, title, lines, "snapshot", [*background, *files], steps)


def _advice_to_strip(observed: Observed, changes: Sequence[Change]) -> list[str]:
    """Without a `plan` section, what lies outside the others is the plan itself."""
    rules, fields = observed.source.rules, {one.field for c in changes for one in c.differences}
    if not (rules and "plan" in rules.sections and fields == {"no section"}):
        return []
    return ["this is outside every section: if it varies between runs, `strip` it in the corpus"]


def _advice(changes: Sequence[Change]) -> list[str]:
    if all(change.direction.is_safe for change in changes):
        return ["nothing here is worse: take it with UPDATE_SNAPSHOTS=safe, or `gqt accept --safe`"]
    return [
        "UPDATE_SNAPSHOTS=safe takes only what is no worse, and so leaves this",
        "if this is meant, run with UPDATE_SNAPSHOTS=1, or `gqt accept`",
    ]
