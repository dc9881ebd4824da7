"""No bound value reaches a snapshot, and every literal does."""

import json
import sqlite3
from contextlib import closing

import pytest

from gqt_runner.capture.capture import contents
from gqt_runner.capture.snapshots import keyed


def kept(seen):
    return {key: one.entry() for key, one in keyed(contents(seen)[1]).items()}


@pytest.fixture
def snapshot_of(plans, send):
    def entries(query, *params):
        with plans.capture(send.connection, prefer_indexes=True) as seen:
            send(query, *params)
        return kept(seen)

    return entries


@pytest.mark.parametrize(
    ("query", "one", "other"),
    [
        ("SELECT * FROM orders WHERE customer_id = ? AND status = ?", [1, "a"], [-70_000, "it's"]),
        ("SELECT 1 FROM orders WHERE customer_id = ? LIMIT 1", [1], [2]),
        ("SELECT * FROM orders WHERE status = 'open' OR status = ?", ["open"], ["paid"]),
        ("SELECT * FROM orders WHERE paid = ?", [True], [False]),
        ("SELECT * FROM orders WHERE status LIKE ? LIMIT ?", ["a%", 1], ["%b", 2]),
        ("SELECT id + ? FROM orders ORDER BY abs(customer_id - ?) DESC", [1, 2], [3, 4]),
        ("SELECT status FROM orders GROUP BY status HAVING sum(id) > ?", [1.5], [1e-30]),
        ("SELECT * FROM orders o JOIN customers c ON c.id = o.customer_id + ?", [1], [2]),
        ("UPDATE orders SET status = ? WHERE customer_id = ?", [None, 1], ["x", 2]),
    ],
)
def test_other_values_give_the_same_snapshot(snapshot_of, query, one, other):
    entries = snapshot_of(query, *one)
    assert entries == snapshot_of(query, *other)
    [entry] = entries.values()
    assert " ".join(entry["query"]) == query


@pytest.mark.parametrize(
    ("query", "item"),
    [
        ("SELECT * FROM orders WHERE customer_id IN ({})", "?"),
        ("SELECT * FROM orders WHERE status NOT IN ({})", "lower(?)"),
        ("SELECT * FROM orders WHERE (status, status) IN (VALUES ('a', 'b'), {})", "(?, ?)"),
    ],
)
def test_the_length_of_a_list_is_a_bound_value(snapshot_of, query, item):
    texts = [query.format(", ".join([item] * length)) for length in (1, 2, 5)]
    found = [snapshot_of(text, *map(str, range(text.count("?")))) for text in texts]
    assert found[0] == found[1] == found[2]


def test_lists_of_any_length_are_repeats_of_one_statement(plans, send):
    with plans.capture(send.connection, prefer_indexes=True) as seen:
        send("SELECT * FROM orders WHERE customer_id IN (?)", 1)
        send("SELECT *  FROM orders WHERE customer_id IN (?,?) /* trace 81f */", 1, 2)
    assert [entry["count"] for entry in kept(seen).values()] == [2]


def test_a_list_does_not_renumber_the_subqueries_after_it(plans, lite):
    def entries(length):
        rows = ", ".join(["(?, ?)"] * length)
        query = f"""SELECT * FROM orders WHERE (status, status) IN (VALUES {rows})
                    AND 1 < (SELECT count(*) FROM (SELECT DISTINCT email FROM customers))"""
        return kept(plans.explain(lite, query, [1, 2] * length))

    assert "(subquery)" in json.dumps(entries(2))
    assert entries(2) == entries(3)


def test_literals_stay_as_written(snapshot_of):
    query = "SELECT * FROM orders WHERE status = 'a  :b @c $1' AND id IN (7, 8) AND customer_id = ?"
    assert snapshot_of(query, 4242)["select orders"]["query"][-1] in query
    assert "4242" not in json.dumps(snapshot_of(query, 4242))
    assert snapshot_of(query, 1) != snapshot_of(query.replace("8", "9"), 1)


@pytest.mark.parametrize(
    "value",
    ["", "it's", "a\nb -- ?", "é\0x", b"", b"\0\xff", None, -1, 2**63 - 1, -1e-300, float("inf")],
)
@pytest.mark.parametrize("mark", ["?", "?1", ":v", "@v", "$v"])
def test_sqlites_trace_is_told_from_the_text(plans, lite, mark, value):
    with plans.capture(lite) as seen:
        params = [value] if mark[0] == "?" else {"v": value}
        lite.execute(f"\n-- why\nSELECT '?' FROM orders WHERE status = {mark} ; -- end", params)
    assert [one.sql for one in seen.statements] == ["SELECT '?' FROM orders WHERE status = ?"]


def test_a_literal_and_a_value_with_the_same_trace_are_told_apart(plans, lite):
    with plans.capture(lite) as seen:
        for _ in range(2):
            lite.execute("SELECT * FROM orders WHERE id = ?", [1])
            lite.execute("SELECT * FROM orders WHERE id = 1")
        lite.executescript("SELECT * FROM orders WHERE id = paid + 2")
    assert [(one.sql[-1], one.count) for one in seen.statements] == [("?", 2), ("1", 2), ("2", 1)]


def test_planning_may_push_the_statement_out_of_sqlites_cache(plans):
    with closing(sqlite3.connect(":memory:", cached_statements=1)) as connection:
        connection.execute("CREATE TABLE t (a)")
        with plans.capture(connection) as seen:
            connection.executemany("DELETE FROM t WHERE a = ?", [[1], [2]])
    assert [one.sql for one in seen.statements] == ["DELETE FROM t WHERE a = ?"]


def test_sqlite_plans_with_the_values_that_were_bound(plans, lite):
    lite.execute("CREATE INDEX open_ones ON orders (paid) WHERE status = 'it''s open'")
    with plans.capture(lite) as seen:
        lite.execute("SELECT * FROM orders WHERE paid = ?2 AND status = ?1", ["it's open", 0])
    seen.check("scan orders: access index_probe paid using open_ones")
