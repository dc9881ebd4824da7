"""Capturing leaves the application's data, transactions and results as they would have been."""

import sqlite3
from contextlib import closing

import pytest

psycopg = pytest.importorskip("psycopg")


def counts(seen):
    return {statement.sql: statement.count for statement in seen.statements}


def test_writes_are_planned_and_run_once_within_the_users_transaction(plans, send):
    with plans.capture(send.connection, prefer_indexes=True) as seen:
        send("UPDATE orders SET customer_id = customer_id + 10 WHERE customer_id > ?", 1)
        assert send("DELETE FROM orders WHERE customer_id = ? RETURNING id", 1) == [(1,)]
    seen.check("scan orders: access index_probe customer_id")
    plans.explain(send.connection, "DELETE FROM orders WHERE id > 0")
    assert send("SELECT customer_id FROM orders") == [(12,)]
    send.connection.rollback()
    assert send("SELECT customer_id FROM orders ORDER BY id") == [(1,), (2,)]


def test_a_failed_explain_leaves_the_transaction_open(plans, send, failure):
    send("DELETE FROM orders")
    failure(plans.explain, send.connection, "SELECT nothing FROM orders")
    assert send("SELECT count(*) FROM orders") == [(0,)]


def test_executemany_gets_every_row_of_a_generator(plans, send):
    update = send.sql("UPDATE orders SET status = ? WHERE id = ?")
    with plans.capture(send.connection, prefer_indexes=True) as seen:
        send.connection.cursor().executemany(update, ((f"s{n}", n) for n in (1, 2)))
        send.connection.cursor().executemany(update, [])
    seen.check("scan orders: access index_probe id")
    assert send("SELECT status FROM orders ORDER BY id") == [("s1",), ("s2",)]


def test_a_temporary_table_is_planned_while_it_exists(plans, send, failure):
    with plans.capture(send.connection) as seen:
        send("SELECT * FROM customers")
        send("CREATE TEMP TABLE picked (id int)")
        send("SELECT * FROM picked WHERE id = ?", 1)
        send("DROP TABLE picked")
        send.connection.close()
    seen.check("scan picked: access sequential")
    assert "picked has no index on id" in failure(seen.check, "scan picked: access index_probe id")


def test_captures_nest_and_see_nothing_of_ours_or_of_later(plans, send):
    older_cursor = send.connection.cursor()
    with plans.capture(send.connection) as outer:
        with plans.capture(send.connection) as inner:
            older_cursor.execute("SELECT * FROM orders")
            plans.explain(send.connection, "SELECT email FROM customers")
        send("SELECT * FROM orders")
    send("SELECT * FROM customers")
    assert counts(inner) == {"SELECT * FROM orders": 1}
    assert counts(outer) == {"SELECT * FROM orders": 2}


def test_psycopg_is_put_back_and_other_connections_are_not_captured(plans, pg, server_url):
    before = psycopg.Cursor.execute
    with plans.capture(pg) as seen, psycopg.connect(server_url) as other:
        other.execute("SELECT * FROM customers")
        table = psycopg.sql.Identifier("orders")
        pg.execute(query=psycopg.sql.SQL("SELECT * FROM {}").format(table))
    assert counts(seen) == {'SELECT * FROM "orders"': 1}
    assert psycopg.Cursor.execute is before


def test_server_side_cursors_and_streams_keep_working(plans, pg):
    with plans.capture(pg) as seen, pg.cursor("walk") as cursor:
        cursor.execute("SELECT id FROM orders WHERE id > %s ORDER BY id", [0])
        assert cursor.fetchone() == (1,)
        assert list(pg.cursor().stream("SELECT id FROM customers WHERE id = %s", [2])) == [(2,)]
        assert cursor.fetchall() == [(2,)]
    assert list(counts(seen).values()) == [1, 1]


def test_a_pipeline_runs_and_is_reported_as_unplanned(plans, pg, failure):
    with plans.capture(pg) as seen, pg.pipeline():
        pg.execute("DELETE FROM orders WHERE id = %s", [1])
    assert pg.execute("SELECT id FROM orders").fetchall() == [(2,)]
    assert "pipeline mode" in failure(seen.check, "no sort")


def test_sqlite_triggers_do_not_add_to_the_count(plans, lite):
    lite.execute("CREATE TRIGGER t AFTER DELETE ON orders BEGIN DELETE FROM customers; END")
    with plans.capture(lite) as seen:
        lite.execute("DELETE FROM orders WHERE id > ?", [0])
    assert counts(seen) == {"DELETE FROM orders WHERE id > ?": 1}


def test_sqlite_without_a_statement_cache_is_refused(plans, failure):
    with closing(sqlite3.connect(":memory:", cached_statements=0)) as connection:
        assert "cached_statements=0" in failure(plans.capture(connection).__enter__)


def test_a_closed_sqlite_connection_is_called_closed(plans, lite, failure):
    lite.close()
    assert "closed" in failure(plans.capture(lite).__enter__)


@pytest.mark.parametrize(
    ("kind", "test"),
    [
        ("ClientCursor", "id = %s AND now() > now() - interval %s"),
        ("RawCursor", "id = $1 AND status = $2"),
    ],
)
def test_values_are_bound_as_the_sending_cursor_binds_them(plans, pg, kind, test):
    with plans.capture(pg, prefer_indexes=True) as seen:
        getattr(psycopg, kind)(pg).execute(f"SELECT * FROM orders WHERE {test}", [1, "1 day"])
    seen.check("scan orders: access index_probe id")


@pytest.mark.parametrize("own", [True, False])
def test_a_replaced_trace_callback_fails_the_capture_and_stays(plans, lite, failure, own):
    traced = []

    def work():
        with plans.capture(lite):
            lite.execute("SELECT * FROM orders WHERE id = 1")
            lite.set_trace_callback(traced.append if own else None)

    assert "`set_trace_callback` was called" in failure(work)
    lite.execute("SELECT 1")
    assert traced == ["SELECT 1"] * own
    with plans.capture(lite) as seen:
        lite.execute("SELECT * FROM orders WHERE id = 1")
        lite.close()
    seen.check("no full scan")


@pytest.mark.parametrize("become", ["SET ROLE tenant", "SELECT set_config('role', 'tenant', true)"])
def test_row_security_applies_as_it_does_to_the_connection(plans, pg, failure, become):
    """`lower` may leak what it is given, so under a policy no index can serve it."""
    query = "SELECT id FROM orders WHERE lower(status) = 'open'"
    pg.execute("""
        CREATE ROLE tenant; GRANT SELECT ON orders TO tenant;
        CREATE INDEX ON orders (lower(status));
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON orders USING (paid)""")
    with plans.capture(pg, prefer_indexes=True) as seen:
        pg.execute(query)
        pg.execute(become)
        pg.execute(query)
    as_owner, as_tenant = seen.statements
    as_owner.check("no full scan")
    assert "claim failed" in failure(as_tenant.check, "no full scan")
