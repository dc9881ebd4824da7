"""Claims worth making: each fails if a query gets worse, and not if it gets better or is respelled.

So none names a join's method or order, an index, or a list of columns. And a plan that an index
could still improve gets no claim on how it reads, since the better plan would read otherwise.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from gqt.claims._claim import parse_claim
from gqt.claims._evidence import Evidence, bracketed
from gqt.claims._judging import capture_failures, claim_failure, evidence_of
from gqt.claims._statements import repeated
from gqt.engine import Work
from gqt.errors import GqtError, Location
from gqt.observation import Observation
from gqt.plan import (
    JOIN_METHODS,
    LITTLE_WORK,
    Fact,
    Node,
    conjuncts,
    index_names,
    probed_columns,
    scans,
    table_name,
    walk,
)
from gqt.text import Source

if TYPE_CHECKING:
    from gqt.reads import TableRead

# A ceiling is this many times the work, and at least `LITTLE_WORK` above it. Both leave room for
# whatever a snapshot takes for no change.
_HEADROOM = 3
_LARGE_TABLE = 1000
_WEAK = ("is null", "is not null", "boolean", "<>")

Spellings = Sequence[str]
"""Ways to make one claim. The first that holds is taken."""


def suggested_claims(seen: Sequence[Observation]) -> list[str]:
    """For the statements of a capture, or the runs of one step. Each has been judged, and holds."""
    plans = [
        _JudgedPlan.of(evidence, one.work)
        for one in seen
        if (evidence := evidence_of(one)) and not evidence.plan.opaque
    ]
    chosen = (
        next((text for text in spellings if _holds(text, seen)), None)
        for spellings in dict.fromkeys(map(tuple, _proposals(plans)))
    )
    return list(dict.fromkeys(filter(None, chosen)))


def suggested_counts(sent: Sequence[Observation]) -> list[str]:
    """For all that a capture saw."""
    plans = [one.plan for one in repeated(sent) if one.plan]
    known = {_spelled(_table(scan)) for plan in plans for scan in scans(plan.physical)}
    no_repeats = "no repeats" + f" except {', '.join(sorted(known))}" * bool(known)
    ceiling = f"statements <= {sum(one.count for one in sent)}"
    return [no_repeats, ceiling] if sent and _holds(no_repeats, sent) else [ceiling]


def _holds(text: str, seen: Sequence[Observation]) -> bool:
    try:
        claim = parse_claim(Source(text, Location(Path())))
    except GqtError:
        return False
    if any(one.senders for one in seen):
        return not capture_failures(claim, seen, "")
    return not any(claim_failure(claim, one, "") for one in seen)


@dataclass(frozen=True, slots=True)
class _JudgedPlan:
    evidence: Evidence
    work: Work | None
    reads: "list[TableRead]"
    probes_help: bool
    """False if the work shows that its probes find much of a table, and so may give way."""
    settled: bool
    """Whether no new index, and no other order of its joins, is likely to improve it."""

    @classmethod
    def of(cls, evidence: Evidence, work: Work | None) -> "_JudgedPlan":
        from gqt.reads import cross_joins

        reads = evidence.reads()
        tests = [test for read in reads for test in read.discards or ()]
        filtered = sum(any(not t.joins for t in (*r.served, *(r.discards or ()))) for r in reads)
        share = 0 if any(read.whole for read in reads) else _share_read(work)
        probes_help = share < 1 / 4
        settled = (
            share < 1 / 20
            and not any(read.unindexed_filters or read.repeated for read in reads)
            and not (filtered > 1 and any(test.joins for test in tests))
            and not cross_joins(evidence.plan, evidence.catalog() if evidence.catalog else {})
        )
        return cls(evidence, work, reads, probes_help, settled)

    def shows(self, fact: Fact) -> bool:
        return fact in self.evidence.plan.shows

    @property
    def nodes(self) -> list[Node]:
        return list(walk(self.evidence.plan.physical))

    @property
    def discards_little(self) -> bool:
        tests = (test for read in self.reads for test in read.discards or ())
        return self.settled and all(test.joins or test.operator in _WEAK for test in tests)

    def rows_of(self, scan: Node) -> int | None:
        return self.work.table_rows.get(scan.get("table") or "") if self.work else None


def _share_read(work: Work | None) -> float:
    """About how much of the largest table the work amounts to. 0 if it is too little to tell."""
    if work is None or work.count <= LITTLE_WORK[work.unit]:
        return 0
    largest = max(work.table_rows.values(), default=0)
    rows = work.count * LITTLE_WORK["rows"] / LITTLE_WORK[work.unit]
    return rows / largest if largest >= _LARGE_TABLE else 0


def _proposals(plans: list[_JudgedPlan]) -> Iterator[Spellings]:
    for plan in plans:
        for read in plan.reads:
            facts = [*_probe(plan, read), *_pruning(read.scan), *_pushed_filter(plan, read)]
            yield from ([f"scan {name}: {fact}" for name in _subjects(read.scan)] for fact in facts)
    yield from _against_waste(plans)
    for plan in plans:
        yield from _distribution(plan)
    if works := [plan.work for plan in plans if plan.work]:
        yield [f"work <= {max(map(_ceiling, works))}"]


def _probe(plan: _JudgedPlan, read: "TableRead") -> Iterator[str]:
    """Only a probe by the query's own values: one for a join changes with the order of joins."""
    own = [test for test in read.served if not test.joins and test.operator not in _WEAK]
    columns = probed_columns(read.scan) if read.scan.get("access") == "index_probe" else []
    if own and columns and (plan.discards_little or _cannot_be_bettered(plan, read)):
        column = next((key for key in columns if key in {t.operand for t in own}), columns[0])
        yield f"access index_probe {_spelled(column)}"


