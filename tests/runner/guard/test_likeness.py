"""A statement is planned again unless its new values cannot matter."""

from contextlib import closing
from uuid import uuid4

import pytest

from gqt_engines.postgres import PostgresEngine
from gqt_runner.guard.likeness import StandIns, likeness_of

SCHEMA = """
CREATE TYPE mood AS ENUM ('sad');
CREATE TABLE t (id int PRIMARY KEY, name text UNIQUE, code varchar(9), key uuid, mood mood);
CREATE TABLE waiting (id int, state text);
CREATE INDEX ON waiting (id) WHERE state = 'new';
CREATE TABLE large (id int, total int);
CREATE INDEX ON large (id) WHERE total > 100;
CREATE TABLE cut (name text);
CREATE INDEX ON cut (left(name, 3));
"""


@pytest.fixture(scope="module")
def copy_and_connection(server_url):
    engine = PostgresEngine({})
    with closing(pytest.importorskip("psycopg").connect(server_url)) as connection:
        connection.execute(SCHEMA)
        yield engine.copy_of(connection), connection
    engine.stop()


@pytest.mark.parametrize(
    ("ending", "first", "second", "alike"),
    [
        ("t WHERE id = %s", [5], [6], True),
        ("t WHERE name = %s AND code = %s", ["a", "b"], ["c", "d"], True),
        ("t WHERE id = %s AND name LIKE %s", [5, "a%"], [6, "a%"], True),
        ("t WHERE id = %s", [5], [None], False),
        ("t WHERE name = %s AND code = %s", ["a", "b"], ["c", "c"], False),
        ("t WHERE name = %s", ["a"], ["a\0"], False),
        ("t WHERE name LIKE %s", ["a%"], ["%a"], False),
        ("t WHERE code = %s AND name LIKE %s", ["a", "a"], ["%a", "%a"], False),
        ("t WHERE key = %s", [str(uuid4())], ["no uuid"], False),
        ("t WHERE mood = %s", ["sad"], ["no mood"], False),
        ("t WHERE id = %s", ["5"], ["five"], False),
        ("waiting WHERE state = %s", ["new"], ["old"], False),
        ("waiting WHERE state = %s AND id = %s", ["new", 5], ["new", 6], True),
        ("large WHERE total = %s", [5], [500], False),
        ("cut WHERE left(name, %s) = 'abc'", [3], [4], False),
        ("t WHERE name BETWEEN %s AND %s", ["a", "b"], ["c", "d"], True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_which_values_stand_for_others(copy_and_connection, ending, first, second, alike):
    (copy, connection), text = copy_and_connection, f"SELECT * FROM {ending}"
    stand_ins, statement = StandIns(), copy.detach(connection, text, first)
    stand_ins.offer(copy, likeness_of(text, first), statement, copy.explain(statement))
    assert stand_ins.get(copy, likeness_of(text, second)) == (statement if alike else None)
