"""Planning a user's relation, as the SQL that it stands for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import duckdb
import sqlglot
from sqlglot import exp

from gqt import GqtError, StatementError
from gqt.engine import PlannedFrame, Table
from gqt.sql import tokens
from gqt_engines.common import files_at, with_strings
from gqt_engines.duckdb import borrowed
from gqt_engines.duckdb.catalog import read_schema
from gqt_engines.duckdb.driver import Connection, refusals
from gqt_engines.duckdb.outside import file_sources
from gqt_engines.duckdb.scans import Info, listed
from gqt_engines.sql import quote_text

_GENERATED = re.compile(
    r"'(?:[^']|'')*'|(\b\w+?)_[0-9a-f]{16}\b|\b(__duckdb_source)_[0-9a-f]+_\d+\b"
)


@dataclass(frozen=True, slots=True)
class _Source:
    table: str
    columns: Sequence[str]
    paths: Sequence[str]


def plan_frame(relation: duckdb.DuckDBPyRelation, given: object) -> PlannedFrame:
    connection = getattr(relation, "_con", given)
    if not isinstance(connection, Connection):
        cause = f"a relation of DuckDB {duckdb.__version__} does not show its connection"
        raise GqtError(cause, hint="give both: `plans.explain(connection, relation)`")
    with refusals():
        text = _sql_of(relation)
        schema = read_schema(connection)
        views = {body: name for name, body in schema.definitions}
        sources = [
            source
            for sql in (text, *schema.behind(text))
            for source in _sources(connection, sql, views.get(sql))
        ]
    plan = borrowed.explain(connection, text, None, partial(_tables_of, sources))
    catalog = {**{one.table: Table(one.columns) for one in sources}, **schema.catalog()}
    plan = replace(plan, document=with_strings(plan.document, _steady))
    lines = _lines(text, {path for source in sources for path in source.paths})
    count_work = partial(borrowed.work, connection, text, None)
    return PlannedFrame(lines, plan, catalog, duckdb.__version__, count_work)


def _sql_of(relation: duckdb.DuckDBPyRelation) -> str:
    """Since version 2 `sql_query` leaves out the values of parameters."""
    render = getattr(getattr(duckdb, "_relation", None), "_render", None)
    return str(render(relation, literals=True)[0]) if render else relation.sql_query()


def _sources(connection: Connection, sql: str, view: str | None) -> list[_Source]:
    """A view that only reads files is the name under which they were registered."""
    found = []
    for table in file_sources(sql):
        paths = _paths(table.this) if isinstance(table.this, exp.Func) else [table.name]
        select = table.parent_select
        whole = (
            select and select.is_star and not (select.args.get("where") or select.args.get("joins"))
        )
        name = (
            view if view and whole and len(list(table.root().find_all(exp.Select))) == 1 else None
        )
        with suppress(StatementError), refusals():
            columns = connection.sql(f"FROM {table.this.sql('duckdb')}").columns
            found.append(_Source(name or files_at(paths).table, columns, paths))
    return found


def _paths(call: exp.Func) -> list[str]:
    argument = next(call.iter_expressions(), call)
    return [literal.name for literal in argument.find_all(exp.Literal) if literal.is_string]


def _tables_of(sources: Sequence[_Source], scans: Sequence[Info]) -> list[str | None]:
    """The plan does not say whose files a scan reads, so its columns must tell."""
    fitting = [[one for one in sources if _fits(scan, one)] for scan in scans]
    # With a scan for each source, one that is surely another's is not this scan's.
    for _ in scans if len(scans) == len(sources) else ():
        taken = [id(found[0]) for found in fitting if len(found) == 1]
        fitting = [[s for s in found if id(s) not in taken] or found for found in fitting]
    names = [{source.table for source in found} for found in fitting]
    return [min(found) if len(found) == 1 else None for found in names]


def _fits(scan: Info, source: _Source) -> bool:
    columns = {name.split(".")[0] for name in source.columns}
    read = {name.split(".")[0] for name in listed(scan, "Projections")}
    for test in (*listed(scan, "Filters"), *listed(scan, "File Filters")):
        with suppress(sqlglot.errors.SqlglotError):
            parsed = sqlglot.parse_one(test, dialect="duckdb")
            read |= {column.parts[0].name for column in parsed.find_all(exp.Column)}
    return read - {"filename", "file_row_number", "file_index"} <= columns


def _lines(text: str, paths: set[str]) -> list[str]:
    """With a table's name in place of each path."""
    for token in reversed(list(tokens(text))):
        if token[0][0] in "'\"" and (path := token[0][1:-1].replace("''", "'")) in paths:
            shown = quote_text("".join(files_at([path])))
            text = text[: token.start()] + shown + text[token.end() :]
    return [line for line in _steady(text).splitlines() if line.strip()]


def _steady(text: str) -> str:
    return _GENERATED.sub(lambda found: found[1] or found[2] or found[0], text)
