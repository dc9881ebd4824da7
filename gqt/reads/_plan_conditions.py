"""The conditions that each scan's rows meet, from the plan or else from the statement's text."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from gqt.engine import Catalog
from gqt.plan import JOIN_METHODS, SCANS, Fact, Node, Plan, conjuncts, probed_columns, scans, walk
from gqt.reads._conditions import Condition, conditions_in, shown_condition
from gqt.reads._loops import binding_of
from gqt.reads._written import WrittenRead, WrittenStatement, read_statement

_REGROUP_ROWS = ("Aggregate", "Window", "WindowAgg", "Page")


class PlanConditions:
    def __init__(self, plan: Plan, catalog: Catalog) -> None:
        self.dialect = plan.sql.dialect if plan.sql else ""
        self.shown = Fact.FILTERS in plan.shows
        self.written = read_statement(plan.sql, catalog) if plan.sql else None
        last_to_first = list(enumerate(scans(plan.physical)))[::-1]
        self._positions = {id(scan): n for n, scan in last_to_first}
        self._reached_at = {binding_of(scan): n for n, scan in last_to_first}
        """For each binding, the position of its first scan."""
        self._mentions = _paired(plan.physical, self.written) if self.written else {}
        self._of_nodes = {id(node): self._tested_by(node) for node in walk(plan.physical)}
        self._above: defaultdict[int, list[Condition]] = defaultdict(list)
        for node in walk(plan.physical):
            for condition in self.of_node(node) if node["node"] not in SCANS else ():
                for scan in _tested(node, condition):
                    self._above[id(scan)].append(condition)

    @property
    def single_rows(self) -> set[str]:
        return self.written.single_rows if self.written else set()

    def mention(self, scan: Node) -> WrittenRead | None:
        """Where the statement's text reads this scan's table."""
        return self._mentions.get(id(scan))

    def of_node(self, node: Node) -> list[Condition]:
        """What the plan shows that this node itself tests."""
        return self._of_nodes[id(node)]

    def _tested_by(self, node: Node) -> list[Condition]:
        inputs = node.get("inputs") or []
        if node["node"] in SCANS:
            owner = binding_of(node)
            found = [shown_condition(p, self.dialect, owner) for p in conjuncts(node.get("filter"))]
            # DuckDB turns a long IN into a join, and leaves only this hint of it in the scan.
            hints = node.get("skips_by")
            for text in hints if isinstance(hints, list) else ():
                found += conditions_in(text, self.dialect, owner)
            return found
        alone = binding_of(inputs[0]) if inputs and inputs[0]["node"] in SCANS else None
        found = [shown_condition(p, self.dialect, alone) for p in node.get("conjuncts", ())]
        if node["node"] in JOIN_METHODS and (text := node.get("condition")):
            found += conditions_in(text, self.dialect)
        return found

    def of_scan(self, scan: Node) -> list[Condition] | None:
        """All that its rows are tested by, in it or above it. None if that cannot be told."""
        if "filter" in scan:
            return [*self.of_node(scan), *self._above[id(scan)]]
        if (key := scan.get("key_columns")) and scan.get("access") != "index_probe":
            tests = " AND ".join(f'"{column}" = ?' for column in key)
            return conditions_in(tests, self.dialect, binding_of(scan))
        mention = None if self.shown else self.mention(scan)
        if mention is None:
            # A search that the engine makes for a purpose of its own tests only its key.
            own_search = scan.get("for") or not scan.get("binding")
            return [] if own_search and scan.get("access") == "index_probe" else None
        # SQLite tests a condition as soon as its loops have reached each table that it reads.
        position, reached_at = self._positions[id(scan)], self._reached_at
        return [
            condition
            for condition in mention.conditions
            if all(reached_at.get(binding, 0) <= position for binding in condition.bindings)
        ]


def _tested(node: Node, condition: Condition) -> Iterator[Node]:
    """The scans whose rows reach this node's condition."""
    pending, bindings = list(node.get("inputs") or ())[:2], condition.bindings
    while pending:
        below = pending.pop()
        if below["node"] in SCANS and (binding_of(below) in bindings or condition.tree is None):
            yield below
        if below["node"] not in _REGROUP_ROWS:
            pending += below.get("inputs") or ()


def _paired(root: Node, written: WrittenStatement) -> dict[int, WrittenRead]:
    """By the id of each scan, its mention. Those of one name go by their probes, then in order."""
    unwritten = {id(s) for n in walk(root) if n["node"] == "Trigger" for s in scans(n)}
    own = [s for s in scans(root) if id(s) not in unwritten and s.get("for") != "foreign key"]
    of_table, by_name = defaultdict(list), defaultdict(list)
    for read in written.reads:
        of_table[read.table.lower()].append(read)
        by_name[read.table.lower(), read.binding.lower()].append(read)
    pairs: dict[int, WrittenRead] = {}
    paired, tested = set(), cache(_tested_columns)
    for scan in sorted(own, key=lambda scan: (not scan.get("binding"), -len(probed_columns(scan)))):
        table, probed = (scan.get("table") or "").lower(), set(probed_columns(scan))
        named = by_name[table, binding_of(scan)]
        unpaired = [read for read in named or of_table[table] if read not in paired]
        if candidates := unpaired or named:
            pairs[id(scan)] = min(candidates, key=lambda read: len(probed - tested(read)))
            paired.add(pairs[id(scan)])
    return pairs


def _tested_columns(read: WrittenRead) -> set[str]:
    return {test.column for one in read.conditions for test in one.tests(read.binding)}
