"""`gqt verify`, which tests the tests."""

from gqt_runner.verify.command import verify_paths
