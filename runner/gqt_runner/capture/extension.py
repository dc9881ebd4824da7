"""Our syrupy extension.

syrupy numbers and names the comparisons, and counts them. It never writes or deletes for us: it
would write from a test that fails later, and it guesses at orphans from the command line.
"""

from pathlib import Path
from typing import Any

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension
from syrupy.location import PyTestLocation

from gqt import GqtError
from gqt.snapshot import Snapshot, parse_snapshot
from gqt_runner.capture.capture import Checkable, contents
from gqt_runner.capture.entries import entries_of, keyed
from gqt_runner.capture.files import stem_of
from gqt_runner.capture.recorder import CapturedStatement
from gqt_runner.capture.senders import caller, fail, reported
from gqt_runner.capture.snapshots import SnapshotsOfTest


class PlanExtension(SingleFileSnapshotExtension):
    snapshots: SnapshotsOfTest
    _statements: dict[str, CapturedStatement]

    @classmethod
    def get_location(cls, *, test_location: PyTestLocation, index: int | str) -> str:
        return str(stem_of(test_location.item, index))

    def read_snapshot_data_from_location(self, *, snapshot_location: str, **rest: Any) -> str:
        """Which file to read hangs on the engine, so that waits for `matches`."""
        return snapshot_location

    def serialize(self, data: Any, **options: Any) -> str:
        with reported():
            if not isinstance(data, Checkable):
                cause = f"`plans.snapshot` cannot keep a {type(data).__name__}"
                raise GqtError(cause, hint="give it what `plans.capture` or `plans.explain` gave")
            recorder, statements = contents(data)
            self._statements = keyed(statements)
            return Snapshot(recorder.name, recorder.version, entries_of(self._statements)).dumps()

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        """Fails the test itself. Given False, syrupy would write under `--snapshot-update`."""
        with reported():
            new = parse_snapshot(serialized_data, Path(snapshot_data), validate=False)
            path = Path(f"{snapshot_data}.{new.engine}.json")
            fail(self.snapshots.compare(path, new, self._statements, caller()))
        return True

    def discover_snapshots(self, **where: Any) -> SnapshotCollections:
        return SnapshotCollections()


def plan_snapshot(request: pytest.FixtureRequest, snapshots: SnapshotsOfTest) -> SnapshotAssertion:
    try:
        syrupy = request.getfixturevalue("snapshot")
    except pytest.FixtureLookupError:
        syrupy = None
    if not isinstance(syrupy, SnapshotAssertion):
        hint = "turn syrupy on, and rename any other fixture that is called `snapshot`"
        raise GqtError("`plans.snapshot` needs syrupy's `snapshot` fixture", hint=hint)
    assertion = syrupy.use_extension(PlanExtension)
    assert isinstance(assertion.extension, PlanExtension)
    assertion.extension.snapshots = snapshots
    return assertion
