"""A run's findings against the golden files. A file loses findings, and only `allow` adds one."""

from dataclasses import dataclass, field
from pathlib import Path

from gqt import GqtError, Location
from gqt.failure import Failure, failures_of
from gqt.findings import Finding, GoldenFile
from gqt_runner.guard.evidence import EngineTally, Tally
from gqt_runner.guard.store import golden_path, read_golden, write_golden
from gqt_runner.guard.wording import counted, failure_of
from gqt_runner.project import Project
from gqt_runner.snapshots import Update, in_ci

_NOTHING_SEEN = (
    "it hears what is sent through Django or SQLAlchemy 2, in pytest's own processes",
    "if it takes the application's files for tests or libraries, name them: "
    '`application = ["src/**"]` in [tool.gqt.guard]',
)


@dataclass(slots=True)
class Ruling:
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    held: dict[Path, bool] = field(default_factory=dict)
    """For each golden file that was compared, whether it had every finding."""


class Ratchet:
    def __init__(self, project: Project, update: Update, partial: str, passed: bool) -> None:
        """`partial` says why the run was not whole, if it was not."""
        self._project, self._update, self._ruling = project, update, Ruling()
        self._unfit = f"the run was partial: {partial}" if partial else ""
        self._unfit = self._unfit if passed else "the run did not pass"
        """Why the run's findings may not be all that there are."""

    def rule(self, tally: Tally) -> Ruling:
        ruling = self._ruling
        for error in sorted(tally.errors):
            cause, *advice = error.split("\n")
            ruling.failures.append(
                Failure(None, f"the guard could not check: {cause}", advice=advice)
            )
            self._unfit = "some statements went unchecked"
        if not tally.engines and not self._unfit:
            title = "the guard saw no statement of the application's, so it checked nothing"
            ruling.failures.append(Failure(None, title, advice=_NOTHING_SEEN))
        for engine, found in sorted(tally.engines.items()):
            try:
                self._compare(engine, found, checked=not tally.errors)
            except GqtError as error:
                ruling.failures += failures_of(error)
        left_out = counted(tally.left_out, "statement")
        ruling.notes.append(f"left out: {left_out} of tests, fixtures and migrations")
        return ruling

    def _compare(self, engine: str, found: EngineTally, *, checked: bool) -> None:
        path, stored = golden_path(self._project, engine), read_golden(self._project, engine)
        indexed = {table: sorted(keys) for table, keys in found.indexed.items() if keys}
        may_write = not self._unfit
        # A minor finding is not recorded, so that it fails once its table has grown.
        minor = set(filter(found.is_minor, found.findings)) - set(stored.known if stored else ())
        failing = found.findings.keys() - minor
        if stored is None and may_write and self._update in (Update.ALL, Update.NEW):
            stored = GoldenFile(dict.fromkeys(failing, ""), indexed)
            self._write(engine, stored, f"recorded {counted(len(stored.known), 'finding')} in")
        golden = stored or GoldenFile()
        new = sorted(failing - golden.known.keys(), key=lambda one: (-found.weight(one), one.rank))
        gone = [] if self._unfit else _worst_first(golden.known.keys() - found.findings.keys())
        root, notes = self._project.root, self._ruling.notes
        self._ruling.failures += [failure_of(one, found.findings[one], golden, root) for one in new]
        self._ruling.held[path] = checked and not new
        notes += [
            f"too small to fail, with {counted(found.findings[one].rows or 0, 'row')} "
            f"in production: {one}  ({one.id})"
            for one in _worst_first(minor)
        ]
        notes += [f"gone: {finding}  ({finding.id})" for finding in gone]
        if stored is None and (new or self._update is not Update.OFF):
            self._explain_missing(path)
        elif stored and may_write and not new and self._update in (Update.ALL, Update.SAFE):
            kept = {one: why for one, why in golden.known.items() if one in found.findings}
            if (tightened := GoldenFile(kept, indexed)) != stored:
                what = (
                    f"removed {counted(len(gone), 'finding')} from" if gone else "noted indexes in"
                )
                self._write(engine, tightened, what)
        elif gone:
            notes.append("UPDATE_SNAPSHOTS=1 on a passing run removes what is gone, for good")
        elif new and self._update is not Update.OFF:
            notes.append(
                "after the first recording, an update never adds a finding: "
                "mend it, or allow it with a reason"
            )
        counts = f"{len(failing) - len(new):,} known, {len(new):,} new, {len(gone):,} gone"
        notes.append(
            f"{engine}: {counted(found.statements, 'statement')} checked; findings: {counts}"
        )

    def _explain_missing(self, path: Path) -> None:
        command = "gqt update" if self._project.config.guard else "gqt update --gqt-guard"
        advice = [f"`{command}` records today's findings, from a whole, passing run"]
        if self._unfit and self._update is not Update.OFF:
            title = f"nothing was recorded, since {self._unfit}"
            advice = ["it takes a whole, passing run; pytest's `testpaths` say what is whole"]
        else:
            title = "there is no file of known findings yet, so every finding is new"
        self._ruling.failures.append(Failure(Location(path), title, advice=advice))

    def _write(self, engine: str, golden: GoldenFile, what: str) -> None:
        write_golden(self._project, engine, golden)
        at = Location(golden_path(self._project, engine))
        self._ruling.notes.append(f"{what} {at}")
        if in_ci():
            title = "CI is set and this file was rewritten: update it locally"
            self._ruling.failures.append(Failure(at, title))


def _worst_first(findings: set[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.rank)
