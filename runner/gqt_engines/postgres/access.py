"""Whether an index narrows a scan, and by which columns.

`Index Cond` alone does not say: a B-tree is read whole unless its first key has a condition.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gqt.plan import IndexQuery, Predicate, all_of, joined
from gqt.sql import tokens
from gqt_engines.postgres.catalog import IndexDefinition, Relation
from gqt_engines.postgres.wording import Wording, unquoted
from gqt_engines.sql.expressions import split

Native = Mapping[str, Any]
"""A node of EXPLAIN's JSON."""

_NAME = r'"(?:[^"]|"")*"|[\w$]+'
# The indexed side always comes first. It is a column, cast or not, or a row that starts with one.
_COLUMN = re.compile(rf"(?:ROW\()?\(*(?:{_NAME})\.({_NAME})(?:\)::[\w .\"]+?(?:\[\])?\)*)?(?:,| )")
_OPERATOR = set("+-*/<>=~!@#%^&|`?")


@dataclass(frozen=True, slots=True)
class _Condition:
    key: str | None
    equality: bool
    predicate: Predicate


def index_nodes(native: Native) -> Iterator[Native]:
    """The nodes of a scan that name an index: itself, or those that make its bitmap."""
    if "Index Name" in native:
        yield native
    for part in _bitmaps(native):
        yield from index_nodes(part)


def definition(native: Native, table: Relation) -> IndexDefinition | None:
    return next((i for i in table.indexes if i.relname == native["Index Name"]), None)


def index_query(
    native: Native, table: Relation, wording: Wording, binding: str
) -> IndexQuery | None:
    """The searches that narrow a scan. None if any of its indexes is read whole."""
    if "Index Name" in native:
        return all_of(_searches(native, table, wording, binding))
    parts = [index_query(part, table, wording, binding) for part in _bitmaps(native)]
    if not all(parts):
        return None
    return joined("or" if native["Node Type"] == "BitmapOr" else "and", list(filter(None, parts)))


def _bitmaps(native: Native) -> list[Native]:
    below = native.get("Plans", ()) if native["Node Type"].startswith("Bitmap") else ()
    return [part for part in below if "Subplan Name" not in part]


def _searches(native: Native, table: Relation, wording: Wording, binding: str) -> list[IndexQuery]:
    index = definition(native, table)
    if index is None or "Index Cond" not in native:
        return []
    conditions = [
        _condition(text, index, table, wording.predicates(text, binding)[0])
        for text in split(native["Index Cond"])
    ]
    searches: list[IndexQuery] = []
    for key in index.keys:
        own = [condition for condition in conditions if condition.key == key]
        if own:
            searches.append(
                {
                    "kind": "search",
                    "index": index.name,
                    "column": key if key in table.columns else wording.spell(key),
                    "search": " AND ".join(condition.predicate["text"] for condition in own),
                    "family": index.family,
                }
            )
        # After a key that is open or a range, conditions only test the entries that are read.
        if index.family == "btree" and not any(condition.equality for condition in own):
            break
    return searches


def _condition(
    text: str, index: IndexDefinition, table: Relation, predicate: Predicate
) -> _Condition:
    operand, operator = _halves(text)
    key = _key(operand, index, table)
    # Before version 17, min() and max() add this to their walk even where nothing can be null.
    if operator == "IS NOT NULL" and key in table.required:
        key = None
    return _Condition(key, operator in ("=", "IS NULL"), predicate)


def _halves(text: str) -> tuple[str, str]:
    """The indexed side of a condition, and its operator."""
    depth = 0
    for token in tokens(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth and (token[0] in _OPERATOR or token[0] in ("IS", "OPERATOR")):
            rest = text[token.start() :]
            return text[: token.start()], rest if token[0] == "IS" else rest.split(" ")[0]
    return text + " ", "="


def _key(operand: str, index: IndexDefinition, table: Relation) -> str | None:
    """The key of the index that an operand stands for."""
    bare = _bare(operand)
    expressions = [key for key in index.keys if key not in table.columns]
    if same := next((key for key in expressions if _bare(key) == bare), None):
        return same
    if (column := _COLUMN.match(operand)) and unquoted(column[1]) in index.keys:
        return unquoted(column[1])
    return index.keys[0] if len(index.keys) == 1 else None


def _bare(expression: str) -> list[str]:
    """An expression's tokens, without parentheses or the tables of its columns."""
    kept: list[str] = []
    for token in tokens(expression):
        if token[0] == "." and kept and not kept[-1].isdigit():
            kept.pop()
        elif token[0] not in "()":
            kept.append(token[0])
    return kept
