"""Comparing a case's plans with its snapshot on disk, and writing snapshots."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from gqt import GqtError, Location
from gqt.changes import Change, change_lines, compare
from gqt.snapshot import ForeignFile, Snapshot, parse_snapshot, same
from gqt.text import deep_nesting, read_text
from gqt_runner.execution import Failure
from gqt_runner.project import Project, write_atomically
from gqt_runner.snapshots.pending import Origin, drop_pending, write_pending


class Update(Enum):
    OFF = "0"
    ALL = "1"
    NEW = "new"

    @classmethod
    def from_environment(cls) -> "Update":
        value = os.environ.get("UPDATE_SNAPSHOTS", "")
        try:
            return cls(value or "0")
        except ValueError:
            hint = "set it to 1 to write what differs, `new` to write what is missing, or 0"
            raise GqtError(f"UPDATE_SNAPSHOTS is `{value}`", hint=hint) from None


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


@dataclass(frozen=True, slots=True)
class Settled:
    """What came of the comparison."""

    written: bool = False
    failure: Failure | None = None
    changes: list[Change] = field(default_factory=list)


def settle(
    project: Project,
    path: Path,
    new: Snapshot,
    update: Update,
    case: Origin,
    places: Mapping[str, Location],
    write: Callable[[Path, bytes], None] = write_atomically,
) -> Settled:
    """Compare `new` with the snapshot at `path`."""
    try:
        old = _read(path, new)
    except GqtError as error:
        if isinstance(error, ForeignFile):
            raise
        if update is not Update.ALL:
            error.hint += "\nUPDATE_SNAPSHOTS=1 writes this snapshot afresh"
            raise
        old = None
    sections = case.rules.sections if case.rules else None
    changes = [] if old is new else compare(old.queries if old else {}, new.queries, sections)
    only_new = old is None or all(change.kind == "new" for change in changes)
    damaged = old is None and path.exists()
    if (changes or damaged) and (update is Update.ALL or (update is Update.NEW and only_new)):
        write(path, new.dumps().encode())
        drop_pending(project, path)
        return Settled(written=True, changes=changes)
    if all(change.kind in project.config.tolerate for change in changes):
        drop_pending(project, path)
        return Settled(changes=changes)
    pending = write_pending(project, path, new, case)
    at = places.get(changes[0].query, Location(case.path, 1))
    return Settled(failure=_failure(at, path, old, new, changes, pending), changes=changes)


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
    at: Location,
    path: Path,
    old: Snapshot | None,
    new: Snapshot,
    changes: list[Change],
    pending: Path | None,
) -> Failure:
    if old is None:
        title, lines = f"no snapshot on {new.engine}", []
        advice = "record it with UPDATE_SNAPSHOTS=1 or `gqt update`, and commit it"
    else:
        title = f"snapshot differs on {new.engine}: {changes[0].differences[0].sentence}"
        lines = [*change_lines(changes, new.queries), ""]
        advice = "if this is meant, run with UPDATE_SNAPSHOTS=1, or `gqt accept`"
        if old.engine_version != new.engine_version:
            lines.append(
                f"the engine version changed: {old.engine_version} -> {new.engine_version}"
            )
    lines.append(f"snapshot  {Location(path)}")
    lines += [f"pending   {Location(pending)}"] if pending else []
    return Failure(at, title, [*lines, advice], "snapshot")
