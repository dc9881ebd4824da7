"""Work, as the steps of SQLite's virtual machine. Only the progress handler counts them in every
build."""

import sqlite3
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from operator import length_hint
from typing import Any

from gqt.plan import Plan, scans
from gqt_engines.sqlite.schema import Schema, fetch, quote

# A call of the handler takes as long as several steps, so a long read is counted in hundreds.
_STRIDE = 100
_EXACT_BELOW = 10_000


@dataclass(slots=True)
class Steps:
    count: int = 0


@contextmanager
def counting(connection: sqlite3.Connection, stride: int = 1) -> Iterator[Steps]:
    """The steps of the block, once it has ended, rounded down to a multiple of `stride`."""
    ticks, steps = repeat(0, sys.maxsize), Steps()
    # A handler that is written in C is the faster, but only one in Python heeds Ctrl-C.
    handler = ticks.__next__ if stride == 1 else lambda: next(ticks)
    connection.set_progress_handler(handler, stride)
    try:
        yield steps
    finally:
        connection.set_progress_handler(None, 0)
    steps.count = (sys.maxsize - length_hint(ticks)) * stride


def steps_of(connection: sqlite3.Connection, sql: str, params: Any, stride: int = 1) -> int:
    with counting(connection, stride) as steps:
        deque(sqlite3.Cursor(connection).execute(sql, params), maxlen=0)
    return steps.count


def steps_of_read(connection: sqlite3.Connection, sql: str, params: object, plan: Plan) -> int:
    """A statement that ran before goes on from its old count, so `sql` must not be cached."""
    steps = steps_of(connection, sql, params, _STRIDE)
    # A virtual table keeps statements of its own, and runs some only on its first use.
    if steps < _EXACT_BELOW or "VIRTUAL TABLE" in plan.native:
        return steps_of(connection, sql, params)
    return steps + _STRIDE


def table_rows(
    connection: sqlite3.Connection, plan: Plan, schema: Schema, known: dict[str, int]
) -> dict[str, int]:
    """`known` holds the tables that were counted before, and gains the others."""
    stored = {table for table, _ in schema.roots.values()}
    tables = {name for scan in scans(plan.physical) if (name := scan.get("table")) in stored}
    for name in tables - known.keys():
        known[name] = fetch(connection, f"SELECT count(*) FROM {quote(name)}")[0][0]
    return {name: known[name] for name in tables}
