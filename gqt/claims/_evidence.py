"""What a claim is judged on, and the two ways in which it can fall short."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gqt.engine import Catalog, Table, Work
from gqt.errors import listing, nearest
from gqt.plan import Fact, Node, Plan, node_name, scan_name, scans, table_name, unknown_reads, walk

if TYPE_CHECKING:
    from gqt.reads import TableRead

_FACT_NAMES = {
    Fact.ACCESS: "how a table is read",
    Fact.INDEXES: "index use",
    Fact.INDEX_NAMES: "the names of indexes",
    Fact.COVERING: "whether an index covers the query",
    Fact.COLUMNS: "the columns that a scan reads",
    Fact.FILTERS: "where filters are applied",
    Fact.JOINS: "joins",
    Fact.SORTS: "sorts",
    Fact.PASSES: "planner passes",
    Fact.GRAPH: "graph operators",
    Fact.TYPES: "types",
    Fact.COVERAGE: "index coverage",
    Fact.MEMO: "a memo",
    Fact.HYDRATION: "late materialization (`hydrate`)",
    Fact.PIPELINES: "pipelines",
    Fact.PRUNING: "which partitions are read",
    Fact.DISTRIBUTION: "how rows move between tasks",
}


class ClaimNotHeld(Exception):
    """Why a claim does not hold."""

    def __init__(self, found: str, nodes: Sequence[Node] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(found)
        self.found = found
        self.nodes = nodes
        self.notes = [note for note in notes if note]


class Refuted(ClaimNotHeld):
    """The plan contradicts the claim."""


class Misnamed(Refuted):
    """The claim names something that does not exist."""


class CannotJudge(ClaimNotHeld):
    """The engine does not show what the claim is about."""


@dataclass(slots=True)
class Evidence:
    plan: Plan
    query: str = ""
    catalog: Callable[[], Catalog] | None = None
    count_work: Callable[[], Work | None] | None = None
    _reads: "dict[int, TableRead] | None" = dataclasses.field(
        default=None, init=False, compare=False
    )

    def need(self, *facts: Fact) -> None:
        for fact in facts:
            if fact not in self.plan.shows:
                raise CannotJudge(f"this engine's plans do not show {_FACT_NAMES[fact]}")

    def need_every_read(self, binding: str | None = None) -> None:
        """No part of the plan may read a table unseen or, given an alias, do so under that one."""
        physical, logical = self.plan.physical, self.plan.logical
        for tree in [physical] if logical is physical else [physical, logical]:
            nodes = unknown_reads(tree)
            if nodes and binding:
                nodes = [node for node in nodes if node.get("binding") in (binding, None)]
            if nodes:
                names = listing(dict.fromkeys(f"`{node_name(node)}`" for node in nodes), 5)
                note = "it may read any table; claim what the plan does show with `at`"
                notes = dict.fromkeys(node.get("advice", note) for node in nodes)
                raise CannotJudge(f"the plan does not say what {names} reads", nodes, notes)

    def tables(self) -> dict[str, Table]:
        """The catalog by the names that claims use. A node type hides an edge type of its name."""
        tables = self.catalog() if self.catalog else {}
        return {table_name(name): tables[name] for name in sorted(tables)}

    def reads(self) -> "list[TableRead]":
        """What each scan costs. It takes parsing SQL, so ask only when the plan leaves doubt."""
        return list(self._reads_by_scan().values())

    def _reads_by_scan(self) -> "dict[int, TableRead]":
        from gqt.reads import table_reads

        if self._reads is None:
            reads = table_reads(self.plan, self.catalog() if self.catalog else {})
            self._reads = {id(read.scan): read for read in reads}
        return self._reads

    def why_not_probed(self, selected: Sequence[Node], column: str | None = None) -> list[str]:
        """What keeps these scans from probing an index that is there, as far as the plan shows."""
        from gqt.reads import why_not_probed

        tables, reads = self.tables(), self._reads_by_scan()
        causes = (
            cause
            for scan in selected
            if (read := reads.get(id(scan)))
            and (table := tables.get(table_name(scan.get("table") or "")))
            for cause in why_not_probed(read, table, column)
        )
        return list(dict.fromkeys(causes))

    def nodes(self, kind: str) -> list[Node]:
        return [node for node in walk(self.plan.physical) if node["node"] == kind]

    def mentions(self, word: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.query))

    def select(self, root: Node, table: str, binding: str | None) -> list[Node]:
        """The scans that `scan TABLE as BINDING` is about. There is at least one."""
        selected = self.matching(root, table, binding)
        # A probe for a foreign key is by that key, whatever the statement's own scan is by.
        own = [s for s in selected if "key_columns" not in s or s["access"] != "index_probe"]
        if selected:
            return own or selected
        every = scans(root)
        wanted = f"{table} as {binding}" if binding else table
        read = list(dict.fromkeys(map(scan_name, every)))
        notes = [f"the query reads {listing(read)}" if read else "the plan reads no table"]
        self.check_table(table)
        self.need_every_read(binding)
        for scan in every:
            if scan.get("binding") == table:
                notes.append(f"did you mean `scan {scan_name(scan)}`?")
        raise Refuted(f"no scan of {wanted}", notes=notes)

    def matching(self, root: Node, table: str, binding: str | None) -> list[Node]:
        found = []
        for scan in scans(root):
            its_table, its_binding = scan.get("table"), scan.get("binding")
            if its_table and table not in (table_name(its_table), *scan.get("inherits", ())):
                continue
            if binding and its_binding and its_binding != binding:
                continue
            if not its_table:
                cause = f"the plan does not say which table `{its_binding or 'a scan'}` reads"
                raise CannotJudge(cause, [scan], ["give each table in the query its own alias"])
            if binding and not its_binding:
                cause = f"the plan does not say which scan of {table} is `{binding}`"
                raise CannotJudge(cause, [scan], [f"claim it of them all, with `scan {table}:`"])
            found.append(scan)
        return found

    def check_table(self, table: str) -> None:
        """Refuse a table that is in neither the schema nor the plan."""
        every = scans(self.plan.physical)
        known = [*self.tables(), *(table_name(name) for s in every if (name := s.get("table")))]
        if self.catalog and table not in known and all(s.get("binding") != table for s in every):
            raise Misnamed(f"the schema has no table `{table}`", notes=[guess(table, known)])


def guess(word: str, known: Iterable[str]) -> str:
    close = nearest(word, known)
    return f"did you mean `{close}`?" if close else ""


def field(node: Node, key: str) -> Any:
    """A field that the engine must have filled for the claim to be judged."""
    if key not in node:
        raise CannotJudge(f"the plan gives no `{key}` for this {node['node']}", [node])
    return node.get(key)


def every(nodes: Sequence[Node], subject: str, wrong: Callable[[Node], str | None]) -> None:
    """There is such a node, and `wrong` finds nothing to say against any."""
    if not nodes:
        raise Refuted(f"no {subject}")
    faults = [(fault, node) for node in nodes if (fault := wrong(node))]
    if faults:
        raise Refuted(listing(dict.fromkeys(f for f, _ in faults), 5), [n for _, n in faults])


def some(nodes: Sequence[Node], subject: str, wrong: Callable[[Node], str | None]) -> None:
    """`wrong` finds nothing to say against at least one such node."""
    if all(map(wrong, nodes)):
        every(nodes, subject, wrong)


def bracketed(names: Iterable[str]) -> str:
    return "[" + ", ".join(names) + "]"
