"""Edits by which a fixture or a case could supply an index that the project itself has dropped.

No plan changes then, and every claim holds, so only git can show them.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from gqt import GqtError
from gqt.case import parse_case
from gqt.changes import Edit
from gqt_runner.project import Toml
from gqt_runner.review.git import ListedTree, Versions

_SCRIPTS = (".sql", ".pg", ".gq", ".py", ".sh")
_FOR_ONE_ENGINE = re.compile(r"(schema|setup)\.([\w-]+)\.(sql|pg)")


def fixture_edits(versions: Versions) -> Iterator[tuple[str, Edit]]:
    """Each with its file."""
    old, new = versions.old, versions.new
    gone = [path for path in versions.touched if old.has(path) and not new.has(path)]
    for path in versions.touched:
        was, now = old.link(path), new.link(path)
        if was != now and _stays(versions, path) and _feeds_a_fixture(versions, path):
            verb = "linked to other files" if now else "turned from a link into a copy"
            yield path, Edit("fixture", verb, now or "", loosens=False)
        elif (how := _size_edit(versions, path)) or (
            path.endswith(_SCRIPTS) and (how := _script_edit(versions, path, gone))
        ):
            yield path, Edit("fixture", how, loosens=False)


def _size_edit(versions: Versions, path: str) -> str | None:
    """Other statistics, or another scale, can hide what a migration does to plans."""
    old, new = versions.old, versions.new
    folder, _, name = path.rpartition("/")
    if name.endswith(".json") and old.has(path) and _is_the_guards(new, path):
        return "given other statistics"
    if name not in ("statistics.json", "fixture.toml"):
        return None
    if not all(any(one.startswith(f"{folder}/") for one in tree.paths) for tree in (old, new)):
        return None
    if name == "statistics.json":
        return "given other statistics" if _feeds_a_fixture(versions, path) else None
    with suppress(GqtError):
        was, now = (
            Toml(tree.text(path), tree.root / path).values.get("scale") if tree.has(path) else None
            for tree in (old, new)
        )
        return "given another scale" if was != now else None
    return None


def _is_the_guards(tree: ListedTree, path: str) -> bool:
    project = tree.project(path)
    named = project.config.guard and project.config.guard.statistics
    return bool(named and posixpath.normpath(tree.relative(project.root / named)) == path)


def _stays(versions: Versions, path: str) -> bool:
    """Whether it is on both sides, as a file, a link or a folder."""
    sides = versions.old, versions.new
    return all(t.has(path) or any(p.startswith(f"{path}/") for p in t.paths) for t in sides)


def _feeds_a_fixture(versions: Versions, path: str) -> bool:
    old = versions.old
    if path.endswith((".sql", ".pg", ".gq")):
        return True
    places = [_fixtures_folder(old, path)]
    for file in (file for file in old.paths if file.endswith("/fixture.toml")):
        folder = posixpath.dirname(file)
        places.append(folder)
        with suppress(GqtError):
            values = Toml(old.text(file), old.root / file).values
            for pattern in (*values.get("schema", ()), *values.get("watch", ())):
                fixed = re.split(r"[^/]*[*?\[]", str(pattern))[0]
                places.append(posixpath.normpath(posixpath.join(folder, fixed)))
    inside = any(f"{path}/".startswith(f"{at}/") or at.startswith(f"{path}/") for at in places)
    return inside or "fixtures" in path.split("/")


def _fixtures_folder(tree: ListedTree, path: str) -> str:
    project = tree.project(path)
    return tree.relative(project.root / (project.config.fixtures or "fixtures"))


def _script_edit(versions: Versions, path: str, gone: Collection[str]) -> str | None:
    old, new = versions.old, versions.new
    folder, _, name = path.rpartition("/")
    if not new.has(path):
        found = _FOR_ONE_ENGINE.fullmatch(name)
        uncovers = found and new.has(f"{folder}/{found[1]}.{found[3]}")
        return "left to its general script" if uncovers and _follows(new, folder) else None
    if _follows(new, folder) and not name.startswith("schema."):
        earlier = [path] if old.has(path) else [one for one in gone if one.endswith(f"/{name}")]
        if not any(_words(old, one) == _words(new, path) for one in earlier):
            return "changed on top of its migrations"
    elif (found := _FOR_ONE_ENGINE.fullmatch(name)) and not old.has(path):
        general, ending = f"{folder}/{found[1]}.{found[3]}", f".{found[2]}.json"
        if old.has(general) and any(one.endswith(ending) for one in old.paths):
            return f"given a script that hides {posixpath.basename(general)}"
    elif found and _follows(new, folder) and not new.link(path):
        return "changed in place of its migrations"
    return None


def _words(tree: ListedTree, path: str) -> list[str]:
    with suppress(GqtError):
        return tree.text(path).split()
    return []


def _follows(tree: ListedTree, fixture: str) -> bool:
    """Whether the fixture in this folder takes its schema from elsewhere in the project."""
    linked = any(tree.link(f"{fixture}/schema.{suffix}") for suffix in ("sql", "pg"))
    return tree.has(f"{fixture}/fixture.toml") or (linked and "fixtures" in fixture.split("/"))


def new_case_edits(tree: ListedTree, source: str) -> Iterator[Edit]:
    """A case that was there before is compared with what it was, whatever its fixture."""
    # A case that cannot be read fails by itself.
    with suppress(GqtError):
        case = parse_case(tree.text(source), tree.root / source)
        fixtures = tree.project(source).suite(case.path.parent).fixtures
        if not (case.fixture and _follows(tree, tree.relative(fixtures / case.fixture.text))):
            return
        verb = "put on top of migrations"
        if case.setup:
            yield Edit("setup section", verb, line=case.setup.at.line, loosens=False)
        if case.options.settings:
            yield Edit("setting", verb, line=case.options.place("settings").line, loosens=False)
        for step in case.steps:
            if step.kind in ("mutate", "load"):
                yield Edit("write", verb, "", step.label, step.at.line, loosens=False)
