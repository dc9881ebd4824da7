"""Projects made from the public workloads, and the conditions that must not move their plans."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig

from support import REPO, shared

WORKLOADS = REPO.parent / "shared" / "workloads"
REVERSE = "def pytest_collection_modifyitems(items):\n    items.reverse()\n"


def lay_out(root, workload, engine):
    """A project at `root` with one case for each query, and a fixture with no rows yet."""
    source = shared(f"workloads/{workload}")
    fixture, cases = root / "fixtures" / workload, root / "cases" / workload
    fixture.mkdir(parents=True)
    cases.mkdir(parents=True)
    (root / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    for name in ("schema.sql", "setup.sql"):
        shutil.copyfile(source / name, fixture / name)
    for query in (source / "queries").glob("*.sql"):
        (cases / f"{query.stem}.gqt").write_text(
            f"--- runner\nengine: {engine}\ntimeout_ms: 120000\n\n--- fixture {workload}\n\n"
            f"--- query name: q\n{query.read_text()}"
        )
    return root


def tpch(root, engine, *, indexes=True):
    """TPC-H at scale 0.01. An engine that has no indexes takes `indexes=False`."""
    fixture = lay_out(root, "tpch", engine) / "fixtures" / "tpch"
    generator = shutil.which("tpchgen-cli", path=sysconfig.get_path("scripts"))
    assert generator, "pip install tpchgen-cli"
    command = [generator, "parquet", "--scale-factor=0.01", f"--output-dir={fixture}"]
    subprocess.run(command, check=True, capture_output=True)
    if not indexes:
        (fixture / "setup.sql").unlink()
    return root


def run(root, *arguments, update=False, one_core=False):
    """pytest in a process of its own, with `returncode` and `stdout`."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    if one_core:
        command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]
    env = {k: v for k, v in os.environ.items() if k != "CI" and not k.startswith("PYTEST_")}
    env["PYTEST_ADDOPTS"] = "-p no:hypothesispytest"
    env["UPDATE_SNAPSHOTS"] = "1" if update else "0"
    return subprocess.run(
        command, cwd=root, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def assert_passes(done, count, condition=""):
    assert done.returncode == 0, f"{condition}\n{done.stdout}"
    assert re.search(rf"\b{count} passed", done.stdout), f"{condition}\n{done.stdout}"


def record(root, count):
    """Write the snapshots of `count` queries, and give them by query id."""
    assert_passes(run(root, update=True), count)
    recorded = {
        path.name.split(".")[0]: json.loads(path.read_text())
        for path in (root / "snapshots").rglob("*.json")
    }
    assert len(recorded) == count
    return recorded


def scans_in(snapshot):
    """Every scan anywhere in a snapshot."""
    if isinstance(snapshot, dict):
        own = [snapshot] if snapshot.get("node") == "Scan" else []
        return own + scans_in(list(snapshot.values()))
    if isinstance(snapshot, list):
        return [scan for item in snapshot for scan in scans_in(item)]
    return []


def assert_stable(root, count):
    """The recorded snapshots hold under each of the five conditions."""
    assert_passes(run(root), count, "a second run")
    assert_passes(run(root, one_core=True), count, "on one core")

    moved = root.with_name(f"{root.name} in another directory")
    shutil.copytree(root, moved)
    assert_passes(run(moved), count, "in another directory")

    (moved / "conftest.py").write_text(REVERSE)
    assert_passes(run(moved), count, "in reverse order")

    # An engine that keeps its fixtures on a server leaves no cache.
    if (root / ".gqt").exists():
        shutil.rmtree(root / ".gqt")
    assert_passes(run(root), count, "with fixtures rebuilt")
