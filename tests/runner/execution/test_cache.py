"""The fixture cache: its bound, its damage, and runs that share it."""

import os
import shutil
from contextlib import closing

import pytest

from gqt_runner.execution.cache import Cache
from gqt_runner.project import Project
from support import finish
from support.suites import PYTEST, UPDATE, configure, count_builds, litter, write_suite


def use(project, *keys, close=True):
    """A run that uses these entries, of 0.4 MB each. Gives its cache, and the keys it built."""
    cache, built = Cache(Project(project.root)), []

    def build(folder):
        (folder / "data").write_bytes(bytes(400_000))
        built.append(key)

    for key in keys:
        cache.built(key, build)
    if close:
        cache.close()
    return cache, "".join(built)


def entries(project):
    return "".join(sorted(path.name for path in project.root.glob(".gqt/fixtures/*/")))


def test_the_entries_longest_unused_go_first(project):
    configure(project, more="cache_mb = 1")
    use(project, "a", "b")
    for age, key in enumerate("ab", 1):
        os.utime(project.root / f".gqt/fixtures/{key}.json", (age, age))
    assert use(project, "a", "c")[1] == "c"
    assert entries(project) == "ac"
    configure(project, more="cache_mb = 0")
    assert use(project, "a")[1] == ""
    assert [path.name for path in project.root.glob(".gqt/fixtures/*")] == ["trimmed"]


def test_nothing_goes_while_another_run_is_alive(project):
    write_suite(project, cases=2)
    configure(project, more="cache_mb = 0")
    with closing(use(project, "a", close=False)[0]) as live:
        scratch = live.scratch()
        use(project, "b")
        project.update().passed("2 written")
        assert (project.root / ".gqt/fixtures/a/data").exists()
        assert scratch.exists()
    assert (entries(project), litter(project)) == ("", [])


def test_a_negative_bound_is_refused(project):
    write_suite(project, cases=1)
    configure(project, more="cache_mb = -1")
    project.pytest().failed("pyproject.toml:3: `cache_mb` must be 0 or more")


def replace_with_junk(path):
    shutil.rmtree(path, ignore_errors=True)
    path.write_bytes(b"junk" * 2000)


@pytest.mark.parametrize(
    "place",
    ["", "in-use", "fixtures", "scratch", "fixtures/a", "fixtures/a.json", "fixtures/a/data"],
)
@pytest.mark.parametrize("damage", ["junk", "gone"])
def test_any_part_of_the_cache_may_be_damaged(project, place, damage):
    use(project, "a")
    replace_with_junk(project.root / ".gqt" / place)
    if damage == "gone":
        (project.root / ".gqt" / place).unlink()
    with closing(use(project, "a", close=False)[0]) as cache:
        assert (cache.built("a", None) / "data").read_bytes() == bytes(400_000)
        assert cache.scratch().is_dir()
        assert cache.scratch().is_relative_to(project.root) or (place, damage) == ("", "junk")


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "lance", "graph"])
def test_files_that_a_power_cut_zeroed_give_an_error_that_names_the_cache(project, judge, engine):
    """They keep their size and time, so that the cache takes them to be whole."""
    schema, query = "CREATE TABLE t (a INT);", "SELECT a FROM t"
    if engine == "graph":
        schema, query = "node T { a: I64 }", "query q() { match { $t: T } return { $t.a } }"
    case = f"--- schema\n{schema}\n--- query\n{query}\n--- expect unordered\n"
    assert judge(case, engine).outcome == "passed"
    for path in project.root.glob(".gqt/fixtures/*/**/*"):
        if path.is_file():
            stat = path.stat()
            path.write_bytes(bytes(stat.st_size))
            os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    verdict = judge(case, engine)
    assert verdict.outcome == "failed"
    assert ".gqt/fixtures" in verdict.message()


def test_two_updates_at_once_build_once_and_agree_with_one(project):
    write_suite(project, cases=20)
    count_builds(project)
    with project.start(*PYTEST, env=UPDATE) as one, project.start(*PYTEST, env=UPDATE) as other:
        finish(one).passed("20 checked")
        finish(other).passed("20 checked")
    assert (project.read("builds"), litter(project)) == ("x", [])
    project.update().passed("20 checked, 0 written")
