"""What the system catalogs say about tables and their indexes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from gqt_engines.postgres.cursors import Asking, json_answer, literal

VISIBLE_NAME = """(
    SELECT CASE WHEN pg_table_is_visible(r.oid) THEN r.relname::text
                ELSE s.nspname || '.' || r.relname END
    FROM pg_class r JOIN pg_namespace s ON s.oid = r.relnamespace WHERE r.oid = {})"""
_INDEXES = """
    SELECT coalesce(json_agg(json_build_object(
        'relname', x.relname,
        'name', (
            SELECT relname FROM pg_class WHERE oid = coalesce(pg_partition_root(x.oid), x.oid)),
        'family', (SELECT amname FROM pg_am WHERE oid = x.relam),
        'keys', ARRAY(
            SELECT coalesce(a.attname::text, pg_get_indexdef(x.oid, k, false))
            FROM generate_series(1, i.indnkeyatts) k
            LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = i.indkey[k - 1]
            ORDER BY k),
        'predicate', pg_get_expr(i.indpred, c.oid),
        'primary', i.indisprimary,
        'implied', EXISTS (
            SELECT FROM pg_constraint
            WHERE conindid = x.oid AND conrelid = c.oid AND contype <> 'f')
    ) ORDER BY x.relname), '[]')
    FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
    WHERE i.indrelid = c.oid AND i.indisvalid"""
_COLUMNS = "FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped"
_RELATIONS = f"""
    SELECT coalesce(json_agg(json_build_object(
        'oid', c.oid::bigint,
        'schema', n.nspname,
        'relname', c.relname,
        'sql', format('%I.%I', n.nspname, c.relname),
        'name', {VISIBLE_NAME.format("c.oid")},
        'root', {VISIBLE_NAME.format("coalesce(pg_partition_root(c.oid), c.oid)")},
        'inherits', ARRAY(
            WITH RECURSIVE above (oid) AS (
                SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND NOT c.relispartition
                UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = above.oid)
            SELECT {VISIBLE_NAME.format("above.oid")} FROM above ORDER BY 1),
        'stored', c.relkind IN ('r', 'm'),
        'ours', c.relkind <> 'f' AND c.relispopulated AND pg_has_role(c.relowner, 'USAGE'),
        'has_children', c.relhassubclass,
        'pages', c.relpages,
        'rows', c.reltuples::bigint,
        'columns', (
            SELECT coalesce(json_object_agg(attname, atttypid::regtype ORDER BY attnum), '{{}}')
            {_COLUMNS}),
        'required', ARRAY(SELECT attname {_COLUMNS} AND attnotnull),
        'sequences', (
            SELECT coalesce(json_object_agg(a.attname, d.objid::regclass), '{{}}')
            FROM pg_depend d JOIN pg_sequence ON seqrelid = d.objid
            JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.refobjsubid
            WHERE d.classid = 'pg_class'::regclass AND d.refclassid = d.classid
              AND d.refobjid = c.oid AND a.atttypid = seqtypid AND seqincrement > 0),
        'refers_to', ARRAY(SELECT confrelid::bigint FROM pg_constraint WHERE conrelid = c.oid),
        'indexes', ({_INDEXES})
    ) ORDER BY c.oid), '[]')::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'm', 'f') AND NOT pg_is_other_temp_schema(n.oid) AND """


@dataclass(frozen=True, slots=True)
class IndexDefinition:
    relname: str
    name: str
    """For a partition's index, that of the parent's index."""
    family: str
    keys: Sequence[str]
    """Column names, and the text of expressions."""
    predicate: str | None
    primary: bool
    implied: bool


@dataclass(frozen=True, slots=True)
class Relation:
    oid: int
    schema: str
    relname: str
    sql: str
    name: str
    """With its schema only if the search path does not find it."""
    root: str
    """The name of the table that this is a partition of, or else its own."""
    inherits: Sequence[str]
    """The tables that it inherits from, at any remove. A partition has none."""
    stored: bool
    ours: bool
    """Whether we can vacuum and analyse it."""
    has_children: bool
    pages: int
    rows: int
    columns: Mapping[str, str]
    required: Collection[str]
    sequences: Mapping[str, str]
    refers_to: Sequence[int]
    indexes: Sequence[IndexDefinition]

    @property
    def key(self) -> Sequence[str]:
        return next((index.keys for index in self.indexes if index.primary), ())


def read_relations(cursor: Asking, named: Collection[str] | None = None) -> list[Relation]:
    """The tables with these bare names, or else all but the system's."""
    if named is None:
        which = "n.nspname NOT IN ('pg_catalog', 'information_schema')"
    elif named:
        which = f"c.relname IN ({', '.join(map(literal, named))})"
    else:
        return []
    return [
        Relation(**found | {"indexes": [IndexDefinition(**index) for index in found["indexes"]]})
        for found in json_answer(cursor, _RELATIONS + which)
    ]
