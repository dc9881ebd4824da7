"""The places at which several versions of one JSON value differ."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gqt.changes import Key
from gqt.errors import shorten
from gqt.text import step_text

ABSENT = object()


@dataclass(frozen=True, slots=True)
class Field:
    location: tuple[Key, ...]
    values: Sequence[Any]
    """One for each version, or `ABSENT`."""

    @property
    def texts(self) -> list[str]:
        return [_text(value) for value in self.values]

    @property
    def path(self) -> str:
        return "$" + "".join(map(step_text, self.location))

    @property
    def key(self) -> str:
        """The name of the member that it is, or is in."""
        return next((key for key in reversed(self.location) if isinstance(key, str)), "")

    def shown(self) -> str:
        distinct = [shorten(text, 100) for text in dict.fromkeys(self.texts)]
        return " | ".join(distinct[:3]) + (f" | {len(distinct) - 3} more" if distinct[3:] else "")


def _text(value: Any) -> str:
    return "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False, sort_keys=True)


def varying(versions: Sequence[Any], location: tuple[Key, ...] = ()) -> Iterator[Field]:
    if all(isinstance(one, dict) for one in versions):
        for key in dict.fromkeys(key for one in versions for key in one):
            yield from varying([one.get(key, ABSENT) for one in versions], (*location, key))
    elif all(isinstance(one, list) and len(one) == len(versions[0]) for one in versions):
        for number, column in enumerate(zip(*versions, strict=True)):
            yield from varying(column, (*location, number))
    elif len(set(map(_text, versions))) > 1:
        yield Field(location, versions)
