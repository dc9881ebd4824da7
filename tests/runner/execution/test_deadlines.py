"""A deadline measures the case. benchmarks/crowded.py does so on a machine that is really busy."""

import signal
import sys
import threading
import time
from contextlib import closing

import pytest

from gqt_runner.execution import Runner, read_case
from gqt_runner.execution.capabilities import CheckedCapabilities
from gqt_runner.execution.crowding import ThreadClocks, own_share
from gqt_runner.execution.deadline import Deadline, TimedOut, Watchdog
from gqt_runner.execution.engines import Engines, LoadedEngine
from gqt_runner.snapshots import Policy, decide
from support import require
from support.suites import SCHEMA, configure, count_builds, write_suite

FOREVER = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) AS n FROM r"


@pytest.fixture
def watchdog():
    watchdog = Watchdog()
    yield watchdog
    watchdog.stop()


@pytest.mark.parametrize(
    ("running", "queued", "crowding", "share"),
    [
        (0.1, 0, 1, 1),
        (0, 0, 1, 1),
        # The host's threads, counted in a container, buy no time for a thread that has its core.
        (0.1, 0, 16, 1),
        # A container's CPU quota shows in the queue, though the host has cores to spare.
        (0.01, 0.09, 1, 0.1),
        (0, 0, 8, 0.125),
    ],
)
def test_only_a_threads_own_time_is_charged(monkeypatch, running, queued, crowding, share):
    monkeypatch.setattr("gqt_runner.execution.crowding._crowding", lambda: crowding)
    assert own_share(ThreadClocks(1, 0), ThreadClocks(1, 0.1, running, queued)) == pytest.approx(
        share
    )


def test_an_hour_of_suspension_costs_less_than_a_second():
    assert own_share(ThreadClocks(1, 0), ThreadClocks(1, 3600)) * 3600 < 1


def test_a_late_import_is_not_charged(watchdog, tmp_path, monkeypatch):
    work = "import time\nend = time.thread_time() + 0.5\nwhile time.thread_time() < end: pass"
    (tmp_path / "slow_driver.py").write_text(work)
    monkeypatch.syspath_prepend(tmp_path)
    Deadline(watchdog, 200, None).within(lambda: __import__("slow_driver"))
    del sys.modules["slow_driver"]
    with pytest.raises(TimedOut):
        Deadline(watchdog, 200, None).within(lambda: exec(work))


def test_a_cancel_that_fails_is_tried_again(watchdog):
    attempts, cancelled = [], threading.Event()

    def cancel():
        attempts.append(1)
        if len(attempts) == 1:
            raise OSError("the server is busy")
        cancelled.set()

    with pytest.raises(TimedOut):
        Deadline(watchdog, 1, cancel).within(lambda: cancelled.wait(60))
    assert cancelled.is_set()


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="there is no SIGALRM")
def test_another_plugins_alarm_still_rings(watchdog):
    rang = []
    before = signal.signal(signal.SIGALRM, lambda *_: rang.append(1))
    try:
        Deadline(watchdog, 60_000, None).within(lambda: signal.raise_signal(signal.SIGALRM))
    finally:
        signal.signal(signal.SIGALRM, before)
    assert rang


def test_ctrl_c_is_no_time_out(watchdog):
    def interrupted():
        signal.raise_signal(signal.SIGINT)
        time.sleep(60)

    # A shell's background job starts with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Deadline(watchdog, 60_000, None).within(interrupted)
    finally:
        signal.signal(signal.SIGINT, before)


def verdicts(project, engine, *texts):
    """Of cases that share a run."""
    paths = [project.write(f"cases/{n}.gqt", text) for n, text in enumerate(texts)]
    with closing(Runner()) as runner:
        return [decide(runner, read_case(p), engine, p, Policy(snapshots=False)) for p in paths]


LOAD = """
--- load generate: v1 seed: 1 mode: insert
tables:
  - name: {}
    rows: 100000
    batch_rows: 1
    columns:
      a: {{kind: ordinal}}
--- expect error: x
"""
CHAIN = "\n".join(
    f'{{"type": "T", "data": {{"a": {n}}}}}\n{{"edge": "E", "from": "{n}", "to": "{n // 2}"}}'
    for n in range(50)
)
GRAPH = f"--- schema\nnode T {{ a: I64 @key }}\nedge E: T -> T\n--- seed\n{CHAIN}\n"


# The other engines' own tests stop a query that never ends. These two have no way to write one.
@pytest.mark.parametrize(
    ("engine", "start", "slow", "quick"),
    [
        ("lance", f"--- schema\n{SCHEMA}\n", LOAD.format("t"), "SELECT a FROM t"),
        (
            "graph",
            GRAPH,
            LOAD.format("T").replace("rows: 100000", "rows: 100000\n    start: 50"),
            "query q() { match { $t: T } return { $t.a } }",
        ),
    ],
    ids=["lance", "graph"],
)
def test_an_engine_with_no_cancel_is_interrupted(project, engine, start, slow, quick):
    configure(project, engine)
    hung = f"--- runner\ntimeout_ms: 200\n{start}{slow}"
    stopped, following = verdicts(project, engine, hung, f"{start}--- query\n{quick}\n")
    assert "timed out: the case has used its 200 ms" in stopped.message()
    assert following.outcome == "passed", following.message()


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "datafusion"])
def test_a_setup_that_never_ends_is_stopped_once_and_leaves_nothing(project, engine, monkeypatch):
    require(engine)
    configure(project, engine, "build_timeout_ms = 500")
    case = f"--- schema\n{SCHEMA}\n--- setup\nINSERT INTO t (a) {FOREVER};\n--- query\nSELECT 1\n"
    tries, within = [], Deadline.within
    monkeypatch.setattr(Deadline, "within", lambda *given: tries.append(1) or within(*given))
    for number, verdict in enumerate(verdicts(project, engine, case, case)):
        message = verdict.message()
        assert f"{number}.gqt:2: timed out: the fixture was not built within 500 ms" in message
        assert f"{number}.gqt:4" in message
        assert "`build_timeout_ms`" in message
    assert len(tries) == 1
    assert not list(project.root.glob(".gqt/*/*/"))


def test_a_migration_that_never_ends_is_stopped(project):
    write_suite(project, cases=1)
    count_builds(project)
    project.write("migrate.py", "import time; time.sleep(600)")
    configure(project, more="build_timeout_ms = 300")
    project.update().failed("the fixture was not built within 300 ms")


def test_a_build_is_not_charged_to_the_case(project):
    configure(project, more="timeout_ms = 100")
    slow = FOREVER.replace("1 FROM r", "n + 1 FROM r WHERE n < 2000000")
    (verdict,) = verdicts(project, "sqlite", f"--- setup\n{slow}\n--- query\nSELECT 1\n")
    assert verdict.outcome == "passed", verdict.message()


def test_every_engine_is_stopped_though_one_raises():
    stopped = []

    class Stubborn:
        def stop(self):
            stopped.append(self)
            raise OSError("cannot stop")

    engines = Engines()
    for name in "abc":
        engine = Stubborn()
        engines._started[name] = LoadedEngine(name, engine, CheckedCapabilities(engine, name))
    with pytest.raises(OSError, match="cannot stop"):
        engines.stop()
    assert len(stopped) == 3
