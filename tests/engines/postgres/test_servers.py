"""The throwaway cluster's life, and our manners on someone else's server."""

import os
import signal
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from gqt import EngineUnavailable, GqtError
from gqt_engines.postgres import PostgresEngine, cluster, server
from gqt_engines.postgres.address import Address
from support.sql_engines import SHOP, access_of, fixture_of, opened, rows_of, scan_of

# Says where its data is, then waits with a fixture open until its input ends.
RUN = """
import sys
from pathlib import Path
from gqt import Fixture, Statement, Workspace
from gqt_engines.postgres import PostgresEngine

def migrate(url):
    with open(sys.argv[1], "a") as log:
        log.write("built\\n")

engine = PostgresEngine({})
session = engine.open(Fixture("00", migrate=migrate), Workspace(Path()))
sql = "SELECT current_setting('data_directory'), current_setting('listen_addresses')"
print(*session.run(Statement(sql)).rows[0], flush=True)
sys.stdin.read()
session.run(Statement("SELECT 1"))
engine.stop()
"""


@pytest.fixture
def start_run(tmp_path):
    runs = []

    def start(**env):
        plain = {name: value for name, value in os.environ.items() if "XDIST" not in name}
        plain.pop("GQT_POSTGRES_URL", None)
        run = subprocess.Popen(
            [sys.executable, "-c", RUN, tmp_path / "builds"],
            env=plain | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        runs.append(run)
        run.data, *run.listens = run.stdout.readline().split()
        return run

    yield start
    for run in runs:
        with run:
            run.kill()


def finish(run):
    run.stdin.close()
    assert run.wait() == 0


def postmaster(run):
    return int((Path(run.data) / "postmaster.pid").read_text().split()[0])


def process(pid, field):
    command = ["ps", "-ww", "-o", f"{field}=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def assert_ends(pid, run):
    deadline = time.monotonic() + 30
    while process(pid, "stat")[:1] not in ("", "Z") or Path(run.data).parent.exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def engine_at(url, monkeypatch):
    monkeypatch.setenv("GQT_POSTGRES_URL", url)
    engine = PostgresEngine({})
    try:
        yield engine
    finally:
        engine.stop()


def databases(url):
    with psycopg.connect(url) as connection:
        return {name for (name,) in connection.execute("SELECT datname FROM pg_database")}


def test_workers_share_a_private_cluster_and_build_once(start_run, tmp_path):
    long = tmp_path / ("a folder " + "x" * 120)
    long.mkdir()
    env = {"PYTEST_XDIST_TESTRUNUID": "run", "TMPDIR": str(long), "PGPORT": "1"}
    one, other = start_run(**env), start_run(**env)
    assert (one.data, one.listens) == (other.data, [])
    assert Path(one.data).stat().st_mode & 0o077 == 0
    pid = postmaster(one)
    finish(one)
    finish(other)
    assert not Path(one.data).parent.exists()
    assert_ends(pid, one)
    assert (tmp_path / "builds").read_text() == "built\n"


def test_the_cluster_ends_with_a_killed_run(start_run):
    run = start_run()
    pid = postmaster(run)
    run.kill()
    assert_ends(pid, run)


def test_the_next_run_ends_a_cluster_whose_keeper_was_killed_too(start_run):
    run = start_run()
    pid = postmaster(run)
    keeper = int(process(pid, "ppid"))
    assert str(Path(run.data).parent) in process(keeper, "args")
    os.kill(keeper, signal.SIGKILL)
    run.kill()
    run.wait()
    finish(start_run())
    assert_ends(pid, run)


def test_only_the_databases_of_our_ended_runs_are_dropped(start_run, server_url):
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE gqt_precious")
    before = databases(server_url)
    live = start_run(GQT_POSTGRES_URL=server_url)
    with_live = databases(server_url)
    killed = start_run(GQT_POSTGRES_URL=server_url)
    killed.kill()
    killed.wait()
    assert before < with_live < databases(server_url)
    finish(start_run(GQT_POSTGRES_URL=server_url))
    assert databases(server_url) == with_live
    finish(live)
    assert databases(server_url) == before


def test_a_tuned_and_busy_server_plans_like_any_other(server_url, monkeypatch, tmp_path):
    with psycopg.connect(server_url) as busy:
        busy.execute("CREATE ROLE tuned LOGIN CREATEDB")
        busy.execute("ALTER ROLE tuned SET enable_indexonlyscan = off")
        busy.execute("ALTER ROLE tuned SET synchronous_commit = off")
        busy.execute("ALTER ROLE tuned SET timezone = 'Asia/Tokyo'")
        busy.commit()
        busy.execute("SELECT pg_current_xact_id()")
        with (
            engine_at(server_url.replace("gqt@", "tuned@"), monkeypatch) as engine,
            opened(engine, fixture_of(SHOP), tmp_path) as session,
        ):
            scan = scan_of(session, "SELECT day FROM orders WHERE status = 's1'")
            assert (access_of(scan), scan["covering"]) == ("index_probe status", True)
            assert rows_of(session, "SHOW timezone") == [["UTC"]]


def test_old_fixtures_are_dropped_and_built_again_when_needed(server_url, monkeypatch, tmp_path):
    monkeypatch.setattr(server, "FIXTURES_KEPT", 1)
    before = len(databases(server_url))
    with engine_at(server_url, monkeypatch) as engine:
        for number in (1, 2, 1):
            with opened(engine, fixture_of(f"CREATE VIEW v AS SELECT {number}"), tmp_path) as one:
                assert rows_of(one, "TABLE v") == [[number]]
            assert len(databases(server_url)) == before + 2


@pytest.mark.parametrize("password", ["hunter2%zz", "a@hunter2", "hunter2/a", "1/hunter2"])
def test_a_url_that_would_spill_its_password_is_refused(password):
    with pytest.raises(EngineUnavailable, match="%40") as raised:
        Address.parse(f"postgresql://gqt:{password}@localhost/postgres")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_failure_to_connect_shows_no_password(server_url, monkeypatch):
    with (
        engine_at(server_url.replace("gqt@", "nobody:hunter2@"), monkeypatch) as engine,
        pytest.raises(EngineUnavailable, match="GQT_POSTGRES_URL") as raised,
    ):
        engine.version()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_failed_migration_shows_no_password(server_url, monkeypatch, tmp_path):
    def migrate(url):
        psycopg.connect(url).close()
        raise GqtError("the command failed", hint=f"could not use {url}")

    with (
        engine_at(server_url.replace("gqt@", "gqt:hunter%402@"), monkeypatch) as engine,
        pytest.raises(GqtError, match=r"could not use postgresql://gqt:\*\*\*@"),
    ):
        opened(engine, fixture_of("", migrate=migrate), tmp_path).__enter__()


def test_a_user_who_may_not_create_databases_is_told(server_url, monkeypatch):
    with psycopg.connect(server_url) as connection:
        connection.execute("CREATE ROLE reader LOGIN")
    with (
        engine_at(server_url.replace("gqt@", "reader@"), monkeypatch) as engine,
        pytest.raises(EngineUnavailable, match="grant it CREATEDB"),
    ):
        engine.version()


def test_a_missing_server_or_driver_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.delenv("GQT_POSTGRES_URL", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(cluster, "_INSTALLED", ())
    with pytest.raises(EngineUnavailable, match="apt install postgresql"):
        PostgresEngine({}).version()
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(EngineUnavailable, match=r"pytest-gqt\[postgres\]"):
        PostgresEngine({}).version()


def test_a_server_that_does_not_start_is_quoted(monkeypatch, tmp_path):
    for program in ("initdb", "postgres"):
        (tmp_path / program).write_text("not a program")
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EngineUnavailable, match=r"(?s)did not start.*Errno"):
        cluster.throwaway("broken").__enter__()
