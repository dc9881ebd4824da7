"""Where a test's snapshots are: `__plans__/<module>/<test>[@<which>].<engine>.json`.

They are kept out of `__snapshots__`, where syrupy deletes the files that it does not know.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pytest

from gqt_runner import PLANS_FOLDER
from gqt_runner.pytest_glue.outcome import Outcome
from gqt_runner.snapshots import Orphan, is_ours

_UNSAFE = re.compile(r"[^\w.,=+\[\]-]")
_MOST_BYTES = 100

CollectedTests = dict[str, dict[str, str] | None]
"""For each module's folder of snapshots, its tests' node ids by name, or None if not known."""


def folder_of(module: Path) -> Path:
    return module.parent / PLANS_FOLDER / module.stem


def owner(item: pytest.Item) -> str:
    """The test as its snapshots name it."""
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return _safe(".".join([*classes, item.name]))


def stem_of(item: pytest.Item, index: int | str) -> Path:
    """The path of a snapshot, without its engine. `index` is syrupy's: a count, or a name."""
    which = _safe(index) if isinstance(index, str) else str(index + 1)
    return folder_of(item.path) / (owner(item) + f"@{which}" * (index != 0))


def owner_and_engine(snapshot: Path) -> tuple[str, str]:
    stem, _, engine = snapshot.stem.rpartition(".")
    return stem.partition("@")[0], engine


def collected_tests(
    session: pytest.Session, folders: Iterable[Path], items: Sequence[pytest.Item]
) -> CollectedTests:
    """Only pytest can tell which tests a module has. `items` are all, before any is deselected."""
    found: CollectedTests = {str(one): None for folder in folders for one in folder.iterdir()}
    config = session.config
    narrowed = config.getoption("lf", False) or any("::" in arg for arg in config.args)
    for item in () if narrowed or session.testsfailed else items:
        if item.path.suffix == ".py" and (key := str(folder_of(item.path))) in found:
            tests = found[key] = found[key] or {}
            tests[owner(item)] = item.nodeid
    return found


def orphans_of_tests(
    modules: CollectedTests, passed: set[str], outcomes: Mapping[str, Outcome]
) -> Iterator[Orphan]:
    """`passed` and `outcomes` go by node id."""
    used = {check["snapshot"] for outcome in outcomes.values() for check in outcome["checks"]}
    engines = {engine for outcome in outcomes.values() for engine in outcome["engines"]}
    for name, tests in sorted(modules.items()):
        folder, why = Path(name), None
        functions = {test.partition("[")[0] for test in tests or ()}
        for path in sorted(folder.glob("*.json")):
            test, engine = owner_and_engine(path)
            if not (folder.parents[1] / f"{folder.name}.py").exists():
                why = "its module is gone"
            elif tests is None or str(path) in used:
                continue
            elif node := tests.get(test):
                # On another engine, the test may well compare it.
                same_engine = node not in outcomes or engine in outcomes[node]["engines"]
                if not same_engine and outcomes[node].get("records_claims"):
                    # It planned nothing at all, and not because the run is on another engine.
                    same_engine = not outcomes[node]["engines"] and engine in (engines or {engine})
                why = "its test passed without it" if node in passed and same_engine else None
            else:
                # A project may leave out the parameters for which a machine has no database.
                gone = engine in engines or test.partition("[")[0] not in functions
                why = "its test is gone" if gone else None
            if why and is_ours(path, engine):
                yield Orphan(path, folder.parents[1], engine, why)


def _safe(name: str) -> str:
    """A name that every file system takes, and that no other name becomes."""
    safe = _UNSAFE.sub("_", name).encode()[:_MOST_BYTES].decode(errors="ignore")
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
    return safe if safe == name else f"{safe}-{digest[:8]}"
