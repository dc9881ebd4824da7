import json

import pytest

from gqt import Statement
from gqt.plan import conjuncts, probe_leaves, scans, walk
from gqt_engines.postgres import PostgresEngine
from support import FULL_SIZE
from support.sql_engines import (
    SHOP,
    access_of,
    filters_of,
    fixture_of,
    opened,
    plan_of,
    scan_of,
    write,
)

EVENTS = """
CREATE TABLE events (id int, day int, kind int) PARTITION BY RANGE (day);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (100);
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (100) TO (200);
INSERT INTO events SELECT i, i % 200, i FROM generate_series(1, 8000) i;
CREATE INDEX events_kind ON events (kind);
"""


def kinds(plan):
    return [node["node"] for node in walk(plan.physical)]


@pytest.mark.parametrize(
    ("sql", "access"),
    [
        ("SELECT * FROM orders WHERE total + 1 = 8", "sequential"),
        ("SELECT * FROM orders WHERE id = 7", "index_probe id"),
        ("SELECT * FROM orders WHERE 7 = customer_id", "index_probe customer_id"),
        ("SELECT * FROM orders WHERE customer_id IN (1, 2)", "index_probe customer_id"),
        ("SELECT * FROM orders WHERE id = 1 OR customer_id = 2", "index_probe id customer_id"),
        ("SELECT * FROM orders WHERE status = 's1' AND day > 300", "index_probe status day"),
        ("SELECT * FROM orders WHERE status > 's8' AND day = 300", "index_probe status"),
        ("SELECT id FROM orders WHERE (status, day) > ('s9', 360)", "index_probe status"),
        ("SELECT * FROM orders WHERE status IS NULL", "index_probe status"),
        ("SELECT * FROM customers WHERE email = 'u1'", "index_probe email"),
        ("SELECT * FROM customers WHERE email LIKE 'u123%'", "sequential"),
        ("SELECT * FROM orders ORDER BY id LIMIT 5", "index_walk"),
        ("SELECT max(id) FROM orders", "index_walk"),
        ("SELECT status FROM orders WHERE day = 5", "index_walk"),
        ("SELECT * FROM orders WHERE ctid = '(0,1)'", "id_lookup"),
        ("DELETE FROM orders WHERE customer_id = 7", "index_probe customer_id"),
    ],
)
def test_access(shop, sql, access):
    assert access_of(scan_of(shop, sql)) == access


def test_a_probe_says_all_that_it_tests(shop):
    scan = scan_of(shop, "SELECT * FROM orders o WHERE customer_id = :c AND total > -1", c=42)
    assert (scan["table"], scan["binding"], scan["index"]) == ("orders", "o", ["orders_customer"])
    assert filters_of(scan) == ["o.customer_id = 42", "o.total > -1"]
    assert conjuncts(scan["filter"])[1]["reads"] == [{"binding": "o", "property": "total"}]
    assert (scan["residual"], scan["covering"]) == ("o.total > -1", False)


def test_only_casts_that_can_matter_are_kept(shop):
    scan = scan_of(shop, "SELECT 1 FROM customers c WHERE lower(email) = 'x' AND id::text = '1'")
    assert sorted(filters_of(scan)) == ["CAST(c.id AS TEXT) = '1'", "lower(c.email) = 'x'"]


def test_fixtures_are_vacuumed_so_an_index_can_cover(shop):
    assert scan_of(shop, "SELECT day FROM orders WHERE status = 's1' AND day > 300")["covering"]


@pytest.mark.parametrize(
    ("index", "where", "access"),
    [
        ("(lower(status), total)", "lower(status) = 'x' AND total = 1", "lower(status) total"),
        ("((total + 1), (total * 2))", "total + 1 = 8", "total + 1"),
        ("USING hash (total)", "total = 8", "total"),
        ("USING gin ((ARRAY[total]))", "ARRAY[total] @> '{8}'", "array[total]"),
        ("(total) INCLUDE (day)", "total = 8 AND day = 1", "total"),
    ],
)
def test_other_kinds_of_index(own_shop, index, where, access):
    write(own_shop, f"CREATE INDEX other ON orders {index}")
    write(own_shop, "ANALYZE")
    scan = scan_of(own_shop, f"SELECT * FROM orders o WHERE {where}")
    assert (access_of(scan), scan["index"]) == (f"index_probe {access}", ["other"])


