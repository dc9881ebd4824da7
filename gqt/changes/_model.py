"""A change to one query, as a direction, a kind and some sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum

from gqt.plan import Node
from gqt.snapshot import Entry

CHANGE_KINDS = (
    *("failure", "rows", "plan", "work", "query", "cost", "search"),
    *("new", "removed", "moved"),
)
"""Gravest first."""

TOLERABLE = ("cost", "search")

_AMOUNTS = ("work", "at size")


class Direction(StrEnum):
    """Worst first."""

    WORSE = "worse"
    UNKNOWN = "unknown"
    BETTER = "better"
    NEUTRAL = "neutral"

    @property
    def rank(self) -> int:
        return _DIRECTIONS.index(self)

    @property
    def is_safe(self) -> bool:
        return self in (Direction.BETTER, Direction.NEUTRAL)


_DIRECTIONS = list(Direction)


class Severity(IntEnum):
    """The order of differences within one kind."""

    HARM = 0
    """A lost index, lost pruning or a new repeat."""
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
    field: str = ""
    """The field of those nodes that differs, if it is about one."""

    @property
    def rank(self) -> tuple[int, int]:
        return CHANGE_KINDS.index(self.kind), self.severity


@dataclass(frozen=True, slots=True)
class Change:
    query: str
    """The key of its entry."""
    differences: tuple[Difference, ...]
    """Gravest first. There is at least one."""
    direction: Direction = Direction.UNKNOWN
    growth: float = 1
    """How many times as much work it does, where that is known."""
    old: Entry | None = None
    new: Entry | None = None

    @property
    def kind(self) -> str:
        return self.differences[0].kind

    @property
    def rank(self) -> tuple[int, float, int, int]:
        worse_by = 1 if self.direction.is_safe else max(self.growth, 1)
        return self.direction.rank, -worse_by, *self.differences[0].rank

    @property
    def headline(self) -> str:
        return change_headline(self.direction, self.differences)


def change_headline(direction: Direction, differences: Sequence[Difference]) -> str:
    """As in `worse: 41 -> 20,003 rows of work; orders as o: index_probe ref -> sequential`."""
    work = [one.sentence for one in differences if one.field in _AMOUNTS]
    others = [one for one in differences if one.field not in _AMOUNTS]
    harm = [one for one in others if one.severity is Severity.HARM and direction is Direction.WORSE]
    return f"{direction}: " + "; ".join([*work, *(one.sentence for one in (harm or others)[:1])])
