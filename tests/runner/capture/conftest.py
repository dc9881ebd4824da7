import secrets
import sqlite3
from contextlib import closing

import pytest

from support import require

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, email text UNIQUE);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id int, status text, paid boolean);
CREATE INDEX by_customer ON orders (customer_id);
INSERT INTO customers VALUES (1, 'a'), (2, 'b');
INSERT INTO orders VALUES (1, 1, 'open', false), (2, 2, 'paid', true);
"""


@pytest.fixture(scope="package")
def server_url():
    """A server of the tests' own, which stands for a user's."""
    require("postgres")
    from gqt_engines.postgres.address import Address
    from gqt_engines.postgres.cluster import throwaway

    with throwaway(secrets.token_hex(8)) as parameters:
        yield Address(parameters).url("postgres")


@pytest.fixture
def lite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(SHOP)
        yield connection


@pytest.fixture
def pg(server_url):
    import psycopg

    with closing(psycopg.connect(server_url)) as connection:
        connection.execute(SHOP + "ANALYZE customers, orders")
        connection.commit()
        yield connection
    with psycopg.connect(server_url) as connection:
        connection.execute("DROP TABLE customers, orders")


class Driver:
    """Sends SQL that is written with `?` on either driver."""

    def __init__(self, connection):
        self.connection = connection

    def sql(self, text):
        return text if isinstance(self.connection, sqlite3.Connection) else text.replace("?", "%s")

    def __call__(self, text, *params):
        cursor = self.connection.execute(self.sql(text), params)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(params=["lite", "pg"])
def send(request):
    return Driver(request.getfixturevalue(request.param))


@pytest.fixture
def failure():
    """Gives the message with which a call fails the test."""

    def message(call, *args, **kwargs):
        with pytest.raises(pytest.fail.Exception) as failed:
            call(*args, **kwargs)
        return str(failed.value)

    return message
