"""Work, as the rows that the server asks its tables for, and the pairs that it compares."""

import re
from collections.abc import Iterator

from gqt import Plan
from gqt.engine import Work
from gqt.plan import scans
from gqt_engines.mysql.driver import Connection, ask, configured, flavour_on, quote_name
from gqt_engines.mysql.explain import read_json
from gqt_engines.mysql.flavours import MYSQL

_COUNTERS = (
    "SHOW SESSION STATUS WHERE Variable_name RLIKE '^Handler_(read_|(tmp_)?(write|update|delete))'"
)
# What an index discards by a pushed condition is in no counter. It is no part of choosing a plan.
_NOTHING_PUSHED = {"optimizer_switch": "index_condition_pushdown=off"}
_ACTUAL = re.compile(r"\(actual time=\S+ rows=(\S+) loops=(\d+)\)$")


def count_work(
    connection: Connection, plan: Plan, sql: str, params: object = None, *, writes: bool = False
) -> Work:
    """It runs the statement, within a transaction that the caller then undoes."""
    on_mysql = flavour_on(connection) is MYSQL
    read = scans(plan.physical)
    tables = {table for scan in read if (table := scan.get("table"))}
    table_rows = {table: _rows_in(connection, table) for table in sorted(tables)}
    # MySQL can analyse only a read.
    verb = "EXPLAIN ANALYZE FORMAT=TREE " * (not writes) if on_mysql else "ANALYZE FORMAT=JSON "
    with configured(connection, _NOTHING_PUSHED):
        # Opening a table for the first time reads the server's own tables.
        ask(connection, f"EXPLAIN {sql}", params)
        before = _handled(connection)
        answer = ask(connection, verb + sql, params)
        handled = _handled(connection) - before
    if not on_mysql:
        handled += sum(_buffered(read_json(answer[0][0])))
    elif verb:
        # InnoDB may count a table's rows by itself, and then no counter moves.
        counted = re.findall(r"(?m)-> Count rows in (.+?)  ", answer[0][0])
        sizes = {s.get("binding"): table_rows.get(s.get("table") or "", 0) for s in read}
        handled = max(handled, sum(sizes.get(alias, 0) for alias in counted))
        handled += sum(_hashed(answer[0][0]))
    return Work(handled, "rows", table_rows)


def _handled(connection: Connection) -> int:
    return sum(int(count) for _, count in ask(connection, _COUNTERS))


def _rows_in(connection: Connection, table: str) -> int:
    name = ".".join(map(quote_name, table.split(".", 1)))
    return int(ask(connection, f"SELECT count(*) FROM {name}")[0][0])


def _hashed(tree: str) -> Iterator[int]:
    """For each of MySQL's hash joins its rows or, if it has no equality, its pairs."""
    lines = [(line.find("->"), line) for line in tree.splitlines() if "->" in line]
    for position, (depth, line) in enumerate(lines):
        if not re.match(r"\s*-> (\w+ hash join|Hash \w+join)", line):
            continue
        rows, loops = _actual(line)
        sides = []
        for below, (its_depth, its_line) in enumerate(lines[position + 1 :], position + 1):
            if its_depth <= depth:
                break
            if its_depth == depth + 4:
                sides.append(_actual(lines[below + (its_line.strip() == "-> Hash")][1])[0])
        pairs = sides[0] * sides[1] if "(no condition)" in line and sides[1:] else 0
        # Most such joins give all their pairs. A semijoin stops at the first that matches.
        yield round(max(rows, pairs * ("semijoin" not in line or "extra" in line)) * loops)


def _actual(line: str) -> tuple[float, int]:
    found = _ACTUAL.search(line)
    return (float(found[1]), int(found[2])) if found else (0, 0)


def _buffered(native: object) -> Iterator[int]:
    """For each of MariaDB's join buffers, the pairs that it compared."""
    if isinstance(native, dict) and (join := native.get("block-nl-join")):
        table = join.get("table", {})
        kept = (table.get("r_rows") or 0) * (table.get("r_filtered") or 0) / 100
        hashed = join.get("join_type") == "BNLH"
        each = (join.get("r_effective_rows") or 0) if hashed else kept
        yield round((join.get("r_loops") or 0) * each)
    if isinstance(native, dict | list):
        for part in native.values() if isinstance(native, dict) else native:
            yield from _buffered(part)
