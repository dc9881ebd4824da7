"""A table scan: what it reads and tests, and whether an index served it.

DuckDB chooses an index as the scan starts, and says only that it did. Which one is worked out
here from the columns that the scan filters by.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from gqt.plan import IndexQuery, Node, Predicate, all_of, as_node
from gqt.sql import tokens
from gqt_engines.duckdb.catalog import Relation
from gqt_engines.sql.expressions import conjunction, predicates, split

Info = Mapping[str, Any]
"""An operator's `extra_info`."""

_OPTIONAL = re.compile(r"optional: ")


def listed(info: Info, key: str) -> list[str]:
    """A list of one is printed as its element, and a list of none as an empty string."""
    value = info.get(key) or []
    items: list[str] = []
    for line in [value] if isinstance(value, str) else value:
        # DuckDB makes its lists by cutting text at line ends, even those inside a literal.
        if items and items[-1].count("'") % 2:
            items[-1] += "\n" + line
        else:
            items.append(line)
    return items


def table_scan(info: Info, table: Relation, binding: str | None, ran: bool) -> Node:
    scan: Node = {"node": "Scan", "table": table.name}
    if binding:
        scan["binding"] = binding
    tests, hints = [], []
    for part in (part for text in listed(info, "Filters") for part in split(text)):
        # An optional filter only skips blocks. The real test is in a Filter above.
        if not _OPTIONAL.match(part):
            tests += _predicates(part, table, binding)
        elif "Dynamic Filter" not in part:
            hints += _predicates(_OPTIONAL.sub("", part, count=1), table, binding)
    if ran and info.get("Type") == "Index Scan":
        tests, hints = [*tests, *hints], []
        scan |= _probe(info, table, tests)
    elif not table.indexes or (ran and info.get("Type") == "Sequential Scan"):
        scan |= {"access": "sequential", "index": None, "index_query": None}
    # The order of filters is a guess at their cost, which changes between releases.
    scan["filter"] = all_of(sorted(tests, key=lambda test: test["text"]))
    if hints:
        scan |= as_node({"skips_by": sorted(hint["text"] for hint in hints)})
    if (read := _columns_read(info, table, [*tests, *hints])) is not None:
        scan["projection"] = read
    return scan


def _predicates(text: str, table: Relation, binding: str | None) -> list[Predicate]:
    found = predicates(text, "duckdb", binding or table.name)
    for predicate in found:
        # Names are printed without quotes, and a struct's field looks like a table's column.
        reads = predicate.get("reads", ())
        owner = binding or table.name
        if any(r["binding"] != owner or r["property"] not in table.columns for r in reads):
            del predicate["reads"]
    return found


def _probe(info: Info, table: Relation, tests: Sequence[Predicate]) -> Node:
    # A join's keys arrive as dynamic filters. Their values are data, and stay out of the plan.
    texts = [*listed(info, "Filters"), *listed(info, "Dynamic Filters")]
    words = {t[0].strip('"') for text in texts for t in tokens(text) if t.lastgroup != "string"}
    usable = [index for index, reads in table.indexes if reads <= words or not _plain(reads)]
    probe: Node = {"access": "index_probe"}
    keys = {tuple(index.columns) for index in usable}
    if len(keys) == 1 and len(usable[0].columns) == 1:
        search: IndexQuery = {"kind": "search", "column": usable[0].columns[0]}
        if tests:
            search["search"] = conjunction([test["text"] for test in tests])
        if len(usable) == 1:
            search["index"], probe["index"] = usable[0].name, [usable[0].name]
        probe["index_query"] = search
    return probe


def _plain(columns: set[str]) -> bool:
    return all(column.isidentifier() for column in columns)


def _columns_read(info: Info, table: Relation, tests: Sequence[Predicate]) -> list[str] | None:
    """`Projections` leaves out the columns that only a filter reads."""
    if any("reads" not in test for test in tests):
        return None
    read = {read["property"] for test in tests for read in test["reads"]}
    read |= {n if n in table.columns else n.split(".")[0] for n in listed(info, "Projections")}
    if not read <= {*table.columns, "rowid"}:
        return None
    return [column for column in table.columns if column in read]
