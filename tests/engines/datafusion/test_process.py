"""The process in which an engine runs. Spark's is the same, with a JVM below it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gqt import GqtError, Statement
from gqt_engines.datafusion import DataFusionEngine
from support.parquet_engines import assert_end, processes_of
from support.sql_engines import fixture_of, opened, rows_of

HUNG = "SELECT sum(value % 7) FROM range(1000000000000000)"
RUNNER = f"""
from pathlib import Path
from gqt import Statement
from gqt_engines.datafusion import DataFusionEngine
from support.sql_engines import fixture_of, opened

with opened(DataFusionEngine({{}}), fixture_of(""), Path.cwd()) as session:
    print("open", flush=True)
    session.run(Statement({HUNG!r}))
"""


@pytest.fixture
def session(tmp_path):
    engine = DataFusionEngine({})
    with opened(engine, fixture_of(""), tmp_path) as session:
        yield session
    engine.stop()


def test_it_ends_and_tidies_up_when_its_runner_is_killed(tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    env = os.environ | {"TMPDIR": str(temporary), "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", RUNNER]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as runner:
        assert runner.stdout.readline() == b"open\n"
        engine = processes_of("datafusion", runner.pid)
        runner.kill()
    assert_end(engine)
    assert not list(temporary.iterdir())


def test_an_interrupt_stops_the_query(session):
    engine = processes_of("datafusion")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            session.run(Statement(HUNG))
    finally:
        signal.signal(signal.SIGALRM, before)
    assert_end(engine)
    assert rows_of(session, "SELECT 1") == [[1]]


def test_a_crash_is_reported_and_the_next_statement_runs(session):
    [engine] = processes_of("datafusion")
    os.kill(engine, signal.SIGKILL)
    with pytest.raises(GqtError, match="the datafusion process ended"):
        session.run(Statement("SELECT 1"))
    assert rows_of(session, "SELECT 1") == [[1]]


def test_stopping_survives_how_macos_answers_for_a_group_of_zombies(session, monkeypatch):
    killpg = os.killpg

    def as_on_macos(group, number):
        killpg(group, number)
        raise PermissionError

    monkeypatch.setattr(os, "killpg", as_on_macos)
    [engine] = processes_of("datafusion")
    os.kill(engine, signal.SIGKILL)
    with pytest.raises(GqtError, match="the datafusion process ended"):
        session.run(Statement("SELECT 1"))
