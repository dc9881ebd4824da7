"""The pytest hooks. Nothing more is imported until a run has something to do with plans."""

import os
import re
import sys
from collections.abc import Generator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from gqt_runner import CASE_ENDINGS, PLANS_FOLDER, UPDATE_COMMAND

if TYPE_CHECKING:
    from gqt_runner.capture import Plans
    from gqt_runner.pytest_glue import CollectedTests, State

_TAKE_A_VALUE = ("--gqt-engines", "--gqt-receipt", "--gqt-report")
_CONFIGURATIONS = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)

_STATE = pytest.StashKey["State"]()
_PLANS_FOLDERS = pytest.StashKey[set[Path]]()
_COLLECTED: "pytest.StashKey[CollectedTests]" = pytest.StashKey()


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
    group.addoption(
        "--gqt-guard", action="store_true", help="fail for a new full scan or N+1 in any test"
    )
    group.addoption("--gqt-docs", action="store_true", help="run Markdown files as tests")
    group.addoption("--gqt-report", metavar="FILE", help="write what failed as an HTML page")
    group.addoption("--gqt-receipt", metavar="FILE", help="write what was checked, for `gqt gate`")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """pytest looks for its configuration before it knows our options, and so takes a value that
    names a file, such as an earlier report, for a test. If that misled it, it starts again.
    """
    given = config.invocation_params
    words = list(given.args)
    for at in reversed(range(len(words) - 1)):
        if words[at] in _TAKE_A_VALUE and os.path.exists(given.dir / words[at + 1]):
            words[at : at + 2] = [f"{words[at]}={words[at + 1]}"]
    if len(words) == len(given.args) or _has_nearest_configuration(config):
        return None
    return pytest.main(words, list(given.plugins or ()))


def _has_nearest_configuration(config: pytest.Config) -> bool:
    for argument in config.getoption("file_or_dir") or ["."]:
        start = Path(os.path.abspath(config.invocation_params.dir / argument.partition("::")[0]))
        files = (folder / name for folder in (start, *start.parents) for name in _CONFIGURATIONS)
        nearest = next(filter(os.path.isfile, files), None)
        if not (nearest and config.inipath and nearest.parent == config.inipath.parent):
            return False
    return True


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gqt: a query plan case")
    sys.meta_path.insert(0, finder := _OwnModules())
    config.add_cleanup(lambda: sys.meta_path.remove(finder))
    # Only between tests is standard error not captured.
    if os.isatty(2):
        from gqt_runner.progress import show_stages

        config.add_cleanup(show_stages())
    if config.getoption("gqt_engines") is not None:
        _state(config)
    if config.getoption("gqt_receipt"):
        from gqt_runner.receipts import ReceiptWriter

        config.pluginmanager.register(ReceiptWriter(config, _state(config)))
    # Under xdist, workers only run cases: the controller sees every report.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Closing(config))
    # Registered last, so that its verdict is in before the run is summed up.
    if config.getoption("gqt_guard") or _may_have_guard(config.rootpath):
        from gqt_runner.guard import guard_plugins

        for plugin in guard_plugins(config, _state(config)):
            config.pluginmanager.register(plugin)


class _OwnModules:
    """Imports them ahead of pytest, which would rewrite their asserts, as it does any plugin's.

    That passes over the bytecode that pip compiled, and so takes seconds on a new machine.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        ours = name.startswith(("gqt.", "gqt_engines.", "gqt_runner."))
        return PathFinder.find_spec(name, path) if ours and name != "gqt_runner.testing" else None


def _may_have_guard(root: Path) -> bool:
    """Told without parsing the config, which a project that has no guard should not pay for."""
    paths = (folder / "pyproject.toml" for folder in (root, *root.parents))
    path = next(filter(Path.is_file, paths), None)
    text = path.read_bytes() if path else b""
    return b"gqt" in text and re.search(rb"""(?m)^[^#\n]*\bguard["']?\s*[].=]""", text) is not None


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    if collection_path.name == "snapshots" and _holds_only_snapshots(collection_path):
        return True
    # pytest passes over folders with these names in silence, but under `cases` they are cases.
    if collection_path.name in ("build", "dist") and "cases" in collection_path.parts:
        if collection_path in (Path(path).absolute() for path in config.getoption("ignore") or ()):
            return None
        if any(collection_path.rglob("*.gqt")) or any(collection_path.rglob("corpus.json")):
            return False
    return None


def _holds_only_snapshots(folder: Path) -> bool:
    """pytest would ask every plugin about each file, which takes as long as reading it does."""
    names = (name for _, _, files in os.walk(folder, followlinks=True) for name in files)
    beside_cases = (folder.parent / "cases").is_dir()
    return beside_cases and all(re.fullmatch(r".+\.[\w-]+\.json", name) for name in names)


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
    request.node.gqt_snapshots, request.node.gqt_annotate = snapshots, snapshots.annotate
    return Plans(request, snapshots)


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, pytest.Directory) and (collector.path / PLANS_FOLDER).is_dir():
        collector.config.stash.setdefault(_PLANS_FOLDERS, set()).add(collector.path / PLANS_FOLDER)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    if _PLANS_FOLDERS in config.stash:
        from gqt_runner.pytest_glue import collected_tests

        config.stash[_COLLECTED] = collected_tests(session, config.stash[_PLANS_FOLDERS], items)
        # xdist's controller collects nothing.
        getattr(config, "workeroutput", {})["gqt_collected"] = config.stash[_COLLECTED]
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if annotate := getattr(item, "gqt_annotate", None):
        annotate(report, call.excinfo and call.excinfo.value)
    return report


class _Closing:
    """Gathers the reports, and at the end has them summed up."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._reports: list[pytest.TestReport] = []
        self._lines: list[tuple[str, bool]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        if collected := getattr(node, "workeroutput", {}).get("gqt_collected"):
            self._config.stash[_COLLECTED] = collected

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config, reports = self._config, self._reports
        paths = [config.invocation_params.dir / arg.partition("::")[0] for arg in config.args]
        if not config.getoption("collectonly") and (
            _STATE in config.stash
            or _COLLECTED in config.stash
            or config.getoption("gqt_report")
            or UPDATE_COMMAND in os.environ
            or any(hasattr(report, "gqt") for report in reports)
            or any(map(_may_have_snapshots, paths))
        ):
            from gqt_runner.pytest_glue import close_run

            collected = config.stash.get(_COLLECTED, {})
            self._lines = close_run(session, _state(config), paths, reports, collected)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.write_sep("-", "gqt")
        for line, fails in self._lines:
            terminalreporter.write_line(line, red=fails)


def _may_have_snapshots(path: Path) -> bool:
    """Whether a run that met no case should still look for orphans here."""
    return "cases" in path.parts or (path / "snapshots").is_dir() or (path / "cases").is_dir()
