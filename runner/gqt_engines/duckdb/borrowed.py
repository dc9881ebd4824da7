"""Explaining on a user's own DuckDB connection. A write is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from gqt import Plan, StatementError
from gqt.engine import Catalog, Work
from gqt.plan import scans, total_work, walk
from gqt.sql import tokens
from gqt_engines.duckdb.catalog import read_schema
from gqt_engines.duckdb.driver import Connection, refusals
from gqt_engines.duckdb.explain import has_plan, read_plan
from gqt_engines.duckdb.outside import FileNaming, add_file_columns
from gqt_engines.duckdb.settings import DATA_DEPENDENT
from gqt_engines.sql import quote_text, refuse_several

_WRITES = ("Insert", "BatchInsert", "Update", "Delete", "MergeInto")


def explain(
    connection: Connection, text: str, params: object, naming: FileNaming | None = None
) -> Plan:
    refuse_several(text)
    if not has_plan(text):
        raise StatementError("this statement has no plan", hint="give a query or a write of rows")
    with refusals(), _pinned(connection):
        schema = read_schema(connection)
        texts = [text, *schema.behind(text)]

        def planned(options: str) -> Plan:
            answer = connection.execute(f"EXPLAIN ({options}) {text}", params).fetchall()
            plan = read_plan(answer[0][1], text, params, schema, naming)
            add_file_columns(plan, connection, texts)
            return plan

        plan = planned("FORMAT JSON")
        if _writes(plan, texts) or all("access" in scan for scan in scans(plan.physical)):
            return plan
        # Only a run shows whether an index is used.
        return replace(planned("ANALYZE, FORMAT JSON"), counters={})


def work(connection: Connection, text: str, params: object) -> Work:
    refuse_several(text)
    with refusals(), _pinned(connection, threads="1"):
        schema = read_schema(connection)

        def planned(options: str) -> Plan:
            answer = connection.execute(f"EXPLAIN ({options}) {text}", params).fetchall()
            return read_plan(answer[0][1], text, params, schema)

        if _writes(planned("FORMAT JSON"), [text, *schema.behind(text)]):
            raise StatementError("it writes, or draws from a sequence")
        return Work(total_work(planned("ANALYZE, FORMAT JSON").physical))


def _writes(plan: Plan, texts: list[str]) -> bool:
    draws = any(token[0].casefold() == "nextval" for text in texts for token in tokens(text))
    return draws or any(node["node"] in _WRITES for node in walk(plan.physical))


def catalog(connection: Connection) -> Catalog:
    with refusals():
        return read_schema(connection).catalog()


@contextmanager
def _pinned(connection: Connection, **settings: str) -> Iterator[None]:
    """Settings are the database's, so a second connection can restore them after any failure."""
    with connection.cursor() as other:

        def current(name: str) -> str:
            return str(other.execute(f"SELECT current_setting('{name}')").fetchall()[0][0])

        def assign(values: dict[str, str]) -> None:
            for name, value in values.items():
                other.execute(f"SET {name} = {quote_text(value)}")

        if current("lock_configuration") == "True":
            yield
            return
        before = {name: current(name) for name in ("disabled_optimizers", *settings)}
        disabled = ",".join(filter(None, [before["disabled_optimizers"], DATA_DEPENDENT]))
        try:
            assign({"disabled_optimizers": disabled, **settings})
            yield
        finally:
            assign(before)
