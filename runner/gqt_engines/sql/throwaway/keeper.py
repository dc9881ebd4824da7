"""A process that runs a throwaway server for as long as anyone holds a lock on its folder.

The system releases a lock however its holder ends, so a killed test run leaves no server. This
file is run as a script, and so imports only the standard library. It needs POSIX.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


class ServerKind(NamedTuple):
    """What is the same for all the throwaway servers of one database."""

    name: str
    socket: str
    status_file: str
    """It begins with the server's process id. Like the socket, it is in the data folder."""
    stop_signal: str
    variables: str
    """The prefix of the environment's variables that are meant for another server."""
    ready_word: str = ""
    """What the status file says once the server takes connections."""
    account: str = ""
    """The user to run as in place of root, for a server that refuses that."""


def data_folder(folder: Path) -> Path:
    """It holds the socket too, which only its owner can then reach."""
    return folder / "data"


def answers(kind: ServerKind, folder: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(data_folder(folder) / kind.socket)) == 0


def is_current(folder: Path, handle: int) -> bool:
    """Whether the folder that was opened is still the one at that path."""
    try:
        return os.path.samestat(os.fstat(handle), folder.lstat())
    except FileNotFoundError:
        return False


def remove(kind: ServerKind, folder: Path) -> None:
    """Stop the server and delete it. The caller holds the only lock."""
    # A server that answers is alive, so the id in its file is not another process's by now.
    if answers(kind, folder):
        with suppress(ProcessLookupError, IndexError):
            os.kill(int(_status(kind, folder)[0]), signal.Signals[kind.stop_signal])
        # One that is killed outright leaves its status file behind.
        tidies_up = kind.stop_signal != "SIGKILL"
        deadline = time.monotonic() + 10
        while time.monotonic() < deadline and (
            _status(kind, folder) if tidies_up else answers(kind, folder)
        ):
            time.sleep(0.01)
    shutil.rmtree(folder, ignore_errors=True)


def _status(kind: ServerKind, folder: Path) -> list[str]:
    """The words of the file that a server keeps while it runs."""
    try:
        return (data_folder(folder) / kind.status_file).read_text().split()
    except FileNotFoundError:
        return []


def _is_ready(kind: ServerKind, folder: Path) -> bool:
    words = _status(kind, folder)
    return kind.ready_word in words if kind.ready_word else bool(words) and answers(kind, folder)


def _account(name: str) -> dict[str, Any]:
    import pwd

    if os.geteuid() != 0 or not name:
        return {}
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        entry = pwd.getpwnam("nobody")
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}


def _start(
    kind: ServerKind, folder: Path, prepare: Sequence[str], serve: Sequence[str]
) -> "subprocess.Popen[bytes]":
    data, account = data_folder(folder), _account(kind.account)
    data.mkdir(mode=0o700)
    if account:
        os.chown(data, account["user"], account["group"])
    env = {name: value for name, value in os.environ.items() if not name.startswith(kind.variables)}
    with (folder / "log").open("wb") as log:
        how = {"env": env | {"LC_ALL": "C"}, "stdout": log, "stderr": log, **account}
        subprocess.run(prepare, check=True, **how)
        return subprocess.Popen(serve, **how)


def _keep(kind: ServerKind, folder: Path, prepare: Sequence[str], serve: Sequence[str]) -> None:
    import fcntl

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    handle = os.open(folder, os.O_RDONLY)
    server = None
    try:
        try:
            server = _start(kind, folder, prepare, serve)
            while server.poll() is None and not _is_ready(kind, folder):
                time.sleep(0.01)
        except (OSError, subprocess.CalledProcessError) as error:
            with (folder / "log").open("a") as log:
                print(error, file=log)
        # The end of this output tells the starter to look whether the server answers.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        fcntl.flock(handle, fcntl.LOCK_EX)
    finally:
        if server:
            server.send_signal(signal.Signals[kind.stop_signal])
            server.wait()
        if is_current(folder, handle):
            remove(kind, folder)


if __name__ == "__main__":
    # The starter waits for its child, which must therefore not be the one that stays.
    if os.fork() == 0:
        fields, *commands = json.loads(sys.argv[2])
        _keep(ServerKind(*fields), Path(sys.argv[1]), *commands)
