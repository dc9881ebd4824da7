"""The `gqt` command."""

from gqt_runner.cli.app import main
