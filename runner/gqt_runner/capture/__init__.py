"""The `plans` fixture: claims and snapshots for the statements that an application sends."""

from gqt_runner.capture.capture import Capture, Planned
from gqt_runner.capture.plans import Plans
from gqt_runner.capture.snapshots import SnapshotsOfTest
