"""Which of production's values may be written. What is not known to be allowed is left out."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum

from gqt import GqtError
from gqt.errors import suggest
from gqt.sql import tokens
from gqt.statistics import ColumnStatistics, Mask
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.production.layout import TableLayout

MOST_TEXTS = 50
LEAST_ROWS = 100
VALUES = (
    "most_common_vals",
    "histogram_bounds",
    "most_common_elems",
    "range_length_histogram",
    "range_bounds_histogram",
)
_WITHOUT_VALUES = ("null_frac", "avg_width", "n_distinct", "correlation")
_USUAL_SAMPLE = 30_000
_PLAIN = "bool int2 int4 int8 float4 float8 numeric date time timetz timestamp timestamptz interval"
# The named types and their domains. With $2, also enums, and the ranges of any of those.
_TYPES = """
    WITH RECURSIVE built (oid, base) AS (
        SELECT oid, typbasetype FROM pg_type WHERE typtype = 'd'
        UNION ALL SELECT unnest(ARRAY[rngtypid, rngmultitypid]), rngsubtype FROM pg_range WHERE $2
    ), found (oid) AS (
        SELECT oid FROM pg_type WHERE oid = ANY ($1::text[]::regtype[]) OR ($2 AND typtype = 'e')
        UNION SELECT built.oid FROM built JOIN found ON found.oid = built.base)
    SELECT oid::bigint FROM found"""


class Shown(IntEnum):
    NOTHING = 0
    COMMON = 1
    """Only the values that many rows hold."""
    ALL = 2


class Masking:
    def __init__(self, connection: Connection, mask: Mask, tables: Sequence[TableLayout]) -> None:
        self._mask = mask
        self._plain = {oid for (oid,) in connection.execute(_TYPES, [_PLAIN.split(), True])}
        texts = ["text", "varchar", "bpchar"]
        self._texts = {oid for (oid,) in connection.execute(_TYPES, [texts, False])}
        self._seen: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._many: set[tuple[str, str]] = set()
        known = [name for t in tables for c in t.columns for name in _names(t, c["name"])]
        for name in (*mask.keep, *mask.hide):
            if name not in known:
                raise GqtError(f"the database has no column `{name}`", hint=suggest(name, known))

    def count(self, table: TableLayout, key: str, column: ColumnStatistics, rows: float) -> None:
        """Hear of every column first: one partition may hold few of a table's many values."""
        seen, distinct = self._seen[table.root, key], column["n_distinct"]
        seen.update(column.get("most_common_vals", ()), column.get("histogram_bounds", ()))
        if not 0 <= max(len(seen), distinct, -distinct * rows) <= MOST_TEXTS:
            self._many.add((table.root, key))

    def of_column(self, table: TableLayout, name: str) -> Shown:
        if self._named(table, name, self._mask.hide):
            return Shown.NOTHING
        if self._mask.keep_values or self._named(table, name, self._mask.keep):
            return Shown.ALL
        return self._by_type(
            table, name, next(c["type"] for c in table.columns if c["name"] == name)
        )

    def of_expression(self, table: TableLayout, sql: str, kind: int) -> Shown:
        """It shows no more than any column that it reads: a number may be a part of a text."""
        words = {_unquoted(token[0]) for token in tokens(sql)}
        every = [column["name"] for column in table.columns]
        read = [name for name in every if name in words or ".*" in sql] or every
        least = min(self.of_column(table, name) for name in read)
        if self._mask.keep_values or all(self._named(table, n, self._mask.keep) for n in read):
            return least
        return min(least, self._by_type(table, sql, kind))

    def _by_type(self, table: TableLayout, key: str, kind: int) -> Shown:
        if kind in self._plain:
            return Shown.ALL
        few = (table.root, key) in self._seen and (table.root, key) not in self._many
        return Shown.COMMON if kind in self._texts and few else Shown.NOTHING

    @staticmethod
    def _named(table: TableLayout, column: str, names: Iterable[str]) -> bool:
        return not set(names).isdisjoint(_names(table, column))


def masked(column: Mapping[str, object], shown: Shown, rows: float) -> ColumnStatistics:
    """The planner shares out evenly the rows of the values that are left out."""
    whole: ColumnStatistics = dict(column)
    if shown is Shown.ALL:
        return whole
    kept = {name: whole[name] for name in _WITHOUT_VALUES if name in whole}
    pairs = zip(whole.get("most_common_vals", ()), whole.get("most_common_freqs", ()), strict=True)
    common = {
        v: f for v, f in pairs if shown is Shown.COMMON and _surely_held(f, rows) >= LEAST_ROWS
    }
    if common:
        kept |= {"most_common_vals": list(common), "most_common_freqs": list(common.values())}
    return kept if kept == whole else kept | {"masked": True}


def _surely_held(frequency: float, rows: float) -> int:
    """A large table is sampled, and a rare value may have been drawn more often than its share."""
    if rows <= _USUAL_SAMPLE:
        return round(frequency * rows)
    drawn = frequency * _USUAL_SAMPLE
    return round((drawn - 2 * math.sqrt(drawn * (1 - frequency))) / _USUAL_SAMPLE * rows)


def _names(table: TableLayout, column: str) -> list[str]:
    tables = (table.name, *table.ancestors)
    return [f"{schema}{name}.{column}" for name in tables for schema in ("", "public.")]


def _unquoted(word: str) -> str:
    return word[1:-1].replace('""', '"') if word.startswith('"') else word
