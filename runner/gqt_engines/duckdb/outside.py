"""A scan of files or of a data frame, of which the catalog knows nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

import sqlglot
from sqlglot import exp

from gqt import Plan, StatementError
from gqt.plan import Node, Predicate, Pruning, all_of, as_node, scans
from gqt_engines.duckdb.driver import Connection, refusals
from gqt_engines.duckdb.scans import Info, listed
from gqt_engines.sql.expressions import predicates, spell, split

_FILE_READERS = ("READ_", "PARQUET_")
_OPTIONAL = "optional: "


FileNaming = Callable[[Sequence[Info]], Sequence[str | None]]
"""Gives the table of each of a plan's scans of files, or None where it cannot be told."""


def reads_files(info: Info) -> bool:
    return bool(info.get("Function", "").startswith(_FILE_READERS))


def outside_scan(info: Info, table: str | None) -> Node:
    """A path would differ between machines, so `table` is never one."""
    scan: Node = {"node": "Scan", "table": table}
    if info["Function"].startswith((*_FILE_READERS, "ARROW_", "PANDAS_")):
        scan["access"] = "sequential"
    if tests := [*listed(info, "Filters"), *listed(info, "File Filters")]:
        scan |= as_node({"pushed": sorted(spell(test, "duckdb") for test in tests)})
    if "Scanning Files" in info:
        scan |= as_node({"files": info["Scanning Files"]})
    return (
        scan | _what_is_read(info, table or info["Function"].lower()) if reads_files(info) else scan
    )


def add_file_columns(plan: Plan, connection: Connection, texts: Iterable[str]) -> None:
    """So that a misspelt column is not taken for one that is spared. No row is read.

    `texts` are the statement and its views. The plan does not say which files are whose.
    """
    if of_files := [scan for scan in scans(plan.physical) if "pruning" in scan]:
        columns: set[str] = set()
        for source in {table.this.sql("duckdb") for text in texts for table in file_sources(text)}:
            with suppress(StatementError), refusals():
                columns.update(connection.sql(f"FROM {source}").columns)
        for scan in of_files:
            scan["known_columns"] = sorted(columns)


def file_sources(text: str) -> Iterator[exp.Table]:
    """Each `read_parquet(...)` and `'a.csv'` that can be asked for its columns by itself."""
    with suppress(sqlglot.errors.SqlglotError):
        for table in sqlglot.parse_one(text, dialect="duckdb").find_all(exp.Table):
            source = table.this.sql("duckdb") if table.this else ""
            calls = isinstance(table.this, exp.Func) and source.upper().startswith(_FILE_READERS)
            if (calls or "." in table.name) and not table.find(exp.Placeholder):
                yield table


def _what_is_read(info: Info, reader: str) -> Node:
    parts = [part for text in listed(info, "Filters") for part in split(text)]
    # An optional filter only skips row groups. The real test, and so its column, is above.
    on_rows = _predicates((part for part in parts if not part.startswith(_OPTIONAL)), reader)
    on_paths = _predicates(listed(info, "File Filters"), reader)
    tests = sorted([*on_rows, *on_paths], key=lambda test: test["text"])
    found: Node = {"filter": all_of(tests), "pruning": _pruning(info, on_paths)}
    given, tested = listed(info, "Projections"), _columns(tests)
    # `a.b` may be a struct's field, or a column with a dot in its name.
    if "Projections" in info and tested is not None and not any("." in name for name in given):
        found["projection"] = sorted({*given, *tested})
    return found


def _pruning(info: Info, on_paths: Iterable[Predicate]) -> Pruning:
    """DuckDB counts the files only if a filter has ruled some out."""
    pruning: Pruning = {}
    if "Scanning Files" in info:
        pruning["read"], pruning["of"] = map(int, info["Scanning Files"].split("/"))
    if (columns := _columns(on_paths)) is not None:
        pruning["by"] = sorted(columns)
    return pruning


def _predicates(texts: Iterable[str], reader: str) -> list[Predicate]:
    found = [predicate for text in texts for predicate in predicates(text, "duckdb", reader)]
    for predicate in found:
        # A struct's field looks like another table's column.
        if any(read["binding"] != reader for read in predicate.get("reads", ())):
            del predicate["reads"]
    return found


def _columns(tests: Iterable[Predicate]) -> set[str] | None:
    columns: set[str] = set()
    for test in tests:
        if "reads" not in test:
            return None
        columns.update(filter(None, (read["property"] for read in test["reads"])))
    return columns
