"""Fixtures, index facts and I/O counts, on real Lance tables."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from gqt import GqtError, Location, PlanningError, Record, Statement, StatementError, Workspace
from gqt.engine import Index
from gqt.plan import scans
from gqt_engines.lance import facts
from gqt_engines.lance.facts import index_facts, is_full, statistics_row
from gqt_engines.lance.tables import Meter, library, open_table, scanner

ROWS = pa.table({"n": [1, 2], "word": ["one", "two"]})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def records(*rows):
    return [Record("t", row, Location(Path("seed.jsonl"), 3)) for row in rows]


@pytest.fixture
def path(tmp_path):
    library().write_dataset(ROWS, tmp_path / "t.lance").create_scalar_index("n", "BTREE")
    return tmp_path / "t.lance"


def coverage(path, version=None):
    [fact] = index_facts(open_table(path, version))
    return fact.covered, fact.total, fact.usable, is_full([fact], "n")


def test_coverage_follows_the_fragments_at_the_pinned_version(path):
    dataset = open_table(path)
    dataset.insert(pa.table({"n": [3], "word": ["three"]}))
    assert coverage(path) == (1, 2, True, False)
    assert coverage(path, version=2) == (1, 1, True, True)
    dataset.optimize.optimize_indices(num_indices_to_merge=0)
    assert coverage(path) == (2, 2, True, True)
    dataset.delete("n < 3")
    assert coverage(path) == (1, 1, True, True)
    dataset.delete("true")
    assert coverage(path) == (0, 0, False, False)


def test_the_statistics_row_and_what_counts_as_full(path):
    dataset = open_table(path)
    dataset.create_scalar_index("n", "ZONEMAP", "also")
    found = index_facts(dataset)
    row = statistics_row("node:T", dataset, found)
    assert row["statistic"] == "index_facts(node:T)"
    whole = {"covered": 1, "total": 1}
    assert json.loads(row["value"]) == [
        {"name": "also", "column": "n", "kind": "zonemap", "coverage": whole},
        {"name": "n_idx", "column": "n", "kind": "btree", "usable": True, "coverage": whole},
    ]
    assert not is_full(found, "n")
    assert not is_full(found, "word")


def test_one_segment_of_unknown_fragments_makes_coverage_unknown(path, monkeypatch):
    dataset = open_table(path)
    dataset.insert(ROWS)
    dataset.optimize.optimize_indices(num_indices_to_merge=0)
    monkeypatch.setattr(facts, "segment_fragments", lambda s: {0} if 0 in s.fragment_ids else None)
    assert coverage(path) == (None, 2, True, False)
    assert '"coverage": null' in statistics_row("t", dataset, index_facts(dataset))["value"]


def test_a_failure_to_list_indexes_is_not_read_as_none(path, monkeypatch):
    def fail(_):
        raise OSError("Fragment bitmap is required, /build/lance/src/index.rs:12:5")

    monkeypatch.setattr(library().LanceDataset, "describe_indices", fail)
    with pytest.raises(PlanningError) as raised:
        index_facts(open_table(path))
    assert str(raised.value) == "cannot list the indexes of `t`: Fragment bitmap is required"


def test_a_table_that_does_not_open_is_a_planning_error(path):
    for manifest in path.glob("_versions/*.manifest"):
        manifest.write_bytes(b"not a manifest, but long enough to have a footer")
    for broken in (path, path.with_name("absent.lance")):
        with pytest.raises(PlanningError, match=f"cannot open the table `{broken.stem}`") as raised:
            open_table(broken)
        assert ".rs" not in str(raised.value)


def test_a_meter_adds_up_its_tables(path):
    def counts(*paths):
        meter = Meter()
        tables = [meter.open(path) for path in paths]
        meter.planned()
        for table in tables:
            scanner(
                table, ["word"], "n = 1", indexes=True, scan_stats_callback=meter.scanned
            ).to_table()
        return meter.counters()

    one, two = counts(path), counts(path, shutil.copytree(path, path.with_name("u.lance")))
    assert len(one) == 5
    assert all(one.values())
    assert two == {name: 2 * count for name, count in one.items()}


def test_a_probe_reads_less_and_every_run_is_cold(database, tmp_path):
    size = 50_000
    rows = pa.table({"n": range(size), "word": [f"word {n * 7919}" for n in range(size)]})
    dataset = library().write_dataset(rows, tmp_path / "t.lance", max_rows_per_file=size // 5)
    dataset.create_scalar_index("word", "BTREE")
    session = database("", files={"t": tmp_path / "t.lance"}).session
    lookup = Statement("SELECT n FROM t WHERE word = 'word 7919'", measure=True)
    probe, scan = session.run(lookup), session.run_without_indexes(lookup)
    assert probe.rows == scan.rows == [(1,)]
    assert probe.plan.counters["io bytes"] * 3 < scan.plan.counters["io bytes"]
    assert probe.plan.counters["rows scanned"] < 3 < size <= scan.plan.counters["rows scanned"]
    assert 0 < probe.plan.counters["planning io bytes"] < 5000
    assert session.run(lookup).plan.counters == probe.plan.counters

    limited = Statement("SELECT n FROM t WHERE n % 1000 = 0 LIMIT 2", measure=True)
    assert len({str(session.run(limited).plan.counters) for _ in range(10)}) == 1
    for text in ("SELECT count(*) FROM t", "SELECT n FROM t WHERE word = 'absent'"):
        assert session.run(Statement(text, measure=True)).plan.counters["rows scanned"] == 0


def test_a_legacy_table_is_probed_and_reports_no_rows_scanned(database, tmp_path):
    dataset = library().write_dataset(ROWS, tmp_path / "t.lance", data_storage_version="legacy")
    dataset.create_scalar_index("n", "BTREE")
    session = database("", files={"t": tmp_path / "t.lance"}).session
    result = session.run(Statement("SELECT word FROM t WHERE n = 2", measure=True))
    assert (result.rows, scans(result.plan.physical)[0]["index"]) == ([("two",)], ["n_idx"])
    assert "rows scanned" not in result.plan.counters


def test_execution_obeys_the_plan(database, path):
    shutil.rmtree(path / "_indices")
    db = database("", files={"t": path})
    lookup = "SELECT word FROM t WHERE n = 1"
    assert db.session.run(Statement(lookup, execute=False)).rows is None
    assert db.session.run_without_indexes(Statement(lookup)).rows == [("one",)]
    for text in (lookup, "UPDATE t SET word = '' WHERE n = 1", "DELETE FROM t WHERE n = 1"):
        with pytest.raises(GqtError, match="_indices"):
            db.write(text)


def test_a_ready_dataset_and_the_built_fixture_are_never_modified(database, path):
    before = contents(path)
    db = database("", "INSERT INTO t VALUES (3, 'three')", files={"t": path})
    built = contents(db.built)
    for text in (
        "UPDATE t SET n = 5 WHERE n = 1",
        "DELETE FROM t WHERE n = 2",
        "ALTER TABLE t OPTIMIZE INDEX",
        "OPTIMIZE t",
        "ALTER TABLE t DROP INDEX n_idx",
    ):
        db.write(text)
    db.session.restart()
    assert db.rows("SELECT n FROM t ORDER BY n") == [(3,), (5,)]
    assert (contents(path), contents(db.built)) == (before, built)

    shared = db.engine.open(db.fixture, Workspace(path.parent, db.built))
    with pytest.raises(GqtError, match="cannot write"):
        shared.run(Statement("OPTIMIZE t", writes=True))
    assert shared.catalog()["t"].indexes == [Index("n_idx", ["n"])]


def test_a_folder_that_is_no_dataset_is_named(database, tmp_path):
    (tmp_path / "t.lance").mkdir()
    with pytest.raises(GqtError, match=r"t\.lance: cannot open the table `t`"):
        database("", files={"t": tmp_path / "t.lance"})


def test_each_batch_is_a_fragment_and_replacing_keeps_the_indexes(database):
    db = database(
        "CREATE TABLE t (n INT, word VARCHAR(3)); ALTER TABLE t CREATE INDEX i USING btree (n)",
        seeds=[[records({"n": 1}, {"word": "a"}), records({"n": 2})]],
    )
    assert "covers no fragment (i)" in db.session.catalog()["t"].advice
    assert db.write("ALTER TABLE t OPTIMIZE INDEX").rows == [["i", "extended", 2, [2], "full"]]
    assert db.session.catalog()["t"].advice == ""
    db.session.load([records({"n": 8}), records({"n": 9})], "replace")
    assert db.rows("SELECT n FROM t WHERE n > 0") == [(8,), (9,)]
    assert db.rows("SHOW INDEXES FROM t") == [["i", ["n"], "btree", [0], "none"]]
    with pytest.raises(GqtError, match=r"seed\.jsonl:3: 'four' is too long"):
        db.session.load([records({"word": "four"})], "insert")
    with pytest.raises(StatementError, match="no key to upsert by"):
        db.session.load([records({"n": 1})], "upsert")
