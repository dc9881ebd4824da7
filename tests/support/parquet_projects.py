"""Whole projects on DataFusion and Spark. Each run starts a JVM, so each asks many things."""

import os
import re
import shutil
import sys
from pathlib import Path

import sqlglot
from sqlglot import exp

from support import Project, shared, workloads
from support.parquet_engines import folder_of

HOTEL = """
CREATE TABLE stays (id BIGINT, guest INT, room TEXT, wait TEXT);
CREATE TABLE visitors (id INT, name TEXT);
CREATE TABLE guests (id INT, name TEXT);
"""
# Through views, so that only the plan can tell of a change, and not the query's own text.
VIEWS = {
    "room": "SELECT id FROM stays WHERE room = 'Hall#7' AND guest IN (SELECT id FROM guests)",
    "wait": "SELECT id FROM stays WHERE wait = '9ms'",
    "pushdown": "SELECT id FROM (SELECT id, guest FROM stays s) t WHERE guest > 5",
    "joined": "SELECT s.id, g.name FROM stays s JOIN guests g ON g.id = s.guest",
    "other_file": "SELECT name FROM guests",
    "grouped": "SELECT g.name, count(*) AS n FROM stays s JOIN guests g ON g.id = s.guest"
    " GROUP BY g.name",
}
CHANGES = {
    "room": ("Hall#7", "Hall#8", "Hall#8"),
    "wait": ("9ms", "10ms", "10ms"),
    "pushdown": ("stays s)", "stays s LIMIT 50000)", "s.guest > 5"),
    "joined": ("s JOIN", "s LEFT JOIN", "left"),
    "other_file": ("guests", "visitors", "visitors"),
}
"""For each view, a text to replace, its replacement, and what the failure must then say."""


def lay_out(root, engine):
    """TPC-H, and a case for each of the views."""
    workloads.tpch(root, engine)
    project = Project(root)
    views = "".join(f"CREATE VIEW v_{name} AS {query};\n" for name, query in VIEWS.items())
    project.write("fixtures/hotel/schema.sql", HOTEL + views)
    stays = "".join(f"{n},{n % 50},Hall#{n % 9},{n % 11}ms\n" for n in range(20_000))
    project.write("fixtures/hotel/stays.csv", "id,guest,room,wait\n" + stays)
    for table in ("guests", "visitors"):
        names = "".join(f"{n},n{n}\n" for n in range(50))
        project.write(f"fixtures/hotel/{table}.csv", "id,name\n" + names)
    for name in VIEWS:
        project.write(
            f"cases/hotel/{name}.gqt",
            f"--- runner\nengine: {engine}\ntimeout_ms: 120000\n\n--- fixture hotel\n\n"
            f"--- query name: q\nSELECT * FROM v_{name}\n",
        )
    return project


COUNT = 22 + len(VIEWS)


def assert_every_scan_has_its_table(recorded):
    queries = sorted(shared("workloads/tpch/queries").glob("*.sql"))
    assert len(queries) == 22
    for query in queries:
        tree = sqlglot.parse_one(query.read_text(), dialect="postgres")
        tables = {table.name for table in tree.find_all(exp.Table)}
        tables -= {common.alias for common in tree.find_all(exp.CTE)}
        scans = workloads.scans_in(recorded[query.stem])
        assert {scan.get("table") for scan in scans} == tables, query.stem
        assert all(scan.get("binding") for scan in scans), query.stem


def assert_same_when_all_else_differs(project):
    """Moved, rebuilt, in reverse, on one core, and under a long TMPDIR behind a link."""
    moved = Project(project.root.with_name("moved elsewhere"))
    shutil.copytree(project.root, moved.root, dirs_exist_ok=True)
    shutil.rmtree(moved.root / ".gqt")
    moved.write("conftest.py", workloads.REVERSE)
    temporary = project.root.with_name("a long temporary directory " + "x" * 150)
    temporary.mkdir()
    link = project.root.with_name("its link " + "y" * 150)
    link.symlink_to(temporary)
    before = set(moved.root.iterdir())

    core = ("taskset", "-c", min(os.sched_getaffinity(0)), sys.executable)
    env = {"TMPDIR": str(link), "TZ": "Asia/Kathmandu", "PYTHONDONTWRITEBYTECODE": "1"}
    moved.run(*core, "-m", "pytest", "-p", "no:cacheprovider", env=env).passed(f"{COUNT} passed")

    assert set(moved.root.iterdir()) - before == {moved.root / ".gqt"}
    assert not list(temporary.glob("gqt-*"))
    folders = [folder_of(process.name) for process in Path("/proc").glob("[0-9]*")]
    assert not [folder for folder in folders if folder.startswith(str(temporary))]
    for text in project.snapshots().values():
        assert project.root.parent.name.encode() not in text


def assert_real_changes_go_red(project):
    for name, (old, new, _) in CHANGES.items():
        view = f"v_{name} AS {VIEWS[name]};"
        project.edit("fixtures/hotel/schema.sql", view, view.replace(old, new))
    project.edit("cases/hotel/grouped.gqt", "timeout_ms", "settings: {partitions: 13}\ntimeout_ms")

    ran = project.pytest("cases/hotel").failed(f"{len(VIEWS)} failed")

    failures = dict(re.findall(r"(?ms)^cases/hotel/(\w+)\.gqt:\d+: (.*?) is now:", ran.out))
    for name, (_, _, said) in (CHANGES | {"grouped": ("", "", " 13")}).items():
        assert said in failures[name], ran.out
