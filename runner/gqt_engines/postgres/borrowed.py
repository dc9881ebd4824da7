"""Explaining on a user's own psycopg connection. Nothing is run, and nothing stays changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from gqt import GqtError, Plan, StatementError
from gqt.engine import Catalog, Table
from gqt.plan import WHOLE_READS, scans
from gqt_engines.postgres import explain as plans
from gqt_engines.postgres.catalog import Relation, read_relations
from gqt_engines.postgres.driver import Connection, Cursor, refusals, undone
from gqt_engines.postgres.tables import as_catalog
from gqt_engines.sql import first_word, refuse_several

SENDING_METHODS = (
    (psycopg.Cursor, "execute"),
    (psycopg.Cursor, "executemany"),
    (psycopg.Cursor, "stream"),
    (psycopg.ServerCursor, "execute"),
)
_BINDERS = (psycopg.ClientCursor, psycopg.RawCursor)
_REMEDY = "add rows, or ask whether an index could serve with `prefer_indexes=True`"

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


@dataclass(frozen=True, slots=True)
class _Bound:
    """Values, and the kind of cursor that sent them, which need not be the connection's default."""

    values: Any
    cursors: type[psycopg.Cursor[Any]]


def explain(
    connection: Connection, text: str, params: Any, *, prefer_indexes: bool, known: Catalog | None
) -> Plan:
    refuse_several(text)
    # Explaining it would leave the plan, made under our settings, cached for the application.
    if first_word(text) == "EXECUTE":
        raise StatementError("EXECUTE hides its query", hint="send the query itself")
    if not plans.has_plan(text) and first_word(text) != "DECLARE":
        raise StatementError("this statement has no plan", hint="give a query or a write of rows")
    # A refusal there would abort the statements that are queued with it.
    if getattr(connection, "driver_connection", connection).pgconn.pipeline_status:
        raise GqtError(
            "nothing can be planned in pipeline mode", hint="send it outside the pipeline"
        )
    found = []
    for methods in _ATTEMPTS if prefer_indexes else [()]:
        # The penalty for a method that is off is large enough to set off compilation.
        settings = {"jit": "off"} | {f"enable_{method}": "off" for method in methods}
        with refusals(), undone(connection, settings) as cursor:
            relations = partial(_relations, cursor, known)
            if isinstance(params, _Bound):
                with params.cursors(connection, row_factory=tuple_row) as alike:
                    found.append(plans.explain(alike, text, params.values, relations))
            else:
                found.append(plans.explain(cursor, text, params, relations))
        if not _whole_reads(found[-1]):
            break
    return min(found, key=_whole_reads)


def _relations(cursor: Cursor, known: Catalog | None, names: Collection[str]) -> list[Relation]:
    """Looking them up takes longer than the EXPLAIN does."""
    kept = known.relations if isinstance(known, _Tables) else ()
    found = [relation for relation in kept if relation.relname in names]
    complete = {relation.relname for relation in found} == set(names)
    return found if complete else read_relations(cursor, names)


def catalog(connection: Connection) -> Catalog:
    with refusals(), undone(connection) as cursor:
        relations = read_relations(cursor)
    tables = _Tables(as_catalog(relations, _REMEDY))
    tables.relations = relations
    for name in {relation.root for relation in relations if relation.rows < 0 and relation.indexes}:
        advice = f"{name} was never analysed, so PostgreSQL takes it to be small: {_REMEDY}"
        tables[name] = replace(tables[name], advice=advice)
    return tables


def sent_by(cursor: Any, query: object, params: object) -> tuple[object, str, object]:
    kind = next((kind for kind in _BINDERS if isinstance(cursor, kind)), None)
    bound = _Bound(params, kind) if kind else params
    return cursor.connection, _text(query, cursor.connection), bound


def _text(query: Any, connection: Any) -> str:
    if isinstance(query, bytes):
        return query.decode(connection.info.encoding)
    return query if isinstance(query, str) else query.as_string(connection)


def _whole_reads(plan: Plan) -> int:
    return sum(scan.get("access") in WHOLE_READS for scan in scans(plan.physical))
