"""SIGKILL at any moment. FULL_SIZE=1 makes it 100 kills, over five engines."""

import os
import random
import shutil
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from support import FULL_SIZE, finish, require
from support.suites import PYTEST, UPDATE, count_builds, litter, write_suite

KILLS = (
    {"sqlite": 60, "duckdb": 10, "lance": 10, "postgres": 10, "datafusion": 10}
    if FULL_SIZE
    else {"sqlite": 3}
)
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "gqt_runner.plugin"}


def start_update(project, **env):
    """An update that has got as far as its first case."""
    process = project.start(*PYTEST, env=UPDATE | QUICK | env)
    next(line for line in process.stdout if b"collected" in line)
    return process


def cluster_processes(run):
    """A throwaway cluster is nobody's child, but its folder is named after the run."""
    from gqt_engines.postgres.databases import _digest

    folder = f"gqt-postgres-{_digest(f'{run} {os.getpid()}')}"
    every = psutil.process_iter(["cmdline"])
    return [one for one in every if folder in " ".join(one.info["cmdline"] or ())]


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("engine", KILLS)
def test_a_kill_at_a_random_moment(project, engine):
    require(engine)
    size = {"cases": 30 if engine == "sqlite" else 4, "rows": 5000}
    write_suite(project, engine, **size)
    project.update(env=QUICK).passed()
    old = project.snapshots()
    write_suite(project, engine, **size, literal=2)
    seconds = {}
    for cold in (True, False):
        restore(project, old, cold=cold)
        with start_update(project) as process:
            began = time.monotonic()
            next(line for line in process.stdout if b"100%" in line)
            seconds[cold] = time.monotonic() - began
            finish(process).passed()
    new = project.snapshots()
    assert all(old[name] != new[name] for name in old)

    moments, met = random.Random(engine), Counter()
    for number in range(KILLS[engine]):
        cold, run = number % 2 == 0, f"{project.root}-{number}"
        restore(project, old, cold=cold)
        with start_update(project, PYTEST_XDIST_TESTRUNUID=run) as process:
            time.sleep(moments.uniform(0, seconds[cold]))
            started = psutil.Process(process.pid).children(recursive=True)
            process.kill()
        started += cluster_processes(run) if engine == "postgres" else []
        now = project.snapshots()
        assert all(now[name] in (old[name], new[name]) for name in old)
        written = sum(now[name] == new[name] for name in old)
        met["all written" if written == len(old) else "some written" if written else "none"] += 1
        met.update(litter=bool(litter(project)), processes=len(started))

        project.update(env=QUICK).passed(f"{len(old) - written} written")
        assert project.snapshots() == new
        assert not litter(project)
        assert not list(filter(is_running, started))
    print(engine, dict(met))


def restore(project, snapshots, *, cold):
    for name, content in snapshots.items():
        project.write(name, content)
    if cold:
        shutil.rmtree(project.root / ".gqt/fixtures", ignore_errors=True)


def test_the_draft_of_a_killed_update_is_cleared_by_any_run(project):
    write_suite(project, cases=1)
    project.update().passed()
    before = project.snapshots()
    write_suite(project, cases=1, literal=2)
    dying = """
        import os, pathlib
        pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)
    """
    project.write("dying.py", dying)
    project.update("-p", "dying").failed()
    assert len(litter(project)) == 1
    # A draft whose writer lives, and somebody else's file.
    others = [f"snapshots/.gqt-{os.getpid()}-00000000.tmp", "snapshots/.notes.1.tmp"]
    for name in others:
        project.write(name, b"")
    project.pytest().failed("snapshot differs")
    assert project.snapshots() == before | dict.fromkeys(others, b"")


def test_a_migration_that_outlives_its_run_cannot_reach_the_next_build(project):
    write_suite(project, cases=1)
    count_builds(project)
    # The first time it kills the run. The second time it first writes where the first would have.
    late = """
if os.path.exists("../../first"):
    first = open("../../first").read()
    if os.path.isdir(os.path.dirname(first)):
        sqlite3.connect(first).executescript("CREATE TABLE t (late)")
else:
    open("../../first", "w").write(path)
    os.kill(os.getppid(), 9)
    raise SystemExit
sqlite3.connect(path)"""
    project.edit("migrate.py", "\nsqlite3.connect(path)", late)
    project.update().failed()
    assert litter(project)
    project.update().passed("1 written")
    assert not litter(project)
