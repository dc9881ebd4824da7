"""Comparing what was observed with the snapshot on disk, and writing snapshots."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gqt import GqtError, Location
from gqt.changes import Change, change_lines, compare
from gqt.failure import Failure
from gqt.observation import Observation
from gqt.snapshot import ForeignFile, Snapshot, parse_snapshot, same
from gqt.text import deep_nesting, read_text
from gqt_runner.project import Project, write_atomically
from gqt_runner.snapshots.namesakes import refuse_namesakes
from gqt_runner.snapshots.pending import Origin, drop_pending, write_pending
from gqt_runner.snapshots.policy import Update
from gqt_runner.snapshots.verdict import Verdict

_MOST_ORIGINS = 3


@dataclass(frozen=True, slots=True)
class Observed:
    """All that one snapshot is made from."""

    source: Origin
    engine: str
    engine_version: str
    observations: Mapping[str, Observation]
    """By the keys of their entries."""
    at: Location
    """Where a failure is shown that is of no one step."""
    namesakes: Callable[[], Iterable[Path]] = tuple
    """Other snapshots, whose paths may differ from this one's only in letter case."""

    def snapshot(self) -> Snapshot:
        entries = {key: seen.entry() for key, seen in self.observations.items()}
        for entry in entries.values():
            if self.source.rules and "document" in entry:
                entry["document"] = self.source.rules.kept(entry["document"])
        return Snapshot(self.engine, self.engine_version, entries)


def compare_with_stored(
    project: Project,
    path: Path,
    observed: Observed,
    update: Update,
    write: Callable[[Path, bytes], None] = write_atomically,
) -> Verdict:
    """The verdict on a case or test in which all else holds, from the snapshot at `path`."""
    with deep_nesting():
        new, rules = observed.snapshot(), observed.source.rules
    try:
        old = _read(path, new)
    except ForeignFile:
        raise
    except GqtError as error:
        if update is not Update.ALL:
            error.hint += "\nUPDATE_SNAPSHOTS=1 writes this snapshot afresh"
            raise
        old = None
    before = old.queries if old else {}
    changes = [] if old is new else compare(before, new.queries, rules.sections if rules else None)
    if changes:
        refuse_namesakes(path, observed.namesakes(), observed.at)
    kind = changes[0].kind if changes else "unchanged"
    only_new = old is None or all(change.kind == "new" for change in changes)
    damaged = old is None and path.exists()
    if (changes or damaged) and (update is Update.ALL or (update is Update.NEW and only_new)):
        write(path, new.dumps().encode())
        drop_pending(project, path)
        return Verdict("passed", written=True, kind=kind)
    if all(change.kind in project.config.tolerate for change in changes):
        drop_pending(project, path)
        return Verdict("passed", tolerated=len(changes), kind=kind)
    pending = write_pending(project, path, new, observed.source)
    return Verdict("failed", [_failure(observed, path, old, new, changes, pending)], kind=kind)


def _read(path: Path, new: Snapshot) -> Snapshot | None:
    """The snapshot on disk: `new` itself if they are the same, and None if there is none."""
    if not path.exists():
        return None
    text = read_text(path)
    old = parse_snapshot(text, path, validate=False)
    with deep_nesting():
        if same(old.queries, new.queries):
            return new
    return parse_snapshot(text, path)


def _failure(
    observed: Observed,
    path: Path,
    old: Snapshot | None,
    new: Snapshot,
    changes: list[Change],
    pending: Path | None,
) -> Failure:
    seen = observed.observations
    gravest = seen.get(changes[0].query)
    at = (gravest and gravest.at) or observed.at
    files = [
        f"snapshot  {Location(path)}",
        *([f"pending   {Location(pending)}"] if pending else []),
    ]
    if old is None:
        advice = "record it with UPDATE_SNAPSHOTS=1 or `gqt update`, and commit it"
        return Failure(at, f"no snapshot on {new.engine}", (), "snapshot", files, [advice])
    background = []
    captured = [one.query for one in changes if one.query in seen and seen[one.query].senders]
    for key in captured[:_MOST_ORIGINS]:
        background += [f"{key} was", *seen[key].origin(), ""]
    if old.engine_version != new.engine_version:
        versions = f"{old.engine_version} -> {new.engine_version}"
        background.append(f"the engine version changed: {versions}")
    title = f"snapshot differs on {new.engine}: {changes[0].differences[0].sentence}"
    lines = change_lines(changes, new.queries)
    advice = "if this is meant, run with UPDATE_SNAPSHOTS=1, or `gqt accept`"
    return Failure(at, title, lines, "snapshot", [*background, *files], [advice])
