"""What statistics can be about. Production and our copy of it are read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from gqt_engines.postgres.cursors import json_answer
from gqt_engines.postgres.driver import Connection

SPELLING = {
    "search_path": "pg_catalog",
    "timezone": "UTC",
    "datestyle": "ISO, MDY",
    "intervalstyle": "postgres",
    "extra_float_digits": "1",
    "bytea_output": "hex",
    "quote_all_identifiers": "off",
    "standard_conforming_strings": "on",
    "jit": "off",
}
"""Settings under which both sides spell values and definitions alike."""

OWN_SCHEMA = "nspname !~ '^pg_' AND nspname <> 'information_schema'"

_NAME = """(
    SELECT CASE nspname WHEN 'public' THEN '' ELSE nspname || '.' END || r.relname
    FROM pg_class r JOIN pg_namespace s ON s.oid = r.relnamespace WHERE r.oid = {})"""
_INDEXES = """
    SELECT json_build_object(
        'oid', x.oid::bigint,
        'name', x.relname,
        'definition',
            substr(d.whole, strpos(d.whole, d.marker) + length(d.marker) - length(amname)),
        'deduplicates', amname = 'btree' AND NOT indisunique AND indnatts = indnkeyatts,
        'predicate', pg_get_expr(indpred, c.oid),
        'keys', ARRAY(
            SELECT json_build_object(
                'name', attname, 'number', attnum, 'type', atttypid::bigint,
                'sql', pg_get_indexdef(x.oid, attnum, false), 'computed', indkey[attnum - 1] = 0)
            FROM pg_attribute WHERE attrelid = x.oid ORDER BY attnum))
    FROM pg_index JOIN pg_class x ON x.oid = indexrelid JOIN pg_am ON pg_am.oid = x.relam,
        LATERAL (SELECT pg_get_indexdef(x.oid), ' USING ' || amname) AS d (whole, marker)
    WHERE indrelid = c.oid AND indisvalid AND x.relkind = 'i' ORDER BY x.relname"""
_GROUPS = """
    SELECT json_build_object(
        'oid', e.oid::bigint,
        'name', stxname,
        'kinds', stxkind,
        'columns', ARRAY(
            SELECT attname FROM pg_attribute
            WHERE attrelid = c.oid AND attnum = ANY (stxkeys) ORDER BY attnum),
        'expressions', coalesce(pg_get_statisticsobjdef_expressions(e.oid), '{}'))
    FROM pg_statistic_ext e WHERE stxrelid = c.oid ORDER BY stxname"""
_TABLES = f"""
    SELECT coalesce(json_agg(json_build_object(
        'oid', c.oid::bigint,
        'name', {_NAME.format("c.oid")},
        'schema', nspname,
        'relname', c.relname,
        'sql', format('%I.%I', nspname, c.relname),
        'kind', c.relkind,
        'ancestors', ARRAY(
            WITH RECURSIVE above (oid, depth) AS (
                SELECT inhparent, 1 FROM pg_inherits WHERE inhrelid = c.oid
                UNION SELECT inhparent, depth + 1 FROM pg_inherits
                JOIN above ON inhrelid = above.oid)
            SELECT {_NAME.format("above.oid")} FROM above ORDER BY depth, 1),
        'columns', ARRAY(
            SELECT json_build_object(
                'name', attname, 'number', attnum, 'type', atttypid::bigint,
                'sql', quote_ident(attname), 'computed', false)
            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            ORDER BY attnum),
        'indexes', ARRAY({_INDEXES}),
        'groups', ARRAY({_GROUPS})
    ) ORDER BY nspname, c.relname), '[]')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'm', 'f') AND {OWN_SCHEMA}"""


class Attribute(TypedDict):
    """A column of a table, or a key of an index."""

    name: str
    number: int
    type: int
    sql: str
    computed: bool


class IndexLayout(TypedDict):
    oid: int
    name: str
    definition: str
    deduplicates: bool
    predicate: str | None
    keys: list[Attribute]


class GroupLayout(TypedDict):
    """What CREATE STATISTICS made. Its keys are its columns, and then its expressions."""

    oid: int
    name: str
    kinds: list[str]
    columns: list[str]
    expressions: list[str]


@dataclass(frozen=True, slots=True)
class TableLayout:
    oid: int
    name: str
    """As the file has it: with its schema, unless that is `public`."""
    schema: str
    relname: str
    sql: str
    kind: str
    ancestors: Sequence[str]
    """The tables whose rows include this one's, nearest first."""
    columns: Sequence[Attribute]
    indexes: Sequence[IndexLayout]
    groups: Sequence[GroupLayout]

    @property
    def root(self) -> str:
        return self.ancestors[-1] if self.ancestors else self.name

    @property
    def stored(self) -> bool:
        return self.kind in ("r", "m")


def read_layout(connection: Connection) -> list[TableLayout]:
    return [TableLayout(**table) for table in json_answer(connection.cursor(), _TABLES)]
