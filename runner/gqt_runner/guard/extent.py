"""Whether a run was whole and passed. Only then is a finding that it did not meet gone."""

import os
import shlex
from collections.abc import Iterator
from fnmatch import fnmatch
from glob import glob
from pathlib import Path

import pytest


class Extent:
    """A plugin, on the process that gets every report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._finished: set[str] = set()
        self.collected = 0
        """Before any were deselected, by whichever process collected them."""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._finished.add(report.nodeid)

    def why_partial(self) -> str:
        """Empty for a whole run. Skipped tests do not make it partial."""
        config = self._config
        if len(self._finished) < self.collected:
            return f"{len(self._finished):,} of {self.collected:,} tests ran"
        # What the project's own `addopts` ignore is no part of its suite.
        given = [*config.invocation_params.args, *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
        if any(str(argument).startswith("--ignore") for argument in given):
            return "it had --ignore"
        if config.getoption("lf", False):
            return "it had --last-failed"
        if config.args_source is not pytest.Config.ArgsSource.TESTPATHS:
            paths = {
                Path(os.path.abspath(config.invocation_params.dir / one)) for one in config.args
            }
            if missed := next(self._test_files_outside(paths), None):
                return f"it left out {Path(os.path.relpath(missed, config.rootpath)).as_posix()}"
        return ""

    def _test_files_outside(self, paths: set[Path]) -> Iterator[Path]:
        """Of those that pytest would collect if it were given no path."""
        root, option = self._config.rootpath, self._config.getini
        tops = [root / name for one in option("testpaths") for name in glob(one, root_dir=root)]
        pending = sorted(tops or [root], reverse=True)
        while pending:
            path = pending.pop()
            if not paths.isdisjoint([path, *path.parents]):
                continue
            if path.is_dir() and not (path / "pyvenv.cfg").exists():
                skipped = option("norecursedirs")
                within = (one for one in path.iterdir() if not _matches(one, skipped))
                pending += sorted((one for one in within if not one.is_symlink()), reverse=True)
            elif path in tops or _matches(path, option("python_files")):
                yield path


def _matches(path: Path, patterns: list[str]) -> bool:
    return any(
        fnmatch(path.name, one) or (fnmatch(str(path), f"*/{one}") and "/" in one)
        for one in patterns
    )
