"""Stopping work that runs too long, without blaming it for a busy machine."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from gqt import GqtError
from gqt_runner.execution.crowding import ThreadClocks, own_share, read_clocks
from gqt_runner.execution.ctrl_c import CtrlC

T = TypeVar("T")

_TICK = 0.05
_REPEAT = 1.0
# Ticks are coarse, and the first statement in a process also warms its engine up.
_GRACE = 0.1
# Not SIGALRM, which is pytest-timeout's. This one is also harmless if it comes late.
_SIGNAL = getattr(signal, "SIGURG", signal.SIGINT)


class TimedOut(GqtError):
    pass


class _Interrupt(KeyboardInterrupt):
    """Drivers know to cancel their statement on Ctrl-C, and no engine takes it for a refusal."""


class Deadline:
    """A budget, spent only by the work that is done `within` it."""

    def __init__(self, watchdog: "Watchdog", ms: int, cancel: Callable[[], None] | None) -> None:
        self._watchdog, self._ms, self._cancel = watchdog, ms, cancel
        self.spent = 0.0
        """In seconds."""
        self._expired = False
        self._next_attempt = 0.0

    def afresh(self) -> "Deadline":
        return Deadline(self._watchdog, self._ms, self._cancel)

    def within(self, work: Callable[[], T]) -> T:
        ctrl_c = self._watchdog.ctrl_c
        signalled = not self._cancel and threading.current_thread() is threading.main_thread()
        previous = signal.signal(_SIGNAL, self._on_signal) if signalled else None
        try:
            try:
                self._watchdog.watch(self if signalled or self._cancel else None)
                result = work()
            finally:
                self._watchdog.watch(None)
        except (Exception, KeyboardInterrupt):
            # Drivers wrap an interruption in errors of their own.
            if self._cancel and ctrl_c.pressed():
                raise KeyboardInterrupt from None
            if not self._expired:
                raise
        finally:
            if signalled:
                self._watchdog.watch(None)
                signal.signal(_SIGNAL, previous or signal.SIG_DFL)
        if self._expired:
            hint = "if it needs longer, raise `timeout_ms` under `--- runner`"
            raise TimedOut(f"timed out: the case has used its {self._ms} ms", hint=hint)
        return result

    def _on_signal(self, number: int, frame: object) -> None:
        if self._expired and self._watchdog.watched is self:
            raise _Interrupt
        if number == signal.SIGINT and not self._expired:
            raise KeyboardInterrupt

    def spend(self, seconds: float) -> None:
        self.spent += seconds
        if self._cancel and self._watchdog.ctrl_c.pressed():
            with suppress(Exception):
                self._cancel()
        if self.spent < self._ms / 1000 + _GRACE or time.monotonic() < self._next_attempt:
            return
        self._expired, self._next_attempt = True, time.monotonic() + _REPEAT
        if self._cancel:
            # The watchdog must outlive a cancel that fails. It tries again.
            with suppress(Exception):
                self._cancel()
        elif hasattr(signal, "pthread_kill"):
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
        else:
            _thread.interrupt_main(_SIGNAL)


class Watchdog:
    """One thread for all cases, which charges each tick to the work that is running."""

    def __init__(self) -> None:
        self.watched: Deadline | None = None
        self.ctrl_c = CtrlC()
        self._worker = threading.current_thread()
        self._since = 0.0
        self._clocks: ThreadClocks | None = None
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def watch(self, deadline: Deadline | None) -> None:
        with self._lock:
            self.watched = deadline
            if deadline:
                self._worker, self._since = threading.current_thread(), time.monotonic()
        if deadline and not self._thread:
            self._thread = threading.Thread(target=self._run, name="gqt-deadline", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.wait(_TICK):
            share = self._share() if self.watched else 0
            with self._lock:
                now = time.monotonic()
                if self.watched:
                    self.watched.spend((now - self._since) * share)
                self._since = now

    def _share(self) -> float:
        worker = self._worker
        importing = _is_importing(worker)
        before, after = self._clocks, read_clocks(worker.native_id or 0)
        self._clocks = after
        if importing or before is None or before.thread != after.thread:
            return 0
        return own_share(before, after)


def _is_importing(worker: threading.Thread) -> bool:
    """Engines import late, and whichever case comes first must not pay for that."""
    frame = sys._current_frames().get(worker.ident or 0)
    while frame and frame.f_code is not Deadline.within.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
