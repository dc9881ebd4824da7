"""Checking a JSON document against one of the schemas that ship in this package."""

import json
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from itertools import count
from typing import Any

from gqt.errors import GqtError, Location, shorten, suggest
from gqt.text._reading import Source, deep_nesting


@cache
def _validator(name: str) -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(json.loads(files("gqt").joinpath(name).read_bytes()))


def validate(document: Any, schema: str, what: str, source: Source | None = None) -> None:
    """Raise a `GqtError` for the most telling fault. `source` is the text that it was read from."""
    from jsonschema.exceptions import best_match

    with deep_nesting():
        errors = list(_validator(schema).iter_errors(document))
        # A misspelt key is also a missing one, and the misspelling is what to mend.
        unknown = [error for error in errors if error.validator == "additionalProperties"]
        error = best_match(unknown or errors)
    if error is None:
        return
    path, cause, hint = list(error.absolute_path), error.message, ""
    if error.validator == "additionalProperties":
        known = error.schema.get("properties", {})
        key = next(key for key in error.instance if key not in known)
        cause, hint = f"unknown key `{key}`", suggest(key, known)
        path.append(key)
    elif error.validator == "enum":
        hint = suggest(str(error.instance), map(str, error.validator_value))
    elif error.validator == "type":
        types = error.validator_value
        wanted = types if isinstance(types, str) else " or ".join(types)
        cause = f"expected {wanted}, found {json.dumps(error.instance)[:60]}"
    with deep_nesting():
        place = JsonLocations(source).of(path) if source else None
    raise GqtError(f"not a valid {what}: {shorten(error.json_path)}: {shorten(cause)}", place, hint)


class JsonLocations:
    """The lines of a JSON text's values, which the JSON reader does not keep."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._line_ends = [found.start() for found in re.finditer("\n", source.text)]
        self._members: dict[int, dict[str | int, int]] = {}

    def of(self, path: Iterable[str | int]) -> Location:
        position = self._past_marks(0)
        for step in path:
            if position not in self._members:
                self._members[position] = dict(self._scan(position))
            position = self._members[position][step]
        return self._source.at.down(bisect(self._line_ends, position))

    def _scan(self, opening: int) -> Iterator[tuple[str | int, int]]:
        """Where each member of the object or list begins."""
        text, decode = self._source.text, json.JSONDecoder().raw_decode
        position = self._past_marks(opening + 1)
        for number in count():
            if text[position] in "]}":
                return
            key = number
            if text[opening] == "{":
                key, end = decode(text, position)
                position = self._past_marks(end)
            yield key, position
            position = self._past_marks(decode(text, position)[1])

    def _past_marks(self, position: int) -> int:
        while self._source.text[position] in " \t\r\n,:":
            position += 1
        return position
