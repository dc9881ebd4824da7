"""Running scripts that were written for another database, on another server, with other roles."""

import re
from collections.abc import Iterable
from contextlib import suppress

import psycopg

from gqt import GqtError, Source
from gqt.sql import tokens
from gqt_engines.postgres.cursors import refusals
from gqt_engines.postgres.driver import Connection
from gqt_engines.postgres.scripts import read_script
from gqt_engines.postgres.wording import unquoted
from gqt_engines.sql import mistakes_at, quote_name

# All patterns are matched against a statement's tokens, with one space between them.
_NAME = r'(?:"(?:[^"]|"")*"|[\w$]+)'
_ROLE = r"(?:ROLE|GROUP|USER(?! MAPPING))"
# The one statement that every dump begins with, whatever has been done to its comments.
_DUMP_BEGINS = re.compile(r"SELECT pg_catalog \. set_config \( 'search_path' , '' , false \)")
_NEVER_RUN = re.compile(
    r"(?i)(?:CREATE|ALTER|DROP|COMMENT ON) (?:DATABASE|SUBSCRIPTION)\b"
    rf"|(?:GRANT|REVOKE) [\w ,]+ ON DATABASE {_NAME} (?:TO|FROM|,) "
    r"|SET (?:transaction_timeout|client_encoding)\b"
)
_OF_THE_SERVER = re.compile(
    rf"(?i)(?:CREATE|ALTER|DROP|COMMENT ON) (?:{_ROLE}|TABLESPACE|SYSTEM)\b"
    r"|(?:DROP|REASSIGN) OWNED\b"
    r"|(?:GRANT|REVOKE) (?:(?!.* ON )|[\w ,]+ ON (?:TABLESPACE|PARAMETER) (?!TO |FROM ))"
)
# None of these bears on a plan, and most need a superuser or something that only the source has.
_LEFT_OUT_OF_DUMPS = re.compile(
    r"SET (?:default_tablespace|default_toast_compression|row_security|SESSION AUTHORIZATION)\b"
    r"|(?:CREATE|ALTER|COMMENT ON) (?:PUBLICATION|EVENT TRIGGER)\b"
    r"|COMMENT ON (?:EXTENSION|SCHEMA)\b|SECURITY LABEL\b|ALTER DEFAULT PRIVILEGES\b"
    r'|CREATE SCHEMA "?public"?$'
    r"|SELECT \* FROM pg_catalog \. pg_restore_(?:relation|attribute|extended)_stats\b"
)
# `--clean` begins by dropping all that it will make, and stands in a dummy for some views.
_CLEANING = re.compile(r"(?:DROP|ALTER|CREATE OR REPLACE VIEW|SELECT pg_catalog \. lo_unlink)\b")
_OWNER = re.compile(rf"(?is)ALTER (.*) OWNER TO ({_NAME})")
_ACTING_AS = re.compile(r"SET SESSION AUTHORIZATION '(.*)'")
_IN_SCHEMA = re.compile(rf"({_NAME}) \. ")
_POLICY_ON = re.compile(rf"CREATE POLICY {_NAME} ON ({_NAME} \. {_NAME})")
_NEW_ROLE = re.compile(rf"(?is)CREATE {_ROLE} ({_NAME})(.*)")
_GRANTEES = re.compile(
    rf"(?is)(?:GRANT|REVOKE|ALTER DEFAULT PRIVILEGES|(?:CREATE|ALTER) POLICY)"
    # A policy's condition may hold a FROM of its own.
    rf"(?: (?!USING |WITH CHECK ){_NAME}| [.,()\[\]])*?"
    rf" (?<!RENAME )(?:TO|FROM) (?:GROUP )?({_NAME}(?: , {_NAME})*)"
)
_EVERY_SERVER_HAS = ("public", "current_user", "current_role", "session_user")
_DUMPED_FROM = re.compile(r"^-- Dumped from database version (\d+)", re.MULTILINE)


def restore(
    connection: Connection, scripts: Iterable[Source], *, guest: bool, role: str | None = None
) -> None:
    """Run scripts, be they dumps or written by hand, in the connection's database and no other.

    A `guest` changes nothing that belongs to the whole server. `role` is the one that will plan.
    """
    for script in scripts:
        _Restoring(connection, guest, role).run(script)


