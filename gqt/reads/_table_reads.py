"""For each scan, the tests that no index served, and whether it is repeated or cut short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from gqt.engine import Catalog, Index
from gqt.plan import WHOLE_READS, Node, Plan, index_names, probe_leaves, scans, walk
from gqt.reads._conditions import (
    ColumnTest,
    Condition,
    comparable,
    conditions_in,
    parsed,
    unqualified,
)
from gqt.reads._loops import binding_of, bindings_within, rerun_scans
from gqt.reads._plan_conditions import PlanConditions
from gqt.reads._written import WrittenRead, outermost_limit

SMALL_LIMIT = 1000

# Between a limit and its scan, these take each row as it comes and hand it on.
_STREAMING = ("Result", "LockRows", "WithSubplans", "SubqueryScan", "Union", "MergeAppend")


@dataclass(frozen=True, slots=True)
class TableRead:
    scan: Node
    served: Sequence[ColumnTest]
    """The tests by which an index narrows it."""
    discards: Sequence[ColumnTest] | None
    """The other tests of its rows, those of joins included. None if they cannot be told."""
    rerun: bool
    """Whether it runs once for each row of something else."""
    limit: int | None
    """The known limit of at most `SMALL_LIMIT` rows that it feeds directly, and stops at."""
    mention: WrittenRead | None
    """Where the statement's text reads it, on engines whose plans have `sql`."""

    @property
    def whole(self) -> bool:
        return self.scan.get("access") in WHOLE_READS and self.limit is None

    @property
    def repeated(self) -> bool:
        """Whether the table is read whole once for each row of something else."""
        return self.whole and self.rerun

    @property
    def unindexed_filters(self) -> list[ColumnTest]:
        """The equalities and ranges among `discards`, less those of a hash or merge join."""
        searched = self.rerun or self.scan.get("access") == "auto_index"
        return [
            test
            for test in self.discards or ()
            if test.operator in ("=", "range") and (searched or not test.joins)
        ]


def table_reads(plan: Plan, catalog: Catalog) -> list[TableRead]:
    """One for each scan of the physical plan, in order."""
    root, conditions = plan.physical, PlanConditions(plan, catalog)
    parents = {id(child): node for node in walk(root) for child in node.get("inputs") or ()}

    def reads_outside(node: Node) -> bool:
        tested = [one for below in walk(node) for one in conditions.of_node(below)]
        if not conditions.shown:
            tested = [one for scan in scans(node) for one in conditions.of_scan(scan) or ()]
        within = bindings_within(node)
        return any(one.bindings - within for one in tested if not one.inherited)

    rerun, reads = rerun_scans(root, conditions.single_rows, reads_outside), []
    for scan in scans(root):
        table, tested = catalog.get(scan.get("table") or ""), conditions.of_scan(scan)
        used = (
            [index for index in table.indexes if index.name in index_names(scan)] if table else []
        )
        served, discards = _sorted_tests(scan, tested, used, conditions.dialect)
        limit, filters = _limit_above(scan, parents, plan, conditions)
        filtered = not all(_implied(one, used, conditions.dialect) for one in filters)
        if tested is None or filtered or (limit or 0) > SMALL_LIMIT:
            limit = None
        mention = conditions.mention(scan)
        reads.append(TableRead(scan, served, discards, id(scan) in rerun, limit, mention))
    return reads


def _sorted_tests(
    scan: Node, conditions: list[Condition] | None, used: list[Index], dialect: str
) -> tuple[list[ColumnTest], list[ColumnTest] | None]:
    """Those that an index serves, and the rest."""
    probes = scan.get("access") == "index_probe"
    leaves = probe_leaves(scan) if probes else []
    if conditions is None or (conditions and ("access" not in scan or (probes and not leaves))):
        return [], None
    keys = {_key(leaf["column"], dialect) for leaf in leaves}
    searches = {part for leaf in leaves for part in _searched(leaf.get("search", ""))}
    served, discards, known = dict[ColumnTest, None](), dict[ColumnTest, None](), True
    for condition in conditions:
        by_index = condition.text in searches or _implied(condition, used, dialect)
        known = known and (by_index or condition.tree is not None)
        for test in condition.tests(binding_of(scan)):
            # A graph turns equalities on a key into a probe of `__id`, and still lists them.
            by_key = "__id" in keys and test.operator == "=" and not test.wrapper
            found = by_index or by_key or comparable(test.operand) in keys
            (served if found else discards)[test] = None
    return list(served), list(discards) if known else None


def _searched(search: str) -> list[str]:
    return [search, *search.split(" AND ")]


def _key(column: str, dialect: str) -> str:
    """An index's column or expression, as it would be the operand of a test."""
    if column.isidentifier():
        return column.lower()
    tree = parsed(column, dialect)
    return comparable(unqualified(tree) if tree else column)


def _implied(condition: Condition, used: list[Index], dialect: str) -> bool:
    """Whether a partial index that the scan uses holds only rows that meet the condition."""
    if condition.tree is None:
        return False
    spelled = comparable(unqualified(condition.tree))
    return any(spelled in _spellings(part) for i in used for part in index_conditions(i, dialect))


def index_conditions(index: Index, dialect: str) -> list[Condition]:
    return conditions_in(index.condition, dialect, index.name) if index.condition else []


def _spellings(condition: Condition) -> Iterator[str]:
    if condition.tree is not None:
        yield comparable(unqualified(condition.tree))
    # The planner has seen that the bound value is the index's own.
    if isinstance(condition.tree, exp.EQ):
        yield comparable(f"{unqualified(condition.tree.left)}=?")


def _limit_above(
    scan: Node, parents: dict[int, Node], plan: Plan, conditions: PlanConditions
) -> tuple[int | None, list[Condition]]:
    """The limit that gets the scan's rows as they come, and the conditions between the two."""
    above, mention = parents.get(id(scan)), conditions.mention(scan)
    while above and above["node"] in (*_STREAMING, "Select"):
        above = parents.get(id(above))
    if not conditions.shown:
        # SQLite's plan shows no limit, but does show a sort.
        blocked = above is not None and above["node"] in ("Sort", "NestedLoopJoin")
        return (mention.limit, mention.before_limit) if mention and not blocked else (None, [])
    if plan.sql is None or above is None or above["node"] != "Page":
        return None, []
    written = mention.limit if mention else None
    limit = outermost_limit(plan.sql) if above is plan.physical else written
    return limit, conditions.of_scan(scan) or []
