"""A line at the terminal that names whatever has been going on for over two seconds."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Self, TypeVar

T = TypeVar("T")

_PATIENCE = 2.0
_TICK = 0.25
_ERASE = "\x1b[K"
# pytest is in the middle of a line of its own. So ours is written beyond the cursor, which is saved
# and put back, and with wrapping off, so that it never reaches a second line.
_BEYOND_THE_CURSOR = "\x1b7\x1b[?7l {}" + _ERASE + "\x1b[?7h\x1b8"


class Stage:
    """A block that may be slow. Its words are turned into text only if they are shown."""

    __slots__ = ("_line", "since", "words")

    def __init__(self, *words: object) -> None:
        self.words, self._line = words, _line

    def __enter__(self) -> Self:
        if self._line:
            self.since = time.monotonic()
            self._line.begin(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._line:
            self._line.end(self)


def counted(name: str, items: Iterable[T], total: int) -> Iterator[T]:
    """One part of a long command. It is named in a log too, and counted at a terminal."""
    print(f"{name} ...", file=sys.stderr, flush=True)
    with Stage(f"0 of {total}") as stage:
        for done, item in enumerate(items, 1):
            yield item
            stage.words = (f"{done} of {total}",)


class _Line:
    def __init__(self) -> None:
        # A copy, since pytest points the original at a file while a test runs.
        self._terminal = os.dup(2)
        self._stages: list[Stage] = []
        self._shown = False
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def begin(self, stage: Stage) -> None:
        with self._lock:
            self._stages.append(stage)
            if not self._thread:
                self._thread = threading.Thread(target=self._run, name="gqt-progress", daemon=True)
                self._thread.start()

    def end(self, stage: Stage) -> None:
        with self._lock:
            self._stages.remove(stage)
            self._erase()

    def close(self) -> None:
        with self._lock:
            self._erase()
            self._closed.set()
            os.close(self._terminal)

    def _run(self) -> None:
        while not self._closed.wait(_TICK):
            with self._lock:
                now = time.monotonic()
                slow = [stage for stage in self._stages if now - stage.since > _PATIENCE]
                if slow and not self._closed.is_set():
                    text = ": ".join(" ".join(map(str, stage.words)) for stage in slow)
                    text = "".join(filter(str.isprintable, text))
                    self._write(_BEYOND_THE_CURSOR.format(f"{text} ({now - slow[-1].since:.0f} s)"))
                    self._shown = True

    def _erase(self) -> None:
        if self._shown:
            self._write(_ERASE)
            self._shown = False

    def _write(self, text: str) -> None:
        # A terminal that has gone is no reason to fail a run.
        with suppress(OSError):
            os.write(self._terminal, text.encode())


_line: _Line | None = None


def show_stages() -> Callable[[], None]:
    """From now on, if standard error is a terminal. Gives the function that ends this."""
    global _line
    if _line or not os.isatty(2) or os.environ.get("TERM") == "dumb":
        return lambda: None
    line = _line = _Line()

    def stop() -> None:
        global _line
        _line = None
        line.close()

    return stop
