"""What the guard needs of an ORM, and which line built a query that another line runs."""

import re
import sys
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from types import FrameType
from typing import NamedTuple, Protocol

from gqt_runner.capture import Hear, Place, Role, Roles, Sending, place_of

_BUILT_AT = "_gqt_built_at"
_NARROWING = {"filter", "exclude", "get", "order_by", "where", "filter_by"}
_OVERRIDDEN = {"__init__", "_clone", "_chain", "get_queryset", "all", *_NARROWING}
_CASE_FOLDED = re.compile(r"(upper|lower)\((\w+)\)")


class Provenance(NamedTuple):
    built_at: Place | None = None
    """The application's line that built the query."""
    lazily_for: Hashable = None
    """If it loads more for one row of what `built_at` built, something that stands for all rows."""


class Orm(Protocol):
    def watch(self, hear: Hear) -> AbstractContextManager[None]:
        """A block within which `hear` gets every statement, and queries know who built them."""

    def provenance(self, sending: Sending) -> Provenance:
        """Of the statement that is being sent now."""

    def is_cascade(self, sending: Sending) -> bool:
        """Whether it only follows from a delete. A loop of deletes is one repeat, not many."""

    def end_test(self) -> None:
        """Let go of the test's objects."""

    def enums(self, table: str) -> Sequence[str]:
        """The columns that the model limits to a list of values, whatever their type."""

    def index_in_model(self, table: str, keys: Sequence[str]) -> str:
        """An index as it would be declared. Empty if it is not plain how."""


def case_folded(key: str) -> tuple[str, str]:
    """An index's key as `upper`, `lower` or nothing, and what that is applied to."""
    found = _CASE_FOLDED.fullmatch(key)
    return (found[1], found[2]) if found else ("", key)


def note_builder(query: object, roles: Roles, builders: tuple[type, ...]) -> None:
    """Called as an ORM makes a query, mostly as a copy of another, which hands on its mark.

    A query belongs to whoever last narrowed it, or else to the application if that has touched it.
    `builders` are the ORM's classes whose methods a project may override.
    """
    frame: FrameType | None = sys._getframe(2)
    narrows, plumbing = False, roles.known_plumbing
    while frame:
        code = frame.f_code
        if id(code) not in plumbing:
            role = roles.of(frame)
            if role is not Role.PLUMBING and not _overrides(frame, builders):
                break
        narrows = narrows or code.co_name in _NARROWING
        frame = frame.f_back
    else:
        return
    if role is Role.APPLICATION and (narrows or _BUILT_AT not in vars(query)):
        # A plain tuple, since a cache may pickle the query.
        vars(query)[_BUILT_AT] = tuple(place_of(frame))
    elif role is Role.TEST and narrows:
        vars(query).pop(_BUILT_AT, None)


def built_at(query: object) -> Place | None:
    mark = getattr(query, "__dict__", {}).get(_BUILT_AT)
    return Place(*mark) if mark else None


def _overrides(frame: FrameType, builders: tuple[type, ...]) -> bool:
    """Such a method has a hand in every query of its model, a test's too."""
    named = frame.f_code.co_name in _OVERRIDDEN
    return named and isinstance(frame.f_locals.get("self"), builders)
