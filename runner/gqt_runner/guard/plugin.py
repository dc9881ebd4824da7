"""The guard's pytest hooks: some where the tests run, and some where their reports arrive."""

from collections.abc import Generator
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from threading import Lock

import pytest

from gqt import GqtError
from gqt.errors import printable
from gqt.failure import failures_of
from gqt.statistics import Statistics, read_statistics
from gqt_runner.capture import Roles
from gqt_runner.guard.evidence import Tally
from gqt_runner.guard.extent import Extent
from gqt_runner.guard.orm import Orm
from gqt_runner.guard.ratchet import Ratchet, Ruling
from gqt_runner.guard.store import write_last_run
from gqt_runner.progress import Stage
from gqt_runner.project import GuardConfig, Project
from gqt_runner.pytest_glue import State, fail_run, has_succeeded

_FROM_WORKER = "gqt_guard"
_MOST_SHOWN = 20
_FAILS = "the guard fails this run"


def guard_plugins(config: pytest.Config, state: State) -> list[object]:
    """None if the guard is off, as neither the command line nor the config turns it on."""
    project = state.runner.project(config.rootpath)
    try:
        settings = project.config.guard
        named = settings.statistics if settings else None
        statistics = None if named is None else read_statistics(project.root / named)
    except GqtError as error:
        raise pytest.UsageError(printable(str(error))) from None
    if config.getoption("collectonly") or not (settings or config.getoption("gqt_guard")):
        return []
    tally, extent = Tally(), Extent(config)
    watching = Watching(config, project, settings or GuardConfig(), statistics, tally, extent)
    if hasattr(config, "workerinput"):
        return [watching]
    return [watching, extent, Judging(project, state, tally, extent)]


def _installed_orms(roles: Roles) -> list[Orm]:
    """They are imported now, since a test may be the first to import one."""
    orms: list[Orm] = []
    if find_spec("django"):
        from gqt_runner.guard.django_orm import DjangoOrm

        orms.append(DjangoOrm(roles))
    if find_spec("sqlalchemy") and not import_module("sqlalchemy").__version__.startswith("1."):
        from gqt_runner.guard.sqlalchemy_orm import SQLAlchemyOrm

        orms.append(SQLAlchemyOrm(roles))
    return orms


class Watching:
    """Statements are planned between tests, where the time that it takes can fail none."""

    def __init__(
        self,
        config: pytest.Config,
        project: Project,
        settings: GuardConfig,
        statistics: Statistics | None,
        tally: Tally,
        extent: Extent,
    ) -> None:
        from gqt_runner.guard.inspector import Inspector
        from gqt_runner.guard.watcher import Watcher

        self._config, self._tally, self._extent = config, tally, extent
        roles = Roles(project.root, settings.application, config.getini("python_files"))
        self._orms = _installed_orms(roles)
        self._inspector = inspector = Inspector(roles, settings.ignore, tally)
        self._watcher = Watcher(roles, settings.repeats, tally, inspector.stand_ins, statistics)
        self._collected: set[str] = set()
        self._test, self._planning = "", Lock()
        self._hooks = ExitStack()
        config.add_cleanup(self._hooks.close)
        self._hooks.callback(self._watcher.remove_copies)
        self._hooks.enter_context(self._watcher.watching(self._orms))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.add(item.nodeid)
        self._extent.collected = len(self._collected)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._plan()
        self._test = item.nodeid
        self._watcher.begin_phase()
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        self._watcher.begin_phase()
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> Generator[None, None, None]:
        """A fixture may be about to stop the server, so nothing may wait until after it."""
        self._plan()
        for orm in self._orms:
            orm.end_test()
        if nextitem is None:
            self._watcher.remove_copies()
        self._watcher.begin_phase()
        self._watcher.on_sent = self._plan
        try:
            return (yield)
        finally:
            self._watcher.on_sent = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._plan()
        self._hooks.close()
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[_FROM_WORKER] = self._tally.as_data(), len(self._collected)

    def _plan(self) -> None:
        with self._planning, Stage("the guard is planning on a copy of the schema"):
            self._inspector.inspect(self._watcher.take_backlog(), self._test)


class Judging:
    def __init__(self, project: Project, state: State, tally: Tally, extent: Extent) -> None:
        self._project, self._state, self._tally, self._extent = project, state, tally, extent
        self._ruling = Ruling()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        if output := getattr(node, "workeroutput", {}).pop(_FROM_WORKER, None):
            self._tally.add_data(output[0])
            self._extent.collected = output[1]
        elif not hasattr(node, "workeroutput"):
            self._tally.errors.add("a worker crashed, and what it had found is lost")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        succeeded = has_succeeded(session)
        try:
            update, partial = self._state.policy.update, self._extent.why_partial()
            self._ruling = Ratchet(self._project, update, partial, succeeded).rule(self._tally)
            write_last_run(self._project, self._tally)
        except GqtError as error:
            self._ruling.failures += failures_of(error)
        self._state.guard_files = self._ruling.held
        self._state.run_failures += self._ruling.failures
        if self._ruling.failures:
            fail_run(session, _FAILS)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        failures = self._ruling.failures
        terminalreporter.write_sep("-", "gqt guard", red=bool(failures))
        findings = [one for one in failures if one.cause == "finding"]
        for failure in [*findings[:_MOST_SHOWN], *(one for one in failures if one not in findings)]:
            terminalreporter.write_line(f"{failure}\n", red=True)
        if unshown := findings[_MOST_SHOWN:]:
            terminalreporter.write_line(f"and {len(unshown):,} more: `gqt findings` shows them all")
        for note in self._ruling.notes:
            terminalreporter.write_line(printable(note))
        if failures:
            terminalreporter.write_line(_FAILS, red=True, bold=True)
