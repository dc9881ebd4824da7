"""The end of a run: orphans, the counts for each engine, and what makes the whole run fail."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pytest

from gqt import GqtError
from gqt.errors import printable
from gqt_runner.execution import Runner
from gqt_runner.project import Listing, Project
from gqt_runner.pytest_glue.corpus_summary import CorpusSummary
from gqt_runner.snapshots import Orphan, Policy, Update, delete_orphan, find_orphans, in_ci

SummaryLine = tuple[str, bool]
"""A line of the summary, and whether it fails the run."""

_ALWAYS = ("checked", "written", "skipped", "orphaned")
_IF_ANY = ("failed", "xfailed", "tolerated")


class Summary:
    def __init__(
        self, runner: Runner, cases_in: Callable[[Path], Listing], policy: Callable[[], Policy]
    ) -> None:
        self._runner, self._cases_in, self._policy = runner, cases_in, policy
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._folders: set[str] = set()
        self._failed: set[tuple[str, ...]] = set()
        self._deleted = 0
        self._corpora = CorpusSummary(cases_in)

    def count(self, report: pytest.TestReport) -> None:
        facts = report.__dict__["gqt"]
        xfailed = hasattr(report, "wasxfail")
        self._folders.add(facts["folder"])
        if report.failed and "case" in facts:
            self._failed.add(tuple(facts["case"]))
        if "corpus" in facts:
            self._corpora.count(facts["corpus"])
        self._counts[facts["engine"]].update(
            checked=report.when == "call" and (xfailed or not report.skipped),
            skipped=report.skipped and not xfailed,
            failed=report.failed,
            xfailed=xfailed,
            written=facts["written"],
            tolerated=facts["tolerated"],
        )

    def close(self, paths: list[Path]) -> list[SummaryLine]:
        """`paths` are those that the run was given."""
        lines: list[SummaryLine] = [(text, False) for text in self._corpora.lines()]
        # A bad config or UPDATE_SNAPSHOTS has failed each case already.
        with suppress(GqtError):
            if self._policy().snapshots:
                lines += self._orphans(paths)
        for engine, counts in sorted(self._counts.items()):
            names = [*_ALWAYS, *(name for name in _IF_ANY if counts[name])]
            lines.append((f"{engine}: " + ", ".join(f"{counts[n]:d} {n}" for n in names), False))
        total = sum(self._counts.values(), Counter())
        if total["skipped"] and not total["checked"]:
            lines.append(("every case was skipped, so nothing was checked (-rs says why)", True))
        lines += ci_rule(rewrote=bool(total["written"] or self._deleted))
        return [(printable(text), fails) for text, fails in lines]

    def _snapshot_folders(self, paths: list[Path]) -> dict[Path, Project]:
        """Those of the cases that ran, and of the given paths, whose cases may all be gone."""
        folders = {Path(folder) for folder in self._folders}
        for path in (Path(os.path.normpath(path)) for path in paths):
            folders |= {path, path / "cases"} if path.is_dir() else {path.parent}
        found = {}
        for folder in sorted(folders):
            with suppress(GqtError):
                project = self._runner.project(folder)
                found[project.suite(folder).snapshots] = project
        return found

    def _orphans(self, paths: list[Path]) -> Iterator[SummaryLine]:
        for snapshots, project in self._snapshot_folders(paths).items():
            for orphan in list(find_orphans(project, snapshots, self._cases_in)):
                self._counts[orphan.engine]["orphaned"] += 1
                text, stays = self._settle(orphan, snapshots)
                self._deleted += not stays
                yield text, stays

    def _settle(self, orphan: Orphan, snapshots: Path) -> SummaryLine:
        # The edit that orphaned it may be the very mistake.
        stem = orphan.path.name.removesuffix(f".{orphan.engine}.json")
        if any((str(file), stem) in self._failed for file in orphan.files):
            return f"{orphan}; kept, since its case fails", True
        return settle_orphan(orphan, snapshots, self._policy().update)


def settle_orphan(orphan: Orphan, snapshots: Path, update: Update) -> SummaryLine:
    """Delete it if this run updates. It fails the run if it stays."""
    if update is not Update.ALL:
        return f"{orphan}; UPDATE_SNAPSHOTS=1 deletes it", True
    try:
        delete_orphan(orphan, snapshots)
    except OSError as error:
        return f"cannot delete the {orphan} ({error.strerror})", True
    return f"deleted the {orphan}", False


def ci_rule(*, rewrote: bool) -> list[SummaryLine]:
    line = "CI is set and snapshots were rewritten: update them locally"
    return [(line, True)] if rewrote and in_ci() else []
