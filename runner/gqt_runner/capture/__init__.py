"""The `plans` fixture: claims and snapshots for the statements that an application sends."""

from gqt_runner.capture.capture import Capture, Planned
from gqt_runner.capture.connections import engine_for
from gqt_runner.capture.links import Sending
from gqt_runner.capture.places import Place, place_of
from gqt_runner.capture.plans import Plans
from gqt_runner.capture.roles import Role, Roles
from gqt_runner.capture.senders import Call, Origin, Senders
from gqt_runner.capture.snapshots import SnapshotsOfTest
