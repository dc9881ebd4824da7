"""Where asynchronous code hands work to a task or a thread, whose stack begins anew."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from inspect import iscoroutinefunction
from pkgutil import resolve_name
from types import FrameType
from typing import Any

# Each of these gives the work a copy of its caller's context variables.
_HANDING = (
    ("asyncio:BaseEventLoop", "create_task"),
    ("asgiref.sync:AsyncToSync", "__call__"),
    ("asgiref.sync:SyncToAsync", "__call__"),
    ("anyio.to_thread:", "run_sync"),
)
_TAKING = {"Handle._run", "SyncToAsync.thread_handler", "WorkerThread.run"}

Around = Callable[[], AbstractContextManager[None]]


def takes_over(frame: FrameType) -> bool:
    """Whether the work begins here, and the frames further out are not those that asked for it."""
    return frame.f_code.co_qualname in _TAKING


@contextmanager
def around_handoffs(around: Around) -> Iterator[None]:
    """A block within which work is handed over only within `around()`."""
    with ExitStack() as restoring:
        for path, name in _HANDING:
            if path.replace(":", ".").partition(".")[0] in sys.modules:
                holder = resolve_name(path)
                restoring.callback(setattr, holder, name, original := getattr(holder, name))
                setattr(holder, name, _within(around, original))
        yield


def _within(around: Around, original: Callable[..., Any]) -> Callable[..., Any]:
    def called(*args: object, **kwargs: object) -> object:
        with around():
            return original(*args, **kwargs)

    async def awaited(*args: object, **kwargs: object) -> object:
        with around():
            return await original(*args, **kwargs)

    return wraps(original)(awaited if iscoroutinefunction(original) else called)