def _cannot_be_bettered(plan: _JudgedPlan, read: "TableRead") -> bool:
    """It finds one row by a key, or the whole query does next to nothing on a large table."""
    table = plan.evidence.tables().get(_table(read.scan))
    equal = {test.column for test in read.served if test.operator == "=" and not test.joins}
    used = [i for i in table.indexes if i.name in index_names(read.scan)] if table else []
    if any(index.implied and equal.issuperset(index.columns) for index in used):
        return True
    little = plan.work is not None and plan.work.count <= LITTLE_WORK[plan.work.unit]
    return little and (plan.rows_of(read.scan) or 0) >= _LARGE_TABLE


def _pruning(scan: Node) -> Iterator[str]:
    pruning = scan.get("pruning", {})
    yield from (f"pruned by {_spelled(column)}" for column in pruning.get("by", ()))
    if 0 < (read := pruning.get("read", 0)) < (of := pruning.get("of", 0)):
        yield f"partitions <= {min(2 * read, of - 1)}"


def _pushed_filter(plan: _JudgedPlan, read: "TableRead") -> Iterator[str]:
    """A store of columns skips blocks by it. It is claimed only if no more could be pushed."""
    if not plan.shows(Fact.COLUMNS) or plan.shows(Fact.GRAPH) or read.served:
        return
    pushed = conjuncts(read.scan.get("filter"))
    own = [test for test in read.discards or () if not test.joins]
    texts = {part.get("text") for part in pushed}
    beyond_pruning = {test.column for test in own} - set(read.scan.get("pruning", {}).get("by", ()))
    if beyond_pruning and all(t.condition in texts and not (t.wrapper or t.in_or) for t in own):
        columns = (column for part in pushed for column in part.get("reads", ()))
        names = {f"{_spelled(c['binding'] or '')}.{_spelled(c['property'] or '')}" for c in columns}
        yield f"filter reads {bracketed(sorted(names))}"


