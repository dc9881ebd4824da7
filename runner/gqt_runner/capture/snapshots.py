"""One test's snapshots. They are compared at once, and written only after its teardown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import pytest

from gqt import GqtError, Location
from gqt.failure import Failure, failures_of
from gqt.observation import Observation
from gqt.plan import scans, walk
from gqt.text import file_name_key
from gqt_runner.capture.capture import MARK
from gqt_runner.capture.failing import failures_raised
from gqt_runner.capture.held import HeldClaims
from gqt_runner.capture.recorder import Recorder
from gqt_runner.capture.selection import advice_on_caches
from gqt_runner.project import write_atomically
from gqt_runner.pytest_glue import (
    State,
    attach_outcome,
    check_of,
    folder_of,
    owner,
    owner_and_engine,
    stem_of,
)
from gqt_runner.snapshots import Observed, Verdict, compare_with_stored, drop_pending, pending_path


@dataclass(frozen=True, slots=True)
class _Module:
    path: Path
    files: tuple[Path, ...] = ()
    rules: None = None


def keyed(statements: Sequence[Observation]) -> dict[str, Observation]:
    """By verb and tables, as in `select customers, orders#2`.

    A new column changes the text of every query of its model. Were the key a hash of the text, a
    plan that changed along with it would show only as one entry gone and another new.
    """
    found, met = {}, Counter[str]()
    for seen in sorted(statements, key=lambda seen: seen.text):
        assert seen.plan
        tables = {scan.get("table") for scan in scans(seen.plan.physical)}
        tables |= {str(node.get("target") or "") for node in walk(seen.plan.physical)}
        name = f"{seen.verb} {', '.join(sorted(filter(None, tables)))}".strip()
        met[name] += 1
        found[name + f"#{met[name]}" * (met[name] > 1)] = seen
    return found


def _stem(item: pytest.Item) -> str:
    return str(folder_of(item.path) / owner(item))


@lru_cache(maxsize=1)
def _stems(session: pytest.Session) -> dict[str, list[str]]:
    """How the paths of each test's snapshots begin, by `file_name_key`."""
    found: dict[str, list[str]] = {}
    for item in session.items:
        if "plans" in getattr(item, "fixturenames", ()):
            found.setdefault(file_name_key(stem := _stem(item)), []).append(stem)
    return found


