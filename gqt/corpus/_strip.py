"""The rules under `strip`, which take out of a document what varies between runs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import translate
from functools import partial
from typing import Any

from gqt.changes import members
from gqt.corpus._manifest import ManifestObject
from gqt.errors import GqtError, Location
from gqt.text import compile_path, find

_FORMS = ({"under", "keys"}, {"at"}, {"at", "from"}, {"at", "matching"})


@dataclass(frozen=True, slots=True)
class Strip:
    name: str
    at: Location
    apply: Callable[[list[object]], bool]
    """Changes the document, which is the list's one element, and says whether it matched."""


def parse_strip(rule: ManifestObject) -> Strip:
    fields = rule.fields
    if set(fields) not in _FORMS:
        hint = "give `under` with `keys`; or `at`, alone or with `from` or `matching`"
        raise GqtError("cannot read this `strip` rule", rule.place(), hint)
    where = "under" if "under" in fields else "at"
    path = fields[where]
    is_root = not compile_path(path, rule.place(where)).segments
    if "keys" in fields:
        keys = re.compile("|".join(translate(key.text) for key in rule.strings("keys")))
        apply = partial(_drop_keys, path, keys)
    elif "from" in fields:
        apply = partial(_erase, path, re.compile(f"(?s){re.escape(fields['from'])}.*"))
    elif "matching" in fields:
        try:
            apply = partial(_erase, path, re.compile(fields["matching"]))
        except re.error as error:
            raise GqtError(f"not a regular expression: {error}", rule.place("matching")) from None
    elif is_root:
        raise GqtError("this rule would strip the whole document", rule.place("at"))
    else:
        apply = partial(_drop, path)
    return Strip(f"the `strip` rule {rule.text()}", rule.place(), apply)


def _slots(path: str, box: list[object]) -> Iterator[tuple[Any, Any]]:
    """The container and key of each match."""
    for match in find(path, box[0]):
        yield (match.parent.value, match.location[-1]) if match.parent else (box, 0)


def _within(slots: Iterator[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    """Those slots, and all below them."""
    stack, seen = list(slots), set()
    while stack:
        container, key = stack.pop()
        if isinstance(value := container[key], (dict, list)) and id(value) not in seen:
            seen.add(id(value))
            stack += [(value, below) for below, _ in members(value)]
        yield container, key


def _delete(slots: list[tuple[Any, Any]]) -> bool:
    unique = {(id(container), key): container for container, key in slots}
    # From the end, so that no deletion moves an element that is still to go.
    for (_, key), container in sorted(unique.items(), key=lambda one: one[0], reverse=True):
        del container[key]
    return bool(slots)


def _drop(path: str, box: list[object]) -> bool:
    return _delete(list(_slots(path, box)))


def _drop_keys(path: str, keys: re.Pattern[str], box: list[object]) -> bool:
    tops = [container[key] for container, key in _slots(path, box)]
    below = _within((top, key) for top in tops for key, _ in members(top))
    return _delete([(c, key) for c, key in below if isinstance(key, str) and keys.match(key)])


def _erase(path: str, pattern: re.Pattern[str], box: list[object]) -> bool:
    """From each string at or under the path."""
    erased = 0
    for container, key in _within(_slots(path, box)):
        if isinstance(container[key], str):
            container[key], count = pattern.subn("", container[key])
            erased += count
    return bool(erased)
