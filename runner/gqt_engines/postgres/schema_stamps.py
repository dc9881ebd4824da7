"""Telling that a schema has changed. It is asked in every test, so it must be quick."""

from typing import NamedTuple

from gqt_engines.postgres.cursors import Asking, json_answer, literal
from gqt_engines.postgres.schema_dump import FIRST_USER_OID

_ROW_VERSIONS = "(SELECT sum(hashtid(ctid) + xmin::text::bigint) FROM {} WHERE {} >= {})"
_STAMPED = {
    "pg_class": "oid",
    "pg_attribute": "attnum > 0 AND attrelid",
    "pg_constraint": "oid",
    "pg_proc": "oid",
    "pg_enum": "oid",
}
_SERVER_AND_PATH = "pg_postmaster_start_time(), current_schemas(true)"
_STAMP = "SELECT json_build_array(session_user, {}, {})::text".format(
    _SERVER_AND_PATH,
    ", ".join(_ROW_VERSIONS.format(*one, FIRST_USER_OID) for one in _STAMPED.items()),
)
# A session counts the rows that it writes, also those that it rolls back, and keeps the count at
# least until its transaction ends.
_OWN_WRITES = " + ".join(
    f"pg_stat_get_xact_tuples_{verb}('{catalog}'::regclass)"
    for catalog in _STAMPED
    for verb in ("inserted", "updated", "deleted")
)
# A snapshot lists the transactions that are open, all but the session's own. The ids of
# another server's may be in this one's future, which is an error.
_SINCE = f"""
    SELECT json_build_array(
        viewpoint,
        (ARRAY(SELECT pg_snapshot_xip(now)) || pg_current_xact_id_if_assigned())::text,
        pg_snapshot_xmax(now)::text,
        current_setting('track_counts')::bool AND {_OWN_WRITES} = 0,
        CASE WHEN viewpoint = {{viewpoint}} THEN NOT EXISTS (
            SELECT FROM (
                SELECT unnest('{{open}}'::bigint[]) UNION ALL
                SELECT generate_series({{next}}, pg_snapshot_xmax(now)::text::bigint - 1)) t (id)
            WHERE pg_xact_status(id::text::xid8) = 'committed') END)::text
    FROM pg_current_snapshot() now,
        concat_ws(' ', current_database(), session_user, {_SERVER_AND_PATH}) viewpoint"""


class _Reading(NamedTuple):
    stamp: str = ""
    viewpoint: str = ""
    """The server, database, user and search path."""
    open: str = "{}"
    """The transactions on the server that had not ended."""
    next: str = "NULL"
    """From this one on, none had."""


class SchemaStamps:
    """A stamp changes whenever the schema does, and is much quicker to read than a dump.

    It still scans the catalogs. Most suites roll each test back, so the last one stands for as long
    as no transaction has committed, and the connection's own has not written to a catalog.
    """

    def __init__(self) -> None:
        self._last: dict[int, _Reading] = {}
        self._last_of_any = _Reading()
        """Django opens a new connection for each class of tests."""

    def of(self, connection: object, cursor: Asking) -> str:
        last = self._last.get(id(connection), self._last_of_any)
        since = _SINCE.format(viewpoint=literal(last.viewpoint), open=last.open, next=last.next)
        viewpoint, now_open, now_next, no_own_writes, no_commit = json_answer(cursor, since)
        stamp = last.stamp if no_own_writes and no_commit else str(json_answer(cursor, _STAMP))
        if no_own_writes:
            reading = _Reading(stamp, viewpoint, now_open, now_next)
            self._last[id(connection)] = self._last_of_any = reading
        return stamp
