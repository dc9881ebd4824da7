"""Several receipts as one: whether any run checked a thing and, if none did, the likely cause."""

import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from gqt.errors import listing
from gqt_runner.receipts.format import CHECKED, NOT_RUN, SKIPPED, Receipt
from gqt_runner.review import FileTree

_DESELECTING = ("-k", "-m", "--deselect", "--collect-only")


class Testimony:
    """Each `why_not_...` gives None for what was checked."""

    def __init__(self, tree: FileTree, receipts: Sequence[Receipt]) -> None:
        self._tree, self._receipts = tree, receipts

    def why_not_case(self, source: str, name: str, engine: str) -> str | None:
        key = f"{name}.{engine}"
        statuses = [one.cases.get(source, {}).get(key) for one in self._receipts]
        if CHECKED not in statuses:
            # Through a linked folder, pytest knows it by another path than git does.
            statuses += (cases.get(key) for cases in self._linked_cases.get(source, ()))
        return self._why_not(source, statuses)

    def why_not_snapshot(self, snapshot: str, why_not_owner: Callable[[], str]) -> str | None:
        statuses = [one.snapshots.get(snapshot) for one in self._receipts]
        if CHECKED in statuses or self._real(snapshot) in self._real_snapshots:
            return None
        return next(filter(None, statuses), None) or why_not_owner()

    def why_not_test(self, module: str, is_meant: Callable[[str], bool]) -> str | None:
        tests = [one.tests[module] for one in self._receipts if module in one.tests]
        statuses = [status for some in tests for name, status in some.items() if is_meant(name)]
        if tests and not statuses:
            return "pytest collects no test of this name or parameter in the module"
        return self._why_not(module, statuses)

    def held_in(self, file: str, lines: range) -> bool:
        """Whether a claim that was made on these lines held, in a test that passed."""
        return not self._claim_lines[self._real(file)].isdisjoint(lines)

    def why_not_guard(self, file: str, is_left_out: Callable[[str, str], bool]) -> str | None:
        """Shards join: each test that any run collected must have run under the guard in one."""
        compared = [one for one in self._receipts if one.guard and file in one.guard]
        if not compared:
            if any(one.guard is not None for one in self._receipts):
                return "the guard saw no statement on this engine"
            return "no run had the guard on: add a [tool.gqt.guard] table, or --gqt-guard"
        if not all(one.guard and one.guard[file] for one in compared):
            return "the guard failed"
        # A shard that sent no statement cannot tell its engine.
        guarded = [*compared, *(one for one in self._receipts if one.guard == {})]
        home = file[: file.rfind("/") + 1]
        missed = _tests(self._receipts, lambda _: True) - _tests(guarded, _was_reached)
        names = [f"{m}::{t}" for m, t in missed if m.startswith(home) and not is_left_out(m, t)]
        names += (m for one in compared for m, why in one.uncollected.items() if SKIPPED not in why)
        if names:
            return f"not every test ran under the guard{self._options()}: {listing(sorted(names))}"
        return None

    def asked(self, option: str) -> bool:
        return any(option in one.selection for one in self._receipts)

    def _why_not(self, source: str, statuses: Iterable[str | None]) -> str | None:
        known = set(filter(None, statuses))
        if CHECKED in known:
            return None
        if known == {NOT_RUN}:
            return NOT_RUN + (self._options() or ": is a shard missing, or does a hook drop it?")
        return min(known - {NOT_RUN}) if known else self._why_not_collected(source)

    def _why_not_collected(self, source: str) -> str:
        path = PurePosixPath(source)
        places = {source, *map(str, path.parents), ""}
        if not self._receipts:
            return "no receipt could be used"
        for one in self._receipts:
            for place in sorted(places & one.uncollected.keys()):
                return one.uncollected[place]
        given = {place.rstrip("/") for place in self._all("paths")}
        if not (within := given & places):
            testpaths = " ".join(self._all("testpaths"))
            look = f"testpaths is `{testpaths}`" if testpaths else "see its arguments and addopts"
            return f"pytest looked only in {listing(sorted(given))} ({look})"
        for folder in path.relative_to(max(within, key=len)).parent.parts:
            for pattern in self._all("norecursedirs"):
                if fnmatchcase(folder, pattern):
                    return f"pytest does not enter {folder}/ (norecursedirs has `{pattern}`)"
        ignoring = self._options("--ignore", "--ignore-glob")
        names = ", and the names of the module and its tests" if path.suffix == ".py" else ""
        return "pytest did not collect it" + (ignoring or f": see conftest's collect_ignore{names}")

    def _all(self, key: str) -> list[str]:
        return sorted({value for one in self._receipts for value in one.selection.get(key, ())})

    def _options(self, *flags: str) -> str:
        given = [
            shlex.join([flag, *self._all(flag)])
            for flag in flags or _DESELECTING
            if self.asked(flag)
        ]
        return f" (pytest was given {' '.join(given)})" if given else ""

    def _real(self, path: str) -> str:
        return os.path.realpath(os.path.join(self._tree.root, path))

    @cached_property
    def _linked_cases(self) -> dict[str, list[dict[str, str]]]:
        found, top = defaultdict(list), os.path.realpath(self._tree.root)
        for source, cases in (item for one in self._receipts for item in one.cases.items()):
            found[os.path.relpath(self._real(source), top)].append(cases)
        return found

    @cached_property
    def _real_snapshots(self) -> set[str]:
        compared = (item for one in self._receipts for item in one.snapshots.items())
        return {self._real(path) for path, status in compared if status == CHECKED}

    @cached_property
    def _claim_lines(self) -> defaultdict[str, set[int]]:
        lines = defaultdict(set)
        for held in (held for one in self._receipts for held in one.claims.values()):
            for claim in held:
                lines[self._real(claim["file"])].add(claim["line"])
        return lines


def _was_reached(status: str) -> bool:
    """As for the guard itself, a skipped test does not make a run partial."""
    return status != NOT_RUN


def _tests(receipts: Iterable[Receipt], counts: Callable[[str], bool]) -> set[tuple[str, str]]:
    return {
        (module, test)
        for receipt in receipts
        for module, tests in receipt.tests.items()
        for test, status in tests.items()
        if counts(status)
    }
