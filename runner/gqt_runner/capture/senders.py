"""Who is sending a statement: which line, for which request, and in which call from a test.

Frames are walked by hand, since `traceback.extract_stack` would cost more than the statement.
None is kept: it would keep its variables alive, and with them sessions and their locks.
"""

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from types import FrameType

from gqt import Location
from gqt_runner.capture.handoffs import around_handoffs, takes_over
from gqt_runner.capture.places import (
    Place,
    class_in,
    definition,
    file_of,
    place_of,
    serves_request,
    template_in,
    view_in,
)
from gqt_runner.capture.roles import Role, Roles

CodeLine = tuple[str, int]

_PROJECT = (Role.APPLICATION, Role.TEST)
_TESTING = (Role.TEST, Role.HARNESS)


class Call:
    """One request, or one call from a test into other code.

    It lives in `f_trace`, the one place where a frame has room for it. A frame's id would not do,
    since the next call reuses it.
    """

    def __init__(self, tracer: Callable[..., object] | None = None) -> None:
        self.sent = Counter[Hashable]()
        self._tracer = tracer

    @classmethod
    def of(cls, frame: FrameType) -> "Call":
        call = frame.f_trace
        if not isinstance(call, Call):
            call = frame.f_trace = Call(call)
        return call

    def __call__(self, *event: object) -> "Call":
        """A debugger or a coverage tool that traced the frame goes on doing so."""
        if self._tracer:
            self._tracer(*event)
        return self


@dataclass(slots=True)
class Origin:
    """What a stack says. The places are sought outwards, as far as the request or the test."""

    code: Place | None = None
    """The project's nearest line, in Python or in a template."""
    code_role: Role | None = None
    library: Place | None = None
    """The nearest line of a library, if that is nearer still."""
    owner: Place | None = None
    """Unless `code` is the application's, its view or other class that a library works for."""
    in_request: bool = False
    in_test: bool = False
    in_migration: bool = False
    call: Call | None = None

    @property
    def placed(self) -> bool:
        return self.code is not None or self.in_request or self.in_test

    def handed_from(self, outer: "Origin") -> "Origin":
        """This stack, continued by the one that handed it its work."""
        whole = replace(self)
        if not self.placed:
            whole.code, whole.code_role = outer.code, outer.code_role
            whole.library, whole.owner = self.library or outer.library, outer.owner or self.owner
        if outer.in_request or not (self.in_request or self.in_test):
            whole.call = outer.call or self.call
        whole.in_request |= outer.in_request
        whole.in_test |= outer.in_test
        whole.in_migration |= outer.in_migration
        return whole


@dataclass(frozen=True, slots=True)
class _KindOfFrame:
    """Settled once for each piece of code, since every statement has a hundred frames or more."""

    role: Role
    is_plumbing: bool
    is_pytest: bool
    """Whether it runs a phase of a test, so that nothing further out matters."""
    tests: bool
    migrates: bool
    serves: bool


