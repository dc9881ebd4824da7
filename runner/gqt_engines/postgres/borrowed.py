"""Explaining on a user's own connection. Nothing stays changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from gqt import Plan, StatementError
from gqt.engine import Catalog, Table, Work
from gqt.plan import WHOLE_READS, scans
from gqt_engines.postgres import explain as plans
from gqt_engines.postgres.catalog import Relation, read_relations
from gqt_engines.postgres.cursors import Asking, borrowed_cursor, driver_of
from gqt_engines.postgres.tables import as_catalog
from gqt_engines.postgres.work import counted
from gqt_engines.sql import first_word, refuse_several

_SENDING = ("execute", "executemany", "stream")
_REMEDY = (
    "add rows, or ask whether an index could serve with `prefer_indexes=True` or `stable=True`"
)

# With only sequential scans off, a tiny table is as cheaply read by walking any index: to feed a
# hash or merge join, or to save a sort.
# The second attempt leaves bitmap scans, which keep no order.
_ATTEMPTS = (
    ("seqscan",),
    ("seqscan", "hashjoin", "mergejoin", "material", "indexscan", "indexonlyscan"),
)


class _Tables(dict[str, Table]):
    """A catalog that keeps what it was made from."""

    relations: Sequence[Relation] = ()


def explain(
    connection: Any, text: str, params: Any, *, prefer_indexes: bool, known: Catalog | None
) -> Plan:
    refuse_several(text)
    # Explaining it would leave the plan, made under our settings, cached for the application.
    if first_word(text) == "EXECUTE":
        raise StatementError("EXECUTE hides its query", hint="send the query itself")
    if not plans.has_plan(text) and first_word(text) != "DECLARE":
        raise StatementError("this statement has no plan", hint="give a query or a write of rows")
    found = []
    for methods in _ATTEMPTS if prefer_indexes else [()]:
        # The penalty for a method that is off is large enough to set off compilation.
        settings = {"jit": "off"} | {f"enable_{method}": "off" for method in methods}
        with (
            borrowed_cursor(connection, settings) as cursor,
            cursor.generic_execute(text, params) as execute,
        ):
            relations = partial(_relations, cursor, known)
            found.append(plans.explain(cursor, text, params, relations, execute))
        if not _whole_reads(found[-1]):
            break
    return min(found, key=_whole_reads)


def work(connection: Any, text: str, params: Any) -> Work:
    with borrowed_cursor(connection, {"jit": "off"}) as cursor:
        relations = partial(read_relations, cursor)
        analyse = partial(plans.explain, cursor, text, params, relations, verb=plans.ANALYSE)
        found = counted(cursor, analyse).work
    assert found
    return found


def _relations(cursor: Asking, known: Catalog | None, names: Collection[str]) -> list[Relation]:
    """Looking them up takes longer than the EXPLAIN does."""
    kept = known.relations if isinstance(known, _Tables) else ()
    found = [relation for relation in kept if relation.relname in names]
    complete = {relation.relname for relation in found} == set(names)
    return found if complete else read_relations(cursor, names)


def catalog(connection: Any) -> Catalog:
    with borrowed_cursor(connection) as cursor:
        relations = read_relations(cursor)
    tables = _Tables(as_catalog(relations, _REMEDY))
    tables.relations = relations
    for name in {relation.root for relation in relations if relation.rows < 0 and relation.indexes}:
        advice = f"{name} was never analysed, so PostgreSQL takes it to be small: {_REMEDY}"
        tables[name] = replace(tables[name], advice=advice)
    return tables


def sending_methods(connection: object) -> Sequence[tuple[type, str]]:
    """psycopg2's cursors are written in C, and cannot be patched."""
    if driver_of(connection) != "psycopg":
        return ()
    from psycopg import Cursor, ServerCursor

    return [(ServerCursor, "execute"), *((Cursor, name) for name in _SENDING)]


def _whole_reads(plan: Plan) -> int:
    return sum(scan.get("access") in WHOLE_READS for scan in scans(plan.physical))
