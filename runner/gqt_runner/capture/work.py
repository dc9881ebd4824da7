"""Counting a captured statement's work, which is done only when a claim asks for it."""

from collections.abc import Callable
from dataclasses import dataclass

from gqt import GqtError
from gqt.engine import Outline, Work

_READS = ("select", "with", "values", "table", "from")


@dataclass(slots=True)
class Execution:
    """One time that a statement was sent, as `explain_on` takes it."""

    connection: object
    text: str
    params: object


def most_work(
    outline: Outline, executions: list[Execution], work_of: Callable[[Execution], Work | None]
) -> Work | None:
    """The most that it takes with any of the values that it was sent with."""
    if outline.verb not in _READS:
        hint = "a write is never run again: make the claim of the reads alone"
        raise GqtError("the work of a write is not counted on a connection of yours", hint=hint)
    different = {(one.text, repr(one.params)): one for one in executions}
    counts = filter(None, map(work_of, different.values()))
    return max(counts, key=lambda work: work.count, default=None)
