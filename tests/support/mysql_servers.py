"""One MySQL and one MariaDB for all the tests of a process, since each takes seconds to start."""

import atexit
import secrets
from contextlib import ExitStack, closing, contextmanager
from functools import cache

import pytest

from gqt import EngineUnavailable
from gqt_engines.mysql.flavours import MARIADB, MYSQL
from gqt_engines.mysql.installation import throwaway
from gqt_engines.sql.throwaway import run_id
from support import IN_CI

FLAVOURS = {flavour.name: flavour for flavour in (MYSQL, MARIADB)}
_held = ExitStack()
atexit.register(_held.close)


@cache
def socket_of(engine):
    """It is the run's own server, so an engine that is given no URL finds it already up."""
    try:
        return str(_held.enter_context(throwaway(FLAVOURS[engine], run_id())))
    except EngineUnavailable as error:
        (pytest.fail if IN_CI else pytest.skip)(str(error))


def url_of(engine, login="root", database=""):
    return f"mysql://{login}@localhost/{database}?unix_socket={socket_of(engine)}"


def driver_named(name):
    """mysqlclient is built from source, so it is not among the tools that `make` installs."""
    return __import__(name) if IN_CI else pytest.importorskip(name)


def connect(engine, driver="pymysql", **options):
    return driver_named(driver).connect(unix_socket=socket_of(engine), user="root", **options)


def run(connection, *statements):
    """The rows of the last."""
    with closing(connection.cursor()) as cursor:
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall())


@contextmanager
def application_database(engine, *statements):
    """The name of a database that stands for a user's."""
    name = f"app_{secrets.token_hex(4)}"
    with closing(connect(engine, autocommit=True)) as admin:
        run(admin, f"CREATE DATABASE {name}", f"USE {name}", *statements)
        yield name
        run(admin, f"DROP DATABASE {name}")
