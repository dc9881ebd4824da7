"""A change to one query, as a kind and some sentences."""

from dataclasses import dataclass
from enum import IntEnum

from gqt.plan import Node

CHANGE_KINDS = ("failure", "rows", "plan", "query", "cost", "search", "new", "removed")
"""Gravest first."""

TOLERABLE = ("cost", "search")


class Severity(IntEnum):
    """The order of differences within one kind."""

    LOST_INDEX = 0
    ACCESS = 1
    OPERATORS = 2
    DETAIL = 3
    GAINED_INDEX = 4
    ASIDE = 5


@dataclass(frozen=True, slots=True)
class Difference:
    kind: str
    sentence: str
    severity: Severity = Severity.DETAIL
    old: Node | None = None
    """The node of the old tree that it is about, if any."""
    new: Node | None = None

    @property
    def rank(self) -> tuple[int, int]:
        return CHANGE_KINDS.index(self.kind), self.severity


@dataclass(frozen=True, slots=True)
class Change:
    query: str
    """The key of its entry."""
    differences: tuple[Difference, ...]
    """Gravest first. There is at least one."""

    @property
    def kind(self) -> str:
        return self.differences[0].kind
