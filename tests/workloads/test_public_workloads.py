"""TPC-H and the Join Order Benchmark on the engines that have indexes."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from gqt.plan import index_names
from support import require, workloads

# As in the real data, a few small tables name kinds, and the others refer to them and to titles.
KINDS = 20
TITLES = 2000
FACTS = 6000


def tables_of(root, workload):
    """For each table, the definitions of its columns."""
    schema = (root / "fixtures" / workload / "schema.sql").read_text()
    return {
        name: re.findall(r"^\s+(\w+) (.*)", body, re.MULTILINE)
        for name, body in re.findall(r"CREATE TABLE (\w+) \((.*?)\);", schema, re.DOTALL)
    }


def generate_job_rows(root):
    """PostgreSQL probes no index of an empty table."""

    def generator(column, definition):
        if column == "id":
            return {"kind": "ordinal"}
        if not definition.startswith("integer"):
            return {"kind": "key", "prefix": "v", "width": 4}
        small = re.search("type|kind|^role|status|subject", column)
        return {"kind": "modulo", "modulus": KINDS if small else TITLES}

    def size(table):
        if table.endswith("_type"):
            return KINDS
        return FACTS if re.match("movie_|cast_|person_", table) else TITLES

    tables = [
        {
            "name": table,
            "rows": size(table),
            "columns": {
                column: generator(column, definition)
                for column, definition in columns
                if "NOT NULL" in definition or column.endswith("_id")
            },
        }
        for table, columns in tables_of(root, "job").items()
    ]
    (root / "fixtures/job/generate.yaml").write_text(json.dumps({"tables": tables}))


def assert_every_scan_has_its_table(recorded, tables):
    for name, snapshot in recorded.items():
        read = {scan.get("table") for scan in workloads.scans_in(snapshot)}
        assert read, name
        assert read <= set(tables), name


def failures(root):
    """The message of each query that fails."""
    workloads.run(root, "--junitxml=report.xml")
    return {
        re.search(r"(\w+)\.gqt", case.get("classname") + case.get("name"))[1]: failure.text
        for case in ElementTree.parse(root / "report.xml").iter("testcase")
        for failure in case.iter("failure")
    }


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_tpch_is_stable(tmp_path, engine):
    require(engine)
    root = workloads.tpch(tmp_path / "tpch", engine)
    assert_every_scan_has_its_table(workloads.record(root, 22), tables_of(root, "tpch"))
    workloads.assert_stable(root, 22)


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_job_is_stable_until_an_index_is_dropped(tmp_path, engine):
    require(engine)
    root = workloads.lay_out(tmp_path / "job", "job", engine)
    if engine == "postgres":
        generate_job_rows(root)
    recorded = workloads.record(root, 113)
    assert_every_scan_has_its_table(recorded, tables_of(root, "job"))
    workloads.assert_stable(root, 113)

    setup = root / "fixtures/job/setup.sql"
    secondary = re.findall(r"create index (\w+)", setup.read_text())
    probed = {
        name: {
            index
            for scan in workloads.scans_in(snapshot)
            for index in index_names(scan)
            if scan["access"] == "index_probe" and index in secondary
        }
        for name, snapshot in recorded.items()
    }
    assert sum(map(bool, probed.values())) >= 50
    [(index, _)] = Counter(sorted(i for used in probed.values() for i in used)).most_common(1)
    users = {name for name, used in probed.items() if index in used}

    setup.write_text(re.sub(rf"create index {index} on .*", "", setup.read_text()))
    failed = failures(root)
    assert users <= set(failed)
    for name in users:
        assert index in failed[name].partition("is now:")[0], failed[name]
