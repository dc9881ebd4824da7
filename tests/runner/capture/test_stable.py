"""`stable=True`: plans that the tests' rows and statistics have no say in."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import create_engine, text

from gqt_runner.capture.capture import contents

LOGIN = [
    "CREATE TEMP TABLE login (token text PRIMARY KEY, expires int, body text)",
    "CREATE INDEX login_expires ON login (expires)",
    "INSERT INTO login VALUES ('a', 2030, ''), ('b', 2030, ''), ('c', 2030, '')",
]
QUERY = "SELECT body FROM login WHERE expires > ? AND token = ?"
PROBE = "scan orders: access index_probe customer_id"


def test_statistics_move_a_plan_unless_it_is_stable(plans, send):
    def entries(**options):
        with plans.capture(send.connection, **options) as seen:
            send(QUERY, 2020, "a")
            send("SELECT body FROM login WHERE expires = ?", 2030)
        return [one.entry() for one in contents(seen)[1]]

    for statement in LOGIN:
        send(statement)
    before = entries(), entries(stable=True)
    send("ANALYZE login")
    assert entries() != before[0]
    assert entries(stable=True) == before[1]
    planned = plans.explain(send.connection, send.sql(QUERY), [2020, "a"], stable=True)
    planned.check("scan login: access index_probe token")


def test_the_copy_follows_uncommitted_ddl_within_a_capture(plans, send, failure):
    with plans.capture(send.connection, stable=True) as seen:
        send("SELECT * FROM orders WHERE customer_id = ?", 1)
        send("DROP INDEX by_customer")
        send("SELECT * FROM orders WHERE customer_id = ?", 1)
    with_index, without = seen.statements
    with_index.check(PROBE)
    assert "orders has no index on customer_id" in failure(without.check, PROBE)
    said = failure(plans.explain, send.connection, "SELECT nothing FROM orders", stable=True)
    assert "cannot plan the statement" in said


def test_threads_share_the_copy(plans, pg, server_url):
    engine = create_engine(server_url.replace(":", "+psycopg2:", 1))

    def work(n):
        with engine.connect() as connection:
            connection.execute(text(f"SELECT {n} FROM orders WHERE customer_id = :c"), {"c": n})

    with plans.capture(engine, stable=True) as seen, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    engine.dispose()
    assert len(seen.statements) == 8
    seen.check(PROBE)


def test_an_engine_with_no_copy_says_so(plans, failure):
    with pytest.importorskip("duckdb").connect() as connection:
        assert "stable=True" in failure(plans.explain, connection, "FROM t", stable=True)
