"""Databases of our own, on a server that may be someone else's.

Each worker of a run holds a connection that bears the run's name. A database is dropped only if
its name is one of ours and no connection bears its run's name, so a killed run's go with the next.
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from gqt_engines.postgres.cursors import configure
from gqt_engines.postgres.driver import Connection

OLDEST = 15

_ABANDONED = """
    SELECT datname FROM pg_database d
    WHERE datname ~ '^gqt_[0-9a-f]{16}_[tc][0-9a-f]{16}$'
      AND pg_get_userbyid(datdba) = current_user
      AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = left(d.datname, 20))
"""
_END_OUR_SESSIONS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = $1 AND usename = current_user
"""
_MAY_CREATE = "SELECT FROM pg_roles WHERE rolname = current_user AND (rolcreatedb OR rolsuper)"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def may_create_databases(connection: Connection) -> bool:
    return bool(connection.execute(_MAY_CREATE).rowcount)


class OwnDatabases:
    def __init__(self, admin: Connection, run: str) -> None:
        """Joins the run, on a connection that must stay open for as long as its databases."""
        self.admin, self._run = admin, f"gqt_{run}"
        configure(admin, {"statement_timeout": "0", "idle_session_timeout": "0"})
        self._sign(self._run)

    def leave(self) -> None:
        # If the server has gone away, the next run drops what is left.
        with suppress(psycopg.Error):
            self._sign("gqt")

    def new_name(self) -> str:
        return f"{self._run}_c{secrets.token_hex(8)}"

    def template_name(self, key: str) -> str:
        """The same in each worker of the run."""
        return f"{self._run}_t{_digest(key)}"

    def drop(self, database: str) -> None:
        try:
            self.admin.execute(f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")
        except psycopg.errors.InsufficientPrivilege:
            # FORCE may not end an autovacuum worker. A plain DROP tells it to leave, and waits.
            self.admin.execute(_END_OUR_SESSIONS, [database])
            self.admin.execute(f"DROP DATABASE IF EXISTS {database}")

    def abandon(self, database: str) -> None:
        """Drop it now, or else leave that to the next run."""
        with suppress(psycopg.Error):
            self.drop(database)

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        self.admin.execute("SELECT pg_advisory_lock(hashtextextended($1, 0))", [name])
        try:
            yield
        finally:
            self.admin.execute("SELECT pg_advisory_unlock(hashtextextended($1, 0))", [name])

    def _sign(self, name: str) -> None:
        """Join or leave the run, and drop the databases of every run that nobody is in."""
        with self.locked(self._run):
            configure(self.admin, {"application_name": name})
            for (database,) in self.admin.execute(_ABANDONED).fetchall():
                with suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.ObjectInUse):
                    self.drop(database)
