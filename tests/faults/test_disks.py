"""A full disk and a read-only checkout, on real mounts where this user may make them."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest

from support import FULL_SIZE, Project, require
from support.suites import litter, write_suite

ENGINES = ["sqlite", "duckdb", "lance", "datafusion"] if FULL_SIZE else ["sqlite"]


@contextmanager
def mounted(*arguments):
    if not shutil.which("mount") or subprocess.run(["mount", *arguments]).returncode:
        pytest.skip("this user cannot mount")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", arguments[-1]], check=True)


@pytest.fixture
def small(tmp_path):
    with mounted("-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path):
        yield Project(tmp_path / "project")


@contextmanager
def full(project, room=0):
    ballast = project.root.parent / "ballast"
    with suppress(OSError):
        ballast.write_bytes(bytes(shutil.disk_usage(project.root).free - room))
    yield
    ballast.unlink()


def test_an_update_on_a_full_disk_keeps_the_old_snapshots(small):
    write_suite(small, cases=2)
    small.update().passed()
    before = small.snapshots()
    write_suite(small, cases=2, literal=2)
    with full(small):
        small.update("-p", "no:cacheprovider").failed(
            "snapshots/c0.sqlite.json: cannot write the file: No space left on device",
            "c1.gqt:1: cannot prepare the fixture: [Errno 28] No space left on device",
        )
        small.pytest("-p", "no:cacheprovider", "cases/c0.gqt").failed("snapshot differs")
    assert (small.snapshots(), litter(small)) == (before, [])
    small.update().passed("2 written")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_build_that_fills_the_disk_says_so_and_is_not_kept(small, engine):
    require(engine)
    write_suite(small, engine, cases=1, rows=50_000)
    small.write(".gqt/.gitignore", "*")
    with full(small, room=4096):
        ran = small.update("-p", "no:cacheprovider").failed("1 failed")
    assert "disk is full" in ran.out or "No space left" in ran.out, ran.out
    assert not litter(small)
    small.update().passed("1 written")


@pytest.mark.parametrize("cached", [True, False])
def test_a_read_only_checkout_is_checked_and_an_update_says_why_it_cannot(project, cached):
    write_suite(project, cases=2)
    project.update().passed()
    project.edit("cases/c1.gqt", "a = 1", "a = 2")
    if not cached:
        shutil.rmtree(project.root / ".gqt")
    temporary = project.root.with_name("temporary")
    temporary.mkdir()
    env = {"TMPDIR": str(temporary)}
    with mounted("-o", "bind,ro", project.root, project.root):
        project.pytest(env=env).failed("c1.gqt:5: unknown: text", "1 failed, 1 passed")
        project.update(env=env).failed("c1.sqlite.json: cannot write the file: Read-only")
    assert not list(temporary.iterdir())
