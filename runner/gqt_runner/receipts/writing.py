"""`pytest --gqt-receipt`: the plugin that writes down what came of all that was collected."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from gqt import GqtError, Location
from gqt.errors import printable, shorten
from gqt_runner.project import checkout_root, project_root, write_atomically
from gqt_runner.pytest_glue import (
    CaseItem,
    Outcome,
    State,
    VerdictItem,
    fail_run,
    outcome_of,
    owner,
)
from gqt_runner.receipts.contents import contents_of
from gqt_runner.receipts.format import CHECKED, NOT_RUN, SKIPPED, HeldClaim, Receipt
from gqt_runner.review import FileTree
from gqt_runner.snapshots import Update

_Collected = dict[str, tuple[bool, str, str]]
"""By node id: whether it is a case, its file, and its name there."""

_OPTIONS = {
    "-k": "keyword",
    "-m": "markexpr",
    "--deselect": "deselect",
    "--ignore": "ignore",
    "--ignore-glob": "ignore_glob",
    "--collect-only": "collectonly",
    "--gqt-no-snapshots": "gqt_no_snapshots",
}


class ReceiptWriter:
    """Under xdist the workers collect, and the controller, which sees every report, writes."""

    def __init__(self, config: pytest.Config, state: State) -> None:
        self._config, self._state = config, state
        here = config.invocation_params.dir
        root = checkout_root(config.rootpath) or checkout_root(here) or project_root(here)
        self._tree = FileTree(root)
        self._path: Path = here / config.getoption("gqt_receipt")
        self._writes = not hasattr(config, "workerinput")
        self._receipt = Receipt()
        self._collected: _Collected = {}
        self._reports: defaultdict[str, list[pytest.TestReport]] = defaultdict(list)
        self._error = ""

    def pytest_sessionstart(self) -> None:
        if not self._writes:
            return
        # Better to learn now than after the run that the file cannot be written.
        self._write()
        if self._error:
            raise pytest.UsageError(f"--gqt-receipt: {self._error}")
        # If this run is killed, nothing may speak for it.
        self._path.unlink()
        contents = contents_of(self._tree.root)
        self._receipt.files, self._receipt.untracked = contents.files, contents.untracked

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        source = self._tree.relative(item.path)
        if isinstance(item, CaseItem):
            self._collected[item.nodeid] = True, source, f"{item.stem}.{item.engine}"
        elif not isinstance(item, VerdictItem):
            self._collected[item.nodeid] = False, source, owner(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            source = self._tree.relative(self._config.rootpath / report.fspath)
            why = _skipped(report) if report.skipped else "pytest could not collect it"
            self._receipt.uncollected[source] = why

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._writes:
            # A plugin that reruns a test begins again with its setup, and the last try counts.
            if report.when == "setup":
                self._reports[report.nodeid].clear()
            self._reports[report.nodeid].append(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        self._collected |= getattr(node, "workeroutput", {}).get("gqt_receipt", {})

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._writes:
            getattr(self._config, "workeroutput", {})["gqt_receipt"] = self._collected
            return
        receipt, state = self._receipt, self._state
        for node, (is_case, source, name) in self._collected.items():
            note = self._note_case if is_case else self._note_test
            note(source, name, self._reports_of(node))
        receipt.selection = self._selection()
        # A bad UPDATE_SNAPSHOTS has failed each case and comparison already.
        with suppress(GqtError):
            receipt.updated |= state.update_rows or state.policy.update is not Update.OFF
        if state.guard_files is not None:
            receipt.guard = {self._tree.relative(p): held for p, held in state.guard_files.items()}
        self._write()
        if self._error:
            fail_run(session, "the receipt could not be written")

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        line = self._error or printable(f"receipt: {Location(self._path)}")
        terminalreporter.write_line(line, red=bool(self._error))

    def _write(self) -> None:
        try:
            write_atomically(self._path, self._receipt.dumps().encode())
        except GqtError as error:
            self._error = printable(str(error))

    def _reports_of(self, node: str) -> list[pytest.TestReport]:
        if node not in self._reports and self._config.getoption("dist", "") == "loadgroup":
            # There xdist adds `@<group>` to an id, once the test is collected.
            node = next((one for one in self._reports if one.startswith(f"{node}@")), node)
        return self._reports.get(node, [])

    def _note_case(self, source: str, name: str, reports: Sequence[pytest.TestReport]) -> None:
        status, outcome = _status(reports), _last_outcome(reports)
        verdict = outcome["checks"][0]["verdict"] if outcome else None
        if verdict == "xfailed" and not any(report.failed for report in reports):
            status = CHECKED
        elif verdict != "passed" and status == CHECKED:
            status = "it did not pass, though pytest was told that it did"
        self._receipt.cases.setdefault(source, {})[name] = status
        if outcome:
            self._note_snapshots(outcome, status)

    def _note_test(self, module: str, name: str, reports: Sequence[pytest.TestReport]) -> None:
        status, outcome = _status(reports), _last_outcome(reports)
        self._receipt.tests.setdefault(module, {})[name] = status
        if outcome:
            self._note_snapshots(outcome, status)
            if status == CHECKED and (held := outcome.get("claims")):
                self._receipt.claims[f"{module}::{name}"] = [
                    HeldClaim(claim=text, engine=on, file=self._source_of(file), line=n)
                    for text, on, file, n in held
                ]

    def _source_of(self, file: str) -> str:
        """Cached bytecode keeps the path that its file had before the checkout was moved."""
        parts = self._tree.relative(Path(file)).split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts) if parts[0] == ".." else 0))
        return next((tail for tail in tails if tail in self._receipt.files), "/".join(parts))

    def _note_snapshots(self, outcome: Outcome, status: str) -> None:
        for check in outcome["checks"]:
            self._receipt.updated |= check["written"]
            # The snapshot of a case under its own `xfail` waits, unread, for the case to be mended.
            if check["snapshot"] and (check["kind"] or check["verdict"] == "xfailed"):
                caught = status == CHECKED and check["verdict"] == "failed"
                self._receipt.snapshots[self._tree.relative(Path(check["snapshot"]))] = (
                    "it differs, and the test caught the failure" if caught else status
                )

    def _selection(self) -> dict[str, list[str]]:
        config, here = self._config, self._config.invocation_params.dir
        selection = {
            "paths": [self._tree.relative(here / arg.partition("::")[0]) for arg in config.args],
            "testpaths": config.getini("testpaths"),
            "norecursedirs": config.getini("norecursedirs"),
        }
        for flag, name in _OPTIONS.items():
            if value := config.getoption(name):
                values = value if isinstance(value, list) else [value]
                selection[flag] = [] if value is True else values
        return selection


def _status(reports: Sequence[pytest.TestReport]) -> str:
    for report in reports:
        if hasattr(report, "wasxfail"):
            return "it is marked xfail"
    if any(report.failed for report in reports):
        return "it failed"
    # A subtest has a `context`. One that is skipped makes no claim, which shows by itself.
    for report in reports:
        if report.skipped and not hasattr(report, "context"):
            return _skipped(report)
    return CHECKED if {"call", "teardown"} <= {report.when for report in reports} else NOT_RUN


def _skipped(report: pytest.TestReport | pytest.CollectReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
    return f"{SKIPPED}: {shorten(reason.removeprefix('Skipped').lstrip(': '))}".removesuffix(": ")


def _last_outcome(reports: Sequence[pytest.TestReport]) -> Outcome | None:
    return next(filter(None, map(outcome_of, reversed(reports))), None)
