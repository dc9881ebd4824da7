"""A page as pytest items: one for each case and engine, one for each output, and its citations."""

import difflib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from gqt import GqtError
from gqt.case import case_options
from gqt.errors import ErrorList
from gqt.failure import Failure
from gqt_runner.markdown.citations import Repository
from gqt_runner.markdown.outputs import Examples
from gqt_runner.markdown.page import FencedBlock, Output, Page, read_page
from gqt_runner.project import write_atomically
from gqt_runner.pytest_glue import UNREADABLE, State, VerdictItem
from gqt_runner.snapshots import Update, Verdict

_REPOSITORIES = pytest.StashKey[dict[Path, Repository]]()


class PageFile(pytest.File):
    """Each item reads the page afresh, since an update of an earlier one moves its lines."""

    def __init__(self, *, state: State, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._state = state

    def collect(self) -> Iterator[pytest.Item]:
        for name, decide in self._checks():
            yield PageItem.from_parent(self, name=name, engine="docs", decide=decide)

    def _checks(self) -> Iterator[tuple[str, Callable[[], Verdict]]]:
        try:
            page = read_page(self.path)
        except GqtError:
            page = Page(self.path, b"")
        for number, block in enumerate(page.cases):
            for engine in self._engines_to_pass_on(page, block):
                yield f"case{number + 1}[{engine}]", partial(self._case, number, engine)
        for number in range(len(page.outputs)):
            yield f"output{number + 1}", partial(self._output, number)
        yield "citations", self._citations

    def _engines_to_pass_on(self, page: Page, block: FencedBlock) -> list[str]:
        try:
            project = self._state.runner.project(self.path.parent)
            engines = project.engines(case_options(block.text, self.path))
        except GqtError:
            engines = (UNREADABLE,)
        return [engine for engine in engines if not page.is_meant_to_fail(block, engine)]

    def _examples(self) -> Examples:
        return Examples(self._state.runner, self.path, self._state.engines, self._state.policy)

    def _case(self, number: int, engine: str) -> Verdict:
        return self._examples().verdict(read_page(self.path).cases[number], engine)

    def _output(self, number: int) -> Verdict:
        page = read_page(self.path)
        if page.unclosed:
            # Any block may then have taken in prose, which an update would replace.
            raise page.unclosed
        output = page.outputs[number]
        printed = self._examples().printed(output)
        if isinstance(printed, Verdict):
            return printed
        shown = [line.rstrip() for line in output.block.text.split("\n")[:-1]]
        if shown == printed:
            return Verdict("passed")
        update = self._state.policy.update
        if update is Update.ALL or (update is Update.NEW and not any(shown)):
            self._refill(number, printed)
            return Verdict("passed", written=True)
        return Verdict("failed", [_stale(output, shown, printed)])

    def _refill(self, number: int, lines: list[str]) -> None:
        from filelock import FileLock

        # Under xdist, another worker may be refilling another block of this page.
        with FileLock(self._state.runner.project(self.path.parent).make_state() / "docs.lock"):
            page = read_page(self.path)
            write_atomically(self.path.resolve(), page.refilled(page.outputs[number].block, lines))

    def _citations(self) -> Verdict:
        page = read_page(self.path)
        root = self._state.runner.project(self.path.parent).root
        known = self.config.stash.setdefault(_REPOSITORIES, {})
        repository = known.setdefault(root, Repository(root))
        if errors := [*page.mistakes, *repository.stale_citations(page)]:
            raise ErrorList(errors)
        return Verdict("passed")


def _stale(output: Output, shown: list[str], printed: list[str]) -> Failure:
    same = next(
        (n for n, pair in enumerate(zip(shown, printed, strict=False)) if pair[0] != pair[1]),
        min(len(shown), len(printed)),
    )
    difference = difflib.unified_diff(shown, printed, "the page", "the code", lineterm="", n=2)
    lines = [line for line in difference if not line.startswith("@@")]
    advice = "if the code is right, UPDATE_SNAPSHOTS=1 or `gqt update --gqt-docs` refills the block"
    title = f"this {output.kind} is not what the code prints"
    return Failure(output.block.at.down(same + 1), title, [*lines, advice])


class PageItem(VerdictItem):
    def __init__(self, *, decide: Callable[[], Verdict], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._decide = decide

    def decide(self) -> Verdict:
        return self._decide()
