"""Claims that a plan does none of the needless work that makes a query slow as its tables grow."""

from typing import TYPE_CHECKING

from gqt.claims._evidence import CannotJudge, Evidence, Refuted
from gqt.claims._exceptions import check_exceptions, names_of
from gqt.claims._forms import form
from gqt.errors import listing, shorten
from gqt.plan import WHOLE_READS, Fact, access_text, scan_name, scans, table_name

if TYPE_CHECKING:
    from gqt.reads import ColumnTest, TableRead


@form(
    "no unindexed filter{ except <allowed:names>}",
    "no unindexed filter except countries",
    Fact.ACCESS,
    Fact.INDEXES,
)
def no_unindexed_filter(evidence: Evidence, allowed: list[str] | None) -> None:
    if not evidence.plan.sql:
        evidence.need(Fact.FILTERS)
    excepted = set(allowed or ())
    if excepted:
        check_exceptions(evidence, excepted, _tables_and_columns(evidence))
    reads = [read for read in evidence.reads() if excepted.isdisjoint(names_of(read.scan))]
    found = [(read, tests) for read in reads if (tests := _not_excepted(read, excepted))]
    if found:
        notes = [note for read, tests in found for note in _remedies(evidence, read, tests)]
        said = (f"scan {scan_name(read.scan)}: {_discarding(read, t)}" for read, t in found)
        raise Refuted(listing(said, 5), [read.scan for read, _ in found], dict.fromkeys(notes))
    if unknown := [read.scan for read in reads if read.discards is None]:
        cause = (
            f"neither the plan nor the query shows all that {scan_name(unknown[0])} is tested by"
        )
        raise CannotJudge(cause, unknown, ["leave the table out with `except`"])


def _tables_and_columns(evidence: Evidence) -> set[str]:
    names = {table: {table} for table in evidence.tables()}
    for scan in scans(evidence.plan.physical):
        names.setdefault(table_name(scan.get("table") or ""), set()).update(names_of(scan))
    known = {name for of_table in names.values() for name in of_table}
    for table, entry in evidence.tables().items():
        known |= {f"{name}.{column}" for name in names[table] for column in entry.columns}
    return known


def _not_excepted(read: "TableRead", excepted: set[str]) -> list["ColumnTest"]:
    names = names_of(read.scan)
    tests = read.unindexed_filters
    return [test for test in tests if excepted.isdisjoint(f"{n}.{test.column}" for n in names)]


def _discarding(read: "TableRead", tests: list["ColumnTest"]) -> str:
    conditions = " AND ".join(dict.fromkeys(test.condition for test in tests))
    return f"{access_text(read.scan)}, then discards rows by {shorten(conditions, 200)}"


def _remedies(evidence: Evidence, read: "TableRead", tests: list["ColumnTest"]) -> list[str]:
    name = table_name(read.scan.get("table") or "")
    if (table := evidence.tables().get(name)) is None:
        return []
    notes = []
    for test in tests:
        if causes := evidence.why_not_probed([read.scan], test.column):
            notes += causes
        elif not any({test.column, test.operand} & set(i.columns) for i in table.indexes):
            notes.append(f"{name} has no index on {test.operand}")
        elif read.scan.get("access") in WHOLE_READS:
            notes.append(table.advice)
    return notes


@form("no repeated scan", "no repeated scan", Fact.ACCESS, Fact.JOINS)
def no_repeated_scan(evidence: Evidence) -> None:
    reads = evidence.reads()
    if repeated := [read.scan for read in reads if read.repeated]:
        said = (f"scan {scan_name(scan)}: access {access_text(scan)}" for scan in repeated)
        found = f"{listing(dict.fromkeys(said), 5)}, once for each row of something else"
        raise Refuted(found, repeated, evidence.why_not_probed(repeated))
    if unknown := [read.scan for read in reads if read.rerun and "access" not in read.scan]:
        raise CannotJudge(f"the plan does not say how {scan_name(unknown[0])} is read", unknown)


@form("no cross join", "no cross join", Fact.JOINS)
def no_cross_join(evidence: Evidence) -> None:
    from gqt.reads import cross_joins

    joins = cross_joins(evidence.plan, evidence.catalog() if evidence.catalog else {})
    if joins is None:
        raise CannotJudge("the plan shows no conditions, and the query could not be read for them")
    if joins:
        sides = (
            " with ".join(listing(map(scan_name, scans(side))) or side["node"] for side in inputs)
            for inputs in (join["inputs"][:2] for join in joins)
        )
        raise Refuted(f"no condition joins {'; '.join(sides)}", joins)
