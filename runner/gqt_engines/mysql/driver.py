"""Asking through PyMySQL or mysqlclient, on our own connection or an application's.

Neither is imported here, since a project may have only one.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import count
from typing import Any

from gqt import GqtError, StatementError
from gqt_engines.mysql.flavours import Flavour, flavour_of

Connection = Any
"""Either driver's."""

DRIVERS = ("pymysql", "MySQLdb")
_OUR_DATABASE = re.compile(r"`?gqt_[0-9a-f]{16}_\d+`?\.")
_LINE = re.compile(r" at line (\d+)$")
_IN_A_TRANSACTION = 1568
_READ_ONLY = 1792
_NO_SUCH_SAVEPOINT = 1305
_SERVER_IS_GONE = (2006, 2013)
_SAVEPOINTS = count()


class Refusal(StatementError):
    def __init__(self, code: int, message: str) -> None:
        line = _LINE.search(message) if code == 1064 else None
        cause = _OUR_DATABASE.sub("", _LINE.sub("", message) if line else message)
        if code == 1064:
            cause = re.sub(r"(?s)^You have an error.*? near ", "syntax error near ", cause)
        super().__init__(cause, line=int(line[1]) if line else 0)
        self.code = code

    @property
    def tried_to_write(self) -> bool:
        return self.code == _READ_ONLY


class ConnectionLost(GqtError):
    """No refusal, which `expect error:` might pass for."""


def driver_of(connection: Connection) -> str:
    packages = (kind.__module__.partition(".")[0] for kind in type(connection).__mro__)
    return next(package for package in packages if package in DRIVERS)


def flavour_on(connection: Connection) -> Flavour:
    return flavour_of(connection.get_server_info())


@contextmanager
def cursor_on(connection: Connection) -> Iterator[Any]:
    """One that gives tuples, whatever the connection's own do, and whose errors are ours."""
    plain = import_module(f"{driver_of(connection)}.cursors").Cursor
    try:
        with closing(connection.cursor(plain)) as cursor:
            yield cursor
    except connection.Error as error:
        code = error.args[0] if len(error.args) > 1 else -1
        if code == 0 or code in _SERVER_IS_GONE:
            raise ConnectionLost("the connection to the server is lost") from None
        raise Refusal(code, str(error.args[-1])) from None


def ask(connection: Connection, sql: str, params: object = None) -> list[tuple[Any, ...]]:
    with cursor_on(connection) as cursor:
        cursor.execute(sql, params)
        rows = cursor.fetchall() if cursor.description else ()
    return [tuple(map(_text, row)) for row in rows]


def _text(cell: object) -> object:
    """Some of MySQL's own tables hold their text as bytes."""
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def configure(connection: Connection, variables: Mapping[str, object]) -> None:
    assignments = ", ".join(f"SESSION {name} = %s" for name in variables)
    ask(connection, f"SET {assignments}", list(variables.values()))


@contextmanager
def configured(connection: Connection, variables: Mapping[str, object]) -> Iterator[None]:
    [before] = ask(connection, "SELECT " + ", ".join(f"@@SESSION.{name}" for name in variables))
    configure(connection, variables)
    try:
        yield
    finally:
        configure(connection, dict(zip(variables, before, strict=True)))


def in_transaction(connection: Connection) -> bool:
    """MySQL has no variable that tells. It does refuse to change a transaction that has begun."""
    try:
        ask(connection, "SET TRANSACTION READ WRITE")
    except Refusal as refusal:
        if refusal.code != _IN_A_TRANSACTION:
            raise
        return True
    # Otherwise that would hold for the next one.
    ask(connection, "ROLLBACK AND NO CHAIN NO RELEASE")
    return False


@contextmanager
def transaction(
    connection: Connection, *, undone: bool = False, read_only: bool = False
) -> Iterator[None]:
    """A transaction or, within one that has begun, a savepoint. That cannot be read-only."""
    if in_transaction(connection):
        begin = f"SAVEPOINT gqt_{next(_SAVEPOINTS)}"
        keep, undo = f"RELEASE {begin}", f"ROLLBACK TO {begin}"
    else:
        begin = "START TRANSACTION" + " READ ONLY" * read_only
        keep, undo = "COMMIT", "ROLLBACK AND NO CHAIN NO RELEASE"
    ask(connection, begin)
    ending = undo
    try:
        yield
        ending = undo if undone else keep
    finally:
        try:
            ask(connection, ending)
        except Refusal as refusal:
            # DDL has committed the transaction, and its savepoints went with it.
            if refusal.code != _NO_SUCH_SAVEPOINT:
                raise
