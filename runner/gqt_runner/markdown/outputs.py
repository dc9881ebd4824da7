"""Running a page's cases, and making the output that the page shows of them."""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Literal

from gqt import GqtError, Location
from gqt.case import Case, parse_case
from gqt.errors import ErrorList, printable
from gqt.failure import Failure, failures_of
from gqt_runner.execution import Runner, read_case
from gqt_runner.explaining import Request, explanations
from gqt_runner.markdown.page import FAILURES, FencedBlock, Output
from gqt_runner.project import Project, absolute, check_engine
from gqt_runner.snapshots import Policy, Verdict, decide

_NAME = "example.gqt"
_PARTS: dict[str, Literal["plan", "logical", "memo"]] = {
    "plan": "plan",
    "logical": "logical",
    "memo": "memo",
}


class Examples:
    """The cases of one page. Each runs as if it were a file in the project's folder of cases."""

    def __init__(self, runner: Runner, page: Path, engines: list[str] | None, policy: Policy):
        self._runner, self._page, self._engines = runner, page, engines
        self._policy = Policy(snapshots=False, skip_missing=policy.skip_missing)
        self.project: Project = runner.project(page.parent)

    def _placed(self, case: Case) -> Case:
        cases = self.project.root / self.project.config.cases
        case.path = (cases if cases.is_dir() else self.project.root) / _NAME
        return case

    def _in_page(self, block: FencedBlock) -> Case:
        """With the page's own line numbers."""
        return self._placed(parse_case("\n" * block.at.line + block.text, self._page))

    def verdict(self, block: FencedBlock, engine: str) -> Verdict:
        case = self._in_page(block)
        for step in case.steps:
            if expect := step.expects.get("snapshot"):
                hint = "write the rows out, under `--- expect unordered`"
                raise GqtError("a case in a page has no snapshot", expect.at, hint)
        verdict = self._decide(case, engine)
        failures = [
            replace(one, at=block.at) if one.at and one.at.path == case.path else one
            for one in _for_a_page(verdict.failures)
        ]
        return replace(verdict, failures=failures)

    def _decide(self, case: Case, engine: str) -> Verdict:
        check_engine(engine, case.options.place("engine"))
        if self._engines is not None and engine not in self._engines:
            return Verdict("skipped", reason=f"--gqt-engines leaves out {engine}")
        # No pending snapshot has the page's name, so none is dropped.
        return decide(self._runner, case, engine, self._page, self._policy)

    def printed(self, output: Output) -> list[str] | Verdict:
        """The lines that the block must hold, or else why there are none."""
        # Places are printed relative to the working folder.
        with chdir(self.project.root):
            made = self._failure(output) if output.kind in FAILURES else self._plans(output)
        if isinstance(made, Verdict):
            return made
        return [line.rstrip() for line in printable(made).split("\n")]

    def _as_a_file(self, output: Output) -> Case:
        """With the line numbers of a file of its own, which no edit above it moves."""
        if output.case is None:
            cause = f"there is no case {output.arguments['case']}"
            try:
                path = absolute(self.project.root / output.arguments["case"])
            except GqtError as error:
                raise GqtError(cause, output.at, error.hint) from None
            if path.is_dir():
                raise GqtError(cause, output.at, "that is a folder: name a .gqt file")
            return read_case(path)
        name = self.project.root / output.arguments.get("as", f"cases/{_NAME}")
        return self._placed(parse_case(output.case.text, name))

    def _engine(self, output: Output, case: Case) -> str:
        engines = self.project.engines(case.options)
        engine = output.arguments.get("engine", engines[0])
        if engine not in engines or (len(engines) > 1 and "engine" not in output.arguments):
            hint = f"add `engine:` to the mark, with one of: {', '.join(engines)}"
            raise GqtError("the mark must name an engine of the case", output.at, hint)
        return engine

    def _failure(self, output: Output) -> str | Verdict:
        try:
            case = self._as_a_file(output)
        except ErrorList as error:
            verdict = Verdict("failed", failures_of(error))
        else:
            verdict = self._decide(case, self._engine(output, case))
        if verdict.outcome == "skipped":
            return verdict
        if verdict.outcome != "failed":
            hint = "break it again, or take this output away"
            raise GqtError("the page shows a failure, but the case does not fail", output.at, hint)
        placed = [one for one in verdict.failures if one.at]
        broken = output.kind == "failure" and any(one.cause == "error" for one in placed)
        # Only an engine that cannot start fails without a place.
        if broken or not placed:
            lines = ["to show a mistake in a case, mark its output as `error`"] if placed else []
            title = "the case fails, but not by a false claim or wrong rows"
            return Verdict("failed", [Failure(output.at, title, lines), *verdict.failures])
        return verdict.message()

    def _plans(self, output: Output) -> str | Verdict:
        case = self._in_page(output.case) if output.case else self._as_a_file(output)
        engine = self._engine(output, case)
        verdict = self._decide(case, engine)
        if verdict.outcome == "failed":
            note = Failure(output.at, "no output is taken from a case that fails")
            failures = _for_a_page(verdict.failures) if output.case else verdict.failures
            return Verdict("failed", [note, *failures])
        if verdict.outcome == "skipped":
            return verdict
        request = Request(output.arguments.get("query"), engine, only=_PARTS.get(output.kind))
        if request.only is None:
            case = self._as_a_file(output)
        texts = []
        try:
            for text in explanations(self._runner, case, request):
                if isinstance(text, GqtError):
                    raise text
                texts.append(str(text))
        except GqtError as error:
            error.at = output.at if error.at == Location(case.path) else error.at
            raise
        return "\n\n".join(texts)


def _for_a_page(failures: list[Failure]) -> list[Failure]:
    """Without the advice to update rows, which are written into case files only."""
    return [replace(one, advice=()) if one.cause == "rows" else one for one in failures]
