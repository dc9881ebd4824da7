"""Snapshots whose paths differ only in letter case, and so are one file on macOS and Windows."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from gqt import GqtError, Location
from gqt.text import file_name_key
from gqt_runner.project import MANIFEST, Project, cases_in


def refuse_namesakes(path: Path, others: Iterable[Path], at: Location) -> None:
    """A snapshot that is stored already may stay, so that what passed still passes."""
    key = file_name_key(str(path))
    namesake = next(
        (o for o in others if str(o) != str(path) and file_name_key(str(o)) == key), None
    )
    if namesake and not (path.exists() and path.name in os.listdir(path.parent)):
        cause = f"{Location(path)} and {Location(namesake)} would be one file on macOS and Windows"
        hint = "each needs a snapshot of its own: rename one, or give a test's parameters `ids`"
        raise GqtError(cause, at, hint)


def namesakes_of_case(
    project: Project, folder: Path, snapshot: Path, engine: str
) -> Iterator[Path]:
    """The snapshots of the cases and corpus ids that are named like the one in this folder."""
    stem, top = snapshot.name.removesuffix(f".{engine}.json"), project.suite(folder).cases
    folders = [top]
    for part in folder.relative_to(top).parts:
        folders = [one / name for one in folders for name in _like(f"{part}/", project, one)]
    for one in folders:
        for name in _like(stem, project, one):
            yield project.snapshot_path(one, name, engine)


def _like(name: str, project: Project, folder: Path) -> list[str]:
    return _names(project, folder).get(file_name_key(name), [])


@lru_cache(maxsize=64)
def _names(project: Project, folder: Path) -> dict[str, list[str]]:
    """Of the folder's cases, and of its subfolders with a `/`. A project lasts for one run."""
    names = []
    with suppress(OSError, GqtError):
        names += [f"{path.name}/" for path in folder.iterdir() if path.is_dir()]
        names += [path.stem for path in folder.glob("*.gqt")]
        if (folder / MANIFEST).exists():
            names += cases_in(folder / MANIFEST).names
    found: dict[str, list[str]] = {}
    for name in sorted(names):
        found.setdefault(file_name_key(name), []).append(name)
    return found
