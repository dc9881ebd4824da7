from dataclasses import replace
from pathlib import Path

import pytest

from gqt import GqtError, Statement
from gqt.claims import suggested_claims
from gqt.engine import Work
from gqt.observation import Observation
from gqt.plan import scans
from gqt_engines.spark import SparkEngine
from gqt_runner.testing import EngineConformance
from support.parquet_engines import (
    JOIN,
    LAKE,
    ON_HOLIDAYS,
    SHOP,
    ParquetEngineTests,
    nodes,
    processes_of,
)
from support.sql_engines import filters_of, judged, opened, plan_of, scan_of, write


class TestSpark(ParquetEngineTests, EngineConformance):
    engine = "spark"
    engine_class = SparkEngine
    hung = "SELECT sum(id % 7) FROM range(1000000000000000)"
    other_join = {"spark.sql.autoBroadcastJoinThreshold": -1}  # noqa: RUF012

    def test_a_scan_holds_only_the_filters_that_its_reader_gets(self, shop, folder):
        sql = "SELECT id FROM orders o WHERE total % 9 = 7 AND id < 5"
        scan = scan_of(shop, sql)
        assert (filters_of(scan), scan["not_null"]) == (["o.id < 5"], ["o.id", "o.total"])
        written = scan_of(shop, "SELECT id FROM orders o WHERE total IS NOT NULL")
        assert filters_of(written) == ["o.total IS NOT NULL"]
        with opened(SparkEngine({"spark.sql.parquet.filterPushdown": False}), SHOP, folder) as off:
            assert scan_of(off, sql)["filter"] is None

    @pytest.mark.parametrize(
        ("sql", "good", "bad"),
        [
            ("SELECT id FROM sales WHERE {}", "day = 2", "day = 2 OR id < 0"),
            ("SELECT buyer FROM sales WHERE {}", "id = 7", "cast(id AS STRING) = '7'"),
            ("SELECT {} id FROM sales JOIN days d ON holiday = id", "", "/*+ SHUFFLE_HASH(d) */"),
            (ON_HOLIDAYS, "s.day", "abs(s.day + s.id * 0)"),
            ("SELECT sum(id) OVER ({} BY buyer) FROM sales", "PARTITION", "ORDER"),
        ],
    )
    def test_suggested_claims_stop_a_regression_by_its_plan(self, lake, sql, good, bad):
        good, bad = sql.format(good), sql.format(bad)
        claims = suggested_claims([Observation([good], plan_of(lake, good))])
        outcomes = judged(plan_of(lake, bad), *claims, sql=bad)
        assert any(outcome.startswith("Refuted") for outcome in outcomes), claims

    def test_a_long_list_of_filters_is_not_cut(self, shop):
        tests = [f"o.total <> {number}" for number in range(100, 140)]
        scan = scan_of(shop, f"SELECT id FROM orders o WHERE {' AND '.join(tests)}")
        assert len(filters_of(scan)) == 40

    def test_a_reused_exchange_has_its_own_alias(self, shop):
        sql = (
            "SELECT o.id, a.room, b.room FROM orders o JOIN customers a ON a.id = o.customer_id"
            " JOIN customers b ON b.id = o.total"
        )
        [reused] = nodes(shop, sql, "ReusedExchange")
        assert [scan["binding"] for scan in scans(reused)] == ["b"]
        counters = shop.run(Statement(sql, measure=True)).plan.counters
        assert counters == {"rows scanned": 20_000 + 101}

    def test_an_adaptive_plan_is_taken_before_it_runs(self, shop, folder):
        with opened(SparkEngine({"spark.sql.adaptive.enabled": True}), SHOP, folder) as session:
            ran = session.run(Statement(JOIN, measure=True)).plan
            assert ran.document == plan_of(session, JOIN).document
        assert ran.physical["node"] == "AdaptiveSparkPlan"
        assert [scan["table"] for scan in scans(ran.physical)] == ["orders", "customers"]
        assert ran.counters == {}

    def test_an_adaptive_write_counts_its_rows(self, shop, folder):
        engine = SparkEngine({"spark.sql.adaptive.enabled": True})
        with opened(engine, SHOP, folder, writes=True) as session:
            done = write(session, "INSERT INTO nothing SELECT max(id) FROM customers GROUP BY room")
        assert done.affected == {"rows": 2}

    def test_a_reused_shuffle_counts_once(self, shop, folder):
        sql = "SELECT a.total, b.total FROM orders a JOIN orders b ON a.id = b.id"
        with opened(SparkEngine(self.other_join), SHOP, folder) as session:
            assert nodes(session, sql, "ReusedExchange")
            assert judged(plan_of(session, sql), "shuffles <= 0") == ["Refuted: shuffles = 1"]

    def test_dynamic_pruning_that_spark_gave_up_prunes_nothing(self, shop, folder):
        with opened(SparkEngine(self.other_join), LAKE, folder) as session:
            plan = plan_of(session, ON_HOLIDAYS.format("s.day"))
        assert judged(plan, "scan sales: pruned by day")[0].endswith("not pruned")

    def test_a_loop_is_not_counted_as_if_it_read_nothing(self, shop):
        sql = (
            "WITH RECURSIVE r (n) AS (SELECT min(id) FROM customers"
            " UNION ALL SELECT n + 1 FROM r WHERE n < 1) SELECT n FROM r"
        )
        result = shop.run(Statement(sql, measure=True, count_work=True))
        assert result.work is None
        assert judged(result.plan, "rows scanned <= 0")[0].startswith("CannotJudge")

    def test_work_counts_the_pairs_that_a_join_tries_and_a_reused_scan_once(self, shop):
        def work(condition):
            sql = f"SELECT a.id FROM customers a JOIN customers b ON {condition}"
            return shop.run(Statement(sql, execute=False, count_work=True)).work

        # Two scans and their filters, the broadcast, and the join.
        assert work("a.id = b.id") == Work(6 * 101, "rows", {"customers": 101})
        assert work("a.id <= b.id AND a.id >= b.id").count == 5 * 101 + 101 * 101
        reusing = work("a.id = b.id JOIN customers c ON c.id = a.id")
        assert reusing.count == 7 * 101

    def test_a_cached_table_shows_the_scan_that_fills_it(self, own_shop):
        # No case can cache a table, but one of Spark's extensions could.
        database = own_shop._database
        layout = replace(database.layout, definitions=("CACHE LAZY TABLE customers",))
        own_shop._database = replace(database, layout=layout)
        plan = plan_of(own_shop, "SELECT id FROM customers")
        assert "InMemoryTableScan" in plan.native or "In-memory" in plan.native
        assert [scan["table"] for scan in scans(plan.physical)] == ["customers"]

    def test_analyze_is_taken_and_set_lasts_for_its_own_case(self, own_shop, shop):
        write(own_shop, "ANALYZE TABLE customers COMPUTE STATISTICS")
        write(own_shop, "SET spark.sql.autoBroadcastJoinThreshold = -1")
        own_shop.restart()
        assert nodes(own_shop, JOIN, "MergeJoin")
        assert nodes(shop, JOIN, "HashJoin")

    def test_cases_with_other_settings_share_the_jvm(self, shop, folder):
        before = processes_of("spark")
        assert before
        with opened(SparkEngine({"partitions": 3}), SHOP, folder):
            assert processes_of("spark") == before

    def test_it_listens_on_loopback_only(self, shop):
        sockets = {
            link.readlink().name for pid in processes_of("spark") for link in _descriptors(pid)
        }
        listening = [
            fields[1].split(":")[0]
            for table in ("tcp", "tcp6")
            for fields in _sockets(table)
            if fields[3] == "0A" and f"socket:[{fields[9]}]" in sockets
        ]
        assert listening
        assert set(listening) <= {"0100007F", "0000000000000000FFFF00000100007F"}

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"spark.sql.adaptive.enable": True}, "did you mean `spark.sql.adaptive.enabled`"),
            ({"spark.sql.adaptive.enabled": "maybe"}, "cannot be maybe"),
            ({"mastr": "local[2]"}, "did you mean `master`"),
        ],
    )
    def test_a_wrong_setting_is_named(self, shop, folder, settings, message):
        with pytest.raises(GqtError, match=message), opened(SparkEngine(settings), SHOP, folder):
            pass


def _descriptors(pid):
    return [link for link in Path(f"/proc/{pid}/fd").iterdir() if link.is_symlink()]


def _sockets(table):
    path = Path("/proc/net", table)
    return [line.split() for line in path.read_text().splitlines()[1:]] if path.exists() else []
