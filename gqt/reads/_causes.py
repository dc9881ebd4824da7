"""Why a scan does not probe an index that its table has."""

from collections.abc import Iterator, Sequence

from gqt.engine import Index, Table
from gqt.errors import listing, shorten
from gqt.reads._conditions import ColumnTest, comparable, parsed, unqualified
from gqt.reads._table_reads import TableRead, index_conditions

_WRAPPERS = {"cast": "a cast of", "function": "a function of", "expression": "an expression over"}


def why_not_probed(read: TableRead, table: Table, column: str | None = None) -> list[str]:
    """A sentence for each cause that the plan shows, for one indexed column or for all."""
    tests = [*read.served, *(read.discards or ())]
    causes = [
        cause
        for test in read.discards or ()
        if column in (None, test.column)
        and (indexes := [index for index in table.indexes if test.column in index.columns])
        for cause in _causes(test, indexes, tests, table)
    ]
    converted = read.scan.get("converted", {})
    causes += [cause for name, cause in converted.items() if column in (None, name)]
    return list(dict.fromkeys(causes))


def _causes(
    test: ColumnTest, indexes: list[Index], tests: Sequence[ColumnTest], table: Table
) -> Iterator[str]:
    names, condition = listing(index.name for index in indexes), shorten(test.condition, 120)
    if test.wrapper:
        what = f"{_WRAPPERS[test.wrapper]} {test.column}"
        yield f"`{condition}` tests {what}, and {names} can serve only the bare column"
    elif test.in_or and (others := _unindexed_alternatives(test, tests, table)):
        yield f"`{condition}` has an OR, and no index serves its test of {listing(others)}"
    elif all(obstacles := [_obstacle(index, test.column, tests) for index in indexes]):
        yield from obstacles
    elif test.in_or and not table.advice:
        yield f"`{condition}` has an OR, which the planner did not split into probes of {names}"


def _unindexed_alternatives(
    test: ColumnTest, tests: Sequence[ColumnTest], table: Table
) -> list[str]:
    leading = {index.columns[0] for index in table.indexes if index.columns}
    alternatives = [other for other in tests if other.in_or and other.condition == test.condition]
    return list(dict.fromkeys(o.operand for o in alternatives if o.operand not in leading))


def _obstacle(index: Index, column: str, tests: Sequence[ColumnTest]) -> str:
    """What keeps this index from finding rows by the bare column, if anything does."""
    fixed = {test.operand for test in tests if test.operator in ("=", "is null", "boolean")}
    before = index.columns[: index.columns.index(column)]
    if missing := [key for key in before if key not in fixed]:
        place = "the first column" if missing[0] == before[0] else "an earlier column"
        keys = f"{index.name} ({', '.join(index.columns)})"
        return f"the query has no equality on {missing[0]}, {place} of {keys}"
    asked = {_bare(test.condition) for test in tests}
    if any(_bare(part.text) not in asked for part in index_conditions(index, "")):
        where = f"only the rows where `{shorten(index.condition, 120)}`"
        return f"{index.name} is a partial index of {where}, and the query may want others"
    return ""


def _bare(condition: str) -> str:
    tree = parsed(condition, "")
    return comparable(unqualified(tree) if tree else condition)
