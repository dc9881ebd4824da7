"""DataFusion's frames and DuckDB's relations."""

import pyarrow as pa
import pytest

from support import require
from support.frames import entry, write_lake


class DataFusion:
    def __init__(self, lake, config=None):
        from datafusion import SessionContext

        self.session, self.lake = SessionContext(config), lake

    def events(self):
        partitions = [("day", pa.int32())]
        return self.session.read_parquet(str(self.lake / "events"), table_partition_cols=partitions)

    def joined(self, condition):
        users = self.session.read_parquet(str(self.lake / "users"))
        return self.events().filter(condition).join(users, left_on="user_id", right_on="uid")

    def with_memory(self):
        wanted = self.session.from_pydict({"k": [1]})
        return self.joined("day = 2").join(wanted, left_on="id", right_on="k")

    def registered(self):
        self.session.register_parquet("people", str(self.lake / "users"))
        return self.session.table("people")


class DuckDB:
    def __init__(self, lake):
        import duckdb

        self.session, self.lake = duckdb.connect(), lake

    def joined(self, condition):
        events = self.session.read_parquet(f"{self.lake}/events/*/*", hive_partitioning=True)
        users = self.session.read_parquet(str(next((self.lake / "users").iterdir())))
        return events.filter(condition).join(users, "user_id = uid")

    def with_memory(self):
        return self.joined("day = 2").join(self.session.from_arrow(pa.table({"k": [1]})), "id = k")

    def registered(self):
        self.session.execute(f"CREATE VIEW people AS FROM '{self.lake}/users/*.parquet'")
        return self.session.view("people")


@pytest.fixture(params=[DataFusion, DuckDB])
def kind(request):
    require(request.param.__name__.lower())
    return request.param


@pytest.fixture
def lake(tmp_path):
    return write_lake(tmp_path / "one")


def test_suggested_claims_stop_lost_pruning(plans, kind, lake, failure):
    claims = plans.explain(kind(lake).joined("day = 2")).suggest()
    assert {"scan events: pruned by day", "scan events: partitions <= 2"} <= set(claims)
    lost = plans.explain(kind(lake).joined("day = 2 OR id < 0"))
    assert "not pruned" in failure(lost.check, *claims)


def test_columns_and_joins(plans, kind, lake, failure):
    planned = plans.explain(kind(lake).joined("day = 2").select("user_id", "name"))
    planned.check("scan events: columns [user_id, day]", "join events users: hash")
    assert "did you mean `events`" in failure(planned.check, "no scan event")


def test_a_table_is_named_as_it_was_registered(plans, kind, lake):
    plans.explain(kind(lake).registered()).check("scan people: access sequential")


def test_no_path_or_generated_name_is_kept(plans, kind, lake, tmp_path):
    lakes = [lake, write_lake(tmp_path / "two or so")]
    first, second = (entry(plans.explain(kind(one).with_memory())) for one in lakes)
    assert first == second


def test_a_literal_is_part_of_the_query(plans, kind, lake):
    first, second = (plans.explain(kind(lake).joined(f"id > {n}")) for n in (5, 6))
    assert first.sql != second.sql


def test_what_a_frame_does_not_take(plans, kind, lake, failure):
    frame = kind(lake).joined("day = 2")
    assert "a frame takes no" in failure(plans.explain, frame, stable=True)
    assert "its own query" in failure(plans.explain, frame, "SELECT 1")


def test_datafusion_on_any_number_of_cores(plans, lake):
    require("datafusion")
    from datafusion import SessionConfig

    entries = set()
    for cores in (1, 2, 16):
        engine = DataFusion(lake, SessionConfig().with_target_partitions(cores))
        frame = engine.joined("day > 1").aggregate(["name"], [])
        before = frame.execution_plan().display_indent()
        entries |= {entry(plans.explain(frame)), entry(plans.explain(engine.session, frame))}
        assert frame.execution_plan().display_indent() == before
    assert len(entries) == 1
    plans.explain(frame).check("join events users: broadcast", "shuffles <= 1")


def test_the_settings_of_a_datafusion_frame_are_never_ignored(plans, lake, failure):
    require("datafusion")
    from datafusion import SessionConfig

    config = SessionConfig({"datafusion.optimizer.prefer_hash_join": "false"})
    engine = DataFusion(lake, config.with_target_partitions(2))
    frame = engine.joined("day > 1")
    assert "plans.explain(context, frame)" in failure(plans.explain, frame)
    plans.explain(engine.session, frame).check("join events users: merge")


def test_a_datafusion_table_in_memory_is_not_taken_for_absent(plans, lake, failure):
    require("datafusion")
    session = DataFusion(lake).session
    planned = plans.explain(session.from_pydict({"k": [1]}, "wanted"))
    assert "scan wanted" in failure(planned.check, "no scan wanted")


def test_the_work_and_the_values_of_a_relation(plans, lake, failure):
    require("duckdb")
    engine = DuckDB(lake)
    plans.explain(engine.joined("day = 2")).check("work <= 400")
    assert "rows of work" in failure(plans.explain(engine.joined("id >= 0")).check, "work <= 400")
    engine.session.execute("CREATE TABLE t AS FROM range(9)")
    assert "7" in plans.explain(engine.session.sql("FROM t WHERE range = ?", params=[7])).sql


def test_files_that_cannot_be_told_apart_are_not_guessed(plans, lake, failure):
    require("duckdb")
    (lake / "twins.parquet").write_bytes(next((lake / "users").iterdir()).read_bytes())
    both = DuckDB(lake).session.sql(f"FROM '{lake}/users/*.parquet', '{lake}/twins.parquet'")
    assert "cannot judge" in failure(plans.explain(both).check, "scan twins: access sequential")


def test_a_snapshot_says_which_way_a_frame_changed(project, lake):
    require("datafusion")
    project.write(
        "test_job.py",
        f"""
        import pyarrow as pa
        from datafusion import SessionContext

        def test_job(plans):
            by = [("day", pa.int32())]
            events = SessionContext().read_parquet("{lake}/events", table_partition_cols=by)
            assert plans.explain(events.filter("day = 2")) == plans.snapshot
        """,
    )
    project.update().passed("1 written")
    project.edit("test_job.py", "day = 2", "day = 2 OR id < 0")
    project.pytest(env={"UPDATE_SNAPSHOTS": "safe"}).failed("worse")
