"""The life of a snapshot, through pytest itself."""

import shutil

import pytest

CASE = """\
--- runner
engine: sqlite

--- fixture shop

--- query name: by_customer
SELECT total FROM orders o WHERE customer_id = :customer
--- params
{"customer": 42}
--- expect unordered
{"total": 7}
--- expect plan
scan orders as o: access index_probe customer_id
"""
SNAPSHOT = "snapshots/a.sqlite.json"
INDEX = "CREATE INDEX by_customer ON orders (customer_id);"


@pytest.fixture
def shop(project):
    project.write("fixtures/shop/schema.sql", "CREATE TABLE orders (customer_id INT, total INT);")
    project.write("fixtures/shop/orders.csv", "customer_id,total\n42,7\n43,8\n")
    project.write("fixtures/shop/setup.sql", INDEX)
    project.write("cases/a.gqt", CASE)
    return project


@pytest.fixture
def recorded(shop):
    shop.update().passed("sqlite: 1 checked, 1 written, 0 skipped, 0 orphaned")
    return shop


def test_a_missing_snapshot_fails_and_is_left_pending(shop):
    for value in ("", "0"):
        shop.pytest(env={"UPDATE_SNAPSHOTS": value}).failed("cases/a.gqt:6: no snapshot on sqlite")
    pending = shop.read(f".gqt/pending/{SNAPSHOT}")
    assert shop.read(".gqt/.gitignore") == "*\n"
    shop.pytest("--snapshot-update").passed("1 written")
    assert shop.read(SNAPSHOT) == pending
    assert not (shop.root / ".gqt/pending" / SNAPSHOT).exists()
    shop.pytest().passed("1 checked, 0 written")


@pytest.mark.parametrize(
    ("file", "old", "new", "says"),
    [
        (
            "fixtures/shop/setup.sql",
            INDEX,
            "",
            "cases/a.gqt:13: claim failed on sqlite\n"
            "  claim   scan orders as o: access index_probe customer_id\n"
            "  found   scan orders as o: access sequential\n"
            "  orders has no index on customer_id (it has none)\n\n"
            "  Scan orders as o  sequential        <-- here",
        ),
        (
            "cases/a.gqt",
            "FROM orders o",
            "FROM (SELECT 42 customer_id, 7 total)",
            "no scan of orders",
        ),
        (
            "cases/a.gqt",
            "scan orders as o: access index_probe customer_id",
            "no scan ordrs",
            "`orders`?",
        ),
        (
            "cases/a.gqt",
            "access index_probe customer_id",
            "no filter",
            "cannot judge claim on sqlite",
        ),
        (
            "cases/a.gqt",
            "FROM orders",
            "FROM ordrs",
            "a.gqt:7: query failed on sqlite: no such table",
        ),
        ("cases/a.gqt", "SELECT total", "SELECT total + 1 total", 'unexpected {"total": 8}'),
    ],
)
def test_an_update_cannot_approve_a_failing_case(recorded, file, old, new, says):
    recorded.edit(file, old, new)
    before = recorded.snapshots(), recorded.read("cases/a.gqt")
    recorded.pytest().failed(says)
    recorded.update().failed(says, "no snapshot was written")
    assert (recorded.snapshots(), recorded.read("cases/a.gqt")) == before
    assert not (recorded.root / ".gqt/pending").exists()


def test_a_changed_plan_is_told_in_the_first_line_with_the_engine_version(recorded):
    recorded.edit("cases/a.gqt", "scan orders as o: access index_probe customer_id", "no sort")
    recorded.write("fixtures/shop/setup.sql", "")
    recorded.edit(SNAPSHOT, '"engine_version": "', '"engine_version": "0.')
    recorded.pytest().failed(
        "a.gqt:6: worse: orders as o: index_probe customer_id -> sequential",
        "the engine version changed: 0.3",
    )
    recorded.pytest("--gqt-no-snapshots").passed()
    recorded.pytest(env={"UPDATE_SNAPSHOTS": "new"}).failed("0 written")
    recorded.update(env={"CI": "true"}).failed("1 written", "CI is set")
    recorded.update(env={"CI": "true"}).passed("0 written")


def test_new_writes_only_what_is_missing_and_changes_no_other_entry(recorded):
    before = recorded.json(SNAPSHOT)["queries"]
    recorded.edit("cases/a.gqt", "--- query", "--- query\nSELECT 1\n--- query")
    recorded.pytest(env={"UPDATE_SNAPSHOTS": "yes"}).failed("UPDATE_SNAPSHOTS is `yes`")
    recorded.pytest(env={"UPDATE_SNAPSHOTS": "new"}).passed("1 written")
    after = recorded.json(SNAPSHOT)["queries"]
    assert len(after) == 2
    assert after["by_customer"] == before["by_customer"]


def test_line_ends_and_the_engine_version_are_no_reason_to_rewrite(recorded):
    recorded.edit(SNAPSHOT, '"engine_version": "', '"engine_version": "0.')
    for file in (SNAPSHOT, "cases/a.gqt"):
        recorded.write(file, b"\xef\xbb\xbf" + recorded.read(file).replace("\n", "\r\n").encode())
    before = recorded.snapshots()
    recorded.update().passed("0 written")
    assert recorded.snapshots() == before


def test_rare_separators_in_a_literal_round_trip_and_show_when_changed(shop):
    case = "--- runner\nengine: sqlite\n--- query name: q\nSELECT 'a\u2028b\fc\rd'\n"
    shop.write("cases/a.gqt", case.encode())
    shop.update().passed("1 written")
    shop.update().passed("0 written")
    shop.edit("cases/a.gqt", "\u2028", "\u2029")
    shop.pytest().failed(r"SELECT 'a\u2028b\x0cc\rd' -> SELECT 'a\u2029b\x0cc\rd'")


