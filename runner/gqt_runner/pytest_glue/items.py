"""Cases as pytest items: one for each case and engine."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from gqt import GqtError, Location
from gqt.case import Case
from gqt.errors import printable
from gqt.failure import failures_of
from gqt_runner.execution import refill
from gqt_runner.project import MANIFEST, check_engine
from gqt_runner.pytest_glue.outcome import Outcome, attach_outcome, check_of
from gqt_runner.pytest_glue.state import State
from gqt_runner.snapshots import Verdict, decide

if TYPE_CHECKING:
    from gqt.case import DocumentRules

UNREADABLE = "unreadable"
"""Stands for the engine of a file that does not get as far as naming one."""


class CaseFailed(Exception):
    pass


class CaseFile(pytest.File):
    def __init__(self, *, state: State, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.state = state

    def collect(self) -> Iterator[pytest.Item]:
        # A mistake becomes a failing item: an error here would stop every other case.
        try:
            listing = self.state.cases_in(self.path, to_run=True)
            project = self.state.runner.project(self.path.parent)
            runs = [(n, e) for n in listing.names for e in project.engines(listing.options(n))]
        except GqtError:
            runs = [(self.path.stem, UNREADABLE)]
        for stem, engine in runs:
            alone = self.path.suffix == ".gqt" or engine == UNREADABLE
            name = engine if alone else f"{stem}[{engine}]"
            yield CaseItem.from_parent(self, name=name, stem=stem, engine=engine, state=self.state)


class VerdictItem(pytest.Item):
    """An item that ends in a verdict, which the summary counts."""

    def __init__(self, *, engine: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.engine = engine
        """The name under which the summary counts it."""
        self.snapshot: Path | None = None
        self.verdict: Verdict | None = None
        self.add_marker("gqt")

    def decide(self) -> Verdict:
        raise NotImplementedError

    def runtest(self) -> None:
        try:
            self.verdict = verdict = self.decide()
        except GqtError as error:
            self.verdict = verdict = Verdict("failed", failures_of(error, Location(self.path)))
        if verdict.outcome == "failed":
            raise CaseFailed(verdict.message())
        if verdict.outcome == "skipped":
            pytest.skip(printable(verdict.reason))
        if verdict.outcome == "xfailed":
            pytest.xfail(printable(verdict.reason))

    def gqt_annotate(self, report: pytest.TestReport, error: BaseException | None) -> None:
        if report.when != "call" and report.passed:
            return
        if isinstance(report.longrepr, tuple):
            report.longrepr = (str(self.path), 1, report.longrepr[2])
        verdict = self.verdict or Verdict("failed")
        checks = [check_of(verdict, self.engine, self.snapshot)]
        self.describe(attach_outcome(report, self.path, checks, verdict.failures))

    def describe(self, outcome: Outcome) -> None:
        """Add what is particular to this kind of item."""

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CaseFailed):
            return str(excinfo.value)
        return super().repr_failure(excinfo, "short")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name} [{self.name}]"


class CaseItem(VerdictItem):
    def __init__(self, *, stem: str, state: State, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stem = stem
        """The name that the case's snapshots have."""
        self.state = state
        self._rules: DocumentRules | None = None

    def load(self) -> Case:
        return self.state.cases_in(self.path).case(self.stem)

    def decide(self) -> Verdict:
        state, folder = self.state, self.path.parent
        project = state.runner.project(folder)
        # A bad config comes first: with it, a corpus was not listed by its ids.
        snapshot = self.snapshot = project.snapshot_path(folder, self.stem, self.engine)
        case = self.load()
        self._rules = case.rules
        if state.engines is not None and self.engine not in state.engines:
            check_engine(self.engine, case.options.place("engine"))
            return Verdict("skipped", reason=f"--gqt-engines leaves out {self.engine}")
        verdict = decide(state.runner, case, self.engine, snapshot, state.policy)
        if state.update_rows and any(failure.cause == "rows" for failure in verdict.failures):
            refilled = refill(state.runner, case)
            # Another engine's item may have rewritten the file, so it is read again either way.
            verdict = decide(state.runner, self.load(), self.engine, snapshot, state.policy)
            verdict = replace(verdict, written=verdict.written or refilled)
        return verdict

    def describe(self, outcome: Outcome) -> None:
        outcome["case"] = self.stem
        if self.path.name == MANIFEST:
            rules = self._rules
            outcome["corpus"] = {
                "name": self.stem if rules else self.name,
                "matched": sorted(rules.matched) if rules and rules.finished else None,
            }
