"""How two values of one field differ, in words."""

import json
from collections.abc import Iterator
from os.path import commonprefix

from gqt.errors import shorten
from gqt.plan import value_text
from gqt.snapshot import same

_CONTEXT = 60


def arrow(old: object, new: object) -> str:
    """`old -> new`, with a long value cut to the part that differs."""
    before, after = ("none" if value is None else value_text(value) for value in (old, new))
    if before == after:
        before, after = json.dumps(old), json.dumps(new)
    skip = len(commonprefix([before, after])) - _CONTEXT  # noqa: RUF071
    if skip > 0 and max(len(before), len(after)) > 200:
        before, after = "..." + before[skip:], "..." + after[skip:]
    return f"{shorten(before)} -> {shorten(after)}"


def field_sentences(name: str, old: object, new: object) -> Iterator[str]:
    """One sentence for a plain value, and one for each member that differs of a nested one."""
    if same(old, new):
        return
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield f"{name} {arrow(old, new)}"
        return
    for key in dict.fromkeys([*old, *new]):
        if (key in old) != (key in new) and old.get(key) is None and new.get(key) is None:
            yield f"{name}.{key} {'null -> none' if key in old else 'none -> null'}"
        yield from field_sentences(f"{name}.{key}", old.get(key), new.get(key))
