"""The foreign keys that a statement's writes check. They are triggers, which EXPLAIN leaves out."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise, takewhile

from gqt.plan import Node
from gqt.sql import tokens
from gqt_engines.postgres.access import Native
from gqt_engines.postgres.catalog import VISIBLE_NAME, Relation
from gqt_engines.postgres.cursors import Asking, json_answer
from gqt_engines.postgres.wording import unquoted
from gqt_engines.sql import ForeignKey, Write, assignments, holds_every_reference, lookups

_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
_NAMES = """ARRAY(
    SELECT attname FROM unnest({}) WITH ORDINALITY u (number, place)
    JOIN pg_attribute ON attrelid = {} AND attnum = number ORDER BY place)"""
# An index's key is null here unless the lookup can use it: that takes the constraint's own
# equality operator, and the column's own collation.
_INDEXES = f"""
    SELECT coalesce(json_agg(json_build_object(
        'name', (
            SELECT relname FROM pg_class WHERE oid = coalesce(pg_partition_root(x.oid), x.oid)),
        'ordered', (SELECT amname = 'btree' FROM pg_am WHERE oid = x.relam),
        'predicate', pg_get_expr(i.indpred, c.oid),
        'keys', ARRAY(
            SELECT (
                SELECT a.attname FROM pg_attribute a, pg_opclass o, pg_amop
                WHERE a.attrelid = c.oid AND a.attnum = i.indkey[n]
                  AND a.attcollation = i.indcollation[n]
                  AND o.oid = i.indclass[n] AND amopfamily = o.opcfamily
                  AND amopopr = k.conpfeqop[
                    array_position({_NAMES.format("k.conkey", "k.conrelid")}, a.attname)]
                LIMIT 1)
            FROM generate_series(0, i.indnkeyatts - 1) n ORDER BY n)
    )), '[]')
    FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
    WHERE i.indrelid = c.oid AND i.indisvalid"""
# One row for each table that stores referring rows. A key that version 18 does not enforce has
# no trigger.
_REFERRING = f"""
    SELECT coalesce(json_agg(json_build_object(
        'oid', c.oid::bigint,
        'table', {VISIBLE_NAME.format("c.oid")},
        'root', {VISIBLE_NAME.format("pg_partition_root(c.oid)")},
        'columns', {_NAMES.format("k.conkey", "k.conrelid")},
        'parent', {VISIBLE_NAME.format("k.confrelid")},
        'parent_columns', {_NAMES.format("k.confkey", "k.confrelid")},
        'on_delete', k.confdeltype,
        'on_update', k.confupdtype,
        'indexes', ({_INDEXES})
    )), '[]')::text
    FROM pg_constraint k JOIN pg_class c ON c.relkind = 'r' AND c.oid = ANY (
        k.conrelid || ARRAY(SELECT relid::oid FROM pg_partition_tree(k.conrelid)))
    WHERE k.contype = 'f' AND k.conparentid = 0
      AND EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = k.oid)
      AND k.confrelid = ANY (ARRAY(
        SELECT {{0}} UNION SELECT relid::oid FROM pg_partition_ancestors({{0}})
        UNION SELECT relid::oid FROM pg_partition_tree({{0}})))"""

KeysByTable = dict[int, list[Native]]
"""What the catalog has said of the keys that refer to each table, by the table's oid."""


def foreign_key_lookups(
    cursor: Asking, sql: str, modified: Sequence[tuple[Native, Relation]], known: KeysByTable
) -> list[Node]:
    """`modified` is each ModifyTable with each table that it writes."""
    oids = {table.name: table.oid for _, table in modified}
    writes = [write for native, table in modified for write in _writes(native, table, sql)]
    return lookups(writes, cache(partial(_referring_to, cursor, oids, known)))


def _writes(native: Native, table: Relation, sql: str) -> Iterator[Write]:
    operation, words = native["Operation"], _words(sql)
    if operation == "Delete" or (operation == "Merge" and ("then", "delete") in pairwise(words)):
        yield Write(table.name)
    sets = assignments(words)
    if "UPDATE" in (operation.upper(), native.get("Conflict Resolution")) or (
        operation == "Merge" and sets
    ):
        # The plan does not name the columns. Behind a view or a rule, neither may the text.
        fitting = [columns for columns in sets if columns <= table.columns.keys()]
        yield Write(table.name, frozenset(set().union(*fitting) or table.columns))


def _referring_to(
    cursor: Asking, oids: dict[str, int], known: KeysByTable, table: str
) -> list[ForeignKey]:
    """`oids` gains the tables that are found, which a cascade may ask about in turn."""
    if (oid := oids[table]) not in known:
        known[oid] = json_answer(cursor, _REFERRING.format(f"{oid}::oid"))
    keys = []
    for row in known[oid]:
        oids[row["table"]] = row["oid"]
        usable = [(index["name"], _narrowing(index, row["columns"])) for index in row["indexes"]]
        keys.append(
            ForeignKey(
                row["table"],
                row["columns"],
                row["parent"],
                row["parent_columns"],
                _ACTIONS[row["on_delete"]],
                _ACTIONS[row["on_update"]],
                [(name, columns) for name, columns in usable if columns],
                row["root"],
            )
        )
    return keys


def _narrowing(index: Native, columns: Sequence[str]) -> list[str]:
    if index["predicate"] and not holds_every_reference(_words(index["predicate"]), columns):
        return []
    return list((takewhile if index["ordered"] else filter)(bool, index["keys"]))


def _words(sql: str) -> list[str]:
    return [unquoted(token[0]) for token in tokens(sql)]
