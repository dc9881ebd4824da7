"""When the snapshots of Python tests are written, and when they are not."""

import pytest

CONFTEST = """
import sqlite3

import pytest


@pytest.fixture
def db():
    connection = sqlite3.connect(":memory:")
    connection.executescript("CREATE TABLE t (a, b); CREATE INDEX by_a ON t (a)")
    yield connection
    connection.close()


@pytest.fixture
def seen(plans, db):
    with plans.capture(db) as seen:
        for n in range(2):
            db.execute("SELECT * FROM t WHERE a = ?", [n])
    return seen
"""
ONE = "def test_one(plans, seen):\n    assert seen == plans.snapshot\n"
SNAPSHOT = "__plans__/test_a/test_one.sqlite.json"


@pytest.fixture(autouse=True)
def _application(project):
    project.write("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-p no:django'\n")
    project.write("conftest.py", CONFTEST)
    project.write("test_a.py", ONE)


def files(project, folder="__plans__"):
    top = project.root / folder
    return sorted(path.relative_to(top).as_posix() for path in top.rglob("*.json"))


def test_from_missing_to_recorded_to_changed(project):
    project.pytest().failed("test_a.py:2: no snapshot on sqlite", "UPDATE_SNAPSHOTS=1")
    assert files(project, ".gqt/pending") == [SNAPSHOT]
    project.pytest(env={"UPDATE_SNAPSHOTS": "new", "CI": "true"}).failed("CI is set", "1 passed")
    assert project.json(SNAPSHOT)["queries"]["select t"]["count"] == 2
    assert files(project, ".gqt/pending") == []
    project.edit("conftest.py", "; CREATE INDEX by_a ON t (a)", "")
    project.pytest(env={"UPDATE_SNAPSHOTS": "new"}).failed(
        "test_a.py:2: worse: t: index_probe a -> sequential",
        "sent by conftest.py:18, 2 times",
    )
    project.pytest("--gqt-no-snapshots").passed()
    project.pytest("--snapshot-update").passed("1 written")
    project.pytest(env={"UPDATE_SNAPSHOTS": "1", "CI": "true"}).passed("0 written")
    project.update(env={"UPDATE_SNAPSHOTS": "yes"}).failed("UPDATE_SNAPSHOTS is `yes`")


@pytest.mark.parametrize("options", [["--snapshot-update"], ["-n", "2"]])
def test_nothing_is_written_from_a_test_that_fails_later(project, options):
    project.write(
        "test_b.py",
        """
        import pytest

        @pytest.fixture
        def broken():
            yield
            raise RuntimeError

        def test_assertion(plans, seen):
            assert seen == plans.snapshot
            assert False

        def test_claim(plans, seen):
            assert seen == plans.snapshot
            seen.check("scan t: access sequential")

        def test_teardown(broken, plans, seen):
            assert seen == plans.snapshot

        def test_skipped(plans, seen):
            assert seen == plans.snapshot
            pytest.skip()

        @pytest.mark.xfail
        def test_xfailed(plans, seen):
            assert seen == plans.snapshot
            assert False

        def test_subtest(plans, seen, subtests):
            assert seen == plans.snapshot
            with subtests.test():
                assert False

        def test_empty(plans, db):
            with plans.capture(db) as seen:
                pass
            assert seen == plans.snapshot
        """,
    )
    project.update(*options).says("no snapshot was written", "nothing to check", "1 written")
    assert files(project) == ["test_a/test_one.sqlite.json"]
    assert files(project, ".gqt/pending") == []


def test_a_failed_claim_takes_back_what_was_pending(project):
    project.pytest().failed("pending")
    project.edit("test_a.py", "    assert", "    seen.check('no scan t')\n    assert")
    project.pytest().failed("claim failed")
    assert files(project, ".gqt/pending") == []


def test_other_syrupy_snapshots_and_ours_leave_each_other_alone(project):
    project.write("test_b.py", "def test_text(snapshot):\n    assert 'old' == snapshot\n")
    project.pytest("--snapshot-update").passed()
    project.pytest("--snapshot-update", "-k", "text").passed()
    assert files(project) == ["test_a/test_one.sqlite.json"]
    project.edit("test_b.py", "old", "new")
    project.edit("conftest.py", "range(2)", "range(3)")
    project.update().says("1 written", "1 failed, 1 passed")
    assert "old" in project.read("__snapshots__/test_b.ambr")


def test_each_comparison_has_a_file_of_its_own(project):
    project.write(
        "test_a.py",
        """
        import pytest

        class TestMany:
            @pytest.mark.parametrize("word", ["a/b", "a:b", "x" * 300])
            def test_it(self, plans, seen, word):
                assert plans.snapshot == seen

        def test_three(plans, seen, db):
            assert seen == plans.snapshot
            assert plans.explain(db, "SELECT b FROM t") == plans.snapshot
            assert seen == plans.snapshot(name="again")
        """,
    )
    project.update().passed("6 written")
    assert files(project)[3:] == [
        f"test_a/test_three{which}.sqlite.json" for which in ("", "@2", "@again")
    ]
    project.pytest().passed("6 checked, 0 written, 0 orphaned")


