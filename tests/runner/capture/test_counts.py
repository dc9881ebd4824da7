"""Claims on how much a capture sent, claims on bound statements, and suggestions."""

import pytest

BY_ID = "SELECT status FROM orders WHERE id = ?"


def test_statements_counts_each_time_and_plain_inserts(plans, send, failure):
    with plans.capture(send.connection) as seen:
        send(BY_ID, 1)
        send(BY_ID, 2)
        send("INSERT INTO customers VALUES (?, ?)", 7, "g")
    seen.check("statements <= 3")
    said = failure(seen.check, "statements <= 2")
    assert "found   statements = 3" in said
    assert all(part in said for part in ("conftest.py", ", 2 times", "INSERT INTO customers"))


def test_only_a_ceiling_of_zero_can_be_claimed_of_an_empty_capture(plans, send, failure):
    with plans.capture(send.connection) as seen:
        pass
    seen.check("statements <= 0")
    for claim in ("statements <= 1", "no repeats", "no full scan"):
        assert "nothing to check" in failure(seen.check, "statements <= 0", claim)
    with plans.capture(send.connection) as seen:
        send("INSERT INTO customers VALUES (?, ?)", 7, "g")
    assert "statements = 1" in failure(seen.check, "statements <= 0")


def test_a_repeat_is_excepted_only_if_all_its_tables_are(plans, send, failure):
    with plans.capture(send.connection) as seen:
        for number in (1, 2):
            send(
                "SELECT * FROM orders JOIN customers c ON c.id = customer_id WHERE c.id = ?", number
            )
    seen.check("no repeats except orders, customers")
    assert "a statement was sent 2 times" in failure(seen.check, "no repeats except orders")
    assert "did you mean `orders`?" in failure(seen.check, "no repeats except order")
    assert "a whole capture" in failure(seen.statements[0].check, "no repeats")


def test_a_weak_probe_does_not_hide_a_filter_with_a_bound_value(plans, send, failure):
    with plans.capture(send.connection, prefer_indexes=True) as seen:
        send("SELECT id FROM orders WHERE customer_id IS NULL AND status = ? AND 7 / 2 > 0", "a")
    seen.check("no full scan")
    assert "orders has no index on status" in failure(seen.check, "no unindexed filter")


@pytest.mark.parametrize(
    ("pages", "holds"),
    [([(20, 0)], True), ([(2000, 0)], False), ([(20, 40)], False), ([(20, 0), (20, 40)], False)],
)
def test_a_bound_limit_is_known_by_its_value(plans, send, failure, pages, holds):
    with plans.capture(send.connection, prefer_indexes=True) as seen:
        for page in pages:
            send("SELECT * FROM orders ORDER BY id DESC LIMIT ? OFFSET ?", *page)
    if holds:
        seen.check("no full scan")
    else:
        assert "scan orders: access" in failure(seen.check, "no full scan")


def test_suggestions_hold_and_stop_a_loop_of_queries(plans, send, failure):
    def page(ids):
        with plans.capture(send.connection, prefer_indexes=True) as seen:
            send("SELECT id FROM orders WHERE customer_id = ?", 1)
            for number in ids:
                send("SELECT email FROM customers WHERE id = ?", number)
        return seen

    claims = page([1]).suggest()
    assert claims == [
        "scan orders: access index_probe customer_id",
        "scan customers: access index_probe id",
        "no full scan",
        "no unindexed filter",
        "no repeats",
        "statements <= 2",
    ]
    page([2]).check(*claims)
    assert "sent 2 times" in failure(page([1, 2]).check, *claims)
    assert "no repeats except customers" in page([1, 2]).suggest()
