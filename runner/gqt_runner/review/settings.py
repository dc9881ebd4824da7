"""Changes outside cases that make every case check less: our config, pytest's, and migrations."""

import configparser
import re
from collections.abc import Iterator, Mapping
from typing import Any

from gqt import GqtError, Location
from gqt.changes import Edit, arrow, field_sentences
from gqt_runner.project import Config, Toml
from gqt_runner.review.guard import guard_edits
from gqt_runner.review.trees import FileTree

PYTEST_FILES = {
    "pyproject.toml": "tool.pytest",
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
"""Each with the section that holds pytest's options."""

_SELECTING = re.compile(
    r"""(?<!\S)(?:
        --(?:gqt-no-snapshots|gqt-skip-missing|gqt-update-rows|snapshot-update)
        | --(?:co|collect-?only|setup-only|setup-plan)(?!\S)
        | (?:--(?:gqt-engines|ignore|ignore-glob|deselect)[=\s]+|-[km]\s*)(?:"[^"]*"|'[^']*'|\S+)
        | -p\s*no:gqt
    )""",
    re.VERBOSE,
)


def config_edits(old: Config, new: Config) -> Iterator[Edit]:
    """The default engine is left to the cases that use it."""
    for kind in new.tolerate:
        if kind not in old.tolerate:
            yield Edit("kind of change", "newly tolerated", kind)
    yield from unchecked_edits(old, new)
    yield from guard_edits(old.guard, new.guard)
    if old.record_claims and not new.record_claims:
        yield Edit("record of claims", "switched off", "record_claims")
    if old.work and not new.work:
        yield Edit("count of work", "switched off", "work")
    if new.timeout_ms > old.timeout_ms:
        yield Edit("time limit", "raised", f"timeout_ms {old.timeout_ms} -> {new.timeout_ms}")
    for key in ("cases", "snapshots", "fixtures"):
        for sentence in field_sentences(key, getattr(old, key), getattr(new, key)):
            yield Edit("folder", "moved", sentence)
    for engine in dict.fromkeys([*old.settings, *new.settings]):
        was, now = (config.settings.get(engine, {}) for config in (old, new))
        for sentence in field_sentences(f"settings.{engine}", was, now):
            yield Edit("setting", "changed", sentence)


def unchecked_edits(old: Config, new: Config) -> Iterator[Edit]:
    for glob in new.unchecked:
        if glob not in old.unchecked:
            yield Edit("path", "newly left unchecked", glob)


def pytest_edits(old: FileTree, new: FileTree, path: str) -> Iterator[Edit]:
    """Options with which pytest runs fewer cases, or compares no snapshot."""
    try:
        was = pytest_options(old, path)
    except GqtError:
        was = {}
    now = pytest_options(new, path)
    before, after = (_SELECTING.findall(" ".join(one.get("addopts", ()))) for one in (was, now))
    details = [f"addopts has {option}" for option in after if option not in before]
    if "--gqt-guard" in was.get("addopts", ()) and "--gqt-guard" not in now.get("addopts", ()):
        details.append("addopts lost --gqt-guard")
    before, after = was.get("testpaths", []), now.get("testpaths", [])
    if after and (not before or set(before) - set(after)):
        details.append(f"testpaths {arrow(before or None, after)}")
    for pattern in now.get("norecursedirs", []):
        if pattern not in was.get("norecursedirs", []):
            details.append(f"norecursedirs has {pattern}")
    yield from (Edit("pytest option", "narrowed", detail) for detail in details)


def pytest_options(tree: FileTree, path: str) -> dict[str, list[str]]:
    if not tree.has(path):
        return {}
    section, text = PYTEST_FILES[path.rpartition("/")[2]], tree.text(path)
    options: Mapping[str, Any]
    if path.endswith(".toml"):
        options = Toml(text, tree.root / path, *section.split(".")).values
        options = options.get("ini_options", options)
    else:
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        try:
            parser.read_string(text)
        except configparser.Error as error:
            raise GqtError(f"cannot read the file: {error}", Location(tree.root / path)) from None
        options = parser[section] if parser.has_section(section) else {}
    return {
        key: list(map(str, value)) if isinstance(value, list) else str(value).split()
        for key, value in options.items()
    }


def migration_edits(old: FileTree, new: FileTree, path: str) -> Iterator[Edit]:
    """A fixture that leaves the project's migrations stays green when they drop an index."""
    was, now = (
        Toml(tree.text(path), tree.root / path).values if tree.has(path) else {}
        for tree in (old, new)
    )
    for key in ("schema", "command"):
        # A second source of the schema can put back what the first drops.
        if was:
            for sentence in field_sentences(key, was.get(key), now.get(key)):
                yield Edit("fixture", "given other migrations", sentence)
