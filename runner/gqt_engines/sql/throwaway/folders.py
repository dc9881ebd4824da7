"""The folder of a throwaway server, which the workers of one test run share."""

import hashlib
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from gqt import EngineUnavailable
from gqt_engines.sql.throwaway import keeper
from gqt_engines.sql.throwaway.keeper import ServerKind

# Not TMPDIR: a socket's path holds about 100 bytes, and the server's own user must reach it.
_PARENT = Path("/tmp")
_PROCESS = secrets.token_hex(16)

Commands = tuple[Sequence[object], Sequence[object]]
"""One that fills an empty data folder, and one that serves it."""


def run_id() -> str:
    # A pytest that a test starts inherits xdist's variable, but has another parent.
    shared = os.environ.get("PYTEST_XDIST_TESTRUNUID")
    run = f"{shared} {os.getppid()}" if shared else _PROCESS
    return hashlib.sha256(run.encode()).hexdigest()[:16]


@contextmanager
def throwaway_server(
    kind: ServerKind, run: str, commands: Callable[[Path], Commands], called: str, remedy: str
) -> Iterator[Path]:
    """The data folder of the run's server, which is started if it is not up yet.

    If it does not start, the error says what it is `called`, and offers the `remedy`.
    """
    prefix = f"gqt-{kind.name}-"
    for abandoned in _PARENT.glob(f"{prefix}*"):
        _remove_if_unused(kind, abandoned)
    folder = _PARENT / f"{prefix}{run}"
    data, handle = keeper.data_folder(folder), _hold(folder)
    try:
        with FileLock(folder / "starting"):
            if not data.exists():
                try:
                    orders = json.dumps([kind, *commands(data)], default=str)
                except OSError as error:
                    hint = f"{error}\nmend that, or {remedy}"
                    raise EngineUnavailable(f"{called} did not start", hint=hint) from None
                subprocess.run(
                    [sys.executable, "-I", keeper.__file__, str(folder), orders],
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
        if not keeper.answers(kind, folder):
            hint = f"{_last_words(folder)}\nmend that, or {remedy}"
            raise EngineUnavailable(f"{called} did not start", hint=hint)
        yield data
    finally:
        os.close(handle)
        _remove_if_unused(kind, folder)


def _last_words(folder: Path) -> str:
    with suppress(OSError):
        return "\n".join((folder / "log").read_text(errors="replace").splitlines()[-6:])
    return ""


def _hold(folder: Path) -> int:
    """A shared lock on the folder. Its last user may be removing it just now: then try again."""
    import fcntl

    while True:
        with suppress(FileNotFoundError):
            with suppress(FileExistsError):
                folder.mkdir()
            if folder.lstat().st_uid != os.geteuid():
                raise EngineUnavailable(f"{folder} belongs to another user", hint="run again")
            folder.chmod(0o711)
            handle = os.open(folder, os.O_RDONLY)
            fcntl.flock(handle, fcntl.LOCK_SH)
            if keeper.is_current(folder, handle):
                return handle
            os.close(handle)


def _remove_if_unused(kind: ServerKind, folder: Path) -> None:
    import fcntl

    try:
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return
    try:
        if os.fstat(handle).st_uid == os.geteuid():
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if keeper.is_current(folder, handle):
                keeper.remove(kind, folder)
    except BlockingIOError:
        # It is in use, or else its keeper is removing it, and this waits until that is done.
        fcntl.flock(handle, fcntl.LOCK_SH)
    finally:
        os.close(handle)
