"""Seeing the statements that are sent on a user's own sqlite3 connection.

The only hook is the trace callback, and its text has the bound values spliced in, where they look
like literals. The text as it was written is a key of the connection's statement cache.
"""

import gc
import re
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

from gqt import GqtError
from gqt.engine import Watcher
from gqt.sql import tokens
from gqt_engines.sql import first_word, placeholders

PLACEHOLDER = re.compile(r"\?\d*|[:@$]\w+")

_VALUE = r"(x?'[^']*(?:''[^']*)*'|NULL|-?Inf|-?\d+(?:\.\d+)?(?:e[+-]\d+)?)"
_WRITES = ("INSERT", "REPLACE", "UPDATE", "DELETE")
_traces: dict[sqlite3.Connection, "_Trace"] = {}


@contextmanager
def watching(connection: sqlite3.Connection, watcher: Watcher) -> Iterator[None]:
    # A connection has room for one callback, which its watchers share.
    if connection not in _traces:
        trace = _Trace(connection)
        # Nothing tells which callback it has. But it alone holds this one, until it gets another.
        callback = partial(trace)
        trace.installed = weakref.ref(callback, trace.let_go)
        connection.set_trace_callback(callback)
        del callback
        _traces[connection] = trace
    trace = _traces[connection]
    trace.watchers.append(watcher)
    try:
        yield
    finally:
        trace.watchers.remove(watcher)
        replaced = trace.replaced
        if not trace.watchers:
            del _traces[connection]
            if not replaced:
                # The application may have closed the connection, which then refuses every call.
                with suppress(sqlite3.ProgrammingError):
                    connection.set_trace_callback(None)
    if replaced:
        cause = "`set_trace_callback` was called within the capture, which saw nothing after that"
        raise GqtError(
            cause, hint="the capture needs that callback: do not set it within the block"
        )


def _statement_cache(connection: sqlite3.Connection) -> object:
    try:
        connection.cursor().close()
    except sqlite3.ProgrammingError as error:
        raise GqtError(f"cannot capture on this connection: {error}") from None
    for held in gc.get_referents(connection):
        if getattr(held, "__wrapped__", None) is connection and held.cache_info().maxsize:
            return held
    raise GqtError(
        "this sqlite3 connection has no statement cache, so bound values would pass for literals",
        hint="connect without `cached_statements=0`",
    )


class _Trace:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.watchers: list[Watcher] = []
        self.installed: weakref.ref[Any] | None = None
        self.replaced = False
        self._connection, self._cache = connection, _statement_cache(connection)
        self._last = ""
        # Planning can push a statement out of the cache while executemany still runs it.
        self._met: dict[str, None] = {}

    def let_go(self, _: object) -> None:
        """The connection has dropped the callback. If it is closing, its cache went first."""
        self.replaced = any(held is self._cache for held in gc.get_referents(self._connection))

    def __call__(self, traced: str) -> None:
        verb = first_word(traced)
        # A statement that runs within another, as our own do, is traced as a comment.
        if not verb:
            return
        # A write is traced again for each trigger and foreign key action that it sets off.
        again, self._last = traced == self._last and verb in _WRITES, traced
        if not again:
            text, params = self._as_written(traced)
            for watcher in tuple(self.watchers):
                watcher(text, params)

    def _as_written(self, traced: str) -> tuple[str, object]:
        # The cache gives its keys with the one that was used last at the end.
        cached = [key for key in gc.get_referents(self._cache) if isinstance(key, str)]
        for text in reversed([*self._met, *cached]):
            pattern, names = _template(text)
            found = pattern.match(traced)
            if found and first_word(traced[found.end() :]) in ("", ";"):
                self._met[text] = None
                return text, _params(names, [_value(literal) for literal in found.groups()])
        # What `executescript` runs is not cached, and has no bound values.
        return traced, ()


@lru_cache(maxsize=1024)
def _template(text: str) -> tuple[re.Pattern[str], list[str]]:
    """A pattern for the trace of this statement, and its placeholders."""
    end = max((token.end() for token in tokens(text) if token[0] != ";"), default=0)
    pieces, names, done = [], [], 0
    for found in placeholders(text, PLACEHOLDER):
        pieces += [re.escape(text[done : found.start()]), _VALUE]
        names.append(found[0])
        done = found.end()
    return re.compile("".join([*pieces, re.escape(text[done:end])])), names


def _value(literal: str) -> object:
    if literal.startswith("x'"):
        return bytes.fromhex(literal[2:-1])
    if literal.startswith("'"):
        return literal[1:-1].replace("''", "'")
    if literal == "NULL":
        return None
    return int(literal) if literal.lstrip("-").isdigit() else float(literal)


def _params(names: list[str], values: list[object]) -> object:
    if names and not any(name.startswith("?") for name in names):
        return {name[1:]: value for name, value in zip(names, values, strict=True)}
    numbered: dict[int, object] = {}
    for name, value in zip(names, values, strict=True):
        number = int(name[1:]) if name[1:].isdigit() else max(numbered, default=0) + 1
        numbered[number] = value
    return [numbered.get(number) for number in range(1, max(numbered, default=0) + 1)]
