"""Which spans in backticks cite a file or a Python name, and whether that is there."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from gqt import GqtError
from gqt.errors import nearest
from gqt_runner.markdown.names import Names
from gqt_runner.markdown.page import Page
from gqt_runner.project import is_foreign

_PATH = re.compile(r"((?:[\w.@+-]+/)+[\w.@+-]*)(?::\d+|::[\w:]+)?")
_SUFFIXES = "py|pyi|md|rst|toml|yaml|yml|json|jsonl|csv|sql|gqt|pg|gq|sh|txt|cfg|ini|rs|go|java"
_FILE_NAME = re.compile(rf"(\w[\w.-]*\.(?:{_SUFFIXES}))(?::\d+|::[\w:]+)?")
_DOTTED = re.compile(r"([^\W\d]\w*(?:\.[^\W\d]\w*)+)(?:\(.*\))?")
# What a run makes is there on one machine and not on the next.
_MADE = (".gqt", ".venv")


class Repository:
    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def _files(self) -> list[Path]:
        files = []
        for parent, folders, names in os.walk(self._root):
            folders[:] = sorted(name for name in folders if _is_ours(Path(parent, name)))
            files += [Path(parent, name) for name in sorted(names)]
        return files

    @cached_property
    def _file_names(self) -> set[str]:
        return {file.name for file in self._files}

    @cached_property
    def _names(self) -> Names:
        return Names(self._root, self._files)

    def stale_citations(self, page: Page) -> Iterator[GqtError]:
        for span in dict.fromkeys(page.spans):
            if any(fnmatchcase(span.text, pattern) for pattern in page.ignored):
                continue
            if fault := self._fault(span.text, page.path.parent):
                cause, close = fault
                hint = f"did you mean `{close}`?\n" if close else ""
                hint += (
                    f"if it is only an example, add <!-- gqt ignore: {span.text} --> to the page"
                )
                yield GqtError(cause, span.at, hint)

    def _fault(self, text: str, folder: Path) -> tuple[str, str | None] | None:
        """What is wrong with a span, and what it may have meant."""
        if cited := _PATH.fullmatch(text):
            return self._path_fault(cited[1], folder)
        if cited := _FILE_NAME.fullmatch(text):
            if cited[1] in self._file_names or self._names.has(cited[1]):
                return None
            close = nearest(cited[1], sorted(self._file_names), 0.8)
            return f"the project has no file named `{cited[1]}`", close
        if (cited := _DOTTED.fullmatch(text)) and (missing := self._names.missing(cited[1])):
            cause = f"`{cited[1]}` does not exist: `{missing.owner}` has no `{missing.name}`"
            return cause, nearest(missing.name, missing.known)
        return None

    def _path_fault(self, text: str, folder: Path) -> tuple[str, str | None] | None:
        first = text.partition("/")[0]
        homes = [folder] if first == ".." else [self._root, folder]
        places = [Path(os.path.normpath(home / text)) for home in homes]
        if first in _MADE or not places[0].is_relative_to(self._root):
            return None
        # Or else it is words with a slash between them, as `and/or` is.
        shaped = text.endswith("/") or re.search(r"\.[A-Za-z]\w*$", text)
        if not shaped and not any((home / first).is_dir() for home in homes):
            return None
        if any(map(os.path.exists, places)):
            return None
        known = [file.relative_to(self._root).as_posix() for file in self._files]
        moved = [path for path in known if path.endswith(f"/{places[0].name}")]
        return f"the project has no `{text}`", nearest(text, moved, 0) or nearest(text, known, 0.9)


def _is_ours(folder: Path) -> bool:
    made = is_foreign(folder) or (folder / "CACHEDIR.TAG").exists()
    return folder.name == ".github" or not made
