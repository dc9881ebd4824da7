"""What claims make of both servers' plans."""

from pathlib import Path

import pytest

from gqt import Location, Source, Statement
from gqt.claims import CannotJudge, Evidence, parse_claim
from gqt.plan import scans, short_plan
from support.sql_engines import plan_of


def outcome(session, sql, claim):
    evidence = Evidence(plan_of(session, sql), sql, session.catalog)
    return parse_claim(Source(claim, Location(Path("a.gqt")))).judge(evidence)


# A query, the claims that hold of it, and after `!` those that are refuted.
JUDGED = {
    "SELECT * FROM customers WHERE id = 5": "scan customers: access index_probe id using PRIMARY",
    "SELECT * FROM orders o WHERE customer_id = 3 AND day > 5 ORDER BY day DESC": (
        "scan orders as o: access index_probe day using by_customer; no sort; no unindexed filter;"
        " !scan orders: covering"
    ),
    "SELECT day FROM orders WHERE customer_id = 3": "scan orders: covering",
    "SELECT * FROM orders WHERE customer_id = 3 AND total = 2": "!no unindexed filter",
    "SELECT * FROM orders WHERE status = 1 OR day = 4": (
        "scan orders: access index_probe status; scan orders: access index_probe day"
    ),
    "SELECT status FROM orders": "scan orders: access index_walk; !no full scan",
    "SELECT * FROM orders ORDER BY id LIMIT 5": "no full scan; no sort",
    "SELECT * FROM orders ORDER BY total LIMIT 5": "!no full scan; !no sort",
    "SELECT sum(total) FROM orders LIMIT 5": "!no full scan",
    "SELECT customer_id, max(day) FROM orders GROUP BY customer_id": "!no full scan",
    "SELECT * FROM orders WHERE id <> 3": "!no full scan",
    "SELECT * FROM orders WHERE id <> 3 AND 9 > id": "scan orders: access index_probe id",
    "SELECT max(day) FROM orders": "no full scan; !no scan orders",
    "SELECT * FROM customers WHERE id = (SELECT max(customer_id) FROM orders)": (
        "no full scan; !no scan orders"
    ),
    "SELECT rank() OVER (ORDER BY total) FROM orders": "!no sort",
    "SELECT id FROM customers UNION SELECT total FROM orders ORDER BY 1": "!no sort",
    "SELECT id FROM customers UNION ALL SELECT total FROM orders": "no sort; !no scan orders",
    "SELECT group_concat(total ORDER BY total) FROM orders": "!no sort",
    "SELECT * FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.code = '7'": (
        "join c o: nested_loop; join order [c, o]; no full scan; no cross join; no repeated scan"
    ),
    "SELECT count(*) FROM customers c, legacy l WHERE c.city = 1": "!no cross join",
    "SELECT count(*) FROM customers c JOIN visits v ON v.page > c.city": (
        "join c v: nested_loop; no cross join; !no repeated scan"
    ),
    "SELECT (SELECT count(*) FROM visits v WHERE v.page = c.id) FROM customers c": (
        "!no repeated scan"
    ),
    "SELECT id FROM customers WHERE city > (SELECT avg(page) FROM visits)": (
        "no repeated scan; !no scan visits"
    ),
    "SELECT * FROM totals": "!no full scan; !no scan orders",
    "SELECT 1 FROM customers u WHERE code = '4' UNION ALL SELECT 1 FROM visits u": (
        "scan customers as u: access index_probe code; scan visits as u: access sequential"
    ),
    "SELECT * FROM orders WHERE customer_id IN (SELECT u.id FROM customers u WHERE u.code = '4')"
    " AND total IN (SELECT u.id FROM legacy u WHERE u.exact <> 'x')": (
        "scan customers: access index_probe code; scan legacy: access index_probe id"
    ),
    "SELECT * FROM visits WHERE week = 1": (
        "scan visits: partitions <= 1; scan visits: pruned by week"
    ),
    "SELECT * FROM visits WHERE week + 0 = 1": (
        "!scan visits: partitions <= 3; !scan visits: pruned by week"
    ),
    r"""SELECT * FROM customers WHERE code LIKE '17\_"%' AND email <> 'it\'s; :x' # and :y""": (
        "scan customers: access index_probe code"
    ),
    "DELETE FROM orders": "!no full scan",
    "DELETE FROM customers WHERE code = '4'": "no full scan; !no scan orders",
    "UPDATE customers SET city = 1 WHERE code = '4'": "no full scan; no scan orders",
    "INSERT INTO visits SELECT 1, total FROM orders": "!no full scan; no scan visits",
    "INSERT INTO visits VALUES (1, 1)": "no full scan",
}