def _against_waste(plans: list[_JudgedPlan]) -> Iterator[Spellings]:
    reads = [read for plan in plans for read in plan.reads]
    guarded = {_table(read.scan) for plan in plans for read in plan.reads if _guarded(plan, read)}
    whole = {
        _table(r.scan) for plan in plans for r in plan.reads if r.whole or not plan.probes_help
    }
    adjacency = any(node.get("mode") == "csr" for plan in plans for node in plan.nodes)
    excepted = sorted({_table(read.scan) for read in reads} - (guarded - whole)) if whole else []
    if guarded - whole:
        yield ["no full scan" + f" except {', '.join(map(_spelled, excepted))}" * bool(excepted)]
    for node in (node for plan in plans for node in plan.nodes if adjacency):
        if node["node"] == "Expand":
            yield [f"expand ${node.get('src')} ${node.get('dst')}: mode indexed_scan"]
    if all(plan.settled for plan in plans) and any(read.served for read in reads):
        yield ["no unindexed filter"]
    several = [plan for plan in plans if len(plan.reads) > 1]
    if whole and several and not any(map(_may_rightly_repeat, several)):
        yield ["no repeated scan"]
    if any(node["node"] in JOIN_METHODS for plan in plans for node in plan.nodes):
        yield ["no cross join"]
    ordered = [plan for plan in plans if re.search(r"(?i)\border\b", plan.evidence.query)]
    if ordered and all(plan.discards_little for plan in ordered) and not whole:
        yield ["no sort"]


def _may_rightly_repeat(plan: _JudgedPlan) -> bool:
    """Once a filter gets its index, a planner may read a tiny table for each of its few rows."""
    own = [test for read in plan.reads for test in read.unindexed_filters if not test.joins]
    small = [r for r in plan.reads if r.whole and (plan.rows_of(r.scan) or 0) < _LARGE_TABLE]
    return plan.shows(Fact.INDEXES) and bool(own and small)


def _guarded(plan: _JudgedPlan, read: "TableRead") -> bool:
    """Whether a better plan would not read it whole either.

    One that is probed only for a join may change places with a larger table that is read whole.
    """
    if read.whole:
        return False
    whole = [other.scan for other in plan.reads if other.whole]
    if not whole or "for" in read.scan or any(not test.joins for test in read.served):
        return True
    rows = plan.rows_of(read.scan)
    return rows is not None and all(rows > (plan.rows_of(scan) or 0) for scan in whole)


def _distribution(plan: _JudgedPlan) -> Iterator[Spellings]:
    if not plan.shows(Fact.DISTRIBUTION):
        return
    for join in (node for node in plan.nodes if node.get("broadcast")):
        sides = [scans(side)[:1] for side in join.get("inputs", [])[:2]]
        names = [[n for s in side for n in (_table(s), s.get("binding")) if n] for side in sides]
        yield [f"join {' '.join(map(_spelled, pair))}: broadcast" for pair in product(*names)]
    yield [f"shuffles <= {sum(bool(node.get('shuffle')) for node in plan.nodes)}"]
    if any(node["node"] == "Window" for node in plan.nodes):
        yield ["no unpartitioned window"]


def _ceiling(work: Work) -> int:
    """Rounded up to two digits, so that no one takes it for a measurement."""
    least = max(_HEADROOM * work.count, work.count + LITTLE_WORK[work.unit])
    step: int = 10 ** (len(str(least)) - 2)
    return math.ceil(least / step) * step


def _subjects(scan: Node) -> list[str]:
    """An alias may be renamed, so it is given only where the table's scans differ."""
    table, binding = _spelled(_table(scan)), scan.get("binding")
    return [table, *([f"{table} as {_spelled(binding)}"] if binding else [])]


def _table(scan: Node) -> str:
    return table_name(scan.get("table") or "")


def _spelled(name: str) -> str:
    return name if all(part.isidentifier() for part in name.split(".")) else f'"{name}"'
