"""Comparing what was observed with the snapshot on disk."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gqt import GqtError
from gqt.text import deep_nesting, read_text
from gqt_runner.project import Project, write_atomically
from gqt_runner.snapshots.observed import Observed
from gqt_runner.snapshots.pending import drop_pending
from gqt_runner.snapshots.policy import Update
from gqt_runner.snapshots.verdict import Verdict


def compare_with_stored(
    project: Project,
    path: Path,
    observed: Observed,
    update: Update,
    write: Callable[[Path, bytes], None] = write_atomically,
) -> Verdict:
    """The verdict on a case or test in which all else holds, from the snapshot at `path`."""
    with deep_nesting():
        new = observed.snapshot()
        with suppress(GqtError):
            if new.is_spelled_by(read_text(path)):
                drop_pending(project, path)
                return Verdict("passed", changes=[])
    # Most runs find no difference, and need none of the code that explains one.
    from gqt_runner.snapshots.differing import judge_difference

    return judge_difference(project, path, observed, new, update, write)
