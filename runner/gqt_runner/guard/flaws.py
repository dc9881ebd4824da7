"""The findings in one plan.

The plan says whether a table is read whole. The statement's text says which conditions are to
blame: a planner may begin a join at either end, and an added column can tip it to the other.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from gqt import Plan
from gqt.engine import Catalog
from gqt.findings import ORDERED_BY, Finding, Kind
from gqt.plan import WHOLE_READS, Node, index_names, probed_columns, scans, walk
from gqt.reads import ColumnTest, TableRead, table_reads

_OPERATORS = {
    "=": "=",
    "boolean": "=",
    "range": "in a range",
    "like": "LIKE",
    "is null": "IS NULL",
    "is not null": "IS NOT NULL",
    "other": "matching",
}
_NULL_TESTS = ("is null", "is not null")
_SUBQUERY = re.compile(r"(?!NOT\b).*\(SELECT\b", re.DOTALL)
_SORT_KEY = re.compile(r'(?:"?(\w+)"?\.)?"?(\w+)"?(?: asc| desc)?')
_VALUE = re.compile(r"'(?:[^']|'')*'|\b\d+\b")


@dataclass(frozen=True, slots=True)
class Flaw:
    """A finding, with what one statement tells of it."""

    finding: Finding
    columns: Sequence[str] = ()
    remedies: Sequence[Sequence[str]] = ()
    """The keys of each index that might remove it, best first."""


def flaws_in(plan: Plan, catalog: Catalog) -> list[Flaw]:
    every = [scan for scan in scans(plan.physical) if scan.get("table") in catalog]
    flaws = [_of_foreign_key(s) for s in every if _is_lookup(s) and s.get("access") in WHOLE_READS]
    if any(_is_suspect(scan, plan, catalog) for scan in every if not _is_lookup(scan)):
        statement = _Statement(plan, catalog)
        flaws += filter(None, map(statement.flaw_of, statement.reads))
    return flaws


def repeat_in(plan: Plan, catalog: Catalog, sender: str) -> Flaw | None:
    """The finding that this statement is when it repeats, unless it reads none of the tables."""
    read = min(_Statement(plan, catalog).reads, key=lambda read: read.precedence, default=None)
    if read is None:
        return None
    tests = read.strong(read.filters) or read.filters
    return Flaw(Finding(Kind.REPEAT, read.table, _by(tests), sender), _columns(tests))


def _is_lookup(scan: Node) -> bool:
    return scan.get("for") == "foreign key"


def _of_foreign_key(scan: Node) -> Flaw:
    keys = list(scan["key_columns"])
    by = tuple(f"{key} =" for key in sorted(keys))
    return Flaw(Finding(Kind.FOREIGN_KEY, scan["table"] or "", by), keys, [keys])


def _is_suspect(scan: Node, plan: Plan, catalog: Catalog) -> bool:
    """Parsing a statement takes longer than planning it, and most scans plainly need none."""
    few_valued, text = catalog[scan["table"] or ""].few_valued, plan.sql.text if plan.sql else ""
    return scan.get("access") in WHOLE_READS or all(
        column in few_valued or re.search(rf"(?i){re.escape(column)}\W+IS\b", text)
        for column in probed_columns(scan)
    )


class _Read:
    """One scan, and what the statement asks of its table."""

    def __init__(self, read: TableRead, catalog: Catalog) -> None:
        self.scan, self.rerun, self.served = read.scan, read.rerun, read.served
        self.table = read.scan["table"] or ""
        self._definition = catalog[self.table]
        mention = read.mention
        self.query = mention.surrounding if mention else []
        self.page_order = mention.page_order if mention else []
        self.unreadable = mention is None and read.discards is None
        tests = [*read.served, *(read.discards or ())]
        if mention:
            tests = [test for one in mention.conditions for test in one.tests(mention.binding)]
        # To leave out a few rows is to read the rest on purpose.
        self.filters = [test for test in tests if not test.joins and test.operator != "<>"]
        self.joins = [test for test in tests if test.joins and test.operator != "<>"]

    def strong(self, tests: Iterable[ColumnTest]) -> list[ColumnTest]:
        """Those that can single out a few rows."""
        few_valued = self._definition.few_valued
        return [
            test
            for test in tests
            if test.operator not in ("boolean", *_NULL_TESTS)
            and (test.joins or test.column not in few_valued)
        ]

    def equalities(self, tests: Iterable[ColumnTest]) -> list[ColumnTest]:
        return [test for test in self.strong(tests) if test.operator == "=" and not test.in_or]

    def has_index_for(self, tests: Sequence[ColumnTest]) -> bool:
        """Whether one could find rows by a strong test of these, whichever the planner took."""
        wanted = {
            t.operand for t in self.strong(tests) if t.operator in ("=", "range") and not t.in_or
        }
        fixed = {test.operand for test in self.filters if not test.in_or} - wanted
        return any(
            next((key for key in index.columns if key not in fixed), None) in wanted
            for index in self._definition.indexes
        )

    def has_column(self, name: str) -> bool:
        return name in self._definition.columns

    @cached_property
    def whole(self) -> bool:
        """To walk a partial index is to probe by its condition."""
        used = [one for one in self._definition.indexes if one.name in index_names(self.scan)]
        return self.scan.get("access") in WHOLE_READS and not any(one.condition for one in used)

    @property
    def weakly_probed(self) -> bool:
        """An OR is as weak as its weakest side: `site = ? OR site IS NULL`."""
        strong = self.strong(self.served)
        weak = {test.condition for test in self.served if test not in strong}
        return not self.whole and bool(weak) and all(test.condition in weak for test in strong)

    @property
    def precedence(self) -> tuple[object, ...]:
        """Of the tables in a join, the first by this is the one that it ought to begin at."""
        kinds = self.equalities(self.filters), self.strong(self.filters), self.filters
        return *(not tests for tests in kinds), self.table, _by(self.filters)


class _Statement:
    def __init__(self, plan: Plan, catalog: Catalog) -> None:
        self._nodes = list(walk(plan.physical))
        self.reads = [
            _Read(read, catalog)
            for read in table_reads(plan, catalog)
            if read.scan.get("table") in catalog and not _is_lookup(read.scan)
        ]
        self._optional = {
            id(scan)
            for node in self._nodes
            if node.get("join_type") in ("left", "anti")
            for scan in scans(node["inputs"][1])
        }

    def flaw_of(self, read: _Read) -> Flaw | None:
        if read.whole:
            return self._full_scan(read)
        weak = read.weakly_probed and not read.scan.get("narrow")
        return self._weak_probe(read) if weak else None

    def _full_scan(self, read: _Read) -> Flaw | None:
        if read.unreadable:
            return Flaw(Finding(Kind.FULL_SCAN, read.table))
        blamed, tests = self._blame(read)
        paged = next((one for one in self._joined_with(read) if one.page_order), None)
        if blamed.strong(tests) or not paged:
            return self._flaw(Kind.FULL_SCAN, blamed, tests) if tests else None
        # A page that comes in an index's order ends soon, if only weak tests stand in its way.
        if not self._sort_keys(read):
            return None
        tests = tests if paged is blamed else []
        return self._flaw(Kind.FULL_SCAN, paged, tests, paged.page_order[0])

    def _weak_probe(self, read: _Read) -> Flaw | None:
        # With no statistics the planner cannot tell a weak index from a strong one. It will.
        if any(one.has_index_for(one.filters) for one in self._joined_with(read)):
            return None
        if read.rerun and read.has_index_for(read.joins):
            return None
        blamed, tests = self._blame(read)
        tests = blamed.equalities(tests)
        return self._flaw(Kind.WEAK_PROBE, blamed, tests) if tests else None

    def _blame(self, read: _Read) -> tuple[_Read, list[ColumnTest]]:
        """The table and tests for which this scan is not narrowed. None if none were meant to."""
        joined = self._joined_with(read)
        others_narrowed = any(one.filters for one in joined if one is not read)
        unindexed = [test for test in read.joins if not read.has_index_for([test])]
        if unindexed and (read.rerun or others_narrowed):
            return read, [*unindexed, *read.filters]
        beginnings = [
            one
            for one in joined
            if one.filters and not one.has_index_for(one.filters) and (one is read or not one.whole)
        ]
        if beginnings:
            first = min(beginnings, key=lambda one: one.precedence)
            return first, first.filters
        if others_narrowed:
            return read, read.filters or read.joins
        # `key IN (all of another table)` reads one of the two on purpose.
        return read, [test for test in read.filters if not _SUBQUERY.match(test.condition)]

    def _joined_with(self, read: _Read) -> list[_Read]:
        """It, and the others that decide which of its rows are wanted."""
        conditions = set(map(id, read.query))
        has_subquery = any(_SUBQUERY.match(condition.text) for condition in read.query)
        return [
            one
            for one in self.reads
            if one is read
            or (
                id(one.scan) not in self._optional
                and (has_subquery or not conditions.isdisjoint(map(id, one.query)))
            )
        ]

    def _sort_keys(self, read: _Read) -> list[str]:
        """Those of the nearest sort that must see all of its rows."""
        for node in reversed(self._nodes):
            whole = "presorted" not in node and node.get("for") in (None, "ORDER BY")
            if node["node"] == "Sort" and whole and any(one is read.scan for one in walk(node)):
                return node.get("keys") or ["?"]
        return []

    def _flaw(self, kind: Kind, read: _Read, tests: list[ColumnTest], order: str = "") -> Flaw:
        by = (*_by(tests), *([ORDERED_BY + _VALUE.sub("?", order)] if order else []))
        columns = [*_columns(tests), *([order] if read.has_column(order) else [])]
        return Flaw(Finding(kind, read.table, by), columns, list(self._remedies(read, tests)))

    def _remedies(self, read: _Read, tests: list[ColumnTest]) -> Iterator[list[str]]:
        equal = [test.operand for test in read.equalities(tests)]
        ranges = [test.operand for test in tests if test.operator == "range"]
        keys = filter(None, map(_SORT_KEY.fullmatch, self._sort_keys(read)[:1]))
        order = read.page_order[:1] or [
            key[2]
            for key in keys
            if key[1] in (None, read.scan.get("binding")) and read.has_column(key[2])
        ]
        if best := list(dict.fromkeys([*equal, *(ranges[:1] or order)])):
            yield best
        yield from ([operand] for operand in dict.fromkeys(test.operand for test in tests))


def _by(tests: Iterable[ColumnTest]) -> tuple[str, ...]:
    spelled = {f"{_VALUE.sub('?', test.operand)} {_OPERATORS[test.operator]}" for test in tests}
    return tuple(sorted(spelled))


def _columns(tests: Iterable[ColumnTest]) -> list[str]:
    return sorted({test.column for test in tests})
