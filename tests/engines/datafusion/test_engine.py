from importlib.metadata import version

import pytest

from gqt import GqtError, Statement
from gqt_engines.datafusion import DataFusionEngine
from gqt_runner.testing import EngineConformance
from support.parquet_engines import SHOP, ParquetEngineTests, nodes
from support.sql_engines import opened, scan_of


class TestDataFusion(ParquetEngineTests, EngineConformance):
    engine = "datafusion"
    engine_class = DataFusionEngine
    hung = "SELECT sum(a.id * b.id % c.id) FROM orders a, orders b, orders c WHERE c.id > 0"
    other_join = {"partitions": 2, "datafusion.optimizer.prefer_hash_join": False}  # noqa: RUF012

    def test_a_partition_filter_prunes_folders(self, shop, request):
        if version("datafusion").startswith("54."):
            reason = "DataFusion 54 finds no folder whose name had to be escaped"
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
        super().test_a_partition_filter_prunes_folders(shop)

    def test_a_scan_says_which_statistics_can_skip_row_groups(self, shop):
        assert scan_of(shop, "SELECT id FROM orders WHERE total = 7")["prunes_by"] == ["total"]
        assert "prunes_by" not in scan_of(shop, "SELECT id FROM orders WHERE total % 9 = 7")

    def test_a_filter_within_the_scan_still_counts_its_columns_and_rows(self, folder):
        engine = DataFusionEngine({"datafusion.execution.parquet.pushdown_filters": True})
        sql = "SELECT id FROM orders WHERE total % 9 = 7"
        with opened(engine, SHOP, folder) as session:
            assert not nodes(session, sql, "Filter")
            assert scan_of(session, sql)["projection"] == ["id", "total"]
            counters = session.run(Statement(sql, measure=True)).plan.counters
        assert counters["rows scanned"] == 20_000

    def test_bytes_grow_with_the_columns_read(self, shop):
        one, every = (
            shop.run(Statement(f"SELECT {columns} FROM orders", measure=True)).plan.counters
            for columns in ("customer_id", "*")
        )
        assert 0 < one["io bytes"] < every["io bytes"]

    def test_grouping_sets_keep_their_members(self, shop):
        sql = "SELECT room, count(*) FROM customers c GROUP BY ROLLUP (room)"
        assert nodes(shop, sql, "Aggregate")[-1]["keys"] == ["(NULL AS room)", "(c.room)"]

    def test_rows_in_memory_are_no_scan(self, shop):
        assert not nodes(shop, "SELECT * FROM (VALUES (1), (2))", "Scan")

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"datafusion.execution.batchsize": 1}, "did you mean `datafusion.execution.batch_s"),
            ({"datafusion.execution.batch_size": "many"}, "cannot be many"),
            ({"partition": 2}, "did you mean `partitions`"),
            ({"partitions": 0}, "1 or more"),
        ],
    )
    def test_a_wrong_setting_is_named(self, shop, folder, settings, message):
        with (
            pytest.raises(GqtError, match=message),
            opened(DataFusionEngine(settings), SHOP, folder),
        ):
            pass
