import json

import pytest

from gqt import Statement
from gqt.plan import scans, walk
from gqt_engines.duckdb import DuckDBEngine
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

OF_CUSTOMER = "SELECT total FROM orders o WHERE customer_id = 42"


def kinds(plan):
    return [node["node"] for node in walk(plan.physical)]


@pytest.mark.parametrize(
    ("where", "access"),
    [
        ("total + 1 = 8", "sequential"),
        ("id = 7", "index_probe id"),
        ("customer_id = 7", "index_probe customer_id"),
        ("customer_id IN (1, 9, 77)", "index_probe customer_id"),
        ("customer_id = 7 AND total > 10", "sequential"),
        ("status = 's1' AND day = 1", "sequential"),
        ("total = -5", "sequential"),
    ],
)
def test_access(shop, where, access):
    assert access_of(scan_of(shop, f"SELECT * FROM orders WHERE {where}")) == access


def test_a_probe_names_its_index_and_the_columns_read(shop):
    scan = scan_of(shop, OF_CUSTOMER)
    assert (scan["table"], scan["binding"], scan["index"]) == ("orders", "o", ["orders_customer"])
    assert (filters_of(scan), scan["projection"]) == (
        ["customer_id = 42"],
        ["customer_id", "total"],
    )
    assert scan["filter"]["reads"] == [{"binding": "o", "property": "customer_id"}]


def test_a_dropped_index_shows(own_shop):
    assert access_of(scan_of(own_shop, OF_CUSTOMER)) == "index_probe customer_id"
    write(own_shop, "DROP INDEX orders_customer")
    assert access_of(scan_of(own_shop, OF_CUSTOMER)) == "sequential"
    assert "orders_customer" not in [index.name for index in own_shop.catalog()["orders"].indexes]


def test_of_two_indexes_on_one_column_neither_is_named(own_shop):
    write(own_shop, "CREATE INDEX twin ON orders (CUSTOMER_ID)")
    scan = scan_of(own_shop, OF_CUSTOMER)
    assert access_of(scan) == "index_probe customer_id"
    assert "index" not in scan


def test_a_join_probes_by_its_key_and_keeps_no_data(shop):
    sql = "SELECT total FROM orders o JOIN customers c ON customer_id = c.id WHERE email = 'u4242'"
    [join] = [node for node in walk(plan_of(shop, sql).physical) if node["node"] == "HashJoin"]
    probing, built = join["inputs"]
    assert (join["condition"], built["binding"]) == ("customer_id = id", "c")
    assert access_of(probing) == "index_probe customer_id"
    assert "4242" not in json.dumps(probing)


def test_a_write_that_is_only_planned_does_not_say_how_it_reads(own_shop):
    delete = "DELETE FROM orders WHERE id = 1"
    planned = own_shop.run(Statement(delete, writes=True, execute=False))
    assert "access" not in scans(planned.plan.physical)[0]
    ran = write(own_shop, delete)
    assert (access_of(scans(ran.plan.physical)[0]), ran.affected) == ("index_probe id", {"rows": 1})


def test_an_alias_is_given_only_where_it_is_certain(own_shop):
    write(own_shop, "CREATE VIEW hidden AS SELECT * FROM orders")

    def bindings(tables):
        plan = plan_of(own_shop, f"SELECT count(*) FROM {tables} ON a.id = b.id + 1")
        return sorted(str(scan.get("binding")) for scan in scans(plan.physical))

    assert bindings("orders a JOIN customers b") == ["a", "b"]
    assert bindings("orders a JOIN orders b") == ["None", "None"]
    assert bindings("orders a JOIN hidden b") == ["None", "None"]


def test_a_filter_that_only_skips_blocks_is_not_the_scans_own(shop):
    plan = plan_of(shop, "SELECT id FROM orders o WHERE total IN (1, 9, 77)")
    [above] = [node for node in walk(plan.physical) if node["node"] == "Filter"]
    [scan] = scans(plan.physical)
    assert (scan["filter"], scan["skips_by"]) == (None, ["total IN (1, 9, 77)"])
    assert above["conjuncts"][0]["reads"] == [{"binding": "o", "property": "total"}]


def test_an_empty_table_is_still_scanned(engine, tmp_path):
    schema = 'CREATE SCHEMA s; CREATE TABLE s."My T" ("A b" INT)'
    with opened(engine, fixture_of(schema), tmp_path) as session:
        scan = scan_of(session, 'SELECT * FROM s."My T" WHERE "A b" = 42')
        assert list(session.catalog()) == [scan["table"]] == ["s.My T"]
    assert scan["access"] == "sequential"


def test_top_k_reads_its_table_once_unless_a_setting_says_otherwise(shop, tmp_path):
    sql = "SELECT * FROM orders ORDER BY total DESC LIMIT 5"
    plan = plan_of(shop, sql)
    assert kinds(plan) == ["Sort", "Scan"]
    assert (plan.physical["keys"][0].split(".")[-1], plan.physical["fetch"]) == ("total desc", 5)
    with opened(DuckDBEngine({"disabled_optimizers": ""}), fixture_of(SHOP), tmp_path) as session:
        assert len(scans(plan_of(session, sql).physical)) == 2


@pytest.mark.parametrize(
    ("select", "sorts"),
    [
        ("rank() OVER (ORDER BY total)", True),
        ("string_agg(status ORDER BY total)", True),
        ("string_agg(status), max(total)", False),
    ],
)
def test_whatever_sorts_says_so(shop, select, sorts):
    nodes = walk(plan_of(shop, f"SELECT {select} FROM orders").physical)
    assert any(node.get("sorts") for node in nodes) == sorts


def test_aggregates_name_their_columns(shop):
    plan = plan_of(shop, "SELECT status, max(total * 2) FROM orders GROUP BY status")
    assert (plan.physical["keys"], plan.physical["exprs"]) == (["status"], ["max(total * 2)"])


@pytest.mark.parametrize("literal", ["Hall#0", "9ms", "a\u2028\f\rb", "optional: x", "a\nb"])
def test_literals_stay_as_written(shop, literal):
    scan = scan_of(shop, "SELECT * FROM customers WHERE country = :x", x=literal)
    assert filters_of(scan) == [f"country = '{literal}'"]


def test_the_clock_stays_out_of_a_plan(engine, tmp_path):
    with opened(engine, fixture_of("CREATE TABLE t (made TIMESTAMPTZ)"), tmp_path) as session:
        sql = "SELECT 1 FROM t WHERE made > now() - INTERVAL 1 DAY"
        assert plan_of(session, sql).document == plan_of(session, sql).document


def test_a_file_is_a_whole_read_with_no_path(shop, tmp_path):
    (tmp_path / "secret.csv").write_text("a\n1\n")
    plan = plan_of(shop, "SELECT * FROM read_csv(:path)", path=str(tmp_path / "secret.csv"))
    assert [(s["table"], s["access"]) for s in scans(plan.physical)] == [("read_csv", "sequential")]
    assert "secret" not in json.dumps(plan.document)


def test_indexes_switch_off_for_one_run(shop):
    statement = Statement(OF_CUSTOMER, measure=True)
    whole, probed = shop.run_without_indexes(statement), shop.run(statement)
    assert sorted(whole.rows) == sorted(probed.rows)
    assert access_of(scans(whole.plan.physical)[0]) == "sequential"
    assert probed.plan.counters["rows scanned"] == 4 < whole.plan.counters["rows scanned"]
