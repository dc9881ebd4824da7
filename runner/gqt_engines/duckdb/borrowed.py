"""Explaining on a user's own DuckDB connection. A write is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from gqt import Plan, StatementError
from gqt.engine import Catalog
from gqt.plan import scans, walk
from gqt.sql import tokens
from gqt_engines.duckdb.catalog import read_schema
from gqt_engines.duckdb.driver import Connection, refusals
from gqt_engines.duckdb.explain import has_plan, read_plan
from gqt_engines.duckdb.outside import add_file_columns
from gqt_engines.duckdb.settings import DATA_DEPENDENT
from gqt_engines.sql import quote_text, refuse_several

_WRITES = ("Insert", "BatchInsert", "Update", "Delete", "MergeInto")


def explain(connection: Connection, text: str, params: object) -> Plan:
    refuse_several(text)
    if not has_plan(text):
        raise StatementError("this statement has no plan", hint="give a query or a write of rows")
    with refusals(), _keeping_scans(connection):
        schema = read_schema(connection)
        texts = [text, *schema.behind(text)]

        def planned(options: str) -> Plan:
            answer = connection.execute(f"EXPLAIN ({options}) {text}", params).fetchall()
            plan = read_plan(answer[0][1], text, params, schema)
            add_file_columns(plan, connection, texts)
            return plan

        plan = planned("FORMAT JSON")
        writes = any(node["node"] in _WRITES for node in walk(plan.physical))
        draws = any(token[0].casefold() == "nextval" for text in texts for token in tokens(text))
        if writes or draws or all("access" in scan for scan in scans(plan.physical)):
            return plan
        # Only a run shows whether an index is used.
        return replace(planned("ANALYZE, FORMAT JSON"), counters={})


def catalog(connection: Connection) -> Catalog:
    with refusals():
        return read_schema(connection).catalog()


@contextmanager
def _keeping_scans(connection: Connection) -> Iterator[None]:
    """The setting is the database's, so a second connection can restore it after any failure."""
    with connection.cursor() as other:
        sql = "SELECT current_setting('disabled_optimizers'), current_setting('lock_configuration')"
        [(before, locked)] = other.execute(sql).fetchall()
        if locked:
            yield
            return
        disabled = ",".join(filter(None, [before, DATA_DEPENDENT]))
        other.execute(f"SET disabled_optimizers = {quote_text(disabled)}")
        try:
            yield
        finally:
            other.execute(f"SET disabled_optimizers = {quote_text(before)}")
