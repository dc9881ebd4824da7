"""Finding case files and corpora without pytest, and listing the cases that they hold."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from gqt import GqtError, Location
from gqt.case import Case, Options, case_options, parse_case
from gqt.errors import nearest
from gqt.text import read_text
from gqt_runner import CASE_ENDINGS
from gqt_runner.project.folders import Project, project_root

MANIFEST = "corpus.json"


class Listing(Protocol):
    """The cases of one file, by the names that their snapshots have."""

    @property
    def names(self) -> Collection[str]: ...

    def options(self, name: str) -> Options:
        """Known whatever else is wrong with the case."""

    def case(self, name: str) -> Case:
        """Read afresh at each call, to spare memory."""


class _CaseFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._options: Options | None = None
        self._text_hash: int | None = None
        self.names = [path.stem]

    def options(self, name: str) -> Options:
        if not self._options:
            text = read_text(self._path)
            self._options, self._text_hash = case_options(text, self._path), hash(text)
        return self._options

    def case(self, name: str) -> Case:
        text = read_text(self._path)
        unchanged = hash(text) == self._text_hash
        return parse_case(text, self._path, self._options if unchanged else None)


def cases_in(path: Path) -> Listing:
    """The one case of a `.gqt` file, or one for each id of a corpus."""
    if path.suffix != ".gqt" and path.name.lower().endswith(CASE_ENDINGS):
        raise GqtError("a case's name must end in `.gqt`", Location(path), "rename the file")
    if path.name != MANIFEST:
        return _CaseFile(path)
    if not is_corpus(path):
        raise GqtError("this file is not under a `cases` folder", Location(path), "move it there")
    from gqt.corpus import Corpus, FilesOnDisk, parse_manifest

    return Corpus(parse_manifest(read_text(path), path), FilesOnDisk())


def is_corpus(path: Path) -> bool:
    return path.name == MANIFEST and Project(project_root(path.parent)).has_corpus_in(path.parent)


def holds_cases(path: Path) -> bool:
    misnamed = path.name.lower().endswith(CASE_ENDINGS) and "cases" in path.parts
    return path.suffix == ".gqt" or misnamed or is_corpus(path)


def absolute(path: Path) -> Path:
    """The path, which must exist, as pytest would spell it: links are not followed."""
    path = Path(os.path.abspath(path))
    if not path.exists():
        close = nearest(path.name, (other.name for other in path.parent.glob("*")))
        hint = f"did you mean `{close}`?" if close else ""
        raise GqtError("no such file or folder", Location(path), hint)
    return path


def mentions_plans(module: str) -> bool:
    """Whether this Python text may use the `plans` fixture. Only pytest can tell for sure."""
    return bool(re.search(r"\bplans\.(?:capture|explain|snapshot)\b", module))


def case_files(
    paths: Iterable[Path], wanted: Callable[[Path], bool] = holds_cases
) -> Iterator[Path]:
    """The files among these paths, and the wanted ones under those that are folders."""
    for path in map(absolute, paths):
        if not path.is_dir():
            yield path
        for parent, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not is_foreign(Path(parent, name)))
            files = (Path(parent, name) for name in sorted(names))
            yield from filter(wanted, files)


def is_foreign(folder: Path) -> bool:
    hidden = folder.name.startswith(".") or folder.name == "node_modules"
    return hidden or (folder / "pyvenv.cfg").exists()