@pytest.mark.parametrize("sql", JUDGED)
def test_claims_are_judged(shop, sql):
    for claim in JUDGED[sql].split("; "):
        found = outcome(shop, sql, claim.removeprefix("!"))
        expected = "Refuted" if claim.startswith("!") else "NoneType"
        assert type(found).__name__ == expected, (claim, found and found.found)


def test_only_mysql_hashes_a_join_unasked(shop, name):
    sql = "SELECT count(*) FROM customers c LEFT JOIN visits v ON v.page = c.city"
    assert not outcome(shop, sql, f"join c v: {'hash' if name == 'mysql' else 'nested_loop'}")
    assert bool(outcome(shop, sql, "no repeated scan")) == (name == "mariadb")


@pytest.mark.parametrize(
    ("sql", "probe", "cause"),
    [
        ("SELECT * FROM customers WHERE code = 5", "customers code", "compared with a number"),
        ("SELECT * FROM customers WHERE email IN (5, 6)", "customers email", "with a number"),
        (
            "SELECT * FROM orders o JOIN customers c ON c.code = o.total WHERE o.status = 1",
            "customers code",
            "c.code is text and o.total is a number",
        ),
        (
            "SELECT * FROM customers c LEFT JOIN legacy l ON l.latin = c.email WHERE c.code = '5'",
            "legacy latin",
            "l.latin has the character set latin1 and c.email has utf8mb4",
        ),
        (
            "SELECT * FROM legacy l LEFT JOIN customers c ON c.code = l.exact"
            " COLLATE utf8mb4_unicode_ci WHERE l.id < 3",
            "customers code",
            "and l.exact has utf8mb4_unicode_ci",
        ),
    ],
)
def test_a_silent_conversion_is_named(shop, sql, probe, cause):
    refuted = outcome(shop, sql, "scan {}: access index_probe {}".format(*probe.split()))
    assert cause in "\n".join(refuted.notes)


@pytest.mark.parametrize("where", ["id = 99999", "email = 'nobody'", "id = 5 AND city = 9"])
@pytest.mark.parametrize("claim", ["no full scan", "scan customers: access index_probe id"])
def test_a_lookup_that_finds_no_row_cannot_be_judged(shop, where, claim):
    found = outcome(shop, f"SELECT * FROM customers WHERE {where}", claim)
    assert isinstance(found, CannotJudge)
    assert "give the query a key that a row has" in "\n".join(found.notes)


@pytest.mark.parametrize(
    "sql",
    ["SELECT orders_of(id) FROM legacy WHERE id < 3", "UPDATE legacy SET exact = 1 WHERE id = 3"],
)
def test_what_a_function_or_a_trigger_reads_is_not_taken_for_nothing(shop, sql):
    assert isinstance(outcome(shop, sql, "no full scan"), CannotJudge)


def test_a_snapshot_holds_neither_our_database_nor_a_value_of_a_row(shop):
    sql = "SELECT * FROM customers c JOIN orders o ON o.total = c.city + 7000 WHERE c.email = 'u5'"
    plan = plan_of(shop, sql)
    assert "gqt_" not in (short := str(short_plan(plan, estimates=False)))
    assert "700" not in short
    assert [scan["table"] for scan in scans(plan.physical)] == ["customers", "orders"]


def work_of(session, sql):
    return session.run(Statement(sql, execute=False, count_work=True)).work.count


def test_work_has_the_pairs_that_a_join_compares_and_the_entries_that_an_index_discards(shop):
    assert work_of(shop, "SELECT count(*) FROM visits") >= 600
    assert work_of(shop, "SELECT sum(city + page) FROM customers, visits") >= 600 * 600
    unmatched = "SELECT count(*) FROM customers c LEFT JOIN visits v ON v.page < -c.id"
    assert work_of(shop, unmatched) >= 600 * 600
    discarding = "SELECT total FROM orders WHERE customer_id < 40 AND day % 1000 = 999"
    assert work_of(shop, discarding) >= 39 * 5
