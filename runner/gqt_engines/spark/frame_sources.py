"""A DataFrame as it was written: its steps as text, and the names of what it reads."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING
from urllib.parse import unquote

from gqt.engine import Table
from gqt_engines.common import UNNAMED_ROWS, files_at, is_generated
from gqt_engines.spark.expressions import Aliases, identity, kind_of, members, optional

if TYPE_CHECKING:
    from py4j.java_gateway import JavaObject

# What a step is given besides expressions. Its other members hold ids, seeds and paths.
_DETAILS = {
    "Join": ("joinType",),
    "ResolvedHint": ("hints",),
    "Repartition": ("numPartitions", "shuffle"),
    "RepartitionByExpression": ("optNumPartitions",),
    "Sample": ("lowerBound", "upperBound"),
    "Range": ("start", "end", "step"),
    "Except": ("isAll",),
    "Intersect": ("isAll",),
}
_IN_MEMORY = ("LogicalRDD", "LocalRelation")
_STRING_OR_NAME = re.compile(r"'(?:[^'\\]|\\.)*'|(`[^`]*`|\w+)\.|(?<=\w)(#\d+L?)")


def arguments(case: JavaObject) -> list[JavaObject]:
    """Those of a Scala case class, in the order in which its `copy` takes them."""
    return [case.productElement(position) for position in range(case.productArity())]


class FrameSources:
    def __init__(self, written: JavaObject) -> None:
        self.lines: list[str] = []
        self.catalog: dict[str, Table] = {}
        self.aliases: Aliases = defaultdict(set)
        self.in_memory: dict[int, tuple[str, str]] = {}
        """By a column's id, the table and binding of rows that are in no file."""
        self._tables: dict[tuple[str, ...], str] = {}
        self._whole: dict[str, JavaObject] = {}
        self._files: list[tuple[JavaObject, str | None]] = []
        self._read(written, 0, [], None)
        for relation, alias in self._files:
            table = self._catalog_name(relation) or self.table_at(relation.relation().location())
            self._note(relation, table, alias)
            self._whole[table] = relation.relation().location()

    def table_at(self, location: JavaObject) -> str:
        paths = _paths(location)
        return self._tables.get(paths) or files_at(paths).table

    def partition_count(self, scan: JavaObject, table: str | None) -> int:
        """The scan of a catalog's table knows only those that are left after pruning."""
        location = scan.relation().location()
        if scan.tableIdentifier().isDefined():
            location = self._whole.get(table or "", location)
        no_filters = scan.partitionFilters().take(0)
        return int(location.listFiles(no_filters, no_filters).size())

    def _read(self, node: JavaObject, depth: int, names: list[str], view: str | None) -> None:
        """`names` are those given right above the node, of which `view` is a registered one."""
        kind = kind_of(node)
        if kind == "SubqueryAlias":
            given = [] if is_generated(node.alias()) else [node.alias()]
            return self._read(node.child(), depth, [*names, *given], view)
        if kind == "View":
            name = node.desc().identifier().table()
            return self._read(node.child(), depth, names, view if is_generated(name) else name)
        text = self._source(node, kind, names, view) or _step(node, kind)
        aliased = names and text != f"Read {names[0]}"
        self.lines.append("  " * depth + text + (f" as {names[0]}" if aliased else ""))
        # A command that has run keeps its own plan inside.
        inner = [] if kind == "CommandResult" else members(node.innerChildren())
        for child in (*members(node.children()), *inner):
            self._read(child, depth + 1, [], None)
        return None

    def _source(
        self, node: JavaObject, kind: str, names: list[str], view: str | None
    ) -> str | None:
        alias = names[0] if names else None
        if kind in _IN_MEMORY:
            table = view or UNNAMED_ROWS
            self._note(node, table, alias)
            ids = map(identity, members(node.output()))
            self.in_memory |= dict.fromkeys(ids, (table, alias or table))
            return f"Read {table}"
        if kind != "LogicalRelation" or kind_of(node.relation()) != "HadoopFsRelation":
            return None
        self._files.append((node, alias))
        if stored := self._catalog_name(node):
            return f"Read {stored}"
        paths = _paths(node.relation().location())
        files = files_at(paths)
        if view:
            self._tables.setdefault(paths, view)
        return f"Read {view or files.table}{files.within}"

    def _catalog_name(self, relation: JavaObject) -> str | None:
        stored = optional(relation.catalogTable())
        return str(stored.identifier().table()) if stored else None

    def _note(self, relation: JavaObject, table: str, alias: str | None) -> None:
        columns = members(relation.output())
        known = self.catalog[table].columns if table in self.catalog else ()
        self.catalog[table] = Table(list(dict.fromkeys([*known, *(c.name() for c in columns)])))
        for column in (None, *map(identity, columns)):
            self.aliases[table, column].add(alias or table)


def _paths(location: JavaObject) -> tuple[str, ...]:
    return tuple(unquote(path.toUri().toString()) for path in members(location.rootPaths()))


def _step(node: JavaObject, kind: str) -> str:
    details = [getattr(node, name)() for name in _DETAILS.get(kind, ())]
    texts = [_STRING_OR_NAME.sub(_steady, each.sql()) for each in members(node.expressions())]
    return " ".join([kind, *map(str, details), ", ".join(texts)]).strip()


def _steady(found: re.Match[str]) -> str:
    return "" if found[2] or is_generated(found[1] or "") else found[0]
