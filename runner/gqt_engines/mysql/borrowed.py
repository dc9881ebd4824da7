"""Explaining on a user's own connection. Nothing stays changed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module

from gqt import GqtError, Plan, StatementError
from gqt.engine import Catalog, Work
from gqt.plan import scans
from gqt_engines.mysql import explain as plans
from gqt_engines.mysql.driver import (
    Connection,
    ask,
    configured,
    driver_of,
    flavour_on,
    in_transaction,
    transaction,
)
from gqt_engines.mysql.flavours import MYSQL
from gqt_engines.mysql.schema import SchemaCatalog, read_schema
from gqt_engines.mysql.text import in_standard_spelling
from gqt_engines.mysql.work import count_work
from gqt_engines.sql import refuse_several

_REMEDY = "add rows, or ask whether an index could serve with `stable=True`"
# Without its notes, a plan does not say which table an alias stands for.
_READABLE = {"sql_notes": 1, "sql_quote_show_create": 1, "max_error_count": 1024}


@contextmanager
def left_as_found(connection: Connection) -> Iterator[None]:
    """Without autocommit, a look at a table begins a transaction, and fixes what it will see."""
    begins = not connection.get_autocommit() and not in_transaction(connection)
    try:
        yield
    finally:
        if begins:
            ask(connection, "ROLLBACK AND NO CHAIN NO RELEASE")


def explain(connection: Connection, text: str, params: object, known: Catalog | None) -> Plan:
    refuse_several(in_standard_spelling(text))
    if not plans.has_plan(in_standard_spelling(text)):
        raise StatementError("this statement has no plan", hint="give a query or a write of rows")
    version = {"explain_json_format_version": 1} if flavour_on(connection) is MYSQL else {}
    with left_as_found(connection), configured(connection, _READABLE | version):
        if isinstance(known, SchemaCatalog):
            plan = plans.explain(connection, known.schema, text, params)
            if all(scan.get("table") in known for scan in scans(plan.physical)):
                return plan
        return plans.explain(connection, read_schema(connection), text, params)


def work(connection: Connection, text: str, params: object) -> Work:
    plan = explain(connection, text, params, None)
    if plans.is_write(plan):
        raise StatementError("it is a write")
    with transaction(connection, undone=True, read_only=True):
        return count_work(connection, plan, text, params)


def catalog(connection: Connection) -> Catalog:
    with left_as_found(connection):
        return SchemaCatalog(read_schema(connection), _REMEDY)


def sending_methods(connection: Connection) -> Sequence[tuple[type, str]]:
    """`executemany` goes through `execute`."""
    cursors = import_module(f"{driver_of(connection)}.cursors")
    return [(getattr(cursors, "BaseCursor", cursors.Cursor), "execute")]


def connecting_like(connection: Connection) -> Callable[[], Connection]:
    """What opens one more connection to the same server, as the same user."""
    if driver_of(connection) != "pymysql":
        cause = "mysqlclient forgets its password, so no planning copy can be made beside it"
        raise GqtError(cause, hint="give a connection of Django, SQLAlchemy or PyMySQL")
    names = ("host", "port", "user", "password", "unix_socket", "charset")
    login = {name: getattr(connection, name) for name in names}
    # It may have preferred TLS, and have gone without.
    tls = {"ssl": connection.ctx} if hasattr(connection._sock, "cipher") else {"ssl_disabled": True}
    return partial(import_module("pymysql").connect, **login, **tls)