def test_a_partial_index_read_whole_is_a_walk_that_tests_its_predicate(own_shop):
    write(own_shop, "CREATE INDEX rare ON orders (id) WHERE total = 5")
    scan = scan_of(own_shop, "SELECT id FROM orders WHERE total = 5")
    assert (access_of(scan), filters_of(scan)) == ("index_walk", ["total = 5"])


def test_partitions_resolve_to_their_parent(engine, tmp_path):
    with opened(engine, fixture_of(EVENTS), tmp_path) as session:
        both = scans(plan_of(session, "SELECT * FROM events e WHERE kind = 5").physical)
        pruned = scan_of(session, "SELECT * FROM events WHERE day = 150")
        catalog = session.catalog()
    assert [(s["table"], s["binding"], s["partition"], s["index"]) for s in both] == [
        ("events", "e", "events_1", ["events_kind"]),
        ("events", "e", "events_2", ["events_kind"]),
    ]
    assert [filters_of(scan) for scan in both] == [["e.kind = 5"]] * 2
    assert (pruned["binding"], pruned["partition"]) == ("events", "events_2")
    assert {name: [i.name for i in t.indexes] for name, t in catalog.items()} == {
        "events": ["events_kind"]
    }


def test_only_aliases_that_explain_numbered_lose_their_number(shop):
    sql = "SELECT id FROM orders UNION ALL SELECT id FROM orders UNION ALL SELECT 1 FROM orders o_1"
    found = scans(plan_of(shop, sql).physical)
    assert [scan["binding"] for scan in found] == ["orders", "orders", "o_1"]


def test_quoted_names_and_other_schemas(engine, tmp_path):
    schema = """CREATE SCHEMA s; CREATE TABLE s."My T" ("A b" int, "C" varchar(9));
                INSERT INTO s."My T" SELECT i, i FROM generate_series(1, 3000) i;
                CREATE INDEX "By C" ON s."My T" ("C", "A b")"""
    with opened(engine, fixture_of(schema), tmp_path) as session:
        scan = scan_of(session, """SELECT * FROM s."My T" "X" WHERE "A b" = 1 AND "C" = '1'""")
        assert list(session.catalog()) == ["s.My T"]
    assert (scan["table"], scan["binding"]) == ("s.My T", "X")
    assert [leaf["column"] for leaf in probe_leaves(scan)] == ["C", "A b"]


def test_a_join_lists_its_driving_side_first(shop):
    sql = "SELECT total FROM orders o JOIN customers c ON customer_id = c.id WHERE email = 'u42'"
    join = plan_of(shop, sql).physical
    assert (join["node"], join["join_type"]) == ("NestedLoopJoin", "inner")
    assert [access_of(s) for s in join["inputs"]] == [
        "index_probe email",
        "index_probe customer_id",
    ]
    assert filters_of(join["inputs"][1]) == ["c.id = o.customer_id"]


def test_scans_in_subqueries_are_kept_and_their_numbers_are_not(shop):
    sql = """WITH top AS MATERIALIZED (SELECT max(total) AS t FROM orders a)
             SELECT * FROM orders b WHERE customer_id = (SELECT t FROM top)
             AND status <> '$1 (SubPlan 1)'
             AND day NOT IN (SELECT length(country) FROM customers)"""
    found = scans(plan_of(shop, sql).physical)
    assert [scan["binding"] for scan in found] == ["b", "a", "customers"]
    assert filters_of(found[0])[:2] == [
        "b.customer_id = initplan()",
        "b.status <> '$1 (SubPlan 1)'",
    ]
    assert "reads" not in conjuncts(found[0]["filter"])[2]


