"""Opening a case on an engine, and running its steps."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gqt import (
    Fixture,
    GqtError,
    Location,
    Result,
    Session,
    Statement,
    StatementError,
    Workspace,
)
from gqt.case import MOST_TIMEOUT_MS, Case, StepRun, parse_case
from gqt.claims import Claim, Evidence
from gqt.engine import Catalog, Cataloging, Loading, Restarting, Saving
from gqt.errors import listing
from gqt.text import read_text
from gqt_runner.execution.cache import Cache
from gqt_runner.execution.deadline import Deadline, TimedOut, Watchdog
from gqt_runner.execution.engines import Engines, Started
from gqt_runner.project import Fixtures, Project, check_engine, project_root

if TYPE_CHECKING:
    from gqt.corpus import AppliedRules

T = TypeVar("T")


def read_case(path: Path) -> Case:
    return parse_case(read_text(path), path)


@dataclass(frozen=True, slots=True)
class OpenCase:
    """One case, open on one engine."""

    case: Case
    started: Started
    session: Session
    deadline: Deadline
    _catalog: list[Catalog] = field(default_factory=list)
    """The tables as the last statement was planned on them, once fetched."""

    def afresh(self) -> "OpenCase":
        """With the whole of the case's time again, for work that the case did not ask for."""
        return replace(self, deadline=self.deadline.afresh())

    def claims(self, step_run: StepRun) -> list[Claim]:
        return [
            claim for claim in step_run.step.claims if claim.engine in (None, self.started.name)
        ]

    def statement(self, step_run: StepRun) -> Statement:
        step, claims = step_run.step, self.claims(step_run)
        writes = step.kind == "mutate"
        try:
            params = step_run.params()
        except GqtError as error:
            if "error" in step.expects:
                raise StatementError(error.cause) from None
            raise
        text = step.sent or step.body.text
        return Statement(
            read_text(self.case.path.parent / step.saved) if step.saved else text,
            params,
            writes=writes,
            execute=writes or bool(step.expects) or any(claim.needs_run for claim in claims),
            explain=not writes or bool(claims),
            measure=any(claim.measures for claim in claims),
        )

    def perform(self, step_run: StepRun, statement: Statement) -> Result:
        step = step_run.step
        self._catalog.clear()
        if statement.writes and statement.explain and isinstance(self.session, Cataloging):
            self._tables()
        if step.kind == "restart":
            self.capable(Restarting, "restart").restart()
        elif step.kind == "load":
            loading = self.capable(Loading, "load generated rows")
            self.deadline.within(lambda: loading.load(step.batches, step.mode))
        else:
            run = (
                self.capable(Saving, "run saved plans").run_saved
                if step.saved
                else self.session.run
            )
            result = self.deadline.within(lambda: run(statement))
            if result.plan and result.plan.opaque:
                document = self.rules.stripped(result.plan.document)
                return replace(result, plan=replace(result.plan, document=document))
            return result
        return Result()

    @property
    def rules(self) -> "AppliedRules":
        """For a plan that is a planner's own JSON. Outside a corpus, it has no rules."""
        from gqt.corpus import AppliedRules

        return self.case.rules or AppliedRules()

    def capable(self, capability: Callable[..., T], what: str) -> T:
        """The session, if it has the capability."""
        protocol: Any = capability
        if not isinstance(self.session, protocol):
            raise GqtError(f"the {self.started.name} engine cannot {what}")
        session: Any = self.session
        return session  # type: ignore[no-any-return]

    def evidence(self, statement: Statement, result: Result) -> Evidence | None:
        if result.plan is None:
            return None
        # A protocol's isinstance check is slow enough to show in a suite of passing queries.
        if not hasattr(self.session, "catalog"):
            return Evidence(result.plan, statement.text)
        return Evidence(result.plan, statement.text, self._tables)

    def _tables(self) -> Catalog:
        if not self._catalog:
            self._catalog.append(self.capable(Cataloging, "list its tables").catalog())
        return self._catalog[0]


