"""Learning of Ctrl-C in another thread, while the main one is within an engine's own code."""

import signal
import socket
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class CtrlC:
    """Python's handler must wait for the engine to return, but the signal's number is sent here."""

    def __init__(self) -> None:
        self._heard, self._told = socket.socketpair()
        for end in (self._heard, self._told):
            end.setblocking(False)
            weakref.finalize(self, end.close)
        self._pressed = False
        self._lock = threading.Lock()

    @contextmanager
    def listening(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        self._pressed = False
        previous = signal.set_wakeup_fd(self._told.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)

    def pressed(self) -> bool:
        with self._lock, suppress(OSError):
            self._pressed |= signal.SIGINT in self._heard.recv(4096)
        return self._pressed
