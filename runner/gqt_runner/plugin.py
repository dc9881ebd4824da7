"""The pytest hooks. Nothing more is imported until a run has something to do with plans."""

from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from gqt_runner import CASE_ENDINGS, PLANS_FOLDER

if TYPE_CHECKING:
    from gqt_runner.capture import Plans, Survey
    from gqt_runner.pytest_glue import State

_STATE = pytest.StashKey["State"]()
_PLANS_FOLDERS = pytest.StashKey[set[Path]]()
_SURVEY: "pytest.StashKey[Survey]" = pytest.StashKey()


def _state(config: pytest.Config) -> "State":
    if _STATE not in config.stash:
        from gqt_runner.pytest_glue import State

        config.stash[_STATE] = State(config)
        config.add_cleanup(config.stash[_STATE].runner.close)
    return config.stash[_STATE]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gqt", "query plan cases")
    group.addoption("--gqt-no-snapshots", action="store_true", help="check claims and rows only")
    group.addoption("--gqt-engines", metavar="A,B", help="run these engines, and skip the others")
    group.addoption(
        "--gqt-skip-missing", action="store_true", help="skip the engines that cannot start"
    )
    group.addoption(
        "--gqt-update-rows", action="store_true", help="write the rows that come back into cases"
    )
    group.addoption("--gqt-docs", action="store_true", help="run Markdown files as tests")
    group.addoption("--gqt-report", metavar="FILE", help="write what failed as an HTML page")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gqt: a query plan case")
    if config.getoption("gqt_engines") is not None:
        _state(config)
    # Under xdist, workers only run cases: the controller sees every report.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Closing(config))


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """pytest passes over folders with these names in silence, but under `cases` they are cases."""
    if collection_path.name in ("build", "dist") and "cases" in collection_path.parts:
        if collection_path in (Path(path).absolute() for path in config.getoption("ignore") or ()):
            return None
        if any(collection_path.rglob("*.gqt")) or any(collection_path.rglob("corpus.json")):
            return False
    return None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix == ".md" and parent.config.getoption("gqt_docs"):
        from gqt_runner.markdown import PageFile

        return PageFile.from_parent(parent, path=file_path, state=_state(parent.config))
    if file_path.suffix != ".gqt":
        if file_path.name != "corpus.json" and not file_path.name.lower().endswith(CASE_ENDINGS):
            return None
        from gqt_runner.project import holds_cases

        if not holds_cases(file_path):
            return None
    from gqt_runner.pytest_glue import CaseFile

    return CaseFile.from_parent(parent, path=file_path, state=_state(parent.config))


@pytest.fixture
def plans(request: pytest.FixtureRequest) -> "Plans":
    """Claims and snapshots for the plans of the statements that an application sends."""
    from gqt_runner.capture import Plans, SnapshotsOfTest

    snapshots = SnapshotsOfTest(request.node, _state(request.config))
    request.node.gqt_annotate = snapshots.annotate
    return Plans(request, snapshots)


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, pytest.Directory) and (collector.path / PLANS_FOLDER).is_dir():
        collector.config.stash.setdefault(_PLANS_FOLDERS, set()).add(collector.path / PLANS_FOLDER)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    if _PLANS_FOLDERS in config.stash:
        from gqt_runner.capture import survey

        config.stash[_SURVEY] = survey(session, config.stash[_PLANS_FOLDERS], items)
        # xdist's controller collects nothing.
        getattr(config, "workeroutput", {})["gqt_survey"] = config.stash[_SURVEY]
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if annotate := getattr(item, "gqt_annotate", None):
        annotate(report)
    return report


class _Closing:
    """Counts the reports, and at the end looks for orphans and prints the summary."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._lines: list[tuple[str, bool]] = []
        self._failed: list[pytest.TestReport] = []
        self._outcomes: defaultdict[str, list[str | None]] = defaultdict(list)
        self._plans: dict[str, Any] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed.append(report)
        if hasattr(report, "gqt"):
            _state(self._config).summary.count(report)
        if hasattr(report, "gqt_plans"):
            self._plans[report.nodeid] = report.gqt_plans
        self._outcomes[report.nodeid].append(report.when if report.passed else "")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if survey := getattr(node, "workeroutput", {}).get("gqt_survey"):
            self._config.stash[_SURVEY] = survey

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = self._config
        if config.getoption("collectonly"):
            return
        paths = [config.invocation_params.dir / arg.partition("::")[0] for arg in config.args]
        if _STATE in config.stash or any(map(_may_have_snapshots, paths)):
            self._lines = _state(config).summary.close(paths)
        if self._plans or _SURVEY in config.stash:
            from gqt_runner.capture import closing_lines

            passed = {
                test
                for test, phases in self._outcomes.items()
                if set(phases) == {"setup", "call", "teardown"}
            }
            survey = config.stash.get(_SURVEY, {})
            self._lines += closing_lines(_state(config), survey, passed, self._plans)
        if config.getoption("gqt_report"):
            from gqt_runner.pytest_glue import write_report

            self._lines += write_report(session, self._failed, self._lines)
        succeeded = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if succeeded and any(fails for _, fails in self._lines):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.write_sep("-", "gqt")
        for line, fails in self._lines:
            terminalreporter.write_line(line, red=fails)


def _may_have_snapshots(path: Path) -> bool:
    """Whether a run that met no case should still look for orphans here."""
    return "cases" in path.parts or (path / "snapshots").is_dir() or (path / "cases").is_dir()
