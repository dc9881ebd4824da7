"""Edits to a query's text, and which of them cannot matter."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from gqt.changes._model import Difference
from gqt.changes._values import arrow, field_sentences
from gqt.errors import listing
from gqt.snapshot import Entry
from gqt.sql import tokens

_HINT = re.compile(r"/\*\+.*?\*/", re.DOTALL)
_NAME = r"""(?:[^\W\d]\w*|"[^"]*"|`[^`]*`)"""
_PLAIN_COLUMN = re.compile(rf"(?i)(?:{_NAME} \. )*{_NAME}(?: as {_NAME}| = (?:\?|:\w+))?")
_LIST_OPENS = {"select", "set", "returning"}
_LIST_CLOSES = {"from", "where", "union", "intersect", "except", "order", "limit", "returning"}
_KEYWORDS = {
    *_LIST_OPENS,
    *_LIST_CLOSES,
    *("distinct", "all", "as", "by", "group", "having", "and", "or", "not", "in", "is", "null"),
    *("join", "left", "inner", "on", "asc", "desc", "offset", "update", "delete", "with", "like"),
}
# With these, which columns are selected decides what is compared, grouped or sorted.
_COLUMNS_MATTER = re.compile(
    r"\b(?:distinct|union(?! all)|intersect|except|by (?:all\b|(?:[^;]*? , )?\d+ ?(?:,|$|[a-z])))"
)


@dataclass(frozen=True, slots=True)
class _Reading:
    skeleton: str
    """The text without its layout, its comments and the plain columns that it selects or sets."""
    columns: tuple[str, ...]


def text_of(entry: Entry) -> str:
    query = entry["query"]
    return query if isinstance(query, str) else "\n".join(query)


def skeleton_of(entry: Entry) -> str:
    return _read(text_of(entry)).skeleton


@lru_cache(maxsize=256)
def _read(text: str) -> _Reading:
    # A hint is a comment that the planner reads.
    skeleton: list[str] = _HINT.findall(text)
    columns: list[str] = []
    item: list[str] | None = None
    depth = 0
    for token in [*(match[0] for match in tokens(text)), ";"]:
        # A name's letter case can count, but not in the words of the language.
        word = token.lower() if token.isalpha() and token.lower() in _KEYWORDS else token
        if item is not None and not depth and (word in (",", ";") or word in _LIST_CLOSES):
            if _PLAIN_COLUMN.fullmatch(plain := " ".join(item)):
                columns.append(plain.replace(" . ", "."))
            else:
                skeleton += [*item, "|"]
            item = [] if word == "," else None
            if word == ",":
                continue
        (skeleton if item is None else item).append(word)
        depth += (word == "(") - (word == ")")
        if item is None and not depth and word in _LIST_OPENS:
            item = []
    return _Reading(" ".join(skeleton).rstrip(" ;"), tuple(columns))


def query_differences(old: Entry, new: Entry) -> Iterator[Difference]:
    """One whose `field` is `layout` or `columns` cannot change what the query has to do."""
    if old["query"] != new["query"]:
        yield from _harmless_edit(_read(text_of(old)), _read(text_of(new))) or _edited_lines(
            old, new
        )
    for sentence in field_sentences("params", old.get("params", {}), new.get("params", {})):
        yield Difference("query", sentence)


def _harmless_edit(old: _Reading, new: _Reading) -> list[Difference]:
    if old == new:
        return [Difference("query", "its layout or comments changed", field="layout")]
    if old.skeleton != new.skeleton:
        return []
    parts = [
        f"{verb} the column{'s' * (len(names) > 1)} {listing(names, 5)}"
        for verb, one, other in (("added", new, old), ("removed", old, new))
        if (names := [name for name in one.columns if name not in other.columns])
    ]
    # An alias can stand for the column in ORDER BY, so one that is given to another column counts.
    aliases = [{one.rpartition(" as ")[2]: one for one in side.columns} for side in (old, new)]
    if any(aliases[1].get(alias, column) != column for alias, column in aliases[0].items()):
        return []
    field = "" if _COLUMNS_MATTER.search(new.skeleton) else "columns"
    return [Difference("query", ", and ".join(parts) or "its columns moved", field=field)]


def _edited_lines(old: Entry, new: Entry) -> Iterator[Difference]:
    before, after = ([q] if isinstance(q, str) else q for q in (old["query"], new["query"]))
    for verb, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if verb != "equal":
            sides = ("\n".join(lines) if lines else None for lines in (before[a:b], after[c:d]))
            yield Difference("query", f"text {arrow(*sides)}", field="text")
