"""The language of pytest-gqt: cases, claims, plans and changes.

The names listed here and those in `gqt.engine` are public. Everything else is private.
"""

from gqt.engine import (
    Batches,
    Column,
    Engine,
    EngineUnavailable,
    Fixture,
    PlanningError,
    Record,
    Result,
    Session,
    Statement,
    StatementError,
    Unsupported,
    Workspace,
)
from gqt.errors import GqtError, Location
from gqt.plan import Fact, Plan
from gqt.text import Source

__all__ = [
    "Batches",
    "Column",
    "Engine",
    "EngineUnavailable",
    "Fact",
    "Fixture",
    "GqtError",
    "Location",
    "Plan",
    "PlanningError",
    "Record",
    "Result",
    "Session",
    "Source",
    "Statement",
    "StatementError",
    "Unsupported",
    "Workspace",
]
