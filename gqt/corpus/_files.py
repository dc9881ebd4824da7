"""The files beside a manifest."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from gqt.text import read_text


class FilesOnDisk:
    """As they are on disk. A comparison of two versions reads them from git instead."""

    def matching(self, folder: Path, pattern: str) -> Iterable[Path]:
        names = glob.glob(pattern, root_dir=folder, recursive=True)
        return filter(self.has, (beside(folder, name) for name in names))

    def has(self, path: Path) -> bool:
        return os.path.lexists(path) and not path.is_dir()

    def text(self, path: Path) -> str:
        return read_text(path)


def beside(folder: Path, relative: str) -> Path:
    return Path(os.path.normpath(folder / relative))
