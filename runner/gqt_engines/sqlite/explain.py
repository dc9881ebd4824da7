"""Asking SQLite for a statement's plan. An answer that it has given before is not read again."""

import re
import sqlite3
from copy import copy
from functools import lru_cache

from gqt import Plan
from gqt.plan import PlannedSql, walk
from gqt_engines.sqlite.foreign_keys import ForeignKeys
from gqt_engines.sqlite.plans import read_plan
from gqt_engines.sqlite.schema import Row, Schema, fetch
from gqt_engines.sqlite.watching import PLACEHOLDER

# Quoted names and comments are matched too, so that a quote within one begins no literal.
_MAYBE_LITERAL = re.compile(r"""'[^']*'| \d+\b|"[^"]*"|`[^`]*`|\[[^]]*]|--.*|/\*(?s:.*?)\*/""")
_LITERAL_START = re.compile(r"'|\b\d")


def explain_plan(
    connection: sqlite3.Connection, text: str, params: object, schema: Schema, prefix: str = ""
) -> Plan:
    rows = fetch(connection, f"EXPLAIN QUERY PLAN {prefix}{text}", params)
    known = _plan_read_from(_MAYBE_LITERAL.sub(_blank, text), tuple(map(tuple, rows)), schema)
    if known:
        plan = known[0]
    else:
        asked = []

        def explain_more(verb: str, sql: str) -> list[Row]:
            asked.append(verb)
            try:
                return fetch(connection, f"{verb} {prefix}{sql}", params)
            except sqlite3.Error:
                return []

        plan = read_plan(text, rows, schema, explain_more, ForeignKeys(connection, schema))
        # What else SQLite was asked, as it is of every write, may hang on the values.
        if not asked and not _sorts_by_literal(plan):
            known.append(plan)
    sql = PlannedSql(text, "sqlite", PLACEHOLDER, params and copy(params), schema.views)
    return Plan(plan.document, plan.shows, plan.native, sql=sql)


def _blank(found: re.Match[str]) -> str:
    return "''" if found[0][0] in "' " else found[0]


def _sorts_by_literal(plan: Plan) -> bool:
    """A sort's keys are taken from the text, and are the only way for a literal into a plan."""
    keys = (key for node in walk(plan.physical) for key in node.get("keys", ()))
    return any(map(_LITERAL_START.search, keys))


@lru_cache(maxsize=256)
def _plan_read_from(
    text_without_literals: str, rows: tuple[Row, ...], schema: Schema
) -> list[Plan]:
    """A place for the one plan that these give, which is empty at first."""
    return []
