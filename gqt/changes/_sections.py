"""Which section of a planner's document a place is in.

Searching a large document for `$..cost` takes far longer than comparing it. So a path is followed
key by key, along the few places that a comparison visits.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from gqt.changes._model import CHANGE_KINDS, TOLERABLE
from gqt.text import compile_path, find, step_text

Key = str | int
Sections = Mapping[str, Sequence[str]]
"""For each kind of change, its JSONPaths."""

_MOST_CHARACTERS = 160


@dataclass(eq=False, slots=True)
class _State:
    """How far one path has been matched."""

    section: str
    """The kind whose path this is."""
    roams: bool
    """Whether the path has `..`, and so may match where nobody meant it to."""
    matched: bool = False
    waits: bool = False
    """Whether any number of keys may come before the next step."""
    by_key: dict[Key, "_State"] = field(default_factory=dict)
    by_any: "_State | None" = None


class DocumentPlace:
    """A place in a document. It is of the innermost section's kind, and else of kind `plan`."""

    __slots__ = ("_key", "_parent", "_states", "_text", "in_section", "kind")

    def __init__(
        self, states: Iterable[_State], parent: "DocumentPlace | None" = None, key: Key = 0
    ):
        self._states, self._parent, self._key = set(states), parent, key
        self._text = "" if parent else "$"
        around = parent.kind if parent else "plan"
        # A cost that a search report or an error quotes is part of that report.
        quoted = around in ("search", "failure")
        own = [s.section for s in self._states if s.matched and not (quoted and s.roams)]
        self.kind: str = min(own, key=CHANGE_KINDS.index) if own else around
        self.in_section: bool = bool(own or (parent and parent.in_section))

    @classmethod
    def start(cls, sections: Sections, document: object) -> "DocumentPlace":
        return cls(_first_state(k, path, document) for k in sections for path in sections[k])

    def down(self, key: Key) -> "DocumentPlace":
        options = (
            (state.by_key.get(key), state.by_any, state if state.waits else None)
            for state in self._states
        )
        return DocumentPlace((state for three in options for state in three if state), self, key)

    def named_keys(self) -> set[Key]:
        """Those that a section's path names from here."""
        return {key for state in self._states for key in state.by_key}

    def location(self) -> tuple[Key, ...]:
        keys, trail = [], self
        while trail._parent:
            keys.append(trail._key)
            trail = trail._parent
        return tuple(reversed(keys))

    def __str__(self) -> str:
        """Its JSONPath, less the middle of a very long one."""
        if not self._text:
            text = self._parent.__str__() + step_text(self._key)
            if len(text) > _MOST_CHARACTERS:
                text = f"{text[:50]} ... {text[-80:].split('.', 1)[-1]}"
            self._text = text
        return self._text

    def holds_failure(self, value: object) -> bool:
        """Whether the value that stands here is, or has within it, a failure."""
        if self.kind == "failure":
            return True
        if all(state.section != "failure" for state in self._states):
            return False
        for key, member in members(value):
            if member is not None and self.down(key).holds_failure(member):
                return True
        return False


def members(value: object) -> Iterator[tuple[Key, object]]:
    """The keys and values of an object or a list, and nothing for any other value."""
    if isinstance(value, dict):
        return iter(value.items())
    return enumerate(value if isinstance(value, list) else ())


def outline(
    value: object,
    trail: DocumentPlace,
    depth: int = -1,
    width: int | None = None,
    *,
    numbers: bool = True,
) -> Hashable:
    """The value as tuples, less costs and search reports, and only so deep and so wide."""
    if not isinstance(value, (dict, list)):
        return repr(value) if numbers or isinstance(value, str) else None
    parts = []
    for key, member in islice(members(value), width if depth else 0):
        below = trail.down(key)
        if below.kind not in TOLERABLE or below.kind == trail.kind:
            parts.append((key, outline(member, below, depth - 1, width, numbers=numbers)))
    return tuple(parts)


def _first_state(section: str, path: str, document: object) -> _State:
    from jsonpath_rfc9535.segments import JSONPathRecursiveDescentSegment
    from jsonpath_rfc9535.selectors import NameSelector, WildcardSelector

    segments = compile_path(path).segments
    roams = any(isinstance(segment, JSONPathRecursiveDescentSegment) for segment in segments)
    first = state = _State(section, roams)
    for segment in segments:
        state.waits = isinstance(segment, JSONPathRecursiveDescentSegment)
        following = _State(section, roams)
        for selector in segment.selectors:
            if isinstance(selector, NameSelector):
                state.by_key[selector.name] = following
            elif isinstance(selector, WildcardSelector):
                state.by_any = following
            else:
                # What a filter, slice or index selects depends on the document.
                return _states_of_matches(_State(section, roams), path, document)
        state = following
    state.matched = True
    return first


def _states_of_matches(first: _State, path: str, document: object) -> _State:
    for match in find(path, document):
        state = first
        for key in match.location:
            state = state.by_key.setdefault(key, _State(first.section, first.roams))
        state.matched = True
    return first
