"""Throwaway projects, and running pytest and `gqt` in them."""

import glob
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from gqt import EngineUnavailable
from gqt.engine import Stopping
from gqt_runner.execution import load_engine

REPO = Path(__file__).resolve().parents[2]
NO_SHARED = "../shared is absent"
IN_CI = bool(os.environ.get("CI"))
FULL_SIZE = bool(os.environ.get("FULL_SIZE"))
"""Whether the tests that repeat a trial do so many times, and on more engines."""


def shared(relative):
    """A path among the public test files, which are not part of the repository."""
    if not (REPO.parent / "shared").exists():
        pytest.skip(NO_SHARED)
    path = REPO.parent / "shared" / relative
    if not path.exists():
        (pytest.fail if IN_CI else pytest.skip)(f"../shared has no {relative}")
    return path


@cache
def _why_missing(name):
    try:
        engine = load_engine(name, {}).engine
        engine.version()
    except EngineUnavailable as error:
        return str(error)
    if isinstance(engine, Stopping):
        engine.stop()
    return None


def require(engine):
    """Skip the test if the engine cannot start. In CI, fail it."""
    if why := _why_missing(engine):
        (pytest.fail if IN_CI else pytest.skip)(why)


@dataclass
class Ran:
    code: int
    out: str

    def says(self, *fragments):
        for fragment in fragments:
            assert fragment in self.out, f"{fragment!r} is not in:\n{self.out}"
        return self

    def passed(self, *fragments):
        assert self.code == 0, self.out
        return self.says(*fragments)

    def failed(self, *fragments):
        """It failed in our own words, with no traceback."""
        assert self.code != 0, self.out
        for sign in ("Traceback (most recent", "INTERNALERROR", "\nE   "):
            assert sign not in self.out, self.out
        return self.says(*fragments)


def finish(process, stdin=""):
    try:
        out, _ = process.communicate(stdin.encode(), timeout=900)
    finally:
        process.kill()
    return Ran(process.returncode, out.decode(errors="replace"))


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.write("pyproject.toml", "[tool.pytest.ini_options]\n")

    def write(self, relative, content):
        """Text is dedented; bytes are written as they are."""
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        text = isinstance(content, str)
        path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if text else content)
        # Python would miss an edit that keeps the file's size, and comes within the same second.
        for compiled in path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc"):
            compiled.unlink()
        return path

    def read(self, relative):
        return (self.root / relative).read_bytes().decode()

    def json(self, relative):
        return json.loads(self.read(relative))

    def edit(self, relative, old, new):
        text = self.read(relative)
        assert old in text
        self.write(relative, text.replace(old, new).encode())

    def snapshots(self):
        """The bytes of every file under snapshots/."""
        files = sorted(path for path in (self.root / "snapshots").rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in files}

    def run(self, *command, env=None, cwd=".", stdin=""):
        with self.start(*command, env=env, cwd=cwd) as process:
            return finish(process, stdin)

    def start(self, *command, env=None, cwd="."):
        """A new process, with none of the variables that change what pytest-gqt does."""
        ours = ("CI", "UPDATE_SNAPSHOTS", "GITHUB_", "PYTEST_", "FORCE_COLOR")
        clean = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        # The test tools' own plugins would double the time that each run takes to start.
        clean.pop("PYTHONDONTWRITEBYTECODE", None)
        clean["PYTEST_ADDOPTS"] = "-p no:hypothesispytest"
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.root / cwd,
            env=clean | {"COLUMNS": "120"} | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def pytest(self, *args, **how):
        return self.run(sys.executable, "-m", "pytest", *args, **how)

    def update(self, *args, env=None, **how):
        return self.pytest(*args, env={"UPDATE_SNAPSHOTS": "1"} | (env or {}), **how)

    def gqt(self, *args, **how):
        return self.run(sys.executable, "-m", "gqt_runner", *args, **how)
