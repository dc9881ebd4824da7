"""Statistics that are the same on every build."""

import math
import time

from gqt import GqtError
from gqt_engines.postgres.catalog import Relation, read_relations
from gqt_engines.postgres.cursors import configure
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.settings import Settings

_ROWS_PER_TARGET = 300
_LARGEST_TARGET = 10_000


def vacuum_and_analyse(connection: Connection, settings: Settings) -> None:
    """Vacuum every table, and analyse all of its rows: ANALYZE samples at random otherwise."""
    for table in read_relations(connection.cursor()):
        if not table.ours:
            continue
        if table.stored:
            connection.execute(f"ALTER TABLE {table.sql} SET (autovacuum_enabled = off)")
            _vacuum(connection, table)
        if "default_statistics_target" not in settings.parameters:
            configure(connection, {"default_statistics_target": str(_target(connection, table))})
        connection.execute(f"ANALYZE {table.sql}")


def _target(connection: Connection, table: Relation) -> int:
    [(rows,)] = connection.execute(f"SELECT count(*) FROM {table.sql}").fetchall()
    if rows > _ROWS_PER_TARGET * _LARGEST_TARGET:
        raise GqtError(
            f"`{table.name}` has {rows:,} rows, and PostgreSQL can analyse no more than "
            f"{_ROWS_PER_TARGET * _LARGEST_TARGET:,} without sampling at random",
            hint="load fewer rows, or accept plans that may vary by setting "
            "`default_statistics_target`",
        )
    # A parent's sample is shared out by pages, so partitions with narrow rows need room to spare.
    wanted = rows * 4 if table.has_children else rows
    return min(max(100, math.ceil(wanted / _ROWS_PER_TARGET)), _LARGEST_TARGET)


def _vacuum(connection: Connection, table: Relation) -> None:
    """Whether an index-only scan is chosen depends on the pages that VACUUM marks as visible."""
    unmarked = f"SELECT FROM pg_class WHERE oid = {table.oid} AND relallvisible < relpages"
    for pause in (0, 0.1, 1, 10):
        time.sleep(pause)
        # Left to itself, VACUUM passes over a table's last few dead rows.
        connection.execute(f"VACUUM (FREEZE, INDEX_CLEANUP ON) {table.sql}")
        if not connection.execute(unmarked).rowcount:
            return
    raise GqtError(
        f"VACUUM cannot finish `{table.name}`, so its plans would vary",
        hint="a replica or an old transaction holds the server back: "
        "unset GQT_POSTGRES_URL to use a throwaway cluster",
    )
