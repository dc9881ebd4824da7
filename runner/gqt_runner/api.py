"""The types behind the `plans` fixture, for annotating tests."""

from gqt_runner.capture import Capture, Planned, Plans

__all__ = ["Capture", "Planned", "Plans"]
