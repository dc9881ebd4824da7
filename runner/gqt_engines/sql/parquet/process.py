"""An object in a process of its own.

DataFusion cannot cancel a query, nor Spark its planning, so only ending the process really stops
one. It also keeps the engine from the user's own Spark session, time zone and working directory.
"""

import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gqt import GqtError

_LOG = "log"
_Request = tuple[str | Callable[..., object], tuple[object, ...]]


class Process:
    """Calls the methods of the object that `start` makes there."""

    def __init__(self, name: str, environment: Mapping[str, str]) -> None:
        self._name = name
        self._folder = Path(tempfile.mkdtemp(prefix=f"gqt-{name}-")).resolve()
        paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        python_path = os.pathsep.join(os.path.abspath(path) for path in paths if path)
        with (self._folder / _LOG).open("wb") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import _serve; _serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder,
                env={
                    **environment,
                    "PYTHONPATH": python_path,
                    "TMPDIR": str(self._folder),
                    "TZ": "UTC",
                },
                start_new_session=True,
            )
        self.alive = True

    def start(self, factory: Callable[..., object], *arguments: object) -> None:
        try:
            self._ask(factory, arguments)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *arguments: object) -> Any:
        return self._ask(method, arguments)

    def kill(self) -> None:
        """End the process and all that it started. Any thread may call this."""
        if self.alive:
            self.alive = False
            _kill(self._child.pid)

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._child:
            pass
        shutil.rmtree(self._folder, ignore_errors=True)

    def _ask(self, what: object, arguments: tuple[object, ...]) -> Any:
        assert self._child.stdin is not None
        assert self._child.stdout is not None
        request = pickle.dumps((what, arguments))
        try:
            self._child.stdin.write(request)
            self._child.stdin.flush()
            answer = pickle.load(self._child.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            error = self._ended()
            self.close()
            raise error from None
        except BaseException:
            # Interrupted: the statement would go on running, and its answer would come late.
            self.close()
            raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _ended(self) -> GqtError:
        if not self.alive:
            return GqtError(f"{self._name} was stopped")
        return GqtError(f"the {self._name} process ended", hint=log_tail(self._folder))


def log_tail(folder: Path) -> str:
    """The last that the process in that folder printed, without Java's stack frames."""
    lines = (folder / _LOG).read_text(errors="replace").splitlines()
    return "\n".join([line for line in lines if not line.startswith("\t")][-8:])


def _kill(leader: int) -> None:
    # On macOS, a group that holds only zombies answers with PermissionError.
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            # The JVM ends by itself once its standard input closes.
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def _listen(requests: queue.Queue[_Request], folder: Path) -> None:
    """On a thread, so that the parent's end is noticed even during a query that hangs."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    except EOFError:
        shutil.rmtree(folder, ignore_errors=True)
    except Exception:
        traceback.print_exc()
    finally:
        _kill(os.getpid())


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.Queue[_Request] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, Path.cwd()), daemon=True).start()
    served = None
    while True:
        what, arguments = requests.get()
        answer = None
        try:
            if callable(what):
                served = what(*arguments)
            else:
                answer = getattr(served, what)(*arguments)
        except GqtError as error:
            answer = error
        except Exception:
            answer = RuntimeError(traceback.format_exc())
        answers.write(pickle.dumps(answer))
        answers.flush()
