"""Reading the text and JSON that users write."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gqt.errors import GqtError, Location
from gqt.text._numbers import exact_number

_CONFLICT = re.compile(r"^<{7}(?: |$)|^>{7} ", re.MULTILINE)
_FRAMES = 25_000


@dataclass(frozen=True, slots=True)
class Source:
    """A piece of a user's file, with the place of its first line."""

    text: str
    at: Location


def decode(data: bytes, path: Path) -> str:
    """A file's text with LF line ends. A lone CR stays, since it may be part of a literal."""
    try:
        text = data.decode().removeprefix("\ufeff").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        at = Location(path, data.count(b"\n", 0, error.start) + 1)
        raise GqtError("the file is not UTF-8", at, "save it as UTF-8") from None
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT.search(text)):
        at = Location(path, text.count("\n", 0, marker.start()) + 1)
        raise GqtError("merge-conflict marker", at, "finish the merge in this file")
    return text


def read_text(path: Path) -> str:
    try:
        # It is read whole, so a buffer would only add system calls.
        with open(path, "rb", buffering=0) as file:
            return decode(file.read(), path)
    except OSError as error:
        raise GqtError(f"cannot read the file: {error.strerror}", Location(path)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key `{repeated}` is given twice")
    return members


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=_no_constant)
_EXACT_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_constant=_no_constant, parse_float=exact_number
)


def parse_json(
    text: str, at: Location, problem: str = "not valid JSON", *, exact: bool = False
) -> Any:
    """Strict JSON: a repeated key would silently drop one of its values.

    With `exact`, a number that a float would round is a `LongFloat`.
    """
    try:
        return (_EXACT_DECODER if exact else _DECODER).decode(text)
    except json.JSONDecodeError as error:
        cause = f"{problem}: {error.msg} (column {error.colno})"
        raise GqtError(cause, at.down(error.lineno - 1)) from None
    except ValueError as error:
        raise GqtError(f"{problem}: {error}", at) from None
    except RecursionError:
        raise GqtError(f"{problem}: it is nested too deeply", at) from None


@contextmanager
def deep_nesting() -> Iterator[None]:
    """Room on the stack for plans that are thousands of nodes deep."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
