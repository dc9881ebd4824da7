"""The end of a run, for the snapshots of Python tests: counts and orphans.

Only pytest can tell which tests a module has, so orphans are found from what it collected.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from gqt import GqtError
from gqt.errors import printable
from gqt_runner.capture.files import folder_of, owner, owner_and_engine
from gqt_runner.pytest_glue import State, SummaryLine, ci_rule, settle_orphan
from gqt_runner.snapshots import Orphan, is_ours

Survey = dict[str, dict[str, str] | None]
"""For each module's folder of snapshots, its tests' node ids by name, or None if not known."""


def survey(
    session: pytest.Session, folders: Iterable[Path], items: Sequence[pytest.Item]
) -> Survey:
    """`items` are those collected, before any is deselected."""
    found: Survey = {str(one): None for folder in folders for one in folder.iterdir()}
    config = session.config
    narrowed = config.getoption("lf", False) or any("::" in arg for arg in config.args)
    for item in () if narrowed or session.testsfailed else items:
        if item.path.suffix == ".py" and (key := str(folder_of(item.path))) in found:
            tests = found[key] = found[key] or {}
            tests[owner(item)] = item.nodeid
    return found


def closing_lines(
    state: State, modules: Survey, passed: set[str], facts: Mapping[str, Any]
) -> list[SummaryLine]:
    """`facts` are what each test's ledger put on its report, by node id."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    lines: list[SummaryLine] = []
    # A bad UPDATE_SNAPSHOTS has failed each comparison already.
    with suppress(GqtError):
        if not state.policy.snapshots:
            return []
        for orphan in list(_orphans(modules, passed, facts)):
            counts[orphan.engine]["orphaned"] += 1
            lines.append(settle_orphan(orphan, orphan.path.parents[2], state.policy.update))
    deleted = any(not fails for _, fails in lines)
    for test in facts.values():
        for count, key in (("checked", "compared"), ("written", "written")):
            for path in test[key]:
                counts[owner_and_engine(Path(path))[1]][count] += 1
    for engine, tally in sorted(counts.items()):
        words = ", ".join(f"{tally[name]} {name}" for name in ("checked", "written", "orphaned"))
        lines.append((f"{engine}, snapshots of Python tests: {words}", False))
    lines += ci_rule(rewrote=deleted or any(test["written"] for test in facts.values()))
    return [(printable(text), fails) for text, fails in lines]


def _orphans(modules: Survey, passed: set[str], facts: Mapping[str, Any]) -> Iterator[Orphan]:
    used = {path for test in facts.values() for path in test["compared"]}
    engines = {engine for test in facts.values() for engine in test["engines"]}
    for name, tests in sorted(modules.items()):
        folder, why = Path(name), None
        functions = {test.partition("[")[0] for test in tests or ()}
        for path in sorted(folder.glob("*.json")):
            test, engine = owner_and_engine(path)
            if not (folder.parents[1] / f"{folder.name}.py").exists():
                why = "its module is gone"
            elif tests is None or str(path) in used:
                continue
            elif test in tests:
                # On another engine, the test may well compare it.
                same_engine = tests[test] not in facts or engine in facts[tests[test]]["engines"]
                why = (
                    "its test passed without it" if tests[test] in passed and same_engine else None
                )
            else:
                # A project may leave out the parameters for which a machine has no database.
                gone = engine in engines or test.partition("[")[0] not in functions
                why = "its test is gone" if gone else None
            if why and is_ours(path, engine):
                yield Orphan(path, engine, why)
