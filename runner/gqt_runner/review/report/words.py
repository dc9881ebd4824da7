"""Two texts side by side, with the words that differ picked out."""

import difflib
import re
from typing import Literal, NamedTuple

_WORD = re.compile(r"\s+|\w+|.", re.DOTALL)
_CONTEXT = 60
# Comparing takes the square of the length.
_MOST_WORDS = 3_000


class Stretch(NamedTuple):
    side: Literal["both", "old", "new"]
    text: str


def word_diff(old: str, new: str) -> list[Stretch]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    if max(len(before), len(after)) > _MOST_WORDS:
        before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    stretches: list[Stretch] = []
    for verb, a, b, c, d in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        was, now = "".join(before[a:b]), "".join(after[c:d])
        if verb == "equal" and (was.strip() or not stretches or stretches[-1].side == "both"):
            stretches.append(Stretch("both", was))
            continue
        # A blank between two changed words would break one change into many.
        while stretches and stretches[-1].side != "both":
            side, text = stretches.pop()
            was, now = (text + was, now) if side == "old" else (was, text + now)
        stretches += [one for one in (Stretch("old", was), Stretch("new", now)) if one.text]
    return stretches


def one_side(stretches: list[Stretch], side: str) -> list[Stretch]:
    """The text of one side. A long stretch that both have loses its middle."""
    return [
        Stretch("both", f"{one.text[: 2 * _CONTEXT]} … {one.text[-_CONTEXT:]}")
        if one.side == "both" and len(one.text) > 4 * _CONTEXT
        else one
        for one in stretches
        if one.side in ("both", side)
    ]
