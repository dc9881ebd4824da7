"""How much of a thread's time is its own doing, and how much is the machine's."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

_MOST_CROWDING = 16
# Samples come many times a second. A longer gap means that the whole process was suspended.
_MOST_ASLEEP = 0.25


@dataclass(frozen=True, slots=True)
class ThreadClocks:
    """A thread's clocks, in seconds."""

    thread: int
    wall: float
    running: float = 0
    queued: float = 0
    """Ready to run, with no core free."""


def read_clocks(thread: int) -> ThreadClocks:
    """`thread` is a native id. Only Linux tells the last two clocks."""
    try:
        running, queued, _ = Path(f"/proc/self/task/{thread}/schedstat").read_bytes().split()
    except OSError:
        return ThreadClocks(thread, time.monotonic())
    return ThreadClocks(thread, time.monotonic(), int(running) / 1e9, int(queued) / 1e9)


def own_share(before: ThreadClocks, after: ThreadClocks) -> float:
    """The part of the time between two samples that an idle machine would also have needed.

    While the thread sleeps, a server or another thread works for it, and is taken to get as much of
    a core as any other. Linux books a wait in the queue only when it ends, so one share may be too
    high and the next negative: their sum is right.
    """
    wall, running = after.wall - before.wall, after.running - before.running
    asleep = min(wall - running - (after.queued - before.queued), _MOST_ASLEEP)
    return (running + asleep / _crowding()) / wall if wall else 0


def _crowding() -> float:
    """How many runnable threads there are for each core that this process may use.

    In a container the count may be the host's. That can only delay a time-out, hence the cap.
    """
    try:
        runnable = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]) - 1
    except OSError:
        return 1
    return min(max(runnable / len(os.sched_getaffinity(0)), 1), _MOST_CROWDING)
