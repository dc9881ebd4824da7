"""Writing files so that a reader, or the next run, never sees half of one."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from gqt import GqtError, Location

_DRAFT = re.compile(r"\.gqt-([0-9]{1,9})-[0-9a-f]{8}\.tmp")


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f".gqt-{os.getpid()}-{os.urandom(4).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_once(path.parent)
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        cause = f"cannot write the file: {error.strerror}"
        raise GqtError(cause, Location(path), "it is as it was") from None


def clear_drafts(folder: Path, names: Iterable[str]) -> None:
    """Of these files, delete those that a killed process was writing."""
    for draft in filter(None, map(_DRAFT.fullmatch, names)):
        import psutil

        writer = int(draft[1])
        # In a container, every run may have the same id.
        if writer == os.getpid() or not psutil.pid_exists(writer):
            with suppress(OSError):
                (folder / draft[0]).unlink()


@cache
def _clear_once(folder: Path) -> None:
    clear_drafts(folder, os.listdir(folder))
