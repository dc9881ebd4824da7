"""Any program that prints JSON, as a planner."""

from gqt_engines.command.engine import CommandEngine
