"""One version of a tree of files, with the projects in it."""

import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from gqt import GqtError
from gqt.text import read_text
from gqt_runner.project import Config, Project, parse_config


class FileTree:
    """The files on disk. Paths are relative to `root`, and spelled as git spells them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._projects: dict[str, Project] = {}

    def has(self, path: str) -> bool:
        return (self.root / path).is_file()

    def text(self, path: str) -> str:
        return read_text(self.root / path)

    def relative(self, path: Path) -> str:
        depth = len(self.root.parts)
        if path.parts[:depth] == self.root.parts:
            return "/".join(path.parts[depth:])
        return posixpath.relpath(path.as_posix(), self.root.as_posix())

    def project(self, path: str) -> Project:
        """The project that this file belongs to, with the config that it has on this side."""
        home = next((f for f in folders_above(path) if self.has(f"{f}pyproject.toml")), "")
        if home not in self._projects:
            self._projects[home] = _ProjectInTree(self, home)
        return self._projects[home]

    def leaves_unchecked(self, path: str, name: str | None = None) -> bool:
        """Whether a project above lists this file, or this test or id in it, under `unchecked`."""
        for home in folders_above(path):
            if not self.has(f"{home}pyproject.toml"):
                continue
            below = path.removeprefix(home)
            spellings = [below, *(folder.rstrip("/") for folder in folders_above(below))]
            spellings += [f"{below}::{name}", f"{below}::{name.partition('[')[0]}"] if name else []
            for glob in self._unchecked(home):
                patterns = {glob, glob.replace("**/", "")}
                if glob in spellings or any(fnmatchcase(s, p) for s in spellings for p in patterns):
                    return True
        return False

    def _unchecked(self, home: str) -> list[str]:
        try:
            return [posixpath.normpath(glob) for glob in self.project(home).config.unchecked]
        except GqtError:
            # The bad config fails the project's cases.
            return []


class _ProjectInTree(Project):
    def __init__(self, tree: FileTree, home: str) -> None:
        super().__init__(tree.root / home)
        self._tree, self._file = tree, f"{home}pyproject.toml"

    @cached_property
    def config(self) -> Config:
        if not self._tree.has(self._file):
            return Config()
        text = self._tree.text(self._file)
        return parse_config(text, self.root / "pyproject.toml", check_engines=False)


def folders_above(path: str) -> Iterator[str]:
    """Nearest first, each with its closing slash, and last the empty one."""
    while path:
        path = path.rpartition("/")[0]
        yield f"{path}/" if path else ""
