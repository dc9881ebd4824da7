"""`gqt check`: every mistake that shows without running anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from gqt import EngineUnavailable, GqtError, Source, StatementError, Unsupported
from gqt.case import Case, SeedLines, expected_rows
from gqt.engine import Linting
from gqt.errors import ErrorList, printable
from gqt.snapshot import parse_snapshot
from gqt.text import read_text
from gqt_runner.execution import Runner, check_claim_engines, load_engine
from gqt_runner.progress import Stage
from gqt_runner.project import Fixtures, case_files, cases_in, check_engine


def check_paths(paths: list[Path]) -> int:
    """Print the mistakes, and give the exit code."""
    checker = _Checker()
    files = list(case_files(paths))
    if not files:
        raise GqtError("there is no .gqt file or corpus in " + ", ".join(map(str, paths)))
    with Stage("checking", len(files), "files"):
        for path in files:
            with checker.noting():
                listing = cases_in(path)
                for name in listing.names:
                    with checker.noting():
                        checker.check(listing.case(name), name)
    for mistake in checker.mistakes:
        print(printable(mistake))
    print(f"files checked: {len(files)}, mistakes: {len(checker.mistakes)}")
    return 1 if checker.mistakes else 0


class _Checker:
    def __init__(self) -> None:
        self.mistakes: dict[str, None] = {}
        self._runner = Runner()
        self._fixtures = Fixtures()

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except (Unsupported, EngineUnavailable):
            pass
        except GqtError as error:
            errors = error.errors if isinstance(error, ErrorList) else [error]
            self.mistakes |= dict.fromkeys(map(str, errors))

    def check(self, case: Case, stem: str) -> None:
        if case.skip:
            return
        project = self._runner.project(case.path.parent)
        engines = project.engines(case.options)
        with self.noting():
            check_claim_engines(case, engines)
        for step_run in case.step_runs():
            if "error" not in step_run.step.expects:
                with self.noting():
                    step_run.params()
            if rows := step_run.step.expects.get("rows"):
                with self.noting():
                    expected_rows(step_run.filled(rows.body))
        for engine in engines:
            snapshot = project.snapshot_path(case.path.parent, stem, engine)
            with self.noting():
                if snapshot.exists():
                    parse_snapshot(read_text(snapshot), snapshot)
            with self.noting():
                self._check_on(case, engine)

    def _check_on(self, case: Case, name: str) -> None:
        project, options = self._runner.project(case.path.parent), case.options
        check_engine(name, options.place("engine"))
        try:
            settings = {**project.config.settings.get(name, {}), **options.settings_for(name)}
            loaded = load_engine(name, settings)
        except GqtError as error:
            error.at = error.at or options.place("settings")
            raise
        if linting := loaded.can.get(Linting):
            for step in case.steps:
                if (
                    step.kind in ("query", "mutate")
                    and not step.saved
                    and "error" not in step.expects
                ):
                    self._lint(linting, step.body, "query" if step.kind == "query" else "mutate")
        folder = project.suite(case.path.parent).fixtures
        fixture = self._fixtures.of(case, folder, name, loaded.engine.language, name)
        if linting:
            for source in fixture.schema:
                self._lint(linting, source, "schema")
        for seed in fixture.seeds:
            if isinstance(seed, SeedLines):
                list(seed)

    def _lint(
        self, engine: Linting, source: Source, role: Literal["schema", "query", "mutate"]
    ) -> None:
        with self.noting():
            try:
                engine.lint(source.text, role)
            except StatementError as error:
                raise error.placed(source.at) from None
