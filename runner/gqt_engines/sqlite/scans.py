"""The lines of EXPLAIN QUERY PLAN that read a table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from gqt.engine import Index
from gqt.plan import WHOLE_READS, IndexQuery, Node, all_of, as_node, index_names, joined
from gqt_engines.sqlite.bytecode import probe_fields
from gqt_engines.sqlite.schema import ROWID, Schema

_LOOP = re.compile(
    r"(?P<verb>SCAN|SEARCH) (?P<name>.+?)(?P<semi> EXISTS)?"
    r"(?: USING (?P<using>(?:AUTOMATIC |PARTIAL |COVERING )*INDEX|(?:INTEGER )?PRIMARY KEY)"
    r"(?P<rest>.*?)| (?P<virtual>VIRTUAL TABLE INDEX .*?))?(?P<left> LEFT-JOIN)?",
    re.DOTALL,
)
_BEFORE_TERMS = re.compile(r" \(")
_IN_OPERATOR = re.compile(r"USING (?:INDEX (.+)|ROWID SEARCH ON TABLE (.+)) FOR IN-OPERATOR")
_TERM = re.compile(
    r"(?:\((?P<row>.+)\)|(?P<column><expr>|.+?))(?P<test>[<>=]{1,2}(?:\?|\([?,]+\)))", re.DOTALL
)


@dataclass(frozen=True, slots=True)
class Loop:
    """A SCAN or SEARCH line."""

    name: str
    using: str
    index: str | None
    terms: str
    virtual: str | None
    join_type: str | None


@lru_cache(maxsize=1024)
def parse_loop(detail: str, schema: Schema) -> Loop | None:
    if not (found := _LOOP.fullmatch(detail)):
        return None
    using, rest = found["using"] or "", (found["rest"] or "").strip()
    index = None
    if using.endswith("INDEX") and "AUTOMATIC" not in using:
        # An index may have any name, so it is looked up, not cut out.
        cuts = [len(rest), *reversed([gap.start() for gap in _BEFORE_TERMS.finditer(rest)])]
        cut = next((n for n in cuts if rest[:n] in schema.indexes), cuts[-1])
        index, rest = rest[:cut], rest[cut + 1 :]
    join_type = "left" if found["left"] else "semi" if found["semi"] else None
    return Loop(found["name"], using, index, rest[1:-1], found["virtual"], join_type)


def access_fields(loop: Loop, table: str | None, schema: Schema) -> Node:
    """How the loop reads. The words SEARCH and INDEX prove nothing; only terms narrow a read."""
    if loop.virtual:
        return as_node({"virtual": loop.virtual})
    if not loop.using:
        return {"access": "sequential", "covering": False}
    key = schema.keys.get(table or "")
    index = loop.index or (key.name if key and loop.using == "PRIMARY KEY" else ROWID)
    if "AUTOMATIC" in loop.using:
        query = _searches(loop.terms, None, key)
        return {"access": "auto_index", "index_query": query, "covering": False}
    keys = schema.indexes[index][1].columns if index in schema.indexes else ()
    # A skip-scan, `ANY(column)`, steps through every value of that column.
    query = None if loop.terms.startswith("ANY(") else _searches(loop.terms, index, key, keys)
    if not loop.terms and loop.index is None:
        return {"access": "sequential", "covering": False}
    return {
        "access": "index_probe" if query else "index_walk",
        "index": [index],
        "index_query": query,
        "covering": "COVERING" in loop.using,
    }


def _searches(
    terms: str, index: str | None, key: Index | None, keys: Sequence[str] = ()
) -> IndexQuery | None:
    """`keys` are those of the index, which spell out what the terms call `<expr>`."""
    rowid = key.columns[0] if key and key.name == ROWID else ROWID
    leaves: list[IndexQuery] = [
        {"kind": "search", "index": index, "column": column, "search": search}
        for column, search in _terms(terms, rowid, tuple(keys))
    ]
    return all_of(leaves)


@lru_cache(maxsize=1024)
def _terms(terms: str, rowid: str, keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each column that is searched, with its search."""
    searched, position = [], 0
    for term in terms.split(" AND "):
        if found := _TERM.fullmatch(term):
            columns = found["row"].split(",") if found["row"] else [found["column"]]
            for place, column in enumerate(columns, position):
                column = rowid if column == ROWID else column
                search = term if found["row"] else column + found["test"]
                spelt_out = column == "<expr>" and place < len(keys)
                searched.append((keys[place] if spelt_out else column, search))
            # Both ends of a range are on the key that follows the equalities.
            position += found["test"].startswith("=")
    return searched


def in_operator_scan(detail: str, schema: Schema, looped: Callable[[], list[Node]]) -> Node | None:
    """`x IN (SELECT key FROM t)` reads t without a SCAN or SEARCH line.

    `looped` gives the reads in the bytecode, which tell a probe from a loop over every key.
    """
    if not (found := _IN_OPERATOR.fullmatch(detail)):
        return None
    table = schema.folded.get((found[2] or "").lower())
    if found[1] in schema.indexes:
        table, index = schema.indexes[found[1]]
    elif table:
        index = schema.keys[table]
    else:
        return {"node": "Scan", "table": None, "binding": None}
    fields = probe_fields(index)
    trees = [[index.name], None] if index is schema.keys[table] else [[index.name]]
    for scan in looped():
        if scan["table"] == table and scan["access"] in WHOLE_READS and scan.get("index") in trees:
            fields = scan
    return {"node": "Scan", "table": table, **fields, "binding": None, "covering": bool(found[1])}


def either(branches: list[Node]) -> Node:
    """One scan for the searches of a MULTI-INDEX OR."""
    whole = next((branch for branch in branches if not branch.get("index_query")), None)
    if whole:
        return whole
    query = joined("or", [query for branch in branches if (query := branch["index_query"])])
    names = sorted({name for branch in branches for name in index_names(branch)})
    return branches[0] | {"index": names, "index_query": query, "covering": False}
