import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from gqt import EngineUnavailable
from gqt_engines.spark import SparkEngine
from support.sql_engines import fixture_of, opened, scan_of

TABLE = fixture_of("CREATE TABLE t (a INT)", [("t", {"a": 1})])


def test_without_java_it_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(EngineUnavailable, match=r"none in JAVA_HOME .*\n.*install Java 17"):
        SparkEngine({}).version()


def test_without_the_package_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(SparkEngine, "distribution", "pyspark-that-is-absent")
    with pytest.raises(EngineUnavailable, match=re.escape("pip install 'pytest-gqt[spark]'")):
        SparkEngine({}).version()


def test_a_java_that_cannot_run_spark_is_quoted(monkeypatch, tmp_path):
    java = tmp_path / "bin" / "java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\necho java.lang.UnsupportedClassVersionError >&2\nexit 1\n")
    java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    SparkEngine({}).stop()
    with (
        pytest.raises(EngineUnavailable, match=r"(?s)UnsupportedClassVersion.*install Java 17"),
        opened(SparkEngine({}), TABLE, tmp_path),
    ):
        pass


@pytest.fixture
def master(tmp_path):
    """A standalone master on loopback, with its URL and log. Planning needs no worker."""
    import pyspark

    log = tmp_path / "master.log"
    command = [
        Path(pyspark.__file__).parent / "bin" / "spark-class",
        "org.apache.spark.deploy.master.Master",
        *("--host", "127.0.0.1", "--port", "0", "--webui-port", "0"),
    ]
    env = os.environ | {
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1",
    }
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=output, stderr=output)
    try:
        yield logged(log, r"Starting Spark master at (spark://127\.0\.0\.1:\d+)")[1], log
    finally:
        server.kill()
        server.wait()


def logged(log, pattern):
    deadline = time.monotonic() + 120
    while not (found := re.search(pattern, log.read_text())):
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)
    return found


def test_the_master_setting_names_a_cluster(master, tmp_path, monkeypatch):
    url, log = master
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    loopback = dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), "127.0.0.1")
    engine = SparkEngine({"master": url, **loopback})
    try:
        with opened(engine, TABLE, tmp_path) as session:
            assert scan_of(session, "SELECT a FROM t")["table"] == "t"
        assert logged(log, "Registering app pytest-gqt")
    finally:
        engine.stop()
