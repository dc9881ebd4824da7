"""A corpus as it is on one side of a comparison."""

import posixpath
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from gqt.changes import Sections
from gqt.corpus import Corpus, FilesOnDisk, Manifest, ManifestRules, parse_manifest
from gqt_runner.review.git import ListedTree
from gqt_runner.review.trees import FileTree


@lru_cache(maxsize=16)
def _manifest(tree: FileTree, source: str) -> Manifest:
    return parse_manifest(tree.text(source), tree.root / source)


@lru_cache(maxsize=16)
def read_sections(tree: FileTree, source: str) -> Sections:
    return ManifestRules(_manifest(tree, source).top).sections


@lru_cache(maxsize=16)
def read_corpus(tree: FileTree, source: str) -> Corpus:
    files = _ListedFiles(tree) if isinstance(tree, ListedTree) else FilesOnDisk()
    return Corpus(_manifest(tree, source), files)


class _ListedFiles(FilesOnDisk):
    """A file outside the repository has one version only, which is on disk."""

    def __init__(self, tree: ListedTree) -> None:
        self._tree = tree

    def matching(self, folder: Path, pattern: str) -> Iterable[Path]:
        tree = self._tree
        # The folder's own name is no pattern, whatever characters it has.
        home = tree.relative(folder).replace("[", "[[]").replace("*", "[*]").replace("?", "[?]")
        whole = posixpath.normpath(posixpath.join(home, pattern))
        if whole.startswith(("../", "/")):
            return super().matching(folder, pattern)
        parts = whole.split("/")
        return [tree.root / path for path in tree.paths if _matches(path.split("/"), parts)]

    def has(self, path: Path) -> bool:
        inside = path.is_relative_to(self._tree.root)
        return self._tree.has(self._tree.relative(path)) if inside else super().has(path)

    def text(self, path: Path) -> str:
        inside = path.is_relative_to(self._tree.root)
        return self._tree.text(self._tree.relative(path)) if inside else super().text(path)


def _matches(names: list[str], patterns: list[str]) -> bool:
    """As `glob.glob` would on disk."""
    if not (names and patterns):
        return not names and not patterns
    hidden = names[0].startswith(".") and not patterns[0].startswith(".")
    if patterns[0] == "**":
        rest = patterns[1:] or ["*"]
        return _matches(names, rest) or (not hidden and _matches(names[1:], patterns))
    return not hidden and fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])
