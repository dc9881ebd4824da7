"""Opening a case on an engine, and running its steps."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from gqt import (
    Fixture,
    GqtError,
    Location,
    PlanningError,
    Result,
    Session,
    Statement,
    StatementError,
    Workspace,
)
from gqt.case import MOST_TIMEOUT_MS, Case, DocumentRules, StepRun, parse_case
from gqt.claims import Claim
from gqt.engine import (
    Building,
    Cancelling,
    Catalog,
    Cataloging,
    Counting,
    Loading,
    PlanningAtSize,
    Restarting,
    Saving,
    SizeReporting,
    Timing,
    Versioning,
)
from gqt.errors import listing, shorten
from gqt.observation import Observation
from gqt.text import read_text
from gqt_runner.execution.cache import Cache
from gqt_runner.execution.capabilities import CheckedCapabilities
from gqt_runner.execution.deadline import Deadline, TimedOut, Watchdog
from gqt_runner.execution.engines import Engines, LoadedEngine
from gqt_runner.progress import Stage
from gqt_runner.project import Fixtures, Project, check_engine, project_root

T = TypeVar("T")
Into = TypeVar("Into", Path, Workspace)


def read_case(path: Path) -> Case:
    return parse_case(read_text(path), path)


@dataclass(frozen=True, slots=True)
class OpenCase:
    """One case, open on one engine."""

    case: Case
    started: LoadedEngine
    session: Session
    can: CheckedCapabilities
    """What the session can do."""
    deadline: Deadline
    wants_work: bool = False
    """Whether the case or its project asks that the snapshot keep each query's work."""
    _catalog: list[Catalog] = field(default_factory=list)
    """The tables as the last statement was planned on them, once fetched."""

    def afresh(self) -> "OpenCase":
        """With the whole of the case's time again, for work that the case did not ask for."""
        return replace(self, deadline=self.deadline.afresh())

    @property
    def why_uncounted(self) -> str:
        """Why work cannot be counted here. Empty if it can."""
        if self.can.has(SizeReporting):
            return "nothing is run under `statistics` or `scale`"
        return "" if self.can.has(Counting) else "the engine cannot count it"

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
        text, explain = step.sent or step.body.text, not writes or bool(claims)
        if self.can.has(SizeReporting):
            _refuse_what_needs_rows(step_run, claims)
            return Statement(text, params, execute=False)
        wants_work, execute, measure = self.wants_work, writes or bool(step.expects), False
        for claim in claims:
            wants_work |= claim.counts_work
            execute |= claim.needs_run
            measure |= claim.measures
        return Statement(
            read_text(self.case.folder / step.saved) if step.saved else text,
            params,
            writes=writes,
            execute=execute,
            explain=explain,
            measure=measure,
            count_work=explain and wants_work and not self.why_uncounted,
        )

    def perform(self, step_run: StepRun, statement: Statement) -> Result:
        step = step_run.step
        self._catalog.clear()
        if statement.writes and statement.explain and self.can.has(Cataloging):
            self._tables()
        if step.kind == "restart":
            self.can.need(Restarting, "restart").restart()
        elif step.kind == "load":
            loading = self.can.need(Loading, "load generated rows")
            with Stage("loading the rows of", step.at):
                self.deadline.within(lambda: loading.load(step.batches, step.mode))
        else:
            run = (
                self.can.need(Saving, "run saved plans").run_saved
                if step.saved
                else self.session.run
            )
            with Stage("running", step.at):
                result = self.deadline.within(lambda: self._answer(run, statement))
            if result.plan and result.plan.opaque:
                document = self.rules.stripped(result.plan.document)
                return replace(result, plan=replace(result.plan, document=document))
            return result
        return Result()

    def _answer(self, run: Callable[[Statement], Result], statement: Statement) -> Result:
        """An engine may meet a plan that its author never saw. That fails one step, at its line."""
        try:
            return run(statement)
        except GqtError:
            raise
        except Exception as error:
            import traceback

            last = traceback.extract_tb(error.__traceback__)[-1]
            said = shorten(f"{type(error).__name__}: {error}")
            raise PlanningError(
                f"the {self.started.name} engine could not handle this statement: {said}",
                hint=f"this is a fault of the engine, at {Path(last.filename).name}:{last.lineno}: "
                "report it, with this case",
            ) from error

    @property
    def rules(self) -> DocumentRules:
        """For a plan that is a planner's own JSON. Outside a corpus, it has no rules."""
        from gqt.corpus import AppliedRules

        return self.case.rules or AppliedRules()

    def observe(self, step_run: StepRun, statement: Statement, result: Result) -> Observation:
        step = step_run.step
        # Less the blanks that editors trim.
        lines = [line.rstrip(" \t") for line in step.body.text.strip().split("\n")]
        plan, estimates = result.plan, self.case.options.estimates
        if plan and not (statement.explain or plan.opaque):
            plan = None
        elif plan and estimates is not None:
            plan = replace(plan, estimates=estimates)
        return Observation(
            [f"saved: {step.saved}"] if step.saved else lines,
            plan,
            step.at,
            statement.params,
            work=result.work if self.wants_work else None,
            count_work=lambda: result.work,
            catalog=self._tables if self.can.has(Cataloging) else None,
            sent=statement.text,
            at_size=result.at_size,
        )

    def _tables(self) -> Catalog:
        if not self._catalog:
            self._catalog.append(self.can.need(Cataloging, "list its tables").catalog())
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
        home = case.folder
        project = self.project(home)
        cache, started = self._cache(project), self._start(case, engine, project)
        fixture = self._fixture(case, started)
        with ExitStack() as cleanup:
            at = (case.fixture or case.schema or case.options).at
            with _placed_at(at), Stage("building the fixture of", at):
                if fixture.statistics or fixture.scale:
                    started.can.need(PlanningAtSize, "plan from `statistics` or a `scale`")
                built = None
                if builder := started.can.get(Building):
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
            can = CheckedCapabilities(session, engine)
            if versioning := can.get(Versioning):
                started = replace(started, version=versioning.engine_version())
            usual = MOST_TIMEOUT_MS if can.has(Timing) else project.config.timeout_ms
            cancelling = can.get(Cancelling)
            cancel = cancelling.cancel if cancelling else None
            if cancel:
                cleanup.enter_context(self._watchdog.ctrl_c.listening())
            deadline = Deadline(self._watchdog, case.options.timeout_ms or usual, cancel)
            work = project.keeps_work(case.options) and case.options.snapshot
            yield OpenCase(case, started, session, can, deadline, work)

    def run_fixture_command(self, case: Case, engine: str) -> None:
        """See that the last run of the fixture's command was on the files that it now watches.

        A fixture from the cache may be older than that run, as after a change of branch.
        """
        project = self.project(case.folder)
        cache, started = self._cache(project), self._start(case, engine, project)
        fixture, builder = self._fixture(case, started), started.can.get(Building)
        assert case.fixture
        with cache.becoming_latest(f"{case.fixture.text} {engine}", fixture.key) as was_latest:
            if builder and not was_latest and cache.has(fixture.key):
                with Stage("building the fixture of", case.fixture.at):
                    self._prepare(builder.build, project, fixture, cache.scratch())
            with self.open(case, engine):
                pass

    def _cache(self, project: Project) -> Cache:
        if project not in self._caches:
            self._caches[project] = Cache(project, self._cache_folder)
        return self._caches[project]

    def _fixture(self, case: Case, started: LoadedEngine) -> Fixture:
        home, language = case.folder, started.engine.language
        fixtures = self.project(home).suite(home).fixtures
        return self._fixtures.of(case, fixtures, started.name, language, started.identity)

    def _prepare(
        self, load: Callable[[Fixture, Into], T], project: Project, fixture: Fixture, into: Into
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

    def _start(self, case: Case, engine: str, project: Project) -> LoadedEngine:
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


def _refuse_what_needs_rows(step_run: StepRun, claims: list[Claim]) -> None:
    step = step_run.step
    needing = [
        *((f"`expect {kind}`", one.at) for kind, one in step.expects.items() if kind != "error"),
        *((f"`{c.text}`", c.at) for c in claims if c.needs_run or c.measures or c.counts_work),
        *([("a load", step.at)] if step.kind == "load" else []),
    ]
    for what, at in needing:
        cause = f"cannot judge {what}: nothing is run under `statistics` or `scale`"
        raise GqtError(cause, at, "check rows and work in a case whose fixture has neither")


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
