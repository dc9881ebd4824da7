"""The reads that EXPLAIN QUERY PLAN leaves out or misnames, found in the statement's bytecode.

It says nothing of triggers and foreign-key actions, of a table that is copied or emptied whole,
or of building an index; and it has one line for `IN (SELECT key ...)` whether that is a probe or
drives a loop over every key.
"""

from collections.abc import Iterator
from typing import Any

from gqt.engine import Index
from gqt.plan import IndexQuery, Node
from gqt_engines.sqlite.schema import Schema

_OPENS = ("OpenRead", "OpenWrite", "ReopenIdx")
_SEEKS = ("SeekGE", "SeekGT", "SeekLE", "SeekLT", "SeekRowid")

Program = list[Any]
"""Rows of EXPLAIN: address, opcode, p1, p2, p3 and more."""


def programs(rows: list[Any]) -> list[Program]:
    """The statement's own program, then one for each trigger and foreign-key action."""
    found: list[Program] = []
    for row in rows:
        if row[0] == 0:
            found.append([])
        found[-1].append(row)
    return found


def is_foreign_key_action(program: Program) -> bool:
    """A trigger's program begins with its name. That of a cascade has none."""
    return not program[0][5]


def reads(program: Program, schema: Schema) -> list[Node]:
    """A scan for each table or index that the program loops over or searches."""
    return [_scan(*read, schema) for read in dict.fromkeys(_reads(program, schema))]


def _reads(program: Program, schema: Schema) -> Iterator[tuple[str, str | None, bool]]:
    """The table, the index if any, and whether it is read whole."""
    cursors = {row[2]: schema.roots.get((row[4], row[3])) for row in program if row[1] in _OPENS}
    stepped = {row[2] for row in program if row[1] in ("Next", "Prev")}
    for _, opcode, p1, p2, *_ in program:
        tree = schema.roots.get((p2, p1)) if opcode == "Clear" else cursors.get(p1)
        if tree is None:
            continue
        loops = opcode in ("Rewind", "Last") and p1 in stepped
        if loops or opcode == "Count" or (opcode == "Clear" and tree[1] is None):
            yield *tree, True
        elif opcode in _SEEKS:
            yield *tree, False


def _scan(table: str, name: str | None, whole: bool, schema: Schema) -> Node:
    scan: Node = {"node": "Scan", "table": table, "binding": table}
    if whole:
        scan["access"] = "index_walk" if name else "sequential"
        return scan | {"index": [name]} if name else scan
    return scan | probe_fields(schema.indexes[name][1] if name else schema.keys[table])


def probe_fields(index: Index) -> Node:
    """A search of which only the index is known, and so only its first column."""
    leaf: IndexQuery = {"kind": "search", "index": index.name, "column": index.columns[0]}
    return {"access": "index_probe", "index": [index.name], "index_query": leaf}
