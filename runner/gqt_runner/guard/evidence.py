"""What a run has found. It is plain data, since xdist's workers and `gqt findings` pass it on."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, NamedTuple

from gqt.findings import Finding, Kind

SourceLine = tuple[str, int]
"""A file, from the project's root, and a line of it."""

_SMALL_TABLE = 1000


class Example(NamedTuple):
    """One statement that shows a finding. The least is kept, so that no order of tests matters."""

    senders: tuple[SourceLine, ...]
    """The line to mend, and then the line that ran the query, if that is another."""
    query: str
    columns: Sequence[str] = ()
    unindexed: Sequence[str] = ()
    """Those of `columns` that begin no index."""
    fix: str = ""
    """The SQL of an index that removed the finding on the copy."""
    fix_in_model: str = ""


@dataclass(slots=True)
class Evidence:
    example: Example
    senders: set[SourceLine] = field(default_factory=set)
    tests: set[str] = field(default_factory=set)
    times: int = 0
    """For a repeat, the most times that one call sent it."""
    rows: int | None = None
    """Those of its table in production, if statistics say."""

    def add(self, other: "Evidence") -> None:
        self.example = min(self.example, other.example, key=lambda example: example[:2])
        self.senders |= other.senders
        self.tests |= other.tests
        self.times = max(self.times, other.times)
        self.rows = None if self.rows is None or other.rows is None else max(self.rows, other.rows)


@dataclass(slots=True)
class EngineTally:
    findings: dict[Finding, Evidence] = field(default_factory=dict)
    indexed: dict[str, set[str]] = field(default_factory=dict)
    """For each table that the application read, the columns that begin an index."""
    statements: int = 0

    def add(self, finding: Finding, evidence: Evidence) -> None:
        self.findings.setdefault(finding, evidence).add(evidence)

    def is_minor(self, finding: Finding) -> bool:
        """Whether its table is too small in production for it to fail a run."""
        rows = self.findings[finding].rows
        return finding.kind is not Kind.REPEAT and rows is not None and rows < _SMALL_TABLE

    def weight(self, finding: Finding) -> float:
        """The rows of its table. One of unknown size counts as larger than any."""
        rows = self.findings[finding].rows
        return -1 if finding.kind is Kind.UNPLANNED else math.inf if rows is None else rows

    def note_indexed(self, table: str, columns: Iterable[str]) -> None:
        self.indexed.setdefault(table, set()).update(columns)


@dataclass(slots=True)
class Tally:
    engines: dict[str, EngineTally] = field(default_factory=dict)
    left_out: int = 0
    """Statements that were not the application's."""
    errors: set[str] = field(default_factory=set)
    """Why some statements went unchecked."""

    def of(self, engine: str) -> EngineTally:
        return self.engines.get(engine) or self.engines.setdefault(engine, EngineTally())

    def as_data(self) -> dict[str, object]:
        engines = {
            name: {
                "statements": tally.statements,
                "indexed": {table: sorted(keys) for table, keys in tally.indexed.items()},
                "findings": [_as_data(*one) for one in tally.findings.items()],
            }
            for name, tally in self.engines.items()
        }
        return {"engines": engines, "left_out": self.left_out, "errors": sorted(self.errors)}

    def add_data(self, data: Any) -> None:
        """Add the tally of which `as_data` gave this, perhaps by way of JSON."""
        self.left_out += data["left_out"]
        self.errors.update(data["errors"])
        for name, other in data["engines"].items():
            tally = self.of(name)
            tally.statements += other["statements"]
            for table, columns in other["indexed"].items():
                tally.note_indexed(table, columns)
            for one in other["findings"]:
                tally.add(*_from_data(one))


def _as_data(finding: Finding, evidence: Evidence) -> list[object]:
    kind, *key = astuple(finding)
    seen = sorted(evidence.senders), sorted(evidence.tests), evidence.times, evidence.rows
    return [[kind.value, *key], list(evidence.example), *seen]


def _from_data(data: Any) -> tuple[Finding, Evidence]:
    (kind, table, by, sender, error), (lines, *shown), senders, tests, times, rows = data
    example = Example(tuple(map(tuple, lines)), *shown)
    finding = Finding(Kind(kind), table, tuple(by), sender, error)
    return finding, Evidence(example, set(map(tuple, senders)), set(tests), times, rows)