@pytest.mark.parametrize(
    ("sql", "sorts"),
    [
        ("SELECT * FROM orders ORDER BY total LIMIT 5", True),
        ("SELECT * FROM orders ORDER BY status, total LIMIT 5", True),
        ("SELECT count(DISTINCT total), count(DISTINCT day) FROM orders", True),
        ("SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY total) FROM orders", True),
        ("SELECT * FROM orders ORDER BY id", False),
        ("SELECT max(status || ' ORDER BY ') FROM orders", False),
    ],
)
def test_whatever_sorts_says_so(shop, sql, sorts):
    nodes = walk(plan_of(shop, sql).physical)
    assert any(node["node"] == "Sort" or node.get("sorts") for node in nodes) == sorts


def test_a_few_updated_rows_are_vacuumed_too(own_shop):
    write(own_shop, "UPDATE orders SET day = 0 WHERE id = 1")
    write(own_shop, "ANALYZE")
    assert scan_of(own_shop, "SELECT day FROM orders WHERE status = 's1'")["covering"]


def test_what_a_function_reads_is_not_known(own_shop):
    body = "$$ BEGIN RETURN QUERY SELECT * FROM orders; END $$"
    write(own_shop, f"CREATE FUNCTION every() RETURNS SETOF orders LANGUAGE plpgsql AS {body}")
    scan = scan_of(own_shop, "SELECT * FROM every(), generate_series(1, 2)")
    assert (scan["table"], "access" in scan) == ("every", False)


def test_grouping_sets_are_kept(shop):
    plan = plan_of(shop, "SELECT count(*) FROM orders o GROUP BY ROLLUP (day)")
    assert sorted(plan.physical["grouping_sets"]) == ["()", "(o.day)"]


def test_having_is_a_filter_above_the_aggregate(shop):
    plan = plan_of(shop, "SELECT day FROM orders GROUP BY day HAVING sum(total) > 5")
    assert kinds(plan) == ["Filter", "Aggregate", "Scan"]
    assert plan.physical["conjuncts"][0]["text"] == "sum(orders.total) > 5"


@pytest.mark.parametrize("literal", ["Hall#7", "9ms", "a\u2028\f\rb", "o_1.x", "100%"])
def test_literals_stay_as_written(shop, literal):
    scan = scan_of(shop, "SELECT * FROM customers c WHERE country = :x", x=literal)
    assert filters_of(scan) == [f"c.country = '{literal}'"]


def test_a_setting_is_honoured(tmp_path):
    sql = "SELECT count(*) FROM orders"
    settings = {
        "max_parallel_workers_per_gather": 2,
        "parallel_setup_cost": 0,
        "min_parallel_table_scan_size": 0,
    }
    engine = PostgresEngine(settings)
    try:
        with opened(engine, fixture_of(SHOP), tmp_path) as session:
            assert "Gather" in kinds(plan_of(session, sql))
    finally:
        engine.stop()


def test_counters_repeat_and_show_a_lost_index(shop):
    statement = Statement("SELECT * FROM orders WHERE customer_id = 42", measure=True)
    probed = shop.run(statement).plan.counters
    whole = shop.run_without_indexes(statement).plan.counters
    assert shop.run(statement).plan.counters == probed
    assert (probed["rows scanned"], whole["rows scanned"]) == (4, 20000)
    assert probed["io requests"] <= 8 < 100 < whole["io requests"]
    assert whole["io bytes"] == whole["io requests"] * 8192


def test_statistics_of_a_large_skewed_table_are_the_same_on_every_build(engine, tmp_path):
    schema = """CREATE TABLE t AS SELECT i AS id, (200000 / i) AS skewed, (i * 7919) % 10007 AS v
                FROM generate_series(1, 200000) i; CREATE INDEX ON t (v); -- build """
    seen = set()
    for build in range(20 if FULL_SIZE else 3):
        with opened(engine, fixture_of(f"{schema}{build}"), tmp_path) as session:
            plan = plan_of(session, "SELECT * FROM t WHERE v < 3800 AND skewed < 90")
        seen.add(json.dumps(plan.document))
    assert len(seen) == 1
