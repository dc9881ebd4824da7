"""The cases to verify, each on one engine, and opening those that a check applies to."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gqt import EngineUnavailable, GqtError, Location, StatementError, Unsupported
from gqt.case import Case, StepRun
from gqt.failure import Failure, failures_of
from gqt.text import deep_nesting
from gqt_runner import PLANS_FOLDER
from gqt_runner.execution import OpenCase, Runner, cases_to_run, judge_case
from gqt_runner.progress import counted
from gqt_runner.project import case_files, check_engine, mentions_plans
from gqt_runner.verify.report import Report


@dataclass(frozen=True, slots=True)
class Subject:
    path: Path
    name: str
    engine: str
    """Empty for a Python test, which may use several."""
    line: int = 1

    def __str__(self) -> str:
        place = str(Location(self.path))
        return f"{place}::{self.name}" if self.path.suffix != ".gqt" else place


class Subjects:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.all: list[Subject] = []
        self.modules: list[Path] = []
        """Those with Python tests that may use the `plans` fixture."""
        self.engines: list[str] | None = None
        self._listing = cache(lambda path: cases_to_run(runner, path, self.engines))

    def case(self, subject: Subject) -> Case:
        return self._listing(subject.path).case(subject.name)

    def find(self, paths: list[Path], engines: list[str] | None, report: Report) -> bool:
        """Whether there was any file to look at."""
        files = [path for path in dict.fromkeys(case_files(paths)) if path.suffix != ".py"]
        self.modules, self.engines = list(dict.fromkeys(case_files(paths, _uses_plans))), engines
        self.modules = [path for path in self.modules if path.suffix == ".py"]
        for path in files:
            try:
                for name in self._listing(path).names:
                    self._add(path, name, engines, report)
            except GqtError as error:
                report.fault(*failures_of(error, Location(path)))
        return bool(files or self.modules)

    def _add(self, path: Path, name: str, engines: list[str] | None, report: Report) -> None:
        try:
            case = self._listing(path).case(name)
            for engine in self.runner.project(path.parent).engines(case.options):
                check_engine(engine, case.options.place("engine"))
                subject = Subject(path, name, engine)
                if case.skip:
                    report.unchecked("skipped", case.skip, subject)
                elif engines is not None and engine not in engines:
                    report.unchecked("skipped", f"--engines leaves out {engine}", subject)
                else:
                    self.all.append(subject)
        except GqtError as error:
            report.fault(*failures_of(error, Location(path)))

    def each_step_run(
        self,
        check: str,
        report: Report,
        capability: type,
        lack: str,
        visit: Callable[[OpenCase, StepRun], None],
    ) -> None:
        """Visit each query, and each write before it is made, on the data as it is by then."""
        for subject in counted(check, self.all, len(self.all)):
            case = self.case(subject)
            try:
                with self.runner.open(case, subject.engine) as run:
                    if not run.can.has(capability):
                        report.unchecked(check, f"the {subject.engine} engine {lack}", subject)
                        continue
                    report.fault(*own_failures(case, judge_case(run).failures))
                with self.runner.open(case, subject.engine) as run, deep_nesting():
                    _walk(run, visit, check, report)
            except Unsupported as error:
                report.unchecked("skipped", error.cause, subject)
            except Exception as error:
                report.fault(*raised_failures(error, case))


def _uses_plans(path: Path) -> bool:
    """A fixture or helper may do the capturing, and then the module has only its snapshots."""
    return path.suffix == ".py" and (
        (path.parent / PLANS_FOLDER / path.stem).is_dir()
        or (
            "test" in path.name.replace("conftest", "")
            and mentions_plans(path.read_text(errors="replace"))
        )
    )


def own_failures(case: Case, failures: list[Failure]) -> list[Failure]:
    """Those for which the case fails in any run: `xfail` expects its false claims."""
    return [one for one in failures if not (case.options.xfail and one.cause == "claim")]


def raised_failures(error: Exception, case: Case) -> list[Failure]:
    if not isinstance(error, GqtError):
        # A bug in an engine, which must not hide what the other cases have to say.
        frames = "".join(traceback.format_tb(error.__traceback__, -2)).splitlines()
        return [Failure(Location(case.path, 1), f"crashed: {error!r}", frames)]
    if isinstance(error, EngineUnavailable):
        error.hint += "\nor leave it out, with --engines"
        return failures_of(error)
    return failures_of(error, Location(case.path, 1))


def _walk(
    run: OpenCase, visit: Callable[[OpenCase, StepRun], None], check: str, report: Report
) -> None:
    for step_run in run.case.step_runs():
        step = step_run.step
        expected = [StatementError] if "error" in step.expects else []
        try:
            if step.kind in ("query", "mutate") and not expected:
                visit(run, step_run)
            if step.kind != "query":
                with suppress(*expected):
                    run.afresh().perform(step_run, run.statement(step_run))
        except GqtError as error:
            rest = "" if step.kind == "query" else ", so the steps after it did not run"
            report.unchecked(check, f"the step fails ({error.cause}){rest}", step.at)
            if rest:
                return


def step_name(run: OpenCase, step_run: StepRun) -> str:
    return f"{step_run.key} on {run.started.name}"
