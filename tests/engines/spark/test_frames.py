"""PySpark's frames. Spark is started twice: in this process, and for the example."""

import shutil

import pytest

from support import REPO
from support.frames import entry, write_lake

QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="module")
def spark(_installed):
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    session = SparkSession.builder.master("local[2]").config(map=options).getOrCreate()
    yield session
    session.stop()
    # The JVM ends when its input does.
    gateway, SparkContext._gateway, SparkContext._jvm = SparkContext._gateway, None, None
    gateway.shutdown()
    gateway.proc.stdin.close()
    gateway.proc.wait()


@pytest.fixture
def lake(tmp_path):
    return write_lake(tmp_path / "one")


def events(spark, lake):
    return spark.read.schema("id long, user_id long, day int").parquet(str(lake / "events"))


def users(spark, lake):
    return spark.read.schema("uid long, name string").parquet(str(lake / "users"))


def joined(spark, lake, condition="day = 2"):
    left, right = events(spark, lake).where(condition), users(spark, lake)
    return left.join(right, left.user_id == right.uid).groupBy("name").count()


def failure(call, *arguments):
    with pytest.raises(pytest.fail.Exception) as failed:
        call(*arguments)
    return str(failed.value)


def test_only_a_work_claim_runs_a_job_and_nothing_is_left_behind(plans, spark, lake):
    frame, context = joined(spark, lake), spark.sparkContext
    settings = spark.conf.getAll
    context.setJobGroup("planning", "")
    planned = plans.explain(frame)
    claims = planned.suggest()
    assert {"scan events: pruned by day", "join events users: broadcast"} <= set(claims)
    planned.check(*claims)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    assert not context.statusTracker().getJobIdsForGroup("planning")
    assert "rows of work" in failure(planned.check, "work <= 50")
    planned.check("work <= 500")
    assert spark.conf.getAll == settings
    assert spark._jsparkSession.equals(spark.active()._jsparkSession)
    assert "isFinalPlan=false" in frame._jdf.queryExecution().executedPlan().toString()


def test_the_plan_that_a_frame_has_kept_is_not_used(plans, spark, lake):
    session = spark.newSession()
    frame = joined(session, lake)
    before = entry(plans.explain(frame))
    frame.collect()
    assert entry(plans.explain(frame)) == before
    session.conf.set("spark.sql.autoBroadcastJoinThreshold", "-1")
    lost = failure(plans.explain(frame).check, "join events users: broadcast")
    assert "no side is broadcast" in lost


def test_no_path_id_seed_or_count_of_cores_is_kept(plans, spark, lake, tmp_path):
    from pyspark.sql import functions as sf

    def built(folder, cores):
        text = "WITH c AS (SELECT * FROM {e}) SELECT * FROM c WHERE id + 1 BETWEEN 1 AND 9"
        numbers = spark.range(9, numPartitions=cores).groupBy("id").count()
        frame = spark.sql(text, e=events(spark, folder)).join(numbers, "id").sample(0.5)
        return frame.select(sf.transform(sf.array("id"), lambda x: x + 1), sf.rand())

    other = write_lake(tmp_path / "two or so")
    assert entry(plans.explain(built(lake, 1))) == entry(plans.explain(built(other, 8)))


def test_a_literal_is_part_of_the_query(plans, spark, lake):
    first, second = (plans.explain(events(spark, lake).where(f"id > {n}")) for n in (5, 6))
    assert first.sql != second.sql


def test_tables_are_named_as_they_were_registered(plans, spark, lake):
    users(spark, lake).createOrReplaceTempView("people")
    spark.createDataFrame([(1,)], "uid long").createOrReplaceTempView("wanted")
    planned = plans.explain(spark.table("people").alias("p").join(spark.table("wanted"), "uid"))
    planned.check("scan people as p: columns [uid, name]", "join p wanted: broadcast")
    assert "scan wanted" in failure(planned.check, "no scan wanted")


def test_a_cached_frame_shows_what_fills_the_cache(plans, spark, lake):
    cached = events(spark, lake).where("day = 2").cache()
    planned = plans.explain(cached.select("id"))
    planned.check("scan events: partitions <= 1")
    assert "cannot judge" in failure(planned.check, "work <= 1000")
    cached.unpersist()


def test_frames_that_cannot_be_planned(plans, spark, lake):
    stream = spark.readStream.schema("uid long").parquet(str(lake / "users"))
    assert "a streaming frame has no plan" in failure(plans.explain, stream)
    done = spark.sql("CREATE TEMPORARY VIEW once AS SELECT 1")
    assert "has run already" in failure(plans.explain, done)


def test_a_frame_of_spark_connect_is_refused(plans):
    """The real class cannot be imported without gRPC and pandas."""
    frame = type("DataFrame", (), {"__module__": "pyspark.sql.connect.dataframe"})()
    assert "build it on a classic session" in failure(plans.explain, frame)


def test_the_example_on_one_core_and_with_each_regression(project):
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(REPO / "examples/pyspark", project.root, dirs_exist_ok=True, ignore=ignored)
    recorded = project.root / "tests/__plans__/test_job/test_daily_revenue.spark.json"
    snapshot = recorded.read_bytes()
    edits = {
        "unpruned": ("== day)", '== day + sf.col("total") * 0)'),
        "shuffled": ("sf.broadcast(shops)", "shops"),
    }
    for name, edit in edits.items():
        project.write(f"sales/{name}.py", project.read("sales/job.py").replace(*edit))
        test = project.read("tests/test_job.py").replace("sales.job", f"sales.{name}")
        project.write(f"tests/test_{name}.py", test)
    recorded.unlink()
    ran = project.update(env={"JAVA_TOOL_OPTIONS": f"{QUICK_JVM} -XX:ActiveProcessorCount=1"})
    ran.failed("partitions 7 of 7, not pruned", "no side is broadcast", "2 failed, 1 passed")
    assert [path.read_bytes() for path in project.root.glob("tests/**/*.json")] == [snapshot]
