"""Writing what CREATE STATISTICS gathers. No version up to 18 has a function for it.

Production's own bytes would not do: they hold its column numbers and the ids of its enums.
"""

import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psycopg

from gqt.statistics import CommonRow, Distribution, GroupStatistics, Measure, label
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.production.columns import ColumnWriter
from gqt_engines.postgres.production.layout import GroupLayout, TableLayout

_DISTINCT_MAGIC, _DEPENDENCIES_MAGIC = 0xA352BFA4, 0xB4549A2C
_MOST_COMMON_ROWS = 200
_TYPES = ("pg_ndistinct", "pg_dependencies", "pg_mcv_list")
_INSERT = """
    INSERT INTO pg_statistic_ext_data
        (stxoid, stxdinherit, stxdndistinct, stxddependencies, stxdmcv, stxdexpr)
    SELECT $1::oid, $2, $3::bytea::pg_ndistinct, $4::bytea::pg_dependencies, $5::bytea::pg_mcv_list,
        (SELECT array_agg(s ORDER BY staattnum) FROM pg_statistic s
         WHERE starelid = 'pg_temp.scratch'::regclass)"""
_GATHERED = """
    SELECT stxdmcv::bytea, (SELECT count(*) FROM pg_mcv_list_items(stxdmcv))
    FROM pg_statistic_ext_data JOIN pg_statistic_ext e ON e.oid = stxoid
    WHERE stxrelid = 'pg_temp.scratch'::regclass"""
_UNKNOWN = {"null_frac": 0, "avg_width": 0, "n_distinct": 0}


def write_group(
    connection: Connection,
    writer: ColumnWriter,
    table: TableLayout,
    group: GroupLayout,
    distribution: Distribution,
    inherited: bool,
) -> None:
    by_name = {column["name"]: column for column in table.columns}
    labels = list(map(label, group["expressions"]))
    keys = [*group["columns"], *labels]
    same = (one for one in distribution.get("groups", ()) if sorted(one["keys"]) == sorted(keys))
    found = next(same, GroupStatistics())
    expressions = distribution.get("expressions", {})
    if not found and expressions.keys().isdisjoint(labels):
        return
    numbers = {name: by_name[name]["number"] for name in group["columns"]}
    numbers |= {name: -number for number, name in enumerate(labels, 1)}
    distinct = dependencies = common = None
    # The planner counts on finding each combination of two keys or more.
    combinations = {frozenset(one["keys"]) for one in found.get("distinct", ())}
    if "d" in group["kinds"] and len(combinations) == 2 ** len(keys) - len(keys) - 1:
        distinct = _packed(_DISTINCT_MAGIC, "i", found.get("distinct", ()), numbers)
    if "f" in group["kinds"]:
        dependencies = _packed(_DEPENDENCIES_MAGIC, "h", found.get("dependencies", ()), numbers)
    if "m" in group["kinds"] and found.get("common"):
        sql = [*(by_name[name]["sql"] for name in group["columns"]), *group["expressions"]]
        order = [found["keys"].index(key) for key in keys]
        with suppress(psycopg.DatabaseError), connection.transaction(force_rollback=True):
            _scratch(connection, table, sql)
            common = _common_rows(connection, found["common"][:_MOST_COMMON_ROWS], order)
    with connection.transaction():
        scratch = _scratch(connection, table, group["expressions"])
        for number, name in enumerate(labels, 1):
            writer.write(scratch, number, False, expressions.get(name, _UNKNOWN))
        for kind in _TYPES:
            connection.execute(f"CREATE CAST (bytea AS {kind}) WITHOUT FUNCTION")
        connection.execute(_INSERT, [group["oid"], inherited, distinct, dependencies, common])
        for kind in _TYPES:
            connection.execute(f"DROP CAST (bytea AS {kind})")
        connection.execute("DROP TABLE pg_temp.scratch")


def _packed(
    magic: int, count_format: str, measures: Sequence[Measure], numbers: Mapping[str, int]
) -> bytes | None:
    entries = [
        struct.pack(f"=d{count_format}{len(keys)}h", one["value"], len(keys), *keys)
        for one in measures
        if (keys := [numbers[key] for key in one["keys"]])
    ]
    return struct.pack("=3I", magic, 1, len(entries)) + b"".join(entries) if entries else None


def _scratch(connection: Connection, table: TableLayout, keys: Sequence[str]) -> int:
    """An empty table with a column of each key's type."""
    columns = ", ".join(f"{sql} AS k{number}" for number, sql in enumerate(keys))
    connection.execute(
        f"CREATE TEMP TABLE scratch AS SELECT {columns} FROM {table.sql} WITH NO DATA"
    )
    [(oid,)] = connection.execute("SELECT 'pg_temp.scratch'::regclass::oid::bigint")
    return int(oid)


def _common_rows(
    connection: Connection, rows: Sequence[CommonRow], order: list[int]
) -> bytes | None:
    """ANALYZE makes the list, commonest row first, and then we overwrite its frequencies."""
    with connection.cursor().copy("COPY pg_temp.scratch FROM STDIN") as copy:
        for rank, row in enumerate(rows):
            for _ in range(len(rows) - rank):
                copy.write_row([row["values"][place] for place in order])
    columns = ", ".join(f"k{number}" for number in range(len(order)))
    connection.execute(f"CREATE STATISTICS pg_temp.scratch (mcv) ON {columns} FROM pg_temp.scratch")
    connection.execute(f"ALTER STATISTICS pg_temp.scratch SET STATISTICS {_MOST_COMMON_ROWS}")
    connection.execute("ANALYZE pg_temp.scratch")
    [(gathered, count)] = connection.execute(_GATHERED)
    if count != len(rows):
        return None
    # It ends in an item for each row: a null flag for each key, two doubles, and an index for each.
    data, size = bytearray(gathered), 3 * len(order) + 16
    for rank, row in enumerate(rows):
        start = len(data) - (count - rank) * size + len(order)
        struct.pack_into("=2d", data, start, row["frequency"], row["base_frequency"])
    return bytes(data)
