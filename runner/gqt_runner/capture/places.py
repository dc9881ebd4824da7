"""Places in a project's code, among them those that run without leaving a frame of their own."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

from gqt import Location

Defined = Callable[..., object]
"""A class or a function."""

_DJANGO_HANDLERS = ("get_response", "get_response_async", "_get_response", "_get_response_async")
_HANDLER_ARGUMENTS = (("environ", "start_response"), ("scope", "receive", "send"))


class Place(NamedTuple):
    file: str
    line: int
    name: str = ""
    """The function or class that the line is in. A template has none."""

    @property
    def location(self) -> Location:
        return Location(Path(self.file), self.line)


_places: dict[tuple[int, int], tuple[Place, CodeType]] = {}
"""By the id of some code and an instruction of it. The code is kept, so that its id lasts."""


def place_of(frame: FrameType) -> Place:
    """It is remembered, since Python finds a frame's line by a search through its function."""
    key = id(frame.f_code), frame.f_lasti
    if key not in _places:
        _places[key] = _find_place(frame), frame.f_code
    return _places[key][0]


def _find_place(frame: FrameType) -> Place:
    code = frame.f_code
    if template := frame.f_globals.get("__jinja_template__"):
        return Place(code.co_filename, template.get_corresponding_lineno(frame.f_lineno))
    return Place(code.co_filename, frame.f_lineno, _function_name(code.co_qualname))


def _function_name(qualified: str) -> str:
    """A comprehension or a lambda is part of its function, and may have no frame of its own."""
    return ".".join(part for part in qualified.split(".") if not part.startswith("<"))


def template_in(frame: FrameType) -> Place | None:
    """The line of a Django template that the frame renders."""
    if frame.f_code.co_name != "render_annotated":
        return None
    node = frame.f_locals.get("self")
    origin, token = getattr(node, "origin", None), getattr(node, "token", None)
    return Place(str(origin.name), token.lineno) if origin and token else None


def class_in(frame: FrameType) -> Defined | None:
    """The class of the object whose method the frame runs, which may only inherit it."""
    is_method = frame.f_code.co_varnames[:1] == ("self",)
    return type(frame.f_locals.get("self")) if is_method else None


def serves_request(frame: FrameType) -> bool:
    """Whether it is Django's handler, or any WSGI or ASGI application."""
    code = frame.f_code
    if code.co_name in _DJANGO_HANDLERS and "BaseHandler." in code.co_qualname:
        return True
    if not 2 <= code.co_argcount <= 4:
        return False
    arguments = code.co_varnames[: code.co_argcount]
    return arguments[-2:] in _HANDLER_ARGUMENTS or arguments[-3:] in _HANDLER_ARGUMENTS


def view_in(frame: FrameType) -> Defined | None:
    """The view that a frame which `serves_request` has routed to, in Django or Starlette."""
    values = frame.f_locals
    if isinstance(scope := values.get("scope"), dict):
        view = scope.get("endpoint")
    else:
        view = getattr(getattr(values.get("request"), "resolver_match", None), "func", None)
    if admin := getattr(view, "model_admin", None):
        return type(admin)
    view = getattr(view, "view_class", None) or getattr(view, "cls", view)
    if inspect.isfunction(view):
        view = inspect.unwrap(view)
    return view if inspect.isclass(view) or inspect.isfunction(view) else None


def file_of(defined: Defined) -> str:
    return getattr(sys.modules.get(defined.__module__), "__file__", None) or "<unknown>"


@cache
def definition(defined: Defined) -> Place:
    """A class that is made as the program runs has a file, but no line."""
    line = 0
    with suppress(OSError, TypeError):
        line = inspect.getsourcelines(defined)[1]
    return Place(file_of(defined), line, defined.__name__)
