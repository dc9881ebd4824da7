"""One test's snapshots. They are compared at once, and written only after its teardown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from gqt import GqtError, Location
from gqt.snapshot import Snapshot
from gqt_runner.capture.capture import MARK
from gqt_runner.capture.files import folder_of, owner, owner_and_engine
from gqt_runner.capture.recorder import CapturedStatement
from gqt_runner.execution import Failure
from gqt_runner.project import write_atomically
from gqt_runner.pytest_glue import State
from gqt_runner.snapshots import drop_pending, pending_path, settle

_MOST_ORIGINS = 3


@dataclass(frozen=True, slots=True)
class _Module:
    path: Path
    files: tuple[Path, ...] = ()
    rules: None = None


class SnapshotsOfTest:
    def __init__(self, item: pytest.Item, state: State) -> None:
        self.engines: set[str] = set()
        self._item, self._state = item, state
        self._project = state.runner.project(item.path.parent)
        self._compared: dict[Path, Snapshot] = {}
        self._waiting: dict[Path, bytes] = {}
        self._differing: set[Path] = set()
        self._passing = True

    def compare(
        self, path: Path, new: Snapshot, statements: Mapping[str, CapturedStatement], at: Location
    ) -> list[Failure]:
        policy = self._state.policy
        if self._compared.setdefault(path, new) != new:
            hint = 'give each its own, with `plans.snapshot(name="...")`'
            raise GqtError("two different snapshots of this test have one name", hint=hint)
        if not policy.snapshots:
            return []
        module, write = _Module(self._item.path), self._waiting.__setitem__
        settled = settle(self._project, path, new, policy.update, module, {}, write)
        if settled.failure is None:
            return []
        self._differing.add(path)
        changed = [change.query for change in settled.changes if change.query in statements]
        origins = [
            line
            for key in changed[:_MOST_ORIGINS]
            for line in (f"{key} was", *statements[key].origin(), "")
            if path.exists()
        ]
        lines = settled.failure.lines
        end = len(lines) - lines[::-1].index("") if "" in lines else 0
        return [replace(settled.failure, at=at, lines=[*lines[:end], *origins, *lines[end:]])]

    def annotate(self, report: pytest.TestReport) -> None:
        """Follow the test's phases. The last report carries the facts to xdist's controller."""
        if report.when == "call" and report.passed:
            self._refuse_other_snapshots(report)
        self._passing = self._passing and report.passed
        if report.failed and self._waiting:
            report.sections.append(("gqt", "no snapshot was written: the test fails"))
        if report.when != "teardown":
            return
        self._drop_stale_pending(keep=self._differing if report.passed else set())
        written = self._write(report) if self._passing else []
        report.__dict__["gqt_plans"] = {
            "engines": sorted(self.engines),
            "compared": list(map(str, self._compared)),
            "written": list(map(str, written)),
        }

    def _refuse_other_snapshots(self, report: pytest.TestReport) -> None:
        """syrupy's own `snapshot` would keep the `repr` of a capture, which never changes."""
        fixture = getattr(self._item, "funcargs", {}).get("snapshot")
        results = getattr(fixture, "executions", {}).values()
        if any(MARK in str(result.asserted_data) for result in results):
            at = Location(self._item.path, (self._item.location[1] or 0) + 1)
            lines = ["compare them with `plans.snapshot`"]
            _fail(report, Failure(at, "syrupy's `snapshot` does not see into plans", lines))

    def _write(self, report: pytest.TestReport) -> list[Path]:
        written = []
        try:
            for path, data in self._waiting.items():
                write_atomically(path, data)
                written.append(path)
        except GqtError as error:
            _fail(report, error)
        return written

    def _drop_stale_pending(self, keep: set[Path]) -> None:
        folder, name = folder_of(self._item.path), owner(self._item)
        pending = pending_path(self._project, folder)
        for path in (folder / one.name for one in (pending.glob("*.json") if pending else ())):
            its_owner, engine = owner_and_engine(path)
            if its_owner == name and engine in self.engines and path not in keep:
                drop_pending(self._project, path)


def _fail(report: pytest.TestReport, why: object) -> None:
    report.outcome, report.longrepr = "failed", str(why)
