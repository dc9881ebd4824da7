"""The claim grammar: a table of forms, each a pattern, an example and the judge of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from gqt.plan import Fact

Judge = TypeVar("Judge", bound=Callable[..., None])

_NAME = r'(?:"[^"]+"|[^\W\d][\w$]*)'
_PATH = rf"\$?{_NAME}(?:\.@?{_NAME})*"
_TYPE = r"(?:\[\w+\]|Vector\(\d+\)|edge [\w|]+|exact_integer|[A-Z]\w*)\??"


def _bare(text: str) -> str:
    return text.lstrip("$@").replace('"', "")


def _items(text: str) -> list[str]:
    return [_bare(item) for item in re.findall(_PATH, text)]


# What `<name:kind>` stands for in a pattern, and how its text becomes the judge's argument.
_PLACEHOLDERS: dict[str, tuple[str, Callable[[str], object]]] = {
    "name": (rf"@?{_PATH}", _bare),
    "names": (rf"{_PATH}(?:\s*,\s*{_PATH})*", _items),
    "number": ("[0-9]{1,20}", int),
    "type": (_TYPE, str),
    "text": (r"\S(?:.*\S)?", str),
}
_PLACEHOLDER = re.compile(r"<(\w+):([\w|]+)>")


@dataclass(frozen=True)
class Form:
    """In a pattern a space stands for blanks, `~` for optional ones, and `{...}` is optional.

    `<x:name>` is a placeholder, and `<x:a|b>` is one of some words.
    """

    pattern: str
    example: str
    needs: tuple[Fact, ...]
    judge: Callable[..., None]

    @cached_property
    def opening(self) -> str:
        return re.split(r"\W", self.pattern)[0]

    @cached_property
    def keywords(self) -> list[str]:
        def choices(found: re.Match[str]) -> str:
            return " " if found[2] in _PLACEHOLDERS else f" {found[2]} "

        return re.findall(r"\w+", _PLACEHOLDER.sub(choices, self.pattern))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        marks = {" ": r"\s+", "~": r"\s*", "{": "(?:", "}": ")?"}

        def translate(piece: re.Match[str]) -> str:
            if piece[1]:
                inner = _PLACEHOLDERS[piece[2]][0] if piece[2] in _PLACEHOLDERS else piece[2]
                return f"(?P<{piece[1]}>{inner})"
            return marks.get(piece[0]) or re.escape(piece[0])

        return re.compile(re.sub(rf"{_PLACEHOLDER.pattern}|\W", translate, self.pattern))

    def match(self, text: str) -> dict[str, Any] | None:
        """The judge's arguments, if the text is of this form."""
        if not text.startswith(self.opening) or not (found := self._regex.fullmatch(text)):
            return None
        arguments = found.groupdict()
        for name, kind in _PLACEHOLDER.findall(self.pattern):
            if kind in _PLACEHOLDERS and arguments[name] is not None:
                arguments[name] = _PLACEHOLDERS[kind][1](arguments[name])
        return arguments


FORMS: list[Form] = []


def form(pattern: str, example: str, *needs: Fact) -> Callable[[Judge], Judge]:
    """Register a judge. It is called with the evidence and the pattern's placeholders."""

    def register(judge: Judge) -> Judge:
        FORMS.append(Form(pattern, example, needs, judge))
        return judge

    return register
