"""The statements that make a schema again, as far as plans depend on it.

They are read on the application's own connection. pg_dump would not see the tables of an open
transaction, would wait for its locks, and must match the server's version. Defaults, checks,
triggers and privileges are left out, and a foreign table or materialized view becomes a table.
"""

from typing import NamedTuple

from gqt_engines.postgres.cursors import Asking, json_answer

FIRST_USER_OID = 16384


def _made(catalog: str, namespace: str) -> str:
    """A catalog's rows that neither the system nor an extension made, each with its full `name`."""
    return f"""(
        SELECT o.*, (pg_identify_object('{catalog}'::regclass, o.oid, 0)).identity AS name
        FROM {catalog} o
        WHERE o.oid >= {FIRST_USER_OID} AND NOT pg_is_other_temp_schema(o.{namespace})
          AND (o.oid, '{catalog}'::regclass) NOT IN (
            SELECT objid, classid FROM pg_depend WHERE deptype = 'e'))"""


def _columns(relation: str, *, required: str) -> str:
    return f"""(
        SELECT string_agg(
            format('%I %s', attname, format_type(atttypid, atttypmod))
            || CASE WHEN attcollation IN (0, 100) THEN ''
                    ELSE ' COLLATE ' || attcollation::regcollation END
            || CASE WHEN attnotnull THEN '{required}' ELSE '' END, ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = {relation} AND attnum > 0 AND NOT attisdropped)"""


# In an order that mostly suits what depends on what. `true` marks those that no plan can lack.
_DEFINITIONS = (
    """false, format('CREATE SCHEMA IF NOT EXISTS %I', nspname) FROM pg_namespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'""",
    """false, format(
        'CREATE EXTENSION IF NOT EXISTS %I SCHEMA %s CASCADE', extname, extnamespace::regnamespace)
    FROM pg_extension""",
    # The column that holds an ICU locale was renamed in version 17.
    f"""false, format(
        'CREATE COLLATION %s (provider = %s, locale = %L, deterministic = %s)', name,
        CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
        coalesce(to_json(c) ->> 'colllocale', to_json(c) ->> 'colliculocale', collcollate),
        collisdeterministic::text)
    FROM {_made("pg_collation", "collnamespace")} c""",
    f"""false, format('CREATE TEXT SEARCH CONFIGURATION %s (PARSER = default)', name)
    FROM {_made("pg_ts_config", "cfgnamespace")} c""",
    f"""false, CASE typtype
        WHEN 'd' THEN format('CREATE DOMAIN %s %s', name, format_type(typbasetype, typtypmod))
        WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', name, (
            SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
            FROM pg_enum WHERE enumtypid = t.oid))
        WHEN 'r' THEN format('CREATE TYPE %s AS RANGE (subtype = %s)', name, (
            SELECT rngsubtype::regtype FROM pg_range WHERE rngtypid = t.oid)) END
    FROM {_made("pg_type", "typnamespace")} t WHERE typtype IN ('d', 'e', 'r')""",
    f"""false, format('CREATE TYPE %s AS (%s)', name, {_columns("r.oid", required="")})
    FROM relation r WHERE relkind = 'c'""",
    f"""false, pg_get_functiondef(oid) FROM {_made("pg_proc", "pronamespace")} p
    WHERE prokind = 'f'""",
    """false, format('CREATE SEQUENCE %s', name) FROM relation WHERE relkind = 'S'
      AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'i')""",
    f"""true, format('CREATE TABLE %s (%s)', name, {_columns("r.oid", required=" NOT NULL")})
        || coalesce(' PARTITION BY ' || pg_get_partkeydef(oid), '')
    FROM relation r WHERE relkind IN ('r', 'p', 'm', 'f')""",
    """true, CASE WHEN relispartition
        THEN format('ALTER TABLE %s ATTACH PARTITION %s %s',
            inhparent::regclass, name, pg_get_expr(relpartbound, oid))
        ELSE format('ALTER TABLE %s INHERIT %s', name, inhparent::regclass) END
    FROM relation JOIN pg_inherits ON inhrelid = oid WHERE relkind IN ('r', 'p', 'f')""",
    """true, format('ALTER TABLE %s ADD CONSTRAINT %I %s',
        name, conname, pg_get_constraintdef(c.oid))
    FROM pg_constraint c JOIN relation r ON r.oid = conrelid
    WHERE contype IN ('p', 'u', 'x') AND conparentid = 0""",
    # A partition gets its index from its parent's.
    """true, regexp_replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON ')
    FROM pg_index JOIN relation r ON r.oid = indrelid
    WHERE indisvalid AND relkind <> 't' AND indexrelid NOT IN (
        SELECT inhrelid FROM pg_inherits
        UNION SELECT conindid FROM pg_constraint WHERE contype <> 'f')""",
    # Validating takes half the time, and changes no plan. A partitioned table insists on it.
    """true, format('ALTER TABLE %s ADD CONSTRAINT %I %s%s',
        name, conname, pg_get_constraintdef(c.oid),
        CASE WHEN convalidated AND relkind = 'r' THEN ' NOT VALID' END)
    FROM pg_constraint c JOIN relation r ON r.oid = conrelid
    WHERE contype = 'f' AND conparentid = 0""",
    """false, format('CREATE VIEW %s AS %s', name, pg_get_viewdef(oid))
    FROM relation WHERE relkind = 'v'""",
)
_STEPS = " UNION ALL ".join(f"SELECT {step}, {one}" for step, one in enumerate(_DEFINITIONS))
_DUMP = f"""
    WITH relation AS (
        SELECT * FROM {_made("pg_class", "relnamespace")} r WHERE relkind NOT IN ('i', 'I', 't'))
    SELECT json_build_array(
        array_to_string(ARRAY(SELECT quote_ident(unnest(current_schemas(false)))), ', '),
        json_agg(json_build_array(sql, needed) ORDER BY step, sql COLLATE "C"))::text
    FROM ({_STEPS}) AS made (step, needed, sql) WHERE sql IS NOT NULL"""


class Definition(NamedTuple):
    sql: str
    needed: bool
    """Whether plans would be wrong without it. Without any other, a statement is only refused."""


class SchemaDump(NamedTuple):
    """Equal for equal schemas, whenever and in whatever order they were made."""

    search_path: str
    definitions: tuple[Definition, ...]


def dump_schema(cursor: Asking) -> SchemaDump:
    search_path, definitions = json_answer(cursor, _DUMP)
    return SchemaDump(search_path, tuple(Definition(*one) for one in definitions))
