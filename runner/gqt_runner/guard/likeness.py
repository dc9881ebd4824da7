"""Which statements differ only in values that cannot matter, so that one is planned for all."""

import re
from collections.abc import Hashable, Iterable, Mapping
from datetime import date
from numbers import Number
from typing import NamedTuple
from uuid import UUID

from gqt import Plan
from gqt.engine import PlanningCopy, Table
from gqt.plan import Node, conjuncts, scans

_COMPARES_TEXT = re.compile(r"[\w.]+ (?:[<>]=?|=) '([^']*)'")
_MAY_BE_NUMBER = re.compile(r"\d")
_MATCHES = re.compile(r"(?i)like|similar|~")


class Likeness(NamedTuple):
    statement: str
    kinds: tuple[object, ...]
    """Its values, less which number, date, UUID or text each is. Equal ones stay equal."""
    texts: tuple[str, ...] | None
    """The texts among its values. None stands for any."""


def likeness_of(statement: str, params: object) -> Likeness:
    values = params.values() if isinstance(params, Mapping) else params
    ranks: dict[Hashable, int] = {}
    kinds = tuple(
        (type(value), ranks.setdefault(value, len(ranks))) if _is_ordinary(value) else repr(value)
        for value in (values if isinstance(values, Iterable) else [values])
    )
    return Likeness(statement, kinds, tuple(value for value in ranks if isinstance(value, str)))


def _is_ordinary(value: object) -> bool:
    """A driver may refuse a NUL or half a character, and 0 and 1 may be flags."""
    if isinstance(value, str):
        return value.isprintable()
    return isinstance(value, (int, date, UUID, Number)) and value not in (0, 1)


class StandIns:
    """For each copy and likeness, the statement that stands for all."""

    def __init__(self) -> None:
        self._statements: dict[tuple[PlanningCopy, Likeness], Hashable] = {}

    def get(self, copy: PlanningCopy, likeness: Likeness) -> Hashable:
        known, of_any_texts = self._statements, Likeness(*likeness[:2], None)
        return known.get((copy, likeness)) or known.get((copy, of_any_texts))

    def offer(
        self, copy: PlanningCopy, likeness: Likeness, statement: Hashable, plan: Plan
    ) -> None:
        read, catalog = scans(plan.physical), copy.catalog()
        tables = [*filter(None, (catalog.get(scan.get("table") or "") for scan in read))]
        if _turns_on_numbers(read, tables):
            return
        has_partial_index = any(index.condition for table in tables for index in table.indexes)
        compared = set() if has_partial_index else _texts_compared(read, likeness.statement)
        if compared.issuperset(likeness.texts or ()):
            likeness = likeness._replace(texts=None)
        self._statements.setdefault((copy, likeness), statement)


def _turns_on_numbers(read: list[Node], tables: list[Table]) -> bool:
    """A number matters only to statistics, to partitions, or to an index that has one in it."""
    expressions = (
        part
        for table in tables
        for index in table.indexes
        for part in (*index.columns, index.condition)
        if part not in table.columns
    )
    return (
        not read
        or any("partition" in scan for scan in read)
        or any(table.rows is not None for table in tables)
        or any(map(_MAY_BE_NUMBER.search, expressions))
    )


def _texts_compared(read: list[Node], statement: str) -> set[str]:
    """Those compared with a column of text. Any other may be a pattern, or fail to be cast."""
    tests = (test.get("text", "") for scan in read for test in conjuncts(scan.get("filter")))
    found = {compared[1] for compared in map(_COMPARES_TEXT.fullmatch, tests) if compared}
    # One text may be sent both to be compared and to be matched.
    return set() if found and _MATCHES.search(statement) else found
