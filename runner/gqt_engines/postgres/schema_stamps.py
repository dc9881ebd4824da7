"""Telling that a schema has changed. It is asked in every test, so it must be quick."""

from typing import NamedTuple

from gqt_engines.postgres.cursors import Asking, json_answer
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
# A snapshot lists the transactions that are open, all but the session's own.
_SINCE = f"""
    SELECT json_build_array(
        concat_ws(' ', pg_backend_pid(), {_SERVER_AND_PATH}),
        (ARRAY(SELECT pg_snapshot_xip(now)) || pg_current_xact_id_if_assigned())::text,
        pg_snapshot_xmax(now)::text,
        current_setting('track_counts')::bool AND {_OWN_WRITES} = 0,
        EXISTS (
            SELECT FROM (
                SELECT unnest('{{open}}'::bigint[]) UNION ALL
                SELECT generate_series({{next}}, pg_snapshot_xmax(now)::text::bigint - 1)) t (id)
            WHERE pg_xact_status(id::text::xid8) = 'committed'))::text
    FROM pg_current_snapshot() now"""


class _Reading(NamedTuple):
    stamp: str = ""
    session: str = ""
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

    def of(self, connection: object, cursor: Asking) -> str:
        last = self._last.pop(id(connection), _Reading())
        since = _SINCE.format(open=last.open, next=last.next)
        session, now_open, now_next, no_own_writes, committed = json_answer(cursor, since)
        stands = last.session == session and no_own_writes and not committed
        stamp = last.stamp if stands else str(json_answer(cursor, _STAMP))
        if no_own_writes:
            self._last[id(connection)] = _Reading(stamp, session, now_open, now_next)
        return stamp
