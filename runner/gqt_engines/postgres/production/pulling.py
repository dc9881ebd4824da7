"""Reading production's sizes, statistics and settings, and no row of any table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from gqt import EngineUnavailable, GqtError, StatementError
from gqt.engine import Pulled
from gqt.errors import listing
from gqt.statistics import (
    ColumnStatistics,
    CommonRow,
    Distribution,
    GroupStatistics,
    IndexStatistics,
    Mask,
    Measure,
    TableStatistics,
    label,
)
from gqt_engines.postgres.address import Address
from gqt_engines.postgres.cursors import configure, refusals
from gqt_engines.postgres.databases import OLDEST
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.production.layout import SPELLING, GroupLayout, TableLayout, read_layout
from gqt_engines.postgres.production.masking import VALUES, Masking, Shown, masked
from gqt_engines.postgres.settings import OF_PRODUCTION

_TIME_OUTS = {
    "lock_timeout": "3s",
    "statement_timeout": "60s",
    "idle_in_transaction_session_timeout": "60s",
}
_NUMBERS = (
    *("null_frac", "avg_width", "n_distinct", "correlation", "most_common_freqs"),
    *("most_common_elem_freqs", "elem_count_histogram", "range_empty_frac"),
)
_RANGES_SHOWN_FROM = 17
_SIZES = """
    SELECT oid::bigint, reltuples::float8, relpages, relallvisible,
        coalesce(pg_relation_size(oid), 0) / current_setting('block_size')::int,
        pg_has_role(relowner, 'USAGE'), relowner::regrole::text,
        greatest(pg_stat_get_last_analyze_time(oid), pg_stat_get_last_autoanalyze_time(oid))::date
    FROM pg_class WHERE oid = ANY ($1::oid[])"""
_GROUPS = """
    SELECT schemaname, tablename, statistics_name, inherited, n_distinct::text, dependencies::text,
        most_common_vals, most_common_freqs, most_common_base_freqs
    FROM pg_stats_ext"""


class _Size(NamedTuple):
    counted_rows: float
    """-1 if it was never counted."""
    counted_pages: int
    visible_pages: int
    pages: int
    ours: bool
    owner: str
    analysed: object

    def stored(self) -> dict[str, Any]:
        """Like the planner, it takes pages added since the count to be as full as the rest."""
        if self.counted_rows < 0 or (self.pages and self.counted_pages <= 0):
            return {"pages": self.pages}
        growth = self.pages / self.counted_pages if self.pages else 1
        return {"pages": self.pages, "rows": round(self.counted_rows * growth)}


@dataclass(frozen=True, slots=True)
class _Subject:
    """A column or an expression, with its statistics as they were read."""

    table: TableLayout
    inherited: bool
    key: str
    """A column's name, or an expression's text."""
    expression_type: int | None
    statistics: ColumnStatistics


def pull(url: str, mask: Mask) -> Pulled:
    with Address.of_production(url).connect() as connection:
        version = (connection.info.parameter_status("server_version") or "").split(" ")[0]
        if connection.info.server_version < OLDEST * 10_000:
            raise EngineUnavailable(f"PostgreSQL {version} is older than {OLDEST}")
        try:
            with refusals():
                connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                configure(connection, _TIME_OUTS | SPELLING, local=True)
                return _Pull(connection, mask).pulled(version)
        except GqtError as error:
            if "timeout" in error.cause:
                error.hint = "a migration may hold a lock: try again when it is done"
            raise GqtError(f"cannot pull statistics: {error.cause}", hint=error.hint) from None


class _Pull:
    def __init__(self, connection: Connection, mask: Mask) -> None:
        self._connection = connection
        self._tables = read_layout(connection)
        oids = [oid for t in self._tables for oid in (t.oid, *(i["oid"] for i in t.indexes))]
        self._sizes = {oid: _Size(*size) for oid, *size in connection.execute(_SIZES, [oids])}
        self._masking = Masking(connection, mask, self._tables)
        self._found: dict[str, TableStatistics] = {t.name: self._sized(t) for t in self._tables}
        self._shown: dict[tuple[str, bool, str], Shown] = {}
        self._revealed: dict[str, None] = {}

    def pulled(self, version: str) -> Pulled:
        subjects = [*self._columns_and_indexes(), *self._expressions_of_groups()]
        for one in subjects:
            self._masking.count(one.table, one.key, one.statistics, self._rows(one.table))
        for one in subjects:
            self._add(one)
        self._add_groups()
        asked = "SELECT name, setting FROM pg_settings WHERE name = ANY ($1)"
        settings = {row[0]: row[1] for row in self._connection.execute(asked, [OF_PRODUCTION])}
        notes = [*self._age(), *self._gaps(), *self._locale()]
        return Pulled(version, self._found, settings, sorted(self._revealed), notes)

    def _rows(self, table: TableLayout) -> float:
        return max(self._sizes[table.oid].counted_rows, 0)

    def _sized(self, table: TableLayout) -> TableStatistics:
        size = self._sizes[table.oid]
        indexes: dict[str, IndexStatistics] = {}
        for index in table.indexes:
            indexes[index["name"]] = {"definition": label(index["definition"])}
            indexes[index["name"]].update(self._sizes[index["oid"]].stored())  # type: ignore[typeddict-item]
        found: TableStatistics = {"visible_pages": size.visible_pages, "indexes": indexes}
        found.update(size.stored())  # type: ignore[typeddict-item]
        return found

    def _view(self, view: str, *names: str) -> Iterator[tuple[tuple[Any, ...], ColumnStatistics]]:
        """Each row's `names` and statistics. Which statistics there are depends on the version."""
        there = {
            c.name for c in self._connection.execute(f"TABLE {view} LIMIT 0").description or ()
        }
        fields = [name for name in (*VALUES, *_NUMBERS) if name in there]
        casts = [f"{name}::text::text[]" if name in VALUES else name for name in fields]
        for row in self._connection.execute(
            f"SELECT {', '.join([*names, *casts])} FROM {view} "
            "WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
        ).fetchall():
            pairs = zip(fields, row[len(names) :], strict=True)
            found = {name: value for name, value in pairs if value not in (None, [])}
            if "range_length_histogram" not in found:
                found.pop("range_empty_frac", None)
            if "most_common_elems" not in found:
                found.pop("most_common_elem_freqs", None)
            yield row[: len(names)], found

    def _columns_and_indexes(self) -> Iterator[_Subject]:
        rows = dict(self._view("pg_stats", "schemaname", "tablename", "attname", "inherited"))
        for table in self._tables:
            for column in table.columns:
                for inherited in (False, True):
                    if found := rows.get((table.schema, table.relname, column["name"], inherited)):
                        yield _Subject(table, inherited, column["name"], None, found)
            for index in table.indexes:
                for key in index["keys"]:
                    found = rows.get((table.schema, index["name"], key["name"], False))
                    # The planner passes over those of a partial index, which are of its rows only.
                    if found and key["computed"] and not index["predicate"]:
                        yield _Subject(table, False, key["sql"], key["type"], found)

    def _expressions_of_groups(self) -> Iterator[_Subject]:
        tables = {(table.schema, table.relname): table for table in self._tables}
        names = ("schemaname", "tablename", "expr", "inherited")
        for (schema, relname, sql, inherited), found in self._view("pg_stats_ext_exprs", *names):
            if "n_distinct" in found and (table := tables.get((schema, relname))):
                yield _Subject(table, inherited, sql, self._type_of(table, sql), found)

    def _type_of(self, table: TableLayout, expression: str) -> int:
        """0 if it cannot be told, which masks it. No catalog has it."""
        try:
            with refusals(), self._connection.transaction():
                asked = f"SELECT {expression} FROM ONLY {table.sql} WHERE false"
                columns = self._connection.execute(asked).description
        except StatementError:
            return 0
        return columns[0].type_code if columns else 0

    def _distribution(self, table: TableLayout, inherited: bool) -> Distribution:
        found = self._found[table.name]
        return found.setdefault("with_children", {}) if inherited else found

    def _add(self, one: _Subject) -> None:
        table, into = one.table, self._distribution(one.table, one.inherited)
        if one.expression_type is None:
            name, members = one.key, into.setdefault("columns", {})
            shown = self._masking.of_column(table, one.key)
        else:
            name, members = label(one.key), into.setdefault("expressions", {})
            shown = self._masking.of_expression(table, one.key, one.expression_type)
        self._shown[table.name, one.inherited, name] = shown
        members[name] = masked(one.statistics, shown, self._rows(table))
        if members[name].keys() & VALUES:
            self._revealed[f"{table.root}.{name}"] = None

    def _add_groups(self) -> None:
        rows = {row[:4]: row[4:] for row in self._connection.execute(_GROUPS)}
        for table in self._tables:
            for group in table.groups:
                for inherited in (False, True):
                    row = rows.get((table.schema, table.relname, group["name"], inherited))
                    if row and any(row):
                        found = self._group(table, inherited, group, row)
                        self._distribution(table, inherited).setdefault("groups", []).append(found)

    def _group(
        self, table: TableLayout, inherited: bool, group: GroupLayout, row: tuple[Any, ...]
    ) -> GroupStatistics:
        labels = list(map(label, group["expressions"]))
        keys = [*group["columns"], *labels]
        names = {column["number"]: column["name"] for column in table.columns}
        names |= {-number: name for number, name in enumerate(labels, 1)}
        distribution = self._distribution(table, inherited)
        members = distribution.get("columns", {}) | distribution.get("expressions", {})

        def measures(text: str | None) -> list[Measure]:
            """From `{"1, 2": 160}` or `{"1 => 2": 0.5}`, whose numbers are production's own."""
            return [
                {
                    "keys": [names[int(number)] for number in re.findall(r"-?\d+", key)],
                    "value": value,
                }
                for key, value in json.loads(text or "{}").items()
            ]

        def allowed(key: str, value: str | None) -> bool:
            return (
                value is None
                or self._shown.get((table.name, inherited, key)) is Shown.ALL
                or value in members.get(key, {}).get("most_common_vals", ())
            )

        common: list[CommonRow] = [
            {"values": values, "frequency": frequency, "base_frequency": base}
            for values, frequency, base in zip(*(part or () for part in row[2:]), strict=True)
            if all(map(allowed, keys, values))
        ]
        return {
            "keys": keys,
            "distinct": measures(row[0]),
            "dependencies": measures(row[1]),
            "common": common,
        }

    def _age(self) -> Iterator[str]:
        filled = [t for t in self._tables if self._sizes[t.oid].pages]
        days = sorted((str(day), t.name) for t in filled if (day := self._sizes[t.oid].analysed))
        if days:
            yield (
                f"The oldest statistics were gathered on {days[0][0]} ({days[0][1]}), "
                f"and the newest on {days[-1][0]}."
            )
        else:
            yield "The server does not say how old its statistics are. A replica never does."
        if never := [table.name for table in filled if "rows" not in self._found[table.name]]:
            yield f"Never analysed: {listing(never)}. Run ANALYZE there, and pull again."

    def _locale(self) -> Iterator[str]:
        asked = """
            SELECT FROM pg_database WHERE datname = current_database()
              AND datlocprovider = 'c' AND datcollate IN ('C', 'POSIX')"""
        if self._connection.execute(asked).rowcount:
            yield "In its locale any index serves LIKE 'a%'. For that, set `locale: C` in settings."

    def _gaps(self) -> Iterator[str]:
        """The views leave out, without a word, what the user may not read."""
        lacking: dict[str, list[str]] = defaultdict(list)
        closed = """
            SELECT oid::bigint, row_security_active(oid) FROM pg_class c WHERE oid = ANY ($1::oid[])
              AND (row_security_active(oid) OR EXISTS (
                SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                  AND NOT has_column_privilege(c.oid, attnum, 'SELECT')))"""
        oids = [table.oid for table in self._tables]
        secured = {row[0]: row[1] for row in self._connection.execute(closed, [oids])}
        [(user,)] = self._connection.execute("SELECT quote_ident(current_user)")
        for table in self._tables:
            size = self._sizes[table.oid]
            if secured.get(table.oid):
                lacking[f"ALTER ROLE {user} BYPASSRLS"].append(table.name)
            elif table.oid in secured:
                grant = (
                    f"GRANT SELECT ON ALL TABLES IN SCHEMA {table.sql.rpartition('.')[0]} TO {user}"
                )
                lacking[grant].append(table.name)
            if not size.ours:
                computed = [i for i in table.indexes if any(key["computed"] for key in i["keys"])]
                lacking[f"GRANT {size.owner} TO {user}"] += [
                    *(index["name"] for index in computed),
                    *(group["name"] for group in table.groups),
                ]
        for grant, names in lacking.items():
            if names:
                yield f"Could not read the statistics of {listing(names)}.\n  To let it: {grant};"
        kinds = "SELECT unnest(ARRAY[rngtypid, rngmultitypid])::bigint FROM pg_range"
        ranges = {oid for (oid,) in self._connection.execute(kinds)}
        ranged = [
            f"{t.root}.{c['name']}" for t in self._tables for c in t.columns if c["type"] in ranges
        ]
        if ranged and self._connection.info.server_version < _RANGES_SHOWN_FROM * 10_000:
            yield (
                f"Could not read the ranges in {listing(dict.fromkeys(ranged))}: "
                f"PostgreSQL shows them from version {_RANGES_SHOWN_FROM}."
            )
