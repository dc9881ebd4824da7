"""The pytest plugin and the `gqt` command. Only `gqt_runner.testing` is public."""

UPDATE_COMMAND = "GQT_UPDATE_COMMAND"
"""A variable that `gqt update` sets. UPDATE_SNAPSHOTS alone may be meant for another tool."""

PLANS_FOLDER = "__plans__"
"""Beside a module of Python tests, the folder of their snapshots."""

CASE_ENDINGS = (".gqt", ".gqt.txt")
"""In lower case. All but `.gqt` itself are an editor's doing, and are refused, not passed over."""
