"""The contents of a checkout, by which a receipt is tied to the files that its run saw.

Any file may bear on a plan: a migration, a model, a planner's own source. So all count, and git's
index gives their ids without reading them.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gqt import GqtError
from gqt_runner.project import case_files, is_foreign
from gqt_runner.receipts.format import Receipt
from gqt_runner.review import folders_above, git_output

# Prose, and what a job rewrites as it installs and tests.
_NO_INPUT = (".md", ".rst", ".log", ".lock", ".db", ".sqlite", ".sqlite3", ".pyc")
_SURELY_INPUT = re.compile(
    r"\.(?:py|sql|gqt|gq|pg|toml|ini|cfg|csv|jsonl|parquet)$|(?:^|/)generate\.yaml$"
    r"|(?:^|/)(?:corpus|statistics|gqt-guard\.[^/]+)\.json$|(?:^|/)(?:snapshots|__plans__)/.*\.json$"
)
"""CI leaves reports and downloads in a checkout, so a file that only one side has must be this."""


@dataclass(frozen=True, slots=True)
class Contents:
    root: Path
    files: dict[str, str]
    untracked: list[str]

    def differences(self, receipt: Receipt, leave_out: Collection[str]) -> Iterator[str]:
        """A job may generate files that another lacks, so an untracked one may be gone."""
        generated, foreign = set(receipt.untracked), cache(self._is_foreign)
        for path in sorted({path for path, _ in self.files.items() ^ receipt.files.items()}):
            if path in leave_out:
                continue
            if path in self.files and path in receipt.files:
                yield f"{path} has changed"
            elif _SURELY_INPUT.search(path) and not any(map(foreign, folders_above(path))):
                if path in self.files:
                    yield f"{path} is new"
                elif path not in generated:
                    yield f"{path} is gone"

    def _is_foreign(self, folder: str) -> bool:
        return bool(folder) and is_foreign(self.root / folder)


def contents_of(root: Path) -> Contents:
    try:
        staged = [line.partition("\t") for line in _listed(root, "--stage")]
        edited = _listed(root, "--modified")
        others = _listed(root, "--others", "--exclude-standard")
    except GqtError:
        # Tests may run in a container that has the files but not git.
        staged, edited = [], []
        others = [path.relative_to(root).as_posix() for path in case_files([root], bool)]
    files = {path: facts.split()[1] for facts, _, path in staged if not path.endswith(_NO_INPUT)}
    untracked = sorted(filter(_SURELY_INPUT.search, others))
    for path in (*(path for path in edited if path in files), *untracked):
        files.pop(path, None)
        with suppress(OSError):
            files[path] = _blob_id(os.path.join(root, path))
    return Contents(root, files, untracked)


def _listed(root: Path, *which: str) -> list[str]:
    return os.fsdecode(git_output(root, "ls-files", "-z", *which)).split("\0")[:-1]


def _blob_id(path: str) -> str:
    """The id that git will give the file, so that committing it is no change."""
    data = os.fsencode(os.readlink(path)) if os.path.islink(path) else Path(path).read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
