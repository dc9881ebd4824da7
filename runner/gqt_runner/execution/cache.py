"""The cache of built fixtures, shared by every process that runs in a project."""

import hashlib
import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from gqt import GqtError, Location
from gqt_runner.project import Project, write_atomically

_BLOCK = 4096
_TIDYING_SECONDS = 600


class Cache:
    """An entry is a folder and a list of its files, which is written last.

    So a build that was cut short has no list, and a damaged one disagrees with it. Nothing that is
    whole is deleted while any process uses the cache: the last to leave tidies up.
    """

    def __init__(self, project: Project, folder: Path | None = None) -> None:
        """With a `folder`, the project's own cache is left alone."""
        self._project, self._folder = project, folder
        self._checked: dict[str, Path] = {}
        self._temporary: Path | None = None
        self._presence: _Presence | None = None

    @cached_property
    def _home(self) -> Path:
        if self._folder:
            self._folder.mkdir(exist_ok=True)
            return self._folder
        with suppress(OSError, GqtError, sqlite3.Error):
            state = self._project.make_state()
            if os.access(state, os.W_OK):
                self._presence = _Presence(state / "in-use")
                return state
        # A read-only checkout still runs, with a cache that lasts for this process.
        self._temporary = Path(tempfile.mkdtemp(prefix="gqt-"))
        return self._temporary

    def built(self, key: str, build: Callable[[Path], None]) -> Path:
        """The entry's folder. If it is not whole, `build` fills an empty one first."""
        if key not in self._checked:
            folder = self._home / "fixtures" / key
            if not _is_whole(folder):
                self._build(folder, build)
            with suppress(OSError):
                os.utime(folder.with_suffix(".json"))
            self._checked[key] = folder
        return self._checked[key]

    def has(self, key: str) -> bool:
        return _is_whole(self._home / "fixtures" / key)

    @contextmanager
    def becoming_latest(self, name: str, key: str) -> Iterator[bool]:
        """Whether the last block of this name to succeed had this key. One runs at a time."""
        from filelock import FileLock

        note = _made(self._home / "latest") / hashlib.sha256(name.encode()).hexdigest()[:16]
        with FileLock(note.with_suffix(".lock")):
            was_latest = note.is_file() and note.read_bytes() == key.encode()
            note.unlink(missing_ok=True)
            yield was_latest
            write_atomically(note, key.encode())

    def scratch(self) -> Path:
        """A new folder, on the cache's file system so that copies can be hard links."""
        return Path(tempfile.mkdtemp(dir=_made(self._home / "scratch")))

    def close(self) -> None:
        if self._temporary:
            _remove(self._temporary)
        if self._presence:
            # What cannot be tidied now can wait for the next run.
            with closing(self._presence), suppress(OSError, GqtError):
                if self._presence.leave_last():
                    _remove(self._home / "scratch")
                    _trim(self._home / "fixtures", self._project.config.cache_mb * 2**20)

    def _build(self, folder: Path, build: Callable[[Path], None]) -> None:
        from filelock import FileLock

        with FileLock(_made(folder.parent) / f"{folder.name}.lock"):
            if _is_whole(folder):
                return
            for stale in (folder.with_name("trimmed"), folder.with_suffix(".json"), folder):
                _remove(stale)
            # Not in place: a killed run's migration command may still be writing to its folder.
            scratch = self.scratch()
            try:
                draft = _made(scratch / folder.name)
                build(draft)
                draft.rename(folder)
            except OSError as error:
                cause = f"cannot build the fixture in {Location(self._home)}: {error}"
                raise GqtError(cause) from None
            finally:
                _remove(scratch)
            write_atomically(folder.with_suffix(".json"), _listing(folder))


class _Presence:
    """A shared lock, which the system releases however its holder ends.

    It is that of an empty SQLite database: Python has no other shared lock on every system.
    """

    def __init__(self, path: Path) -> None:
        if path.is_file() and path.stat().st_size:
            os.truncate(path, 0)
        self._database = sqlite3.connect(
            path, timeout=_TIDYING_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._database.executescript(
            "PRAGMA journal_mode = MEMORY; BEGIN; SELECT * FROM sqlite_master"
        )

    def leave_last(self) -> bool:
        """Whether nobody else is there. If so, nobody can come until `close`."""
        try:
            self._database.rollback()
            self._database.executescript("PRAGMA busy_timeout = 100; BEGIN EXCLUSIVE")
        except sqlite3.Error:
            return False
        return True

    def close(self) -> None:
        self._database.close()


def _trim(entries: Path, most: int) -> None:
    """Keep the entries that were used last, up to `most` bytes, and delete all else."""
    # A build deletes this note, so a warm run reads no list.
    note, bound = entries / "trimmed", str(most).encode()
    if not entries.is_dir() or (note.is_file() and note.read_bytes() == bound):
        return
    kept, room = set(), most
    for listing in sorted(entries.glob("*.json"), key=os.path.getmtime, reverse=True):
        size = _size(listing)
        if size is not None and size <= room:
            kept.add(listing.stem)
            room -= size
    for path in entries.iterdir():
        if path.stem not in kept:
            _remove(path)
    write_atomically(note, bound)


def _size(listing: Path) -> int | None:
    """About how much of the disk an entry takes. None if its list is damaged."""
    try:
        files = json.loads(listing.read_bytes())
        return _BLOCK + sum(max(int(size), _BLOCK) for size, _ in files.values())
    except (OSError, ValueError, TypeError, AttributeError):
        return None


def _made(folder: Path) -> Path:
    if folder.is_file():
        folder.unlink(missing_ok=True)
    folder.mkdir(exist_ok=True)
    return folder


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _is_whole(folder: Path) -> bool:
    try:
        return folder.is_dir() and folder.with_suffix(".json").read_bytes() == _listing(folder)
    except OSError:
        return False


def _listing(folder: Path) -> bytes:
    files = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            path = os.path.join(parent, name)
            stat = os.stat(path)
            files[path[len(str(folder)) :]] = [stat.st_size, stat.st_mtime_ns]
    return json.dumps(files, sort_keys=True).encode()
