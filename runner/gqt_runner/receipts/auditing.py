"""`gqt gate --receipt`: all that the tree holds, against what the receipts show as checked."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from gqt import GqtError, Location
from gqt.changes import Difference
from gqt.errors import listing
from gqt.snapshot import parse_snapshot
from gqt_runner import PLANS_FOLDER
from gqt_runner.project import MANIFEST, cases_in, mentions_plans
from gqt_runner.pytest_glue import owner_and_engine
from gqt_runner.receipts.contents import Contents, contents_of
from gqt_runner.receipts.format import Receipt, read_receipt
from gqt_runner.receipts.testimony import Testimony
from gqt_runner.review import (
    Audit,
    ListedTree,
    ReviewItem,
    claim_calls,
    folders_above,
    source_of,
)

_GUARD_FILE = re.compile(r"(?:.*/)?gqt-guard\.[\w-]+\.json")
_SNAPSHOT_NAME = re.compile(r"[^/]\.[\w-]+\.json$")


def audit(files: Sequence[Path], tree: ListedTree) -> Audit:
    contents = contents_of(tree.root)
    own = {tree.relative(Path(os.path.abspath(file))) for file in files}
    accepted, refusals = [], []
    for file in files:
        try:
            accepted.append(_vetted(file, contents, own))
        except GqtError as error:
            refusals.append(str(error))
    return Audit(refusals, list(_Auditor(tree, Testimony(tree, accepted)).unchecked()))


def _vetted(file: Path, contents: Contents, receipts: set[str]) -> Receipt:
    receipt, at = read_receipt(file), Location(file)
    if receipt.updated:
        hint = "run without UPDATE_SNAPSHOTS, --snapshot-update and --gqt-update-rows; see addopts"
        raise GqtError("this receipt is from a run that updated, which checks nothing", at, hint)
    if differences := list(contents.differences(receipt, receipts)):
        cause = f"this receipt is from other file contents: {listing(differences, 5)}"
        raise GqtError(cause, at, "run the tests again, and have git ignore what they write")
    return receipt


class _Auditor:
    def __init__(self, tree: ListedTree, testimony: Testimony) -> None:
        self._tree, self._testimony = tree, testimony
        self._is_installed = cache(self._holds_installed_packages)
        self._of_cases: set[str] = set()
        """The snapshots that were accounted for along with their cases."""

    def unchecked(self) -> Iterator[ReviewItem]:
        tree = self._tree
        paths = [
            path
            for path in sorted(tree.paths)
            if path.endswith((".gqt", ".json", ".py"))
            and not any(map(self._is_installed, folders_above(path)))
            and not tree.leaves_unchecked(path)
        ]
        for path in filter(self._holds_cases, paths):
            yield from self._cases(path)
        for path in paths:
            if path.endswith(".py"):
                yield from self._claims(path)
            elif _GUARD_FILE.fullmatch(path):
                if why := self._testimony.why_not_guard(path, tree.leaves_unchecked):
                    yield _item("the guard's file", why, path)
            elif _SNAPSHOT_NAME.search(path) and path not in self._of_cases:
                yield from self._snapshot(path)

    def _holds_installed_packages(self, folder: str) -> bool:
        return folder.endswith("node_modules/") or self._tree.has(f"{folder}pyvenv.cfg")

    def _holds_cases(self, path: str) -> bool:
        if path.rpartition("/")[2] == MANIFEST:
            return self._tree.project(path).has_corpus_in((self._tree.root / path).parent)
        return path.endswith(".gqt")

    def _cases(self, source: str) -> Iterator[ReviewItem]:
        tree, file = self._tree, self._tree.root / source
        try:
            project, cases = tree.project(source), cases_in(file)
            runs = [
                (name, engine, tree.relative(project.snapshot_path(file.parent, name, engine)))
                for name in cases.names
                for engine in project.engines(cases.options(name))
            ]
        except GqtError as error:
            yield _item("case", f"it cannot be read: {error.cause}", source)
            return
        for name, engine, snapshot in runs:
            self._of_cases.add(snapshot)
            query = name if file.name == MANIFEST else None
            if tree.leaves_unchecked(source, query) or tree.leaves_unchecked(snapshot):
                continue
            if why := self._testimony.why_not_case(source, name, engine):
                yield _item("case", why, source, query, engine)
            elif tree.has(snapshot):
                uncompared = partial(self._why_uncompared, "its case passed without it")
                if why := self._testimony.why_not_snapshot(snapshot, uncompared):
                    yield _item(f"snapshot {snapshot}", why, source, query, engine)

    def _why_uncompared(self, otherwise: str) -> str:
        flag = "--gqt-no-snapshots"
        return f"pytest was given {flag}" if self._testimony.asked(flag) else otherwise

    def _snapshot(self, path: str) -> Iterator[ReviewItem]:
        """That of a Python test, or one that has lost its case."""
        tree, (test, engine) = self._tree, owner_and_engine(Path(path))
        of_test = PLANS_FOLDER in path.split("/")
        if not (of_test or self._is_among_snapshots(path)):
            return
        source, query = source_of(tree, path), test if of_test else None
        if source and tree.leaves_unchecked(source, query):
            return

        def why_not_owner() -> str:
            if not (source and of_test):
                return "no test module or case has this snapshot"
            why = self._testimony.why_not_test(source, test.__eq__)
            hint = f"does it return early, or run on another engine than {engine}?"
            return why or self._why_uncompared(f"its test passed without it: {hint}")

        if why := self._testimony.why_not_snapshot(path, why_not_owner):
            # A file that is not one of our snapshots is none of our business.
            with suppress(GqtError):
                stored = parse_snapshot(tree.text(path), tree.root / path, validate=False)
                claims = f", with `{'`, `'.join(stored.claims)}`" if stored.claims else ""
                yield _item(f"snapshot {path}{claims}", why, source or path, query, engine)

    def _is_among_snapshots(self, path: str) -> bool:
        project = self._tree.project(path)
        folder = project.config.snapshots
        moved = folder and (self._tree.root / path).is_relative_to(project.root / folder)
        return bool(moved) or "snapshots" in path.split("/")

    def _claims(self, module: str) -> Iterator[ReviewItem]:
        """Those that are spelled out in a call. The rest are known only under `record_claims`."""
        calls = []
        # If pytest cannot read it either, the run has failed, or the module is no test.
        with suppress(GqtError):
            text = self._tree.text(module)
            calls = claim_calls(self._tree, module) if mentions_plans(text) else []
        for call in calls:
            if self._testimony.held_in(module, call.lines):
                continue
            if self._tree.leaves_unchecked(module, call.function):
                continue
            is_meant = partial(_is_test_of, call.function)
            why = self._testimony.why_not_test(module, is_meant)
            why = why or "its test passed, but never reached this line or caught its failure"
            what = f"claim `{'`, `'.join(call.claims)}`"
            yield _item(what, why, module, call.function, line=call.lines[0])


def _is_test_of(function: str, test: str) -> bool:
    return test.partition("[")[0] == function


def _item(
    what: str,
    why: str,
    source: str,
    query: str | None = None,
    engine: str | None = None,
    line: int = 0,
) -> ReviewItem:
    said = Difference("failed", why), Difference("note", what)
    return ReviewItem("failed", said, source, query, engine=engine, line=line)
