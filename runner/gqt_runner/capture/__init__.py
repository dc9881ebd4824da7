"""The `plans` fixture: claims and snapshots for the statements that an application sends."""

from gqt_runner.capture.capture import Capture, Planned
from gqt_runner.capture.connections import engine_of_drivers, watch_orm
from gqt_runner.capture.links import Hear, Sending
from gqt_runner.capture.places import Place, place_of
from gqt_runner.capture.plans import Plans
from gqt_runner.capture.recorder import reason
from gqt_runner.capture.roles import Role, Roles
from gqt_runner.capture.senders import Origin, Senders
from gqt_runner.capture.snapshots import SnapshotsOfTest
