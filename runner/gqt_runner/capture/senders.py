"""Which line of the application is sending a statement.

Frames are walked by hand: `traceback.extract_stack` would cost more than the statement.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Literal

from gqt import Location

CodeLine = tuple[str, int]
Role = Literal["plumbing", "library", "project"]

_PLUMBING = sys.stdlib_module_names | {
    *("gqt", "gqt_runner", "gqt_engines", "syrupy", "_pytest", "pluggy"),
    *("sqlalchemy", "django", "asgiref", "psycopg"),
}
_INSTALLED = {"site-packages", "dist-packages"}
_roles: dict[str, Role] = {}


def sender() -> tuple[CodeLine, ...]:
    """The nearest line outside the ORM and, if that is in a library, the project's own above it."""
    found: tuple[CodeLine, ...] = ()
    for frame in _stacks():
        while frame:
            file = frame.f_code.co_filename
            role = _roles.get(file) or _roles.setdefault(file, _role(frame))
            if role == "project":
                return (*found, (file, frame.f_lineno))
            if role == "library" and not found:
                found = ((file, frame.f_lineno),)
            frame = frame.f_back
    return found


def _stacks() -> Iterator[FrameType | None]:
    yield sys._getframe(1)
    # SQLAlchemy runs an awaited statement in a greenlet, whose stack ends short of the caller.
    greenlet = sys.modules["greenlet"].getcurrent() if "greenlet" in sys.modules else None
    while greenlet and (greenlet := greenlet.parent):
        yield greenlet.gr_frame


def _role(frame: FrameType) -> Role:
    file, module = frame.f_code.co_filename, frame.f_globals.get("__name__") or ""
    if file.startswith("<") or module.partition(".")[0] in _PLUMBING:
        return "plumbing"
    return "project" if _INSTALLED.isdisjoint(file.split(os.sep)) else "library"


def locations(lines: tuple[CodeLine, ...]) -> list[Location]:
    return [Location(Path(file), line) for file, line in lines]


def caller() -> Location:
    """The line of the test that called us."""
    return next(iter(locations(sender())), Location(Path()))
