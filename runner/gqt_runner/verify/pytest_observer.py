"""The pytest plugin that runs Python tests under one condition, and notes what it saw of each."""

import json
import os
from collections.abc import Generator
from pathlib import Path
from typing import TypedDict

import pytest

from gqt import Location
from gqt.failure import Failure
from gqt_runner.pytest_glue import failures_of_report
from gqt_runner.verify.observer import seen_of


class TestJob(TypedDict):
    """Given as JSON in the file that GQT_VERIFY_JOB names."""

    tests: list[tuple[str, str]]
    """The module and name of each to run, or nothing for all that use the `plans` fixture."""
    engines: list[str] | None
    one_core: bool
    reverse: bool
    out: str


_job: TestJob = json.loads(Path(os.environ["GQT_VERIFY_JOB"]).read_bytes())
_FAILURES = pytest.StashKey[list[Failure]]()
_SKIPPED = pytest.StashKey[str]()
if _job["one_core"]:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def _key(item: pytest.Item) -> tuple[str, str]:
    module = os.path.relpath(item.path, item.config.invocation_params.dir)
    return module, item.nodeid.partition("::")[2]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    wanted = {(module, name) for module, name in _job["tests"]}
    items[:] = [
        item
        for item in (reversed(items) if _job["reverse"] else items)
        if "plans" in getattr(item, "fixturenames", ()) and (not wanted or _key(item) in wanted)
    ]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    at = Location(item.path, (item.location[1] or 0) + 1)
    failures = item.stash.setdefault(_FAILURES, [])
    failures += failures_of_report(report, at) if report.failed else ()
    if report.skipped:
        item.stash[_SKIPPED] = "pytest skips it, or expects it to fail"
    if report.when == "teardown":
        snapshots = getattr(item, "gqt_snapshots", None)
        if snapshots and _job["engines"] and snapshots.engines.isdisjoint(_job["engines"]):
            item.stash[_SKIPPED], snapshots, failures = "--engines leaves out its engine", None, []
        observations = {
            f"`{key}` in {path.name}": seen
            for path, observed in (snapshots.observed.items() if snapshots else ())
            for key, seen in observed.observations.items()
        }
        seen = seen_of(observations, failures, failures, item.stash.get(_SKIPPED, ""))
        with open(_job["out"], "a", encoding="utf-8") as out:
            print(json.dumps([*_key(item), at.line, json.dumps(seen)]), file=out)
    return report