def test_a_conflicted_snapshot_is_named_and_an_update_mends_it(recorded):
    before = recorded.snapshots()
    recorded.edit(SNAPSHOT, '  "queries"', '<<<<<<< HEAD\n  "queries"')
    recorded.pytest().failed(f"{SNAPSHOT}:5: merge-conflict marker", "UPDATE_SNAPSHOTS=1")
    recorded.update().passed()
    assert recorded.snapshots() == before


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"mine": 1}', "not a pytest-gqt snapshot"),
        ('{"format": 3, "engine": "sqlite", "queries": {}}', "upgrade pytest-gqt"),
    ],
)
def test_a_file_that_is_not_ours_is_never_replaced(shop, content, says):
    shop.write(SNAPSHOT, content)
    shop.update().failed(says)
    assert shop.read(SNAPSHOT) == content


def test_orphans_fail_and_only_they_are_deleted(recorded):
    ours = recorded.read(SNAPSHOT)
    recorded.write("snapshots/old/gone.sqlite.json", ours)
    recorded.write("snapshots/a.duckdb.json", ours.replace('"sqlite"', '"duckdb"'))
    recorded.write("snapshots/README.md", "ours")
    recorded.write("snapshots/notes.sqlite.json", "{}")
    recorded.pytest("cases/a.gqt").failed(
        "orphaned snapshot snapshots/old/gone.sqlite.json: its case is gone",
        "orphaned snapshot snapshots/a.duckdb.json: its case does not run on duckdb",
    )
    recorded.update().passed("deleted the orphaned snapshot snapshots/old/gone.sqlite.json")
    assert set(recorded.snapshots()) == {
        SNAPSHOT,
        "snapshots/README.md",
        "snapshots/notes.sqlite.json",
    }
    (recorded.root / "cases/a.gqt").unlink()
    recorded.write("test_other.py", "def test_other(): pass")
    recorded.pytest().failed(f"orphaned snapshot {SNAPSHOT}")


def test_a_case_that_loses_its_engine_keeps_its_snapshot_while_it_fails(recorded):
    before = recorded.snapshots()
    recorded.edit("cases/a.gqt", "--- runner\nengine: sqlite\n", "")
    recorded.update().failed("names no engine, so it ran on graph", "kept, since its case fails")
    assert recorded.snapshots() == before


@pytest.mark.parametrize("name", ["b.GQT", "b.gqt.txt"])
def test_a_misnamed_case_is_not_passed_over(recorded, name):
    recorded.write(f"cases/{name}", CASE)
    recorded.pytest().failed(f"cases/{name}: a case's name must end in `.gqt`", "1 failed")
    recorded.gqt("check").failed("must end in `.gqt`")


def test_a_partial_run_leaves_other_snapshots_alone(shop):
    for name in ("cases/join.gqt", "cases/join_outer.gqt"):
        shop.write(name, CASE)
    # A case beside `cases` shares its snapshot folder.
    shop.write("beside.gqt", CASE)
    shop.update().passed("4 written")
    before = shop.snapshots()
    shop.update("cases/join.gqt").passed("0 orphaned")
    shop.update("beside.gqt").passed("0 orphaned")
    shop.update("-k", "not outer").passed("3 checked, 0 written, 0 skipped, 0 orphaned")
    shop.edit("cases/a.gqt", "engine:", "engin:")
    shop.edit("cases/join.gqt", "sqlite", "sqlit")
    shop.update("cases", "-x").failed("a.gqt:2: unknown key `engin`", "1 failed")
    assert shop.snapshots() == before


def test_xdist_writes_the_same_bytes_and_names_the_same_orphan(recorded, tmp_path):
    for file in range(5):
        queries = "".join(
            f"--- query\nSELECT {n} FROM orders WHERE total = {file}\n" for n in range(8)
        )
        recorded.write(f"cases/f{file}.gqt", CASE + queries)
    recorded.write("snapshots/gone.sqlite.json", recorded.read(SNAPSHOT))
    other = type(recorded)(shutil.copytree(recorded.root, tmp_path / "another place"))
    shutil.rmtree(other.root / ".gqt")
    says = ("snapshots/gone.sqlite.json", "6 checked, 5 written, 0 skipped, 1 orphaned")
    recorded.update().passed(*says)
    other.update("-n", "4").passed(*says)
    assert other.snapshots() == recorded.snapshots()
    other.pytest(cwd="cases").passed("6 checked")


def test_config_moves_the_folders_and_sets_the_engine(shop):
    shop.write(
        "pyproject.toml", "[tool.gqt]\nengine = 'sqlite'\nsnapshots = 'gold'\nfixtures = 'data'"
    )
    (shop.root / "fixtures").rename(shop.root / "data")
    shop.edit("cases/a.gqt", "engine: sqlite", "")
    shop.update().passed()
    (shop.root / "cases/a.gqt").rename(shop.root / "cases/b.gqt")
    shop.pytest().failed("orphaned snapshot gold/a.sqlite.json", "snapshot  gold/b.sqlite.json")


def test_only_cost_and_search_can_be_tolerated(recorded):
    recorded.edit(SNAPSHOT, '"node": "Scan",', '"node": "Scan", "estimate": {"rows": 5},')
    recorded.pytest().failed("by_customer (cost)")
    recorded.write("pyproject.toml", "[tool.gqt]\ntolerate = ['cost']")
    recorded.pytest().passed("1 tolerated")
    recorded.write("pyproject.toml", "[tool.gqt]\ntolerate = ['plan']")
    recorded.pytest().failed("pyproject.toml:2: changes of kind `plan` cannot be tolerated")
