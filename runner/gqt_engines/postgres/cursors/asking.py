"""Our own statements, in a form that every driver takes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Protocol


class Executing(Protocol):
    def execute(self, sql: str, params: Any = None, /) -> object: ...


class Asking(Executing, Protocol):
    """What we need of a cursor."""

    def fetchall(self) -> Sequence[Sequence[Any]]: ...


def literal(text: str) -> str:
    """A text as SQL. Each driver has placeholders of its own."""
    quoted = "'{}'".format(text.replace("'", "''"))
    return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted


def configure(cursor: Executing, settings: Mapping[str, str], *, local: bool = False) -> None:
    calls = (f"set_config({literal(k)}, {literal(v)}, {local})" for k, v in settings.items())
    cursor.execute(f"SELECT {', '.join(calls)}")


def json_answer(cursor: Asking, sql: str, params: Any = None) -> Any:
    """The one JSON value that a statement gives, whether or not the cursor parses JSON."""
    cursor.execute(sql, params)
    [(value,)] = cursor.fetchall()
    return json.loads(value) if isinstance(value, str | bytes) else value
