"""Seeing the statements that a driver's cursors send, where the driver has no hook for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import signature
from threading import Lock
from typing import Any

Listener = Callable[[Any, Any, Any], None]
"""Called with a cursor, and the statement and parameters that it is about to send."""

_patched: dict[tuple[type, str], tuple[Any, list[Listener]]] = {}
_lock = Lock()


@contextmanager
def intercepted(cursors: type, method: str, listener: Listener) -> Iterator[None]:
    """The class is patched, so older cursors are seen too. Blocks may end in any order."""
    key = (cursors, method)
    with _lock:
        if key not in _patched:
            _patched[key] = (getattr(cursors, method), [])
            setattr(cursors, method, _telling(*_patched[key], many=method == "executemany"))
        original, listeners = _patched[key]
        listeners.append(listener)
    try:
        yield
    finally:
        with _lock:
            listeners.remove(listener)
            if not listeners:
                setattr(cursors, method, original)
                del _patched[key]


def _telling(original: Any, listeners: list[Listener], *, many: bool) -> Any:
    expected = signature(original)
    _, statement_name, params_name, *_ = expected.parameters

    @wraps(original)
    def method(cursor: Any, *args: Any, **kwargs: Any) -> Any:
        # Binding takes longer than a quick statement, and the usual call needs none.
        if len(args) == 2 and not many:
            for listener in tuple(listeners):
                listener(cursor, *args)
            return original(cursor, *args, **kwargs)
        call = expected.bind(cursor, *args, **kwargs)
        params = call.arguments.get(params_name)
        rows = [params]
        if many:
            # It may be a generator, which can be read only once.
            rows = call.arguments[params_name] = list(params or ())
        for listener in tuple(listeners) if rows else ():
            listener(cursor, call.arguments[statement_name], rows[0])
        return original(*call.args, **call.kwargs)

    return method
