"""How two values of one field differ, in words."""

import json
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile
from operator import getitem
from os.path import commonprefix

from gqt.errors import shorten
from gqt.plan import value_text
from gqt.text import same

_CONTEXT = 60
_MOST_NESTED_CHARACTERS = 10_000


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
    for path in _nested_paths(old, new) or [(key,) for key in dict.fromkeys([*old, *new])]:
        was, now = (reduce(getitem, path[:-1], side) for side in (old, new))
        member, key = ".".join([name, *path]), path[-1]
        if not same(was.get(key), now.get(key)):
            yield f"{member} {arrow(was.get(key), now.get(key))}"
        elif (key in was) != (key in now):
            yield f"{member} {'null -> none' if key in was else 'none -> null'}"


def _nested_paths(old: dict[str, object], new: dict[str, object]) -> list[tuple[str, ...]]:
    """The keys down to each difference, a list being one value. Empty for flat or large values.

    DeepDiff is slow to import and to run, so estimates and other flat values go without it.
    """
    nested = any(isinstance(old[k], dict) and isinstance(new.get(k), dict) for k in old)
    if not nested or max(len(json.dumps(side)) for side in (old, new)) >= _MOST_NESTED_CHARACTERS:
        return []
    from deepdiff import DeepDiff

    found = DeepDiff(
        old,
        new,
        view="tree",
        threshold_to_diff_deeper=0,
        zip_ordered_iterables=True,
        ignore_private_variables=False,
    )
    paths = (level.path(output_format="list") for levels in found.values() for level in levels)
    return sorted({tuple(takewhile(lambda key: isinstance(key, str), path)) for path in paths})