class _Restoring:
    def __init__(self, connection: Connection, guest: bool, role: str | None) -> None:
        self._connection, self._guest, self._role = connection, guest, role
        self._in_dump = self._cleaning = False
        self._owners: dict[str, str] = {}
        """Whose each table was in the dumped database. Under "", whose the next object was."""

    def run(self, script: Source) -> None:
        for statement in read_script(script):
            try:
                with mistakes_at(statement.sql), refusals():
                    if statement.rows:
                        self._copy(statement.sql.text, statement.rows)
                    elif sql := self._adapted(statement.sql.text):
                        with refusals(sql):
                            self._connection.execute(sql)
            except GqtError as error:
                error.hint = error.hint or self._version_hint(script)
                raise

    def _adapted(self, sql: str) -> str | None:
        """What to run in the statement's place, if anything."""
        if sql.startswith("INSERT"):
            self._cleaning = False
            return sql
        words = " ".join(token[0] for token in tokens(sql))
        if _DUMP_BEGINS.fullmatch(words):
            # Its empty search path is not set: functions, and scripts after it, count on ours.
            self._in_dump, self._cleaning = True, self._is_empty()
            return None
        if _NEVER_RUN.match(words) or (self._guest and _OF_THE_SERVER.match(words)):
            return None
        if self._cleaning and _CLEANING.match(words):
            return None
        self._cleaning = self._cleaning and words.startswith("SET ")
        if acting := _ACTING_AS.fullmatch(words):
            self._owners[""] = acting[1].replace("''", "'")
        if self._in_dump and _LEFT_OUT_OF_DUMPS.match(words):
            return None
        if owner := _OWNER.fullmatch(words):
            return self._for_owner(sql, owner[1], owner[2])
        if (new := _NEW_ROLE.fullmatch(words)) and self._role_exists(new[1]):
            # Roles are the server's, so another fixture may have made it.
            return self._for_existing_role(new[1], new[2])
        if grant := _GRANTEES.match(words):
            return self._for_known_roles(sql, grant)
        return sql

    def _for_owner(self, sql: str, thing: str, owner: str) -> str | None:
        if not self._in_dump:
            return sql if self._has_role(owner) else None
        self._owners[thing.removeprefix("TABLE ")] = unquoted(owner)
        # A dump does not say what its owners may do, so a view of theirs might read nothing.
        if unquoted(owner) != self._role or not self._has_role(owner):
            return None
        # Only a superuser may give something to a role that could not have created it.
        schema = _IN_SCHEMA.search(thing)
        return f"GRANT CREATE ON SCHEMA {schema[1]} TO {owner}; {sql}" if schema else sql

    def _for_existing_role(self, name: str, options: str) -> str:
        plain, *member_of = re.split(r"(?i) IN (?:ROLE|GROUP) ", options)
        grants = "".join(f"; GRANT {others} TO {name}" for others in member_of)
        return f"ALTER ROLE {name}{plain}{grants}"

    def _for_known_roles(self, sql: str, grant: re.Match[str]) -> str | None:
        """Nobody can plan as a role that does not exist, so its rights and policies can go."""
        named = re.findall(_NAME, grant[1])
        known = [name for name in named if self._has_role(name)]
        if policy := self._in_dump and _POLICY_ON.match(grant.string):
            # We stand in for the table's owner. With no policy at all, a plan would read nothing.
            owner = self._owners.get(policy[1], self._owners.get(""))
            known += ["CURRENT_USER"] if owner and owner in map(unquoted, named) else []
        if not known:
            return None
        if known != named:
            before = len(list(tokens(grant.string[: grant.start(1)])))
            listed = list(tokens(sql))[before : before + 2 * len(named) - 1]
            sql = sql[: listed[0].start()] + ", ".join(known) + sql[listed[-1].end() :]
        if self._in_dump and self._connection.info.server_version < 170_000:
            if sql.startswith(("GRANT MAINTAIN ON", "REVOKE MAINTAIN ON")):
                return None
            sql = re.sub(r"^((?:GRANT|REVOKE) [A-Z,]*?)(?:,MAINTAIN|MAINTAIN,)", r"\1", sql)
        return sql

    def _has_role(self, name: str) -> bool:
        """In a cluster of our own, one that is missing is made."""
        if unquoted(name) in _EVERY_SERVER_HAS or self._role_exists(name):
            return True
        if self._guest or unquoted(name).startswith("pg_"):
            return False
        # Another worker may be making it too.
        made = (psycopg.errors.DuplicateObject, psycopg.errors.UniqueViolation)
        with suppress(*made), self._connection.transaction():
            self._connection.execute(f"CREATE ROLE {quote_name(unquoted(name))}")
        return True

    def _role_exists(self, name: str) -> bool:
        query = "SELECT FROM pg_roles WHERE rolname = $1"
        return bool(self._connection.execute(query, [unquoted(name)]).rowcount)

    def _is_empty(self) -> bool:
        """Only then is it certain that a DROP has nothing to drop."""
        # Objects that come with the server have lower numbers.
        return not self._connection.execute("SELECT FROM pg_class WHERE oid >= 16384").rowcount

    def _copy(self, sql: str, rows: Source) -> None:
        self._cleaning = False
        try:
            with self._connection.cursor() as cursor, cursor.copy(sql) as copy:
                copy.write(rows.text)
        except psycopg.Error as error:
            line = re.search(r"(?m)^COPY .*?, \w+ (\d+)", error.diag.context or "")
            if not line:
                raise
            with mistakes_at(Source("", rows.at.down(int(line[1]) - 1))), refusals():
                raise

    def _version_hint(self, script: Source) -> str:
        source, server = _DUMPED_FROM.search(script.text), self._connection.info.server_version
        if not source or int(source[1]) <= server // 10_000:
            return ""
        return f"the dump is of PostgreSQL {source[1]}, and this server is {server // 10_000}"
