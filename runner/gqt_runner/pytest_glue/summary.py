"""The end of a run: orphans, the counts for each engine, and what makes the whole run fail."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from gqt import GqtError
from gqt_runner.pytest_glue.change_summary import change_summary
from gqt_runner.pytest_glue.corpus_summary import CorpusSummary
from gqt_runner.pytest_glue.outcome import Check, Outcome, outcome_of
from gqt_runner.pytest_glue.python_tests import CollectedTests, orphans_of_tests
from gqt_runner.pytest_glue.state import State
from gqt_runner.snapshots import Orphan, Update, delete_orphan, find_orphans, in_ci

SummaryLine = tuple[str, bool]
"""A line of the summary, and whether it fails the run."""

_Counts = defaultdict[str, Counter[str]]


class Summary:
    def __init__(self, state: State, reports: Sequence[pytest.TestReport]) -> None:
        self._state, self._reports = state, reports
        self._of_cases: _Counts = defaultdict(Counter)
        self._of_tests: _Counts = defaultdict(Counter)
        self._sources: set[str] = set()
        self._failed_cases: set[tuple[str, str]] = set()
        self._tests: dict[str, Outcome] = {}
        self._checks: list[Check] = []
        self._rewrote = False
        self._corpora = CorpusSummary(state.cases_in)
        for report in reports:
            if outcome := outcome_of(report):
                self._count(report, outcome)

    def _count(self, report: pytest.TestReport, outcome: Outcome) -> None:
        self._rewrote |= any(check["written"] for check in outcome["checks"])
        if "engines" in outcome:
            if report.when == "teardown":
                self._tests[report.nodeid] = outcome
                self._checks += outcome["checks"]
                for check in outcome["checks"]:
                    self._of_tests[check["engine"]].update(checked=1, written=check["written"])
            return
        xfailed, [check] = hasattr(report, "wasxfail"), outcome["checks"]
        self._checks.append(check)
        self._sources.add(outcome["source"])
        if report.failed and "case" in outcome:
            self._failed_cases.add((outcome["source"], outcome["case"]))
        if "corpus" in outcome:
            self._corpora.count(outcome)
        self._of_cases[check["engine"]].update(
            checked=report.when == "call" and (xfailed or not report.skipped),
            skipped=report.skipped and not xfailed,
            failed=report.failed,
            xfailed=xfailed,
            written=check["written"],
            tolerated=check["tolerated"],
        )

    def close(self, paths: list[Path], collected: CollectedTests) -> list[SummaryLine]:
        """`paths` are those that the run was given."""
        lines: list[SummaryLine] = [
            (text, False) for text in (*self._corpora.lines(), *change_summary(self._checks))
        ]
        # A bad config or UPDATE_SNAPSHOTS has failed each case and comparison already.
        with suppress(GqtError):
            if self._state.policy.snapshots:
                for orphan in list(self._orphans_of_cases(paths)):
                    lines.append(self._delete_or_report(orphan, self._of_cases))
                for orphan in list(orphans_of_tests(collected, self._passed(), self._tests)):
                    lines.append(self._delete_or_report(orphan, self._of_tests))
        lines += _counted(self._of_cases, "", "checked", "written", "skipped", "orphaned")
        lines += _counted(
            self._of_tests, ", snapshots of Python tests", "checked", "written", "orphaned"
        )
        notes = {f"{one['engine']}: {one['note']}" for one in self._checks if one["note"]}
        lines += [(note, False) for note in sorted(notes)]
        total = sum(self._of_cases.values(), Counter())
        if total["skipped"] and not total["checked"]:
            lines.append(("every case was skipped, so nothing was checked (-rs says why)", True))
        if self._rewrote and in_ci():
            lines.append(("CI is set and snapshots were rewritten: update them locally", True))
        return lines

    def _passed(self) -> set[str]:
        called = {report.nodeid for report in self._reports if report.when == "call"}
        ended = {report.nodeid for report in self._reports if report.when == "teardown"}
        return called & ended - {report.nodeid for report in self._reports if not report.passed}

    def _orphans_of_cases(self, paths: list[Path]) -> Iterator[Orphan]:
        """Beside the cases that ran, and under the given paths, whose cases may all be gone."""
        folders = set(map(Path, {os.path.dirname(source) for source in self._sources}))
        for path in (Path(os.path.normpath(path)) for path in paths):
            folders |= {path, path / "cases"} if path.is_dir() else {path.parent}
        projects = {}
        for folder in sorted(folders):
            with suppress(GqtError):
                project = self._state.runner.project(folder)
                projects[project.suite(folder).snapshots] = project
        for snapshots, project in projects.items():
            yield from find_orphans(project, snapshots, self._state.cases_in)

    def _delete_or_report(self, orphan: Orphan, counts: _Counts) -> SummaryLine:
        """It is deleted if this run updates, and fails the run if it stays."""
        counts[orphan.engine]["orphaned"] += 1
        # The edit that orphaned it may be the very mistake.
        stem = orphan.path.name.removesuffix(f".{orphan.engine}.json")
        if any((str(file), stem) in self._failed_cases for file in orphan.files):
            return f"{orphan}; kept, since its case fails", True
        if self._state.policy.update is not Update.ALL:
            return f"{orphan}; UPDATE_SNAPSHOTS=1 deletes it", True
        try:
            delete_orphan(orphan)
        except OSError as error:
            return f"cannot delete the {orphan} ({error.strerror})", True
        self._rewrote = True
        return f"deleted the {orphan}", False


def _counted(by_engine: _Counts, of_what: str, *always: str) -> Iterator[SummaryLine]:
    for engine, counts in sorted(by_engine.items()):
        names = [*always, *(name for name in ("failed", "xfailed", "tolerated") if counts[name])]
        yield f"{engine}{of_what}: " + ", ".join(f"{counts[n]:d} {n}" for n in names), False