class SnapshotsOfTest:
    def __init__(self, item: pytest.Item, state: State) -> None:
        self.engines: set[str] = set()
        self.observed: dict[Path, Observed] = {}
        self.held = HeldClaims()
        self._item, self._state = item, state
        self._project = state.runner.project(item.path.parent)
        self._verdicts: dict[Path, Verdict] = {}
        self._waiting: dict[Path, bytes] = {}
        self._passing = True
        self._compares = not item.config.getoption("gqt_no_snapshots")

    def compare(
        self, stem: str, recorder: Recorder, statements: Sequence[Observation], at: Location
    ) -> list[Failure]:
        """`stem` is the path of the snapshot, without its engine."""
        path = Path(f"{stem}.{recorder.name}.json")
        observed = self._observe(path, recorder.name, recorder.version, keyed(statements), at)
        earlier = self.observed.setdefault(path, observed)
        if earlier is not observed and earlier.snapshot() != observed.snapshot():
            hint = 'give each its own, with `plans.snapshot(name="...")`'
            raise GqtError("two different snapshots of this test have one name", hint=hint)
        if not self._state.policy.snapshots:
            return []
        if self._project.config.record_claims and path == self._home_of_claims(recorder.name):
            observed = replace(observed, claims=self.held.recorded(recorder.name), unfinished=True)
        failures = self._judge(path, observed)
        if failures and (
            advice := advice_on_caches(self._verdicts[path].changes or (), statements)
        ):
            return [replace(one, advice=[*advice, *one.advice]) for one in failures]
        return failures

    def _observe(
        self, path: Path, engine: str, version: str, seen: dict[str, Observation], at: Location
    ) -> Observed:
        namesakes = partial(self._namesakes, path)
        return Observed(_Module(self._item.path), engine, version, seen, at, namesakes)

    def _home_of_claims(self, engine: str) -> Path:
        """The test's first snapshot, which has no plans if the test compares none."""
        return Path(f"{stem_of(self._item, 0)}.{engine}.json")

    def _compare_claims(self) -> list[Failure]:
        """Only after teardown are they all known, since a fixture may make some."""
        failures, at = [], self._place()
        try:
            for engine in sorted(self.engines):
                path, version = self._home_of_claims(engine), self.held.versions.get(engine)
                # A comparison that failed, though the test caught that, stays failed.
                caught = path in self._verdicts and self._verdicts[path].outcome == "failed"
                if caught or not (version is not None or path in self.observed):
                    continue
                if self._project.config.record_claims:
                    alone = self._observe(path, engine, version or "", {}, at)
                    observed = self.observed.setdefault(path, alone)
                    claims = self.held.recorded(engine)
                    failures += self._judge(path, replace(observed, at=at, claims=claims))
        except GqtError as error:
            return failures_of(error, at)
        return failures

    def _judge(self, path: Path, observed: Observed) -> list[Failure]:
        # It stays so if the stored snapshot cannot be read.
        self._verdicts[path] = Verdict("failed")
        update, write = self._state.policy.update, self._waiting.__setitem__
        verdict = compare_with_stored(self._project, path, observed, update, write)
        self._verdicts[path] = replace(verdict, written=False)
        return verdict.failures

    def _namesakes(self, path: Path) -> Iterator[Path]:
        """Among this test's snapshots, those of the run's other tests, and those on disk."""
        yield from self.observed
        own = _stem(self._item)
        for stem in _stems(self._item.session).get(file_name_key(own), ()):
            yield Path(stem + str(path).removeprefix(own))
        yield from path.parent.glob("*.json")

    def annotate(self, report: pytest.TestReport, error: BaseException | None) -> None:
        """Follow the test's phases. The last report has the verdicts as they stand in the end."""
        failures = failures_raised(error)
        if report.when == "call" and report.passed:
            failures = _failed(report, self._other_snapshots())
        self._passing = self._passing and report.passed
        if report.failed and self._waiting:
            report.sections.append(("gqt", "no snapshot was written: the test fails"))
        if report.when == "teardown" and self._compares:
            self._drop_stale_pending(keep_differing=report.passed)
            if self._passing:
                failures = _failed(report, self._compare_claims() or self._write())
        if report.when == "teardown" or report.failed:
            checks = [
                check_of(verdict, self.observed[path].engine, path)
                for path, verdict in self._verdicts.items()
            ]
            outcome = attach_outcome(report, self._item.path, checks, failures)
            outcome["engines"] = sorted(self.engines)
            places = ((text, on, str(at.path), at.line) for text, on, at in self.held.places)
            outcome["claims"] = sorted(places)
            # A bad config has failed each comparison already.
            with suppress(GqtError):
                outcome["records_claims"] = self._project.config.record_claims

    def _place(self) -> Location:
        return Location(self._item.path, (self._item.location[1] or 0) + 1)

    def _other_snapshots(self) -> list[Failure]:
        """syrupy's own `snapshot` would keep the `repr` of a capture, which never changes."""
        fixture = getattr(self._item, "funcargs", {}).get("snapshot")
        results = getattr(fixture, "executions", {}).values()
        if not any(MARK in str(result.asserted_data) for result in results):
            return []
        at = self._place()
        advice = ["compare them with `plans.snapshot`"]
        return [Failure(at, "syrupy's `snapshot` does not see into plans", advice=advice)]

    def _write(self) -> list[Failure]:
        try:
            for path, data in self._waiting.items():
                write_atomically(path, data)
                self._verdicts[path] = replace(self._verdicts[path], written=True)
        except GqtError as error:
            return failures_of(error)
        return []

    def _drop_stale_pending(self, *, keep_differing: bool) -> None:
        folder, name = folder_of(self._item.path), owner(self._item)
        pending = pending_path(self._project, folder)
        for path in (folder / one.name for one in (pending.glob("*.json") if pending else ())):
            its_owner, engine = owner_and_engine(path)
            kept = keep_differing and path in self._verdicts and self._verdicts[path].failures
            if its_owner == name and engine in self.engines and not kept:
                drop_pending(self._project, path)


def _failed(report: pytest.TestReport, failures: list[Failure]) -> list[Failure]:
    if failures:
        report.outcome, report.longrepr = "failed", "\n\n".join(map(str, failures))
    return failures
