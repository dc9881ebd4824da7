"""Snapshots that a failing run leaves for review.

`.gqt/pending/` mirrors the project, and beside each snapshot a `.source` file names the case that
it came from and any other files that hold its queries, with a digest of them all, and its other
`inputs`, each with a digest. So the folders of several runs can be merged.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from gqt import GqtError
from gqt.snapshot import Snapshot
from gqt.text import read_text
from gqt_runner.project import Project, files_of_fixture, write_atomically

if TYPE_CHECKING:
    from gqt.case import DocumentRules

SOURCE_SUFFIX = ".source"


class Origin(Protocol):
    """What a snapshot comes from: a case, or a module of Python tests."""

    @property
    def path(self) -> Path: ...

    @property
    def files(self) -> Sequence[Path]: ...

    @property
    def rules(self) -> "DocumentRules | None": ...


def pending_path(project: Project, snapshot: Path) -> Path | None:
    """None for a snapshot outside the project, which has no place in the mirror."""
    depth = len(project.root.parts)
    if snapshot.parts[:depth] != project.root.parts:
        return None
    return project.pending.joinpath(*snapshot.parts[depth:])


def source_digest(*sources: Path) -> str:
    """Of a note's `case`, then its `files`. The same for files with either kind of line end."""
    return hashlib.sha256("\0".join(map(read_text, sources)).encode()).hexdigest()


def input_digest(path: Path) -> str:
    """Of a file that may be missing, or of a fixture's folder with its migrations."""
    digest = hashlib.sha256()
    for file in files_of_fixture(path) if path.is_dir() else filter(Path.is_file, [path]):
        stat = file.stat()
        digest.update(file.name.encode() + _file_digest(file, stat.st_size, stat.st_mtime_ns))
    return digest.hexdigest()


@lru_cache(maxsize=4096)
def _file_digest(path: Path, size: int, modified: int) -> bytes:
    """Many cases share one large fixture. Line ends differ between CI and a laptop."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block.replace(b"\r", b""))
    return digest.digest()


def _relative(path: Path, project: Project) -> str:
    return Path(os.path.relpath(path, project.root)).as_posix()


def write_pending(
    project: Project, snapshot: Path, new: Snapshot, case: Origin, inputs: Sequence[Path]
) -> Path | None:
    """Where it was written. None in a read-only checkout, where the failure stands alone."""
    path = pending_path(project, snapshot)
    if path is None:
        return None
    sources = [case.path, *case.files]
    first, *others = (_relative(one, project) for one in sources)
    files = {"files": others} if others else {}
    digests = {_relative(one, project): input_digest(one) for one in inputs}
    note = json.dumps(
        {"case": first, **files, "sha256": source_digest(*sources), "inputs": digests}
    )
    try:
        project.make_state()
        write_atomically(path, new.dumps().encode())
        write_atomically(Path(f"{path}{SOURCE_SUFFIX}"), note.encode())
    except (GqtError, OSError):
        return None
    return path


def drop_pending(project: Project, snapshot: Path) -> None:
    """Forget what an earlier run left, which is not what the case gives now."""
    if os.path.isdir(project.pending) and (path := pending_path(project, snapshot)):
        with suppress(OSError):
            os.unlink(path)
            os.unlink(f"{path}{SOURCE_SUFFIX}")
