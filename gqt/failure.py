"""A check that did not hold. It stays a value until the moment that it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gqt.errors import ErrorList, GqtError, Location, printable, shorten

Cause = Literal["claim", "rows", "snapshot", "finding", "error"]


@dataclass(frozen=True, slots=True)
class Failure:
    at: Location | None
    title: str
    lines: Sequence[str] = ()
    """What happened."""
    cause: Cause = "error"
    """`claim` only for a claim that the plan refutes, which is what `xfail` expects."""
    background: Sequence[str] = ()
    """What shows where, such as the plan as a tree."""
    advice: Sequence[str] = ()
    """What to do next."""
    query: str = ""
    """The name of the query that it is about, if it has one."""
    text: str = ""
    """That query's text."""
    claim: str = ""
    """The claim that did not hold, if it is about one."""

    def __str__(self) -> str:
        head = f"{self.at}: {self.title}" if self.at else self.title
        gap = [""] if self.lines and self.background else []
        lines = [*self.lines, *gap, *self.background, *self.advice]
        return printable("\n".join([head, *(f"  {line}".rstrip() for line in lines)]))


def failures_of(error: GqtError, at: Location | None = None) -> list[Failure]:
    failures = []
    for one in error.errors if isinstance(error, ErrorList) else [error]:
        title, *rest = shorten(one.cause, 5000).split("\n")
        advice = list(filter(None, one.hint.split("\n")))
        failures.append(Failure(one.at or at, title, rest, advice=advice))
    return failures
