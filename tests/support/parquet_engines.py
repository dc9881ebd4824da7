"""What DataFusion and Spark must both do. Each engine's tests inherit these."""

import os
import re
import threading
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from gqt import GqtError, Location, Source, Statement, StatementError
from gqt.plan import conjuncts, scans, short_plan, walk
from support.sql_engines import (
    filters_of,
    fixture_of,
    judged,
    opened,
    plan_of,
    records,
    rows_of,
    scan_of,
    write,
)

SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, email VARCHAR(50) UNIQUE, room TEXT DEFAULT 'A');
CREATE TABLE orders (id BIGINT, customer_id INTEGER NOT NULL, total INTEGER, day DATE);
CREATE TABLE events (id INT, region STRING) USING parquet PARTITIONED BY (region);
CREATE TABLE nothing (id INT);
CREATE INDEX orders_customer ON orders (customer_id);
CREATE VIEW large AS SELECT id, total FROM orders big WHERE total > 900;
INSERT INTO customers VALUES (100, 'late', 'Hall#7');
ALTER TABLE orders ADD CONSTRAINT buyer FOREIGN KEY (customer_id) REFERENCES customers (id);
ANALYZE;
"""
ROWS = (
    *(("customers", {"id": n, "email": f"u{n}"}) for n in range(100)),
    *(("orders", {"id": n, "customer_id": n % 100, "total": n % 997}) for n in range(20_000)),
    *(("events", {"id": n, "region": ("eu", "São / Paulo")[n % 2]}) for n in range(6)),
)
SHOP = fixture_of(SCHEMA, ROWS)
LAKE = fixture_of(
    """CREATE TABLE sales (id INT, buyer INT, day INT, land STRING) PARTITIONED BY (day, land);
    CREATE TABLE days (day INT, holiday INT)""",
    (
        *(
            ("sales", {"id": n, "buyer": n % 5, "day": n % 7, "land": ("a=b", "é /")[n % 2]})
            for n in range(1400)
        ),
        *(("days", {"day": n, "holiday": int(n == 3)}) for n in range(7)),
    ),
)
ON_HOLIDAYS = "SELECT s.id FROM sales s JOIN days d ON d.day = {} WHERE d.holiday = 1"
JOIN = (
    "SELECT c.room, count(*) AS n FROM customers c JOIN orders o ON o.customer_id = c.id"
    " GROUP BY c.room"
)


def short(session, sql, **params):
    return short_plan(plan_of(session, sql, **params), estimates=False)


def nodes(session, sql, name):
    return [node for node in walk(plan_of(session, sql).physical) if node["node"] == name]


def processes_of(engine, parent=None):
    """The live processes below `parent`, or this one, that work in that engine's folder."""
    parents = {int(path.name): int(_stat(path.name)[1]) for path in Path("/proc").glob("[0-9]*")}
    found = {parent or os.getpid()}
    while more := {pid for pid, above in parents.items() if above in found} - found:
        found |= more
    return {pid for pid in found if f"/gqt-{engine}-" in folder_of(pid)}


def folder_of(pid):
    """A process's working directory, or nothing if it has ended or is someone else's."""
    try:
        return os.readlink(f"/proc/{pid}/cwd")
    except OSError:
        return ""


def running(pid):
    return _stat(pid)[0] != "Z"


