"""The strict YAML of runner sections and recipes, with a line for every key."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from gqt.errors import GqtError, Location, suggest
from gqt.text import Source, Wording, check_mapping, exact_number

_MOST_DEPTH = 64
_STARTS = ("SequenceStartEvent", "MappingStartEvent")
_ENDS = ("SequenceEndEvent", "MappingEndEvent")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,39})")
_FLOAT = re.compile(
    r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)"
)
_TYPE_NAMES: dict[type, str] = {
    int: "a whole number",
    float: "a number",
    str: "text",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
}
_WORDING = Wording(_TYPE_NAMES)
_REQUIRED = object()


class YamlMapping(dict[str, Any]):
    """A YAML mapping that can say where a wrong value is."""

    def __init__(self, at: Location) -> None:
        super().__init__()
        self.at = at
        self.places: dict[str, Location] = {}

    def place(self, key: str) -> Location:
        return self.places.get(key, self.at)

    def only(self, known: Collection[str]) -> None:
        check_mapping(self, dict.fromkeys(known, object), _WORDING, self.place)

    def take(self, key: str, kind: type, default: object = _REQUIRED) -> Any:
        if key not in self:
            if default is _REQUIRED:
                raise GqtError(f"`{key}` is missing", self.at, f"give it {_TYPE_NAMES[kind]}")
            return default
        if not (kind is float and type(self[key]) is int):
            check_mapping({key: self[key]}, {key: kind}, _WORDING, self.place)
        return self[key]

    def number(self, key: str, least: int, most: int, default: object = _REQUIRED) -> Any:
        value = self.take(key, int, default)
        if key in self and not least <= value <= most:
            raise GqtError(f"`{key}` must be from {least} to {most}", self.place(key))
        return value

    def choice(self, key: str, known: Collection[str], default: object = _REQUIRED) -> Any:
        value = self.take(key, str, default)
        if key in self and value not in known:
            raise GqtError(f"unknown {key} `{value}`", self.place(key), suggest(value, known))
        return value

    def mappings(self, key: str, most: int) -> list["YamlMapping"]:
        items: list[YamlMapping] = self.take(key, list)
        if len(items) > most or not all(isinstance(item, YamlMapping) for item in items):
            raise GqtError(f"`{key}` must list at most {most} mappings", self.place(key))
        return items


def load(source: Source) -> YamlMapping:
    """The one mapping that the text holds."""
    from ruamel.yaml.error import YAMLError

    try:
        events = _events(source.text + "\n")
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"not valid YAML: {getattr(error, 'problem', None) or error}"
        hint = "indent with spaces, and quote text that holds `: ` or `#`"
        raise GqtError(cause, source.at.down(mark.line if mark else 0), hint) from None
    documents = _build(events, source.at)
    if len(documents) > 1 or not isinstance(documents[0] if documents else {}, dict):
        raise GqtError("expected one YAML mapping", source.at, "write lines of `key: value`")
    return documents[0] if documents else YamlMapping(source.at)


@lru_cache(maxsize=256)
def _events(text: str) -> list[Any]:
    from ruamel.yaml import YAML

    events, depth = [], 0
    for event in YAML(typ="safe", pure=True).parse(text):
        events.append(event)
        depth += (type(event).__name__ in _STARTS) - (type(event).__name__ in _ENDS)
        # The parser slows down with depth, and `_build` refuses this event anyway.
        if depth > _MOST_DEPTH:
            break
    return events


def _build(events: list[Any], start: Location) -> list[Any]:
    """Values from parser events. The library's own loader would read `001` as 1, and lose lines."""
    stack: list[list[tuple[object, Location]]] = [[]]
    opened: list[Location] = []
    for event in events:
        kind, at = type(event).__name__, start.down(event.start_mark.line)
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            raise GqtError("YAML anchors, aliases and tags are not allowed", at, "write it out")
        if kind == "ScalarEvent":
            stack[-1].append((event.value if event.style else _plain(event.value), at))
        elif kind in _STARTS:
            if len(stack) > _MOST_DEPTH:
                raise GqtError(f"nested more than {_MOST_DEPTH} deep", at)
            stack.append([])
            opened.append(at)
        elif kind in _ENDS:
            items, at = stack.pop(), opened.pop()
            is_list = kind == "SequenceEndEvent"
            stack[-1].append(([v for v, _ in items] if is_list else _mapping(items, at), at))
    return [value for value, _ in stack[0]]


def _mapping(items: list[tuple[object, Location]], at: Location) -> YamlMapping:
    fields = YamlMapping(at)
    for (key, place), (value, _) in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, str) or key == "<<":
            raise GqtError("a key must be text", place, "put it in quotes")
        if key in fields:
            raise GqtError(f"the key `{key}` is given twice", place, "keep one")
        fields[key], fields.places[key] = value, place
    return fields


def _plain(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return exact_number(text) if _FLOAT.fullmatch(text) else text
