"""`ignore=` and `matching`: the part of a capture that is judged."""

import re

import pytest

BY_KEY = "SELECT * FROM orders WHERE id = ?"
WHOLE = "SELECT * FROM customers"
JOINED = "SELECT * FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = ?"


@pytest.fixture
def captured(plans, send):
    def capture(**options):
        with plans.capture(send.connection, prefer_indexes=True, **options) as seen:
            send(BY_KEY, 1)
            send(WHOLE)
            send(JOINED, 1)
            send('INSERT INTO "customers" (id) VALUES (?)', 3)
        return seen

    return capture


def texts(seen):
    return [" ".join(statement.sql.split()) for statement in seen.statements]


@pytest.mark.parametrize("name", ["customers", "cust*"])
def test_ignore_leaves_out_what_uses_only_those_tables(captured, failure, name):
    seen = captured(ignore=[name])
    assert texts(seen) == [BY_KEY, JOINED]
    seen.check("no full scan", "statements <= 2")
    assert "claim failed" in failure(seen.check, "statements <= 1")


def test_matching_picks_by_table_and_text_and_leaves_the_whole_alone(captured, failure):
    seen = captured()
    assert texts(seen.matching(table="orders")) == [BY_KEY, JOINED]
    assert texts(seen.matching(sql="from  ORDERS where")) == [BY_KEY]
    assert texts(seen.matching(sql=re.compile("customers$"))) == [WHOLE]
    assert texts(seen.matching(table="customers", sql="id = ?")) == [JOINED]
    assert texts(seen.matching(table="customers").matching(table="orders")) == [JOINED]
    seen.matching(table="orders").check("no full scan", "statements <= 2")
    assert "claim failed" in failure(seen.matching(table="customers").check, "statements <= 2")
    assert "claim failed" in failure(seen.check, "no full scan")


def test_an_empty_part_passes_only_the_claim_that_says_so(captured, failure):
    seen = captured()
    none = seen.matching(sql="DELETE")
    none.check("statements <= 0")
    for claim in ("no full scan", "statements <= 1"):
        assert "no statement is left by matching sql='DELETE'" in failure(none.check, claim)
    assert "did you mean `orders`?" in failure(seen.matching, table="order")
    assert "give `table=`" in failure(seen.matching)
    assert "one name" in failure(seen.matching, table=["orders"])
    assert "a list of tables" in failure(captured, ignore="orders")


def test_what_may_read_any_table_is_never_left_out(plans, pg, failure):
    with plans.capture(pg, ignore=["customers"], prefer_indexes=True) as seen:
        pg.execute("SELECT * FROM orders WHERE id = 1")
        with pg.pipeline():
            pg.execute(WHOLE)
    assert "cannot plan" in failure(seen.matching(table="orders").check, "no full scan")
    seen.matching(sql="orders").check("no full scan")