class Runner:
    """All that lasts from one case to the next: projects, engines and built fixtures."""

    def __init__(self, cache: Path | None = None) -> None:
        """Fixtures are built in `cache`, or else in each project's own folder for them."""
        self._cache_folder = cache
        self._by_folder: dict[Path, Project] = {}
        self._projects: dict[Path, Project] = {}
        self._caches: dict[Project, Cache] = {}
        self._engines = Engines()
        self._fixtures = Fixtures()
        self._watchdog = Watchdog()
        self._hung: set[str] = set()

    def project(self, folder: Path) -> Project:
        if folder not in self._by_folder:
            root = project_root(folder)
            self._by_folder[folder] = self._projects.setdefault(root, Project(root))
        return self._by_folder[folder]

    @contextmanager
    def open(self, case: Case, engine: str) -> Iterator[OpenCase]:
        home = case.path.parent
        project = self.project(home)
        if project not in self._caches:
            self._caches[project] = Cache(project, self._cache_folder)
        cache, started = self._caches[project], self._start(case, engine, project)
        fixture = self._fixtures.of(
            case, project.suite(home).fixtures, engine, started.engine.language, started.identity
        )
        with ExitStack() as cleanup:
            with _placed_at((case.fixture or case.schema or case.options).at):
                builder: Any = started.engine
                built = None
                if hasattr(builder, "build"):
                    build = partial(self._prepare, builder.build, project, fixture)
                    built = cache.built(fixture.key, build)
                scratch = cache.scratch() if case.writes else None
                if scratch:
                    cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
                workspace = Workspace(home, built, scratch, case.traversal or "auto", project.root)
                if built:
                    session = started.engine.open(fixture, workspace)
                else:
                    session = self._prepare(started.engine.open, project, fixture, workspace)
            cleanup.callback(session.close)
            if engine_version := getattr(session, "engine_version", None):
                started = replace(started, version=engine_version())
            limited = getattr(session, "limits_time", False)
            usual = MOST_TIMEOUT_MS if limited else project.config.timeout_ms
            budget = case.options.timeout_ms or usual
            deadline = Deadline(self._watchdog, budget, getattr(session, "cancel", None))
            yield OpenCase(case, started, session, deadline)

    def _prepare(
        self, load: Callable[[Fixture, Any], T], project: Project, fixture: Fixture, into: Any
    ) -> T:
        """Load a fixture within the time for that. One that ran out of it is not tried again."""
        ms = project.config.build_timeout_ms
        if fixture.key not in self._hung:
            try:
                return Deadline(self._watchdog, ms, None).within(lambda: load(fixture, into))
            except TimedOut:
                self._hung.add(fixture.key)
        scripts = listing(str(script.at) for script in (*fixture.setup, *fixture.schema))
        hint = f"look for a statement that never ends in {scripts}\n" if scripts else ""
        hint += "if it needs longer, raise `build_timeout_ms` in [tool.gqt]"
        raise TimedOut(f"timed out: the fixture was not built within {ms} ms", hint=hint)

    def _start(self, case: Case, engine: str, project: Project) -> Started:
        options = case.options
        check_engine(engine, options.place("engine"))
        own, shared = options.settings_for(engine), project.config.settings.get(engine, {})
        at = Location(project.root / "pyproject.toml") if shared else options.place("engine")
        with _placed_at(options.place("settings") if own else at):
            started = self._engines.start(engine, {**shared, **own})
        if started.engine.language != "gq" and (options.indexes is False or case.traversal):
            what = "the `traversal` header" if case.traversal else "`indexes: false`"
            hint = "to plan without an index, drop it under `--- setup`"
            raise GqtError(f"{what} is for graphs, not {engine}", options.place("indexes"), hint)
        return started

    def close(self) -> None:
        with ExitStack() as steps:
            while self._caches:
                steps.callback(self._caches.popitem()[1].close)
            steps.callback(self._engines.stop)
            steps.callback(self._watchdog.stop)


@contextmanager
def _placed_at(at: Location) -> Iterator[None]:
    """Give an error that has no place this one."""
    try:
        yield
    except GqtError as error:
        error.at = error.at or at
        raise
    except OSError as error:
        raise GqtError(f"cannot prepare the fixture: {error}", at) from None
