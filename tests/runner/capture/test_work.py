"""The claim `work <= N` on a borrowed connection."""

import sqlite3

import pytest

COUNT_TO = (
    "WITH RECURSIVE n(i) AS (SELECT id FROM orders WHERE id = 1 UNION ALL "
    "SELECT i + 1 FROM n WHERE i < ?) SELECT max(i) FROM n"
)


def test_it_holds_for_every_value_that_was_sent(plans, send, failure):
    with plans.capture(send.connection) as seen:
        for top in (2, 3000, 3):
            send(COUNT_TO, top)
    seen.check("work <= 100000")
    assert "of work" in failure(seen.check, "work <= 2000")
    plans.explain(send.connection, send.sql(COUNT_TO), [3]).check("work <= 2000")


def test_nothing_is_run_until_a_claim_asks(plans, lite):
    calls = []
    lite.create_function("noted", 1, calls.append)
    planned = plans.explain(lite, "SELECT noted(id) FROM orders WHERE id = 2")
    planned.check("no full scan")
    assert not calls
    planned.check("work <= 100")
    assert set(calls) == {2}


@pytest.mark.parametrize("start", ["", "WITH x AS (SELECT 1) "])
def test_a_write_is_never_run(plans, send, failure, start):
    planned = plans.explain(send.connection, start + "DELETE FROM orders WHERE id = 1")
    assert "cannot judge claim" in failure(planned.check, "work <= 1000")
    assert send("SELECT count(*) FROM orders") == [(2,)]
    send("DELETE FROM orders")
    send.connection.rollback()


def test_a_closed_connection_cannot_be_judged(plans, failure):
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (a)")
    planned = plans.explain(connection, "SELECT a FROM t")
    connection.close()
    assert "cannot be run again" in failure(planned.check, "work <= 1000")


def test_duckdb_is_left_with_its_threads_and_its_rows(plans, failure):
    duckdb = pytest.importorskip("duckdb")
    with duckdb.connect(config={"threads": 3}) as connection:
        connection.execute("CREATE TABLE t AS SELECT i FROM range(5000) r (i)")
        read = plans.explain(connection, "SELECT sum(i) FROM t")
        assert "5,001 rows of work" in failure(read.check, "work <= 5000")
        write = plans.explain(connection, "WITH x AS (SELECT 1) DELETE FROM t")
        assert "cannot judge" in failure(write.check, "work <= 99999")
        state = connection.execute("SELECT count(*), current_setting('threads') FROM t")
        assert state.fetchall() == [(5000, 3)]
