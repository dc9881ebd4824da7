"""Claims on a capture are never green without checking."""

import inspect

import pytest

PROBE = "scan orders: access index_probe customer_id"
OF_CUSTOMER = "SELECT * FROM orders WHERE customer_id = ? ORDER BY id"
BY_STATUS = "SELECT * FROM orders WHERE status = ?"


@pytest.fixture
def captured(plans, send):
    def capture(*queries, prefer_indexes=True):
        with plans.capture(send.connection, prefer_indexes=prefer_indexes) as seen:
            for query in queries:
                send(query, *["1"] * query.count("?"))
        return seen

    return capture


def test_a_claim_passes_over_the_statements_that_do_not_read_its_table(captured):
    seen = captured(OF_CUSTOMER, "SELECT * FROM customers")
    seen.check(PROBE, "# countries are few\nno full scan except customers\n")


def test_a_claim_must_hold_for_each_statement_and_the_sender_is_named(plans, send, failure):
    with plans.capture(send.connection, prefer_indexes=True) as seen:
        send(OF_CUSTOMER, 1)
        for _ in range(2):
            send.connection.execute(send.sql(BY_STATUS), ["open"])
            line = inspect.currentframe().f_lineno - 1
    message = failure(seen.check, PROBE)
    assert f"test_claims.py:{line}, 2 times" in message
    assert "WHERE status = ?" in message
    assert "customer_id = ?" not in message


@pytest.mark.parametrize(
    ("queries", "claims", "said"),
    [
        ([], ["no full scan"], "nothing to check"),
        (["SELECT 1", "INSERT INTO orders (id) VALUES (9)"], ["no sort"], "nothing to check"),
        (["SELECT * FROM customers"], [PROBE], "no statement that reads orders"),
        ([OF_CUSTOMER], ["scan ordrs: covering"], "did you mean `orders`?"),
        ([OF_CUSTOMER], ["scan orders as o: not access sequential"], "reads orders as o"),
        ([OF_CUSTOMER], ["join orders customers: hash"], "reads orders and customers"),
        ([OF_CUSTOMER], ["no scan custmers"], "has no table `custmers`"),
        ([OF_CUSTOMER, "SELECT * FROM customers"], ["no scan customers"], "found   scan customers"),
        ([OF_CUSTOMER], ["no full scan except ordrs"], "did you mean `orders`?"),
        ([OF_CUSTOMER], ["rows scanned <= 5"], "cannot judge claim"),
        ([OF_CUSTOMER], ["no ful scan"], "did you mean `no full scan`?"),
        ([OF_CUSTOMER], [], "no claim to check"),
        ([OF_CUSTOMER], [[PROBE]], "check(*claims)"),
    ],
)
def test_what_is_not_checked_fails(captured, failure, queries, claims, said):
    assert said in failure(captured(*queries).check, *claims)


def test_a_join_claim_is_about_the_statements_that_read_both_tables(captured, failure):
    join = "SELECT * FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.email = ?"
    seen = captured(OF_CUSTOMER, join)
    seen.check("join c o: nested_loop", "scan orders as o: access index_probe customer_id")
    assert "found   join c o: nested_loop" in failure(seen.check, "join c o: merge")


def test_a_capture_cannot_be_checked_before_it_ends(plans, send, failure):
    with plans.capture(send.connection) as seen:
        send(OF_CUSTOMER, 1)
        assert "has not ended" in failure(seen.check, "no scan customers")


def test_a_statement_is_planned_again_after_the_schema_changes(captured, failure):
    seen = captured(OF_CUSTOMER, "DROP INDEX by_customer", OF_CUSTOMER)
    assert "orders has no index on customer_id" in failure(seen.check, PROBE)


def test_an_index_that_is_made_within_the_capture_is_known(captured):
    seen = captured(
        "SELECT * FROM customers", "CREATE INDEX by_status ON orders (status)", BY_STATUS
    )
    seen.check("scan orders: access index_probe status using by_status")


def test_a_statement_that_cannot_be_planned_fails_every_claim_but_not_the_application(
    plans, pg, failure
):
    with plans.capture(pg) as seen:
        pg.execute("SET LOCAL work_mem = '8MB'; DELETE FROM orders WHERE id = 1")
        assert pg.execute("SELECT count(*) FROM orders").fetchone() == (1,)
    assert "cannot plan a statement on postgres" in failure(seen.check, "no scan customers")


def test_a_tiny_table_points_to_prefer_indexes(plans, pg, failure):
    query = OF_CUSTOMER.replace("?", "%s")
    assert "`prefer_indexes=True`" in failure(plans.explain(pg, query, [1]).check, PROBE)
    plans.explain(pg, query, [1], prefer_indexes=True).check(PROBE)
    pg.execute("DROP INDEX by_customer")
    walked = failure(plans.explain(pg, query, [1], prefer_indexes=True).check, "no full scan")
    assert "index_walk using orders_pkey" in walked
    assert "prefer_indexes" not in walked


def test_a_table_that_was_never_analysed_points_to_it_too(plans, pg, failure):
    pg.execute("CREATE TEMP TABLE fresh (id int PRIMARY KEY)")
    plan = plans.explain(pg, "SELECT * FROM fresh WHERE id <> 1")
    assert "`prefer_indexes=True`" in failure(plan.check, "no full scan")


def test_duckdb_explains_and_says_that_it_cannot_capture(plans, failure):
    duckdb = pytest.importorskip("duckdb")
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE orders AS SELECT range AS customer_id FROM range(50)")
        plan = plans.explain(connection, "SELECT * FROM orders WHERE customer_id = $c", {"c": 1})
        assert "has no index on customer_id" in failure(plan.check, PROBE)
        connection.execute("CREATE INDEX by_customer ON orders (customer_id)")
        plans.explain(connection, "SELECT * FROM orders WHERE customer_id = ?", [1]).check(PROBE)
        assert "`plans.explain`" in failure(plans.capture(connection).__enter__)


def test_mistaken_arguments_are_named(plans, send, failure):
    assert "expected a connection, found str" in failure(plans.explain, OF_CUSTOMER)
    assert "expected a query, found NoneType" in failure(plans.explain, send.connection)
    assert "cannot plan" in failure(plans.explain, send.connection, "SELECT nothing FROM orders")
    assert "reads no table" in failure(plans.explain, send.connection, "DROP TABLE orders")
    query = send.sql(BY_STATUS)
    assert "cannot plan" in failure(plans.explain, send.connection, query, 1)
    assert "step" not in failure(plans.explain, send.connection, f"{query}; {query}", ["a", "b"])


def test_a_value_that_empties_the_plan_does_not_stand_for_later_ones(plans, pg, failure):
    with plans.capture(pg) as seen:
        for status in (None, "open"):
            pg.execute("SELECT * FROM orders WHERE status = %s", [status])
    assert "scan orders: access sequential" in failure(seen.check, "no full scan")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("DECLARE walk CURSOR FOR SELECT * FROM orders", "scan orders: access sequential"),
        ("INSERT INTO copied TABLE orders", "scan orders: access sequential"),
        ("EXECUTE every_order", "cannot plan a statement"),
    ],
)
def test_other_ways_to_read_a_table_do_not_pass_unseen(plans, pg, failure, text, said):
    pg.execute("CREATE TEMP TABLE copied (LIKE orders); PREPARE every_order AS TABLE orders")
    with plans.capture(pg, prefer_indexes=True) as seen:
        pg.execute("SELECT * FROM customers WHERE id = 1")
        pg.execute(text)
    assert said in failure(seen.check, "no full scan")