class Senders:
    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self._kinds: dict[int, _KindOfFrame] = {}
        self._passed_over: set[int] = set()
        """The ids of plumbing's code, which is most of a stack, less where a handoff begins."""
        self._handed = ContextVar[Origin | None]("handed", default=None)
        self._followers, self._patches, self._lock = 0, ExitStack(), Lock()

    def direct_sender(self) -> Place | None:
        """The project's line if it calls the ORM itself, which is quicker to tell than `origin`."""
        frame, passed_over = sys._getframe(1), self._passed_over
        while id(frame.f_code) in passed_over and (outer := frame.f_back):
            frame = outer
        kind = self._kinds.get(id(frame.f_code))
        return place_of(frame) if kind and kind.role in _PROJECT else None

    def origin(self, *, places_only: bool = False) -> Origin:
        """Of the code that is running now. Its places are known long before the stack ends."""
        origin, handed, kinds = Origin(), self._handed.get(), self._kinds
        entry = outer = None
        placed = entered = False
        in_libraries: list[FrameType] = []
        for frame in _frames(self._passed_over):
            kind = kinds.get(id(frame.f_code)) or self._learn_kind(frame)
            if kind.is_plumbing:
                if handed and takes_over(frame):
                    outer = handed
                    break
                continue
            if not placed:
                if code := self._line_of_project(frame, kind):
                    origin.code, origin.code_role = code
                elif kind.role is Role.LIBRARY:
                    in_libraries.append(frame)
                placed = code is not None or kind.serves or kind.tests
                if places_only and placed:
                    break
            if kind.serves:
                origin.in_request = entered = True
            if kind.tests:
                origin.in_test = entered = True
            if kind.migrates:
                origin.in_migration = True
            if kind.serves or not entered:
                entry = frame
            if kind.is_pytest:
                break
        if in_libraries:
            origin.library = place_of(in_libraries[0])
            if origin.code_role is not Role.APPLICATION:
                origin.owner = self._owner(in_libraries)
        if not (places_only and placed):
            origin.call = entry and Call.of(entry)
        return origin.handed_from(outer) if outer else origin

    def _learn_kind(self, frame: FrameType) -> _KindOfFrame:
        """`roles` keeps the frame's code, and so its id lasts."""
        role = self.roles.of(frame)
        if role is Role.PLUMBING and not takes_over(frame):
            self._passed_over.add(id(frame.f_code))
        kind = self._kinds[id(frame.f_code)] = _KindOfFrame(
            role,
            is_plumbing=role is Role.PLUMBING,
            is_pytest=frame.f_globals.get("__name__") == "_pytest.runner",
            tests=role in _TESTING,
            migrates=role is Role.MIGRATION,
            serves=serves_request(frame),
        )
        return kind

    def _line_of_project(self, frame: FrameType, kind: _KindOfFrame) -> tuple[Place, Role] | None:
        if kind.role in _PROJECT:
            return place_of(frame), kind.role
        template = template_in(frame) if kind.role is Role.LIBRARY else None
        if template and (role := self.roles.of_file(template.file)) in _PROJECT:
            return template, role
        return None

    def _owner(self, in_libraries: list[FrameType]) -> Place | None:
        """The outermost. Reading a frame's variables is slow, and finding a class's line slower."""
        for frame in reversed(in_libraries):
            owner = view_in(frame) if serves_request(frame) else class_in(frame)
            if owner and self.roles.of_file(file_of(owner)) is Role.APPLICATION:
                return definition(owner)
        return None

    @contextmanager
    def following(self) -> Iterator[None]:
        """Within the block, `origin` sees past tasks and threads. Blocks may end in any order."""
        with self._lock:
            if not self._followers:
                self._patches.enter_context(around_handoffs(self._handing))
            self._followers += 1
        try:
            yield
        finally:
            with self._lock:
                self._followers -= 1
                if not self._followers:
                    self._patches.close()

    @contextmanager
    def _handing(self) -> Iterator[None]:
        before = self._handed.get()
        self._handed.set(self.origin())
        try:
            yield
        finally:
            # A token would be refused where an abandoned coroutine is closed, in another context.
            self._handed.set(before)


def _frames(passed_over: set[int]) -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    # SQLAlchemy runs an awaited statement in a greenlet, whose stack ends short of the caller.
    greenlet = sys.modules["greenlet"].getcurrent() if "greenlet" in sys.modules else None
    while True:
        while frame:
            if id(frame.f_code) not in passed_over:
                yield frame
            frame = frame.f_back
        if greenlet is None or (greenlet := greenlet.parent) is None:
            return
        frame = greenlet.gr_frame


_OF_CAPTURES = Senders(Roles())
following_handoffs = _OF_CAPTURES.following


def sender() -> tuple[CodeLine, ...]:
    """The nearest line outside the ORM and, if that is in a library, the project's own above it."""
    if place := _OF_CAPTURES.direct_sender():
        return (place[:2],)
    origin = _OF_CAPTURES.origin(places_only=True)
    own, library = origin.code or origin.owner, origin.library
    if own and (not library or _OF_CAPTURES.roles.name_of(library.file).startswith("django/")):
        return (own[:2],)
    return tuple(place[:2] for place in (library, own) if place)


def locations(lines: tuple[CodeLine, ...]) -> list[Location]:
    return [Location(Path(file), line) for file, line in lines]


def caller() -> Location:
    """The line of the test that called us."""
    return next(iter(locations(sender())), Location(Path()))
