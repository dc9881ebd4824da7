"""Our syrupy extension.

syrupy numbers and names the comparisons, and counts them. It never writes or deletes for us: it
would write from a test that fails later, and it guesses at orphans from the command line.
"""

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension
from syrupy.location import PyTestLocation

from gqt import GqtError
from gqt.observation import Observation
from gqt_runner.capture.capture import Checkable, contents
from gqt_runner.capture.failing import fail, reported
from gqt_runner.capture.recorder import Recorder
from gqt_runner.capture.senders import caller
from gqt_runner.capture.snapshots import SnapshotsOfTest
from gqt_runner.pytest_glue import stem_of


class PlanExtension(SingleFileSnapshotExtension):
    snapshots: SnapshotsOfTest
    _contents: tuple[Recorder, list[Observation]]

    @classmethod
    def get_location(cls, *, test_location: PyTestLocation, index: int | str) -> str:
        return str(stem_of(test_location.item, index))

    def read_snapshot_data_from_location(self, *, snapshot_location: str, **rest: object) -> str:
        """Which file to read hangs on the engine, so that waits for `matches`."""
        return snapshot_location

    def serialize(self, data: object, **options: object) -> str:
        with reported():
            if not isinstance(data, Checkable):
                cause = f"`plans.snapshot` cannot keep a {type(data).__name__}"
                raise GqtError(cause, hint="give it what `plans.capture` or `plans.explain` gave")
            self._contents = contents(data)
            return "plans"

    def matches(self, *, serialized_data: object, snapshot_data: object) -> bool:
        """Fails the test itself. Given False, syrupy would write under `--snapshot-update`."""
        with reported():
            fail(self.snapshots.compare(str(snapshot_data), *self._contents, caller()))
        return True

    def discover_snapshots(self, **where: object) -> SnapshotCollections:
        return SnapshotCollections()


def plan_snapshot(request: pytest.FixtureRequest, snapshots: SnapshotsOfTest) -> SnapshotAssertion:
    """Made as syrupy's own fixture makes it, since no fixture can be asked for in teardown."""
    session = getattr(request.config, "_syrupy", None)
    if session is None:
        raise GqtError("`plans.snapshot` needs syrupy", hint="turn that plugin on")
    assertion = SnapshotAssertion(
        session=session,
        extension_class=PlanExtension,
        test_location=PyTestLocation(request.node),
        update_snapshots=request.config.option.update_snapshots,
    )
    assert isinstance(assertion.extension, PlanExtension)
    assertion.extension.snapshots = snapshots
    return assertion