def _stat(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    except OSError:
        return ["Z", "0"]


def assert_end(pids):
    assert pids
    deadline = time.monotonic() + 30
    while any(map(running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not list(filter(running, pids))


class ParquetEngineTests:
    engine_class = None
    hung = None
    """A query that never ends."""
    other_join = None
    """Settings under which JOIN is joined by another method."""

    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, tmp_path_factory):
        # Each of these characters means something in a URL, a glob or SQL.
        folder = tmp_path_factory.mktemp("engine") / "it's a [b] %20"
        folder.mkdir()
        yield folder
        cls.engine_class({}).stop()

    @pytest.fixture
    def shop(self, folder):
        with opened(self.engine_class({}), SHOP, folder) as session:
            yield session

    @pytest.fixture
    def lake(self, folder):
        with opened(self.engine_class({}), LAKE, folder) as session:
            yield session

    @pytest.fixture
    def own_shop(self, folder):
        with opened(self.engine_class({}), SHOP, folder, writes=True) as session:
            yield session

    def test_a_scan_has_its_table_alias_columns_and_filter(self, shop):
        scan = scan_of(shop, "SELECT id FROM orders o WHERE total > :least", least=10)
        assert (scan["table"], scan["binding"], scan["access"]) == ("orders", "o", "sequential")
        assert scan["projection"] == ["id", "total"]
        assert "o.total > 10" in filters_of(scan)
        reads = [read for part in conjuncts(scan["filter"]) for read in part["reads"]]
        assert {(read["binding"], read["property"]) for read in reads} == {("o", "total")}

    @pytest.mark.parametrize(
        ("sql", "binding"),
        [
            ("SELECT id FROM orders", "orders"),
            ("SELECT id FROM (SELECT id FROM orders) t", "orders"),
            ("SELECT id FROM large l", "big"),
            ("WITH w AS (SELECT id FROM orders o) SELECT id FROM w", "o"),
            ("SELECT id FROM nothing n", "n"),
        ],
    )
    def test_a_binding_is_the_tables_own_alias(self, shop, sql, binding):
        assert scan_of(shop, sql)["binding"] == binding

    @pytest.mark.parametrize(("low", "high"), [(5, 990), (990, 5)])
    def test_a_self_join_keeps_its_aliases_on_whichever_side(self, shop, low, high):
        sql = (
            "SELECT a.id, b.id FROM orders a JOIN orders b ON a.id = b.id AND a.total <= b.total"
            f" WHERE a.customer_id + a.total > 0 AND a.total > {low} AND b.total > {high}"
        )
        found = {scan["binding"]: scan for scan in scans(plan_of(shop, sql).physical)}
        assert f"a.total > {low}" in filters_of(found["a"])
        assert f"b.total > {high}" in filters_of(found["b"])
        [join] = nodes(shop, sql, "HashJoin")
        assert "a.total <= b.total" in join["condition"]

    def test_identical_scans_keep_their_aliases(self, shop):
        sql = (
            "SELECT o.id FROM orders o JOIN customers a ON a.id = o.customer_id"
            " JOIN customers b ON b.id = o.total WHERE a.room <> b.room"
        )
        outer, inner = nodes(shop, sql, "HashJoin")
        assert [scan["binding"] for scan in scans(outer)] == ["o", "a", "b"]
        assert "a.id" in inner["condition"]
        assert "b.id" in outer["condition"]

    def test_a_subquery_keeps_its_alias(self, shop):
        sql = "SELECT id FROM orders o WHERE total > (SELECT avg(total) FROM orders i WHERE id > 4)"
        found = {scan["binding"]: scan for scan in scans(plan_of(shop, sql).physical)}
        assert set(found) == {"o", "i"}
        assert "i.id > 4" in filters_of(found["i"])

    def test_the_probing_side_of_a_join_comes_first(self, shop):
        for tables in ("customers c RIGHT JOIN orders o", "orders o LEFT JOIN customers c"):
            sql = f"SELECT o.id, c.email FROM {tables} ON o.customer_id = c.id"
            [join] = nodes(shop, sql, "HashJoin")
            assert [scan["binding"] for scan in scans(join)] == ["o", "c"]
            assert join["join_type"] == "left"

    @pytest.mark.parametrize(
        "sql",
        [
            "SELECT id FROM orders INTERSECT SELECT id FROM customers",
            "SELECT id FROM orders EXCEPT SELECT id FROM customers",
            "SELECT total FROM orders WHERE total NOT IN (SELECT id FROM customers)",
            "SELECT o.id FROM orders o FULL JOIN customers c ON o.total + 1 = c.id",
            "SELECT id FROM orders WHERE total = 1 OR total IN (SELECT id FROM customers)",
            "SELECT room, count(DISTINCT o.id) FROM orders o, customers GROUP BY ROLLUP (room)",
            "SELECT rank() OVER (PARTITION BY grouping(room) + grouping(total) ORDER BY sum(o.id))"
            " FROM orders o, customers GROUP BY ROLLUP (room, total)",
            "SELECT rank() OVER (PARTITION BY room ORDER BY total, o.id) FROM orders o, customers",
            "SELECT id, (SELECT max(room) FROM customers c WHERE c.id = total) FROM orders",
            "SELECT id FROM orders UNION SELECT id FROM customers ORDER BY 1 LIMIT 2 OFFSET 1",
        ],
    )
    def test_other_operators_keep_their_scans_and_show_no_ids(self, shop, sql):
        tree = short(shop, sql)["physical_plan"]
        assert {scan["table"] for scan in scans(tree)} == {"orders", "customers"}
        assert all("binding" in scan for scan in scans(tree))
        assert not re.search(r"[#@]\d", str(tree))

    def test_a_top_k_is_a_sort_that_fetches(self, shop):
        [sort] = nodes(shop, "SELECT id FROM orders o ORDER BY total DESC, id LIMIT 5", "Sort")
        assert (sort["keys"], sort["fetch"]) == (["o.total desc", "o.id"], 5)

    def test_a_partition_filter_prunes_folders(self, shop):
        sql = "SELECT id FROM events e WHERE region = 'São / Paulo' ORDER BY id"
        result = shop.run(Statement(sql, measure=True))
        [scan] = scans(result.plan.physical)
        assert "e.region = 'São / Paulo'" in scan["partition_filter"]
        assert result.rows == [(1,), (3,), (5,)]
        whole = shop.run(Statement("SELECT id FROM events", measure=True))
        assert (result.plan.counters["rows scanned"], whole.plan.counters["rows scanned"]) == (3, 6)

    @pytest.mark.parametrize(
        ("condition", "read", "by"),
        [
            ("day = 2", 2, ["day"]),
            ("day < 6 AND id > 0", 12, ["day"]),
            ("day IN (1, 2) AND land > 'b'", 2, ["day", "land"]),
            ("day = 2 OR id > 0", 14, []),
            ("day + id > 0", 14, []),
        ],
    )
    def test_a_scan_says_which_partitions_it_reads(self, lake, condition, read, by):
        sql = f"SELECT id FROM sales WHERE {condition}"
        result = lake.run(Statement(sql, measure=True))
        assert scans(result.plan.physical)[0]["pruning"] == {"read": read, "by": by, "of": 14}
        assert result.plan.counters["rows scanned"] == read * 100

    def test_a_join_prunes_while_it_runs(self, lake):
        claims = ("scan sales: pruned by day", "scan sales: partitions <= 2")
        pruned, lost = (
            lake.run(Statement(ON_HOLIDAYS.format(key), measure=True)).plan
            for key in ("s.day", "abs(s.day + s.id * 0)")
        )
        assert (pruned.counters["rows scanned"], lost.counters["rows scanned"]) == (207, 1407)
        assert judged(pruned, *claims, "scan days: partitions <= 1") == [
            "holds",
            "CannotJudge: the plan does not say how many partitions of sales as s are read",
            "Refuted: scan days as d: not partitioned",
        ]
        assert set(judged(lost, *claims)) == {
            "Refuted: scan sales as s: partitions 14 of 14, not pruned"
        }

    def test_the_count_of_partitions_does_not_follow_the_clock(self, folder):
        schema = "CREATE TABLE logs (id INT, day DATE) PARTITIONED BY (day)"
        fixture = fixture_of(schema, [("logs", {"id": 1, "day": "2001-02-03"})])
        with opened(self.engine_class({}), fixture, folder) as session:
            scan = scan_of(session, "SELECT id FROM logs WHERE day < current_date")
        assert scan["pruning"] == {"by": ["day"], "of": 1}

    def test_broadcasts_shuffles_and_windows_on_one_task(self, folder):
        claims = ("join c o: broadcast", "shuffles <= 1")
        window = "SELECT sum(total) OVER ({} BY customer_id) FROM orders"
        with opened(self.engine_class({"partitions": 2}), SHOP, folder) as session:
            assert judged(plan_of(session, JOIN), *claims) == ["holds", "holds"]
            [spread], [gathered] = (
                judged(plan_of(session, window.format(word)), "no unpartitioned window")
                for word in ("PARTITION", "ORDER")
            )
        assert (spread, gathered[:15]) == ("holds", "Refuted: Window")
        with opened(self.engine_class(self.other_join), SHOP, folder) as other:
            assert judged(plan_of(other, JOIN), *claims) == [
                "Refuted: join c o: no side is broadcast",
                "Refuted: shuffles = 3",
            ]

    def test_a_recursive_query_shows_the_scans_of_its_loop(self, shop):
        sql = (
            "WITH RECURSIVE r (n) AS (SELECT id AS n FROM customers c WHERE id = 1 UNION ALL"
            " SELECT o.customer_id + 1 FROM orders o JOIN r ON o.id = r.n WHERE o.id < 3)"
            " SELECT n FROM r"
        )
        plan = plan_of(shop, sql)
        found = {scan["binding"]: filters_of(scan) for scan in scans(plan.physical)}
        assert found == {"c": ["c.id = 1"], "o": ["o.id < 3"]}
        assert judged(plan, "no scan orders", "no scan events", catalog=shop.catalog) == [
            "Refuted: scan orders as o",
            "holds",
        ]

    @pytest.mark.parametrize(
        ("one", "other"),
        [
            ("Hall#7", "Hall#8"),
            ("9ms", "10ms"),
            ("a AND id@0 = 1", "a AND id@1 = 1"),
            ('x"), y=[', 'x"), z=['),
            ("", " "),
            ("id", "room"),
            ("one\u2028two", "one\u2029two"),
        ],
    )
    def test_a_literal_stays_as_written(self, shop, one, other):
        sql = "SELECT id FROM customers c WHERE room = :room AND id > (SELECT avg(id) FROM orders)"
        plans = [plan_of(shop, sql, room=room) for room in (one, other)]
        for room, plan in zip((one, other), plans, strict=True):
            [scan] = [scan for scan in scans(plan.physical) if scan["binding"] == "c"]
            assert f"c.room = '{room}'" in filters_of(scan)
            assert scan["projection"] == ["id", "room"]

    def test_a_plan_is_the_same_after_50_others(self, shop):
        sql = (
            "SELECT max(CASE WHEN room = 'Hall#7' THEN id END) + 1 FROM customers"
            " WHERE room = 'Hall#7' AND id IN (SELECT customer_id FROM orders WHERE total > 3)"
        )
        before = short(shop, sql)
        for number in range(50):
            shop.run(Statement(f"SELECT {number} AS n FROM large", execute=False, explain=False))
        assert short(shop, sql) == before
        assert "Hall#7" in str(before)
        assert "#" not in str(before).replace("Hall#7", "")

    def test_a_lost_pushdown_changes_the_scan(self, shop):
        sql = "SELECT id FROM (SELECT id, total FROM orders o {}) t WHERE total > 10"
        assert "o.total > 10" in filters_of(scan_of(shop, sql.format("")))
        assert scan_of(shop, sql.format("LIMIT 100000"))["filter"] is None

    def test_a_changed_join_changes_the_plan(self, shop, folder):
        assert nodes(shop, JOIN, "HashJoin")
        assert short(shop, JOIN) != short(shop, JOIN.replace("JOIN", "LEFT JOIN"))
        with opened(self.engine_class(self.other_join), SHOP, folder) as other:
            assert nodes(other, JOIN, "MergeJoin")

    def test_the_number_of_partitions_is_pinned_and_can_be_set(self, shop, folder):
        with opened(self.engine_class({"partitions": 1}), SHOP, folder) as one:
            assert short(one, JOIN) == short(shop, JOIN)
        with opened(self.engine_class({"partitions": 7}), SHOP, folder) as seven:
            assert "7" in str(short(seven, JOIN))
        assert "7" not in str(short(shop, JOIN))

    def test_the_clock_is_not_in_a_plan(self, shop):
        sql = "SELECT id FROM orders WHERE day < current_date AND day > DATE '2001-02-03'"
        text = str(short(shop, sql))
        assert "<clock>" in text
        assert "2001-02-03" in text
        assert str(datetime.now(UTC).year) not in text

    def test_values_and_their_shapes(self, folder):
        columns = (
            "a INT, b BIGINT, c DOUBLE PRECISION, d TEXT, e BOOLEAN, f DATE, g TIMESTAMP,"
            " h TIMESTAMPTZ, i DECIMAL(5, 2), j INT[]"
        )
        given = [1, 2, 0.5, "x", True, "2020-01-02", "2020-01-02T03:04:05"]
        given += ["2020-01-02T04:04:05+01:00", 1.25, [1]]
        fixture = fixture_of(
            f"CREATE TABLE t ({columns})", [("t", dict(zip("abcdefghij", given, strict=True)))]
        )
        with opened(self.engine_class({}), fixture, folder) as session:
            result = session.run(Statement("SELECT * FROM t"))
        shapes = ["I32", "I64", "F64", "String", "Bool", "Date", "DateTime", "DateTime"]
        assert [column.type for column in result.columns] == [*shapes, None, "[I32]"]
        moment = datetime(2020, 1, 2, 3, 4, 5)
        times = (date(2020, 1, 2), moment, moment.replace(tzinfo=UTC))
        assert result.rows == [(1, 2, 0.5, "x", True, *times, Decimal("1.25"), [1])]

    def test_a_fixtures_defaults_views_and_inserts_apply(self, shop):
        sql = "SELECT id, room FROM customers WHERE id >= 99 ORDER BY id"
        assert rows_of(shop, sql) == [[99, "A"], [100, "Hall#7"]]
        assert rows_of(shop, "SELECT min(total) FROM large") == [[901]]
        assert list(shop.catalog()) == ["customers", "orders", "events", "nothing"]

    def test_writes_go_to_the_private_copy_and_survive_a_restart(self, own_shop, shop):
        done = write(own_shop, "INSERT INTO events SELECT id, 'us' FROM customers c WHERE id < 2")
        assert done.affected == {"rows": 2}
        assert [scan["binding"] for scan in scans(done.plan.physical)] == ["c"]
        write(own_shop, "CREATE VIEW us AS SELECT id FROM events WHERE region = 'us'")
        own_shop.restart()
        assert rows_of(own_shop, "SELECT id FROM us ORDER BY id") == [[0], [1]]
        assert rows_of(shop, "SELECT count(*) FROM events") == [[6]]

    def test_a_write_of_several_statements_takes_effect_whole_or_not_at_all(self, own_shop):
        def several(second):
            text = f"INSERT INTO nothing VALUES (1);\nINSERT INTO {second} VALUES (2), (3)"
            return own_shop.run(Statement(text, writes=True, explain=False))

        with pytest.raises(StatementError) as raised:
            several("nope")
        assert raised.value.line == 2
        assert rows_of(own_shop, "SELECT id FROM nothing") == []
        assert several("nothing").affected == {"rows": 3}

    def test_tables_can_be_made_and_dropped(self, own_shop):
        write(own_shop, "DROP TABLE nothing")
        assert "nothing" not in own_shop.catalog()
        write(own_shop, "CREATE TABLE nothing (word TEXT)")
        write(own_shop, "INSERT INTO nothing VALUES (:word)", word="it's")
        assert rows_of(own_shop, "SELECT * FROM nothing") == [["it's"]]

    def test_parameters_take_the_types_of_their_columns(self, own_shop):
        values = {"id": -1, "customer": 2, "total": None, "day": "2020-01-02"}
        insert = "INSERT INTO orders VALUES (:id, :customer, :total, CAST(:day AS DATE))"
        write(own_shop, insert, **values)
        found = rows_of(own_shop, "SELECT * FROM orders WHERE day = :day", day="2020-01-02")
        assert found == [[-1, 2, None, date(2020, 1, 2)]]

    def test_loading_inserts_upserts_and_replaces(self, own_shop):
        def load(mode, *batches):
            rows = [[("customers", {"id": n, "email": e}) for n, e in batch] for batch in batches]
            own_shop.load([records(batch) for batch in rows], mode)
            return rows_of(own_shop, "SELECT id, email FROM customers ORDER BY id")

        assert load("replace", [(1, "a")], [(2, "b")]) == [[1, "a"], [2, "b"]]
        assert load("upsert", [(2, "c"), (3, "d")]) == [[1, "a"], [2, "c"], [3, "d"]]
        assert load("insert", [(4, "e")])[3:] == [[4, "e"]]

    @pytest.mark.parametrize(
        ("sql", "name"),
        [
            ("UPDATE orders SET total = 0", "UPDATE"),
            ("DELETE FROM orders", "DELETE"),
            ("create unique index i on orders (id)", "CREATE INDEX"),
        ],
    )
    def test_other_writes_are_refused_by_name(self, own_shop, sql, name):
        with pytest.raises(StatementError, match=f"does not run {name}:"):
            write(own_shop, sql)

    @pytest.mark.parametrize(
        "sql",
        [
            "INSERT INTO nothing VALUES (1)",
            "WITH w AS (SELECT 1) INSERT INTO nothing SELECT * FROM w",
            "EXPLAIN ANALYZE INSERT INTO nothing VALUES (1)",
            "DROP VIEW large",
            "SET a.b = 1",
        ],
    )
    def test_a_query_cannot_write(self, shop, sql):
        with pytest.raises(StatementError):
            shop.run(Statement(sql))
        shop.restart()
        assert rows_of(shop, "SELECT id FROM nothing") == []

    @pytest.mark.parametrize("sql", ["SELECT nope FROM orders", "SELECT id FROM nope"])
    def test_a_planning_error_is_an_error_and_the_same_each_time(self, shop, sql):
        messages = set()
        for _ in range(2):
            shop.restart()
            with pytest.raises(StatementError, match="nope") as raised:
                plan_of(shop, sql)
            messages.add(str(raised.value))
        assert len(messages) == 1

    def test_a_syntax_error_has_its_line(self, shop):
        with pytest.raises(StatementError) as raised:
            plan_of(shop, "SELECT id\nFROM orders\nWHERE id = )")
        assert raised.value.line == 3

    def test_a_mistake_in_a_fixture_has_its_place(self, folder):
        setup = [Source("\nCREATE VIEW v AS SELECT nope FROM t", Location(Path("setup.sql"), 1))]
        fixture = fixture_of("CREATE TABLE t (a INT)", setup=setup)
        with (
            pytest.raises(GqtError, match=r"setup\.sql:2: .*nope"),
            opened(self.engine_class({}), fixture, folder),
        ):
            pass

    def test_a_hung_query_is_stopped_with_all_that_runs_it(self, folder):
        engine = self.engine_class({})
        with opened(engine, SHOP, folder) as session:
            ours = processes_of(engine.name)
            threading.Timer(1, session.cancel).start()
            with pytest.raises(GqtError, match="was stopped"):
                session.run(Statement(self.hung))
        assert_end(ours)
        with opened(engine, SHOP, folder) as session:
            assert rows_of(session, "SELECT count(*) FROM customers") == [[101]]
