"""Starting a user's program so that all that it starts can be measured and ended.

A child may leave its process group, and outlive its parent. So each program gets a session of its
own and a mark in its environment, and its tree is whatever has either, or descends from what has.
"""

import os
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from gqt import GqtError
from gqt.errors import shorten

_MARK = "GQT_PROCESS_TREE"
_TAIL_BYTES, _TAIL_LINES = 4000, 15


class Tree:
    def __init__(self, leader: int, mark: str) -> None:
        self._leader, self.mark = leader, mark
        self._members: set[psutil.Process] = set()
        self._strangers: set[psutil.Process] = set()
        self._lock = threading.Lock()
        self._ended = False

    def _living(self) -> list[psutil.Process]:
        with self._lock:
            # Parents come before their children, unless process ids have wrapped around.
            for process in psutil.process_iter():
                if process not in self._members and process not in self._strangers:
                    (self._members if self._belongs(process) else self._strangers).add(process)
            self._members = {process for process in self._members if _runs(process)}
            return list(self._members)

    def _belongs(self, process: psutil.Process) -> bool:
        try:
            session = os.getsid(process.pid) if hasattr(os, "getsid") else process.pid
            if session == self._leader or any(process.ppid() == m.pid for m in self._members):
                return True
            younger = process.create_time() >= psutil.Process().create_time()
            return younger and self.mark in process.environ().get(_MARK, "")
        except (psutil.Error, OSError):
            return False

    def exceeds(self, most_bytes: float) -> bool:
        """By memory in use. A limit on address space would abort allocators that reserve much."""
        living = self._living()
        # The exact figure counts a page that forks share only once, but is slow to get.
        return all(
            sum(_memory(process, exact) for process in living) > most_bytes
            for exact in (False, True)
        )

    def end(self) -> None:
        """Any thread may call this. It goes round again for children that were born meanwhile."""
        self._strangers = set()
        spared: set[psutil.Process] = set()
        # Once all are gone, the leader's id may be given to a stranger.
        while not self._ended and (living := set(self._living()) - spared):
            for process in living:
                try:
                    process.kill()
                except psutil.AccessDenied:
                    spared.add(process)
                except psutil.NoSuchProcess:
                    pass
        self._ended = True


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _memory(process: psutil.Process, exact: bool) -> int:
    resident = 0
    with suppress(psutil.Error):
        resident = process.memory_info().rss
        return getattr(process.memory_full_info(), "pss", resident) if exact else resident
    return resident


class Launcher:
    """Starts programs. A keeper process ends them if this one is killed before it can."""

    def __init__(self) -> None:
        self._keeper: subprocess.Popen[bytes] | None = None

    def start(
        self, words: Sequence[str], folder: Path, **streams: Any
    ) -> tuple["subprocess.Popen[bytes]", Tree]:
        """A relative path to the program is read against `folder`, in which it runs."""
        self._keeper = self._keeper or subprocess.Popen(
            # With `-m`, Python would warn that the package has imported this module already.
            [sys.executable, "-P", "-c", f"from {__name__} import _keep; _keep()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        mark = uuid.uuid4().hex
        program = str(folder / words[0]) if os.path.dirname(words[0]) else words[0]
        marks = f"{os.environ.get(_MARK, '')} {mark}".strip()
        self._tell(f"{mark} -1")
        try:
            process = subprocess.Popen(
                [program, *words[1:]],
                cwd=folder,
                env={**os.environ, _MARK: marks},
                start_new_session=True,
                **streams,
            )
        except (OSError, ValueError) as error:
            self._tell(mark)
            reason = getattr(error, "strerror", None) or error
            hint = f"it is started in {folder}, with no shell; is it built, and executable?"
            raise GqtError(f"cannot start `{words[0]}`: {reason}", hint=hint) from None
        self._tell(f"{mark} {process.pid}")
        return process, Tree(process.pid, mark)

    def end(self, process: "subprocess.Popen[bytes]", tree: Tree) -> None:
        tree.end()
        process.wait()
        self._tell(tree.mark)

    def _tell(self, line: str) -> None:
        if self._keeper and self._keeper.stdin:
            with suppress(OSError):
                self._keeper.stdin.write(f"{line}\n".encode())

    def close(self) -> None:
        if self._keeper:
            self._keeper.communicate()
            self._keeper = None


def command_words(settings: Mapping[str, Any]) -> list[str]:
    words = settings.get("command")
    if not words or not all(isinstance(word, str) for word in words) or not words[0]:
        hint = 'give the program and each argument as a string, as in ["./planner", "--json"]'
        raise GqtError("the setting `command` must name a program", hint=hint)
    return list(words)


def ending(status: int) -> str:
    """How a process ended, in words."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def stderr_tail(log: IO[bytes]) -> str:
    log.seek(max(os.fstat(log.fileno()).st_size - _TAIL_BYTES, 0))
    lines = log.read(_TAIL_BYTES).decode(errors="replace").strip().splitlines()[-_TAIL_LINES:]
    if not lines:
        return "its standard error is empty"
    return "\n".join(["its standard error ends:", *(f"  {shorten(one, 400)}" for one in lines)])


def _keep() -> None:
    """A line is a mark and a leader when a program starts, and the mark alone when it has ended."""
    running = {}
    for line in sys.stdin:
        mark, *leader = line.split()
        if leader:
            running[mark] = int(leader[0])
        else:
            running.pop(mark, None)
    for mark, pid in running.items():
        Tree(pid, mark).end()
