"""An observation, and what a snapshot keeps of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gqt.engine import AtSize, Catalog, Work
from gqt.errors import Location, shorten
from gqt.observation._bare import bare_tree
from gqt.plan import Plan, short_plan
from gqt.snapshot import Entry

_MOST_SENDERS = 3


@dataclass(frozen=True, slots=True)
class Sender:
    """A line of the application that sent a statement, and how often it did."""

    lines: Sequence[Location]
    """The nearest line outside the ORM and, if that is in a library, the project's own above it."""
    count: int

    def __str__(self) -> str:
        where = ", called from ".join(map(str, self.lines)) or "another thread"
        return f"sent by {where}" + f", {self.count} times" * (self.count > 1)


@dataclass(slots=True)
class Observation:
    lines: Sequence[str]
    """The query's text."""
    plan: Plan | None = None
    at: Location | None = None
    """The step of a case. A captured statement has `senders` instead."""
    params: Mapping[str, object] = field(default_factory=dict)
    rows: list[dict[str, Any]] | None = None
    """Only those that the snapshot is to keep."""
    work: Work | None = None
    """Only if the snapshot is to keep it."""
    count_work: Callable[[], Work | None] | None = None
    """Gives the work for a claim. A captured statement is run for that, and may raise."""
    error: str | None = None
    """For a query that is meant to fail, the words that its case expects."""
    senders: Sequence[Sender] = ()
    """The most frequent first."""
    catalog: Callable[[], Catalog] | None = None
    """The tables that it was planned on. A case can tell only until its next step."""
    verb: str = ""
    """A captured statement's first word, in lower case."""
    sent: str = ""
    """What the engine was given, where that is not its lines: a saved plan, or a corpus's input."""
    at_size: AtSize | None = None

    @property
    def text(self) -> str:
        return self.sent or " ".join(self.lines)

    @property
    def count(self) -> int:
        """How many times it was sent."""
        return sum(sender.count for sender in self.senders) or 1

    def origin(self) -> list[str]:
        """The lines of a failure that say who sent a captured statement, and what."""
        if not self.senders:
            return []
        # An ORM's first line lists every column.
        first, *rest = self.lines
        return [
            *map(str, self.senders[:_MOST_SENDERS]),
            f"query   {shorten(first, 80 if rest else 400)}",
            *(f"        {shorten(line, 400)}" for line in rest),
        ]

    def entry(self) -> Entry:
        """What a snapshot keeps of it."""
        entry: Entry = {"query": list(self.lines) if len(self.lines) > 1 else self.lines[0]}
        plan = self.plan
        if self.params:
            entry["params"] = dict(sorted(self.params.items()))
        if self.senders:
            entry["count"] = self.count
            plan = plan and Plan({"physical_plan": bare_tree(plan.physical)})
        if work := self.work:
            entry["work"] = {"rows": work.count} if work.unit == "rows" else {"steps": work.count}
            entry["work"]["tables"] = dict(sorted(work.table_rows.items()))
        if at_size := self.at_size:
            entry["at_size"] = {} if at_size.cost is None else {"cost": round(at_size.cost)}
            entry["at_size"]["tables"] = dict(sorted(at_size.table_rows.items()))
            if at_size.scaled:
                entry["at_size"]["scaled"] = True
        if self.error is not None:
            entry["error"] = self.error
        elif plan and plan.opaque:
            entry["document"] = plan.document
        elif plan:
            entry = {**entry, **short_plan(plan, estimates=plan.estimates, work=bool(work))}
        if self.rows is not None:
            entry["rows"] = self.rows
        return entry