def test_mistaken_comparisons_fail(project):
    project.write(
        "test_a.py",
        """
        def test_rows(plans):
            assert [1] == plans.snapshot

        def test_syrupys_own(seen, snapshot):
            assert snapshot == seen

        def test_one_name(plans, seen, db):
            assert seen == plans.snapshot(name="a")
            assert plans.explain(db, "SELECT b FROM t") == plans.snapshot(name="a")
        """,
    )
    project.pytest("--snapshot-update").failed(
        "cannot keep a list", "compare them with `plans.snapshot`", "have one name", "3 failed"
    )
    assert files(project) == []


def test_orphans(project):
    extra = ONE.replace("test_one", "test_two") + "    assert seen == plans.snapshot\n"
    project.write("test_a.py", ONE + extra + ONE.replace("test_one", "test_gone"))
    project.write("test_b.py", ONE)
    project.write("test_c.py", ONE)
    project.update().passed("6 written")
    project.write("__plans__/test_a/notes.sqlite.json", "{}")
    elsewhere = project.read(SNAPSHOT).replace("sqlite", "postgres")
    project.write(SNAPSHOT.replace("sqlite", "postgres"), elsewhere)

    everything = files(project)
    project.update("-k", "two", "--ignore", "test_b.py").passed("0 orphaned")
    project.update("test_a.py::test_two").passed("0 orphaned")
    assert files(project) == everything

    project.write("test_a.py", ONE + ONE.replace("test_one", "test_two"))
    (project.root / "test_b.py").unlink()
    project.write("test_c.py", "def test_one(): pass")
    project.pytest("-n", "2").failed(
        "test_a/test_gone.sqlite.json: its test is gone",
        "test_a/test_two@2.sqlite.json: its test passed without it",
        "test_b/test_one.sqlite.json: its module is gone",
        "test_c/test_one.sqlite.json: its test passed without it",
        "3 passed",
    )
    project.update().passed("4 orphaned")
    kept = ["notes.sqlite", "test_one.postgres", "test_one.sqlite", "test_two.sqlite"]
    assert files(project) == [f"test_a/{name}.json" for name in kept]


def test_a_project_that_does_not_use_plans_imports_only_the_plugin(project):
    project.write("conftest.py", "")
    project.write(
        "test_a.py",
        """
        import atexit, sys

        atexit.register(lambda: print(sorted(m for m in sys.modules if m.startswith("gqt"))))

        def test_nothing(): pass
        """,
    )
    project.pytest().passed("['gqt_runner', 'gqt_runner.plugin']")


def test_only_the_engine_in_use_is_imported(project):
    project.write(
        "test_a.py",
        """
        import sys

        def test_it(seen):
            seen.check("no full scan")
            assert not {"sqlalchemy", "django", "psycopg", "gqt_engines.duckdb"} & set(sys.modules)
        """,
    )
    project.pytest().passed()


def test_a_fixture_compares_in_its_teardown(project):
    project.write(
        "test_a.py",
        """
        import pytest

        @pytest.fixture
        def watched(plans, db):
            with plans.capture(db) as seen:
                yield db
            assert seen == plans.snapshot

        def test_one(watched):
            watched.execute("SELECT * FROM t WHERE a = 1")
        """,
    )
    project.update().passed("1 written")
    project.edit("conftest.py", "; CREATE INDEX by_a ON t (a)", "")
    project.pytest().failed("worse: t: index_probe a -> sequential")


def test_a_cached_lookup_is_named_and_ignoring_it_frees_the_order(project):
    project.write(
        "test_a.py",
        """
        import pytest

        cache = []

        @pytest.mark.parametrize("n", [1, 2])
        def test_one(plans, db, n):
            db.execute("CREATE TABLE kinds (name)")
            with plans.capture(db) as seen:
                cache or cache.append(db.execute("SELECT * FROM kinds"))
                db.execute("SELECT * FROM t WHERE a = ?", [n])
            assert seen == plans.snapshot
        """,
    )
    project.update().passed("2 written")
    project.edit("test_a.py", "[1, 2]", "[2, 1]")
    assert project.pytest().failed("2 failed").out.count('`ignore=["kinds"]`') >= 2
    project.edit("test_a.py", "capture(db)", 'capture(db, ignore=["kinds"])')
    project.update().passed("1 written")
    project.edit("test_a.py", "[2, 1]", "[1, 2]")
    project.pytest().passed()
