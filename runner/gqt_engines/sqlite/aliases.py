"""Which table a name in a SQLite plan stands for. The plan prints the alias alone."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

from gqt.sql import token_texts
from gqt_engines.sqlite.schema import Schema

if TYPE_CHECKING:
    from sqlglot.expressions import Expr
    from sqlglot.optimizer.scope import Scope

# The words that may follow a table's name without being its alias.
_KEYWORDS = frozenset(
    """where join inner left right full cross natural on using group order limit having window
    union intersect except indexed not set returning values select default from""".split()  # noqa: SIM905
)
_QUOTES = re.compile(r'["`[\]]')


class Target(NamedTuple):
    table: str | None
    """None for a subquery, a view or a common table expression."""
    binding: str
    derived: str = ""
    """The name of what is not a table, in lower case."""


def words(sql: str) -> list[str]:
    """The tokens, with names unquoted."""
    texts = token_texts(sql)
    if not _QUOTES.search(sql):
        return texts
    return [
        word[1:-1].replace(word[0] * 2, word[0]) if word[0] in '"`' and word[1:] else word
        for word in texts
        if word not in "[]"
    ]


def candidates(text: list[str], schema: Schema, derived: Collection[str]) -> dict[str, set[Target]]:
    """For each name in lower case, all that it may stand for in these words or in their views."""
    found: defaultdict[str, set[Target]] = defaultdict(set)
    for name in derived:
        found[name].add(Target(None, name, name))
    pending, seen, tables, views = [text], set(), schema.folded, schema.views
    while pending:
        current = [*pending.pop(), ";", ";"]
        for position, name in enumerate(map(str.lower, current[:-2])):
            if name in views and name not in seen:
                seen.add(name)
                pending.append(words(schema.views[name]))
            if (name in tables or name in derived) and current[position + 1] != ".":
                alias = _outermost_alias(current, position)
                if name in schema.folded:
                    table = schema.folded[name]
                    found[(alias or name).lower()].add(Target(table, alias or table))
                if name in derived and alias:
                    found[alias.lower()].add(Target(None, alias, name))
    return found


def _outermost_alias(text: list[str], position: int) -> str | None:
    """In `(orders o) x` it is `x`, which is the one that SQLite prints."""
    before, after, found = position - 1, position + 1, None
    while after + 1 < len(text):
        if alias := _alias(text[after], text[after + 1]):
            found = alias
            after += 2 if text[after].lower() == "as" else 1
        if before < 0 or text[before] != "(" or text[after : after + 1] != [")"]:
            break
        before, after = before - 1, after + 1
    return found


def _alias(following: str, next_but_one: str) -> str | None:
    if following.lower() == "as":
        return next_but_one
    is_name = following[:1].isalpha() or following[:1] == "_"
    return following if is_name and following.lower() not in _KEYWORDS else None


def with_unique_aliases(sql: str, schema: Schema) -> tuple[str, dict[str, set[Target]]] | None:
    """A twin of the query in which no two sources share a name, and what its aliases stand for.

    Only names are edited, in place, so SQLite plans the twin as it does the query.
    """
    import sqlglot
    from sqlglot.optimizer.scope import traverse_scope

    from gqt.reads import parse_sql

    if (statement := parse_sql(sql, "sqlite")) is None:
        return None
    targets: dict[str, set[Target]] = {}
    edits: dict[tuple[int, int], str] = {}
    try:
        for scope in traverse_scope(statement):
            for name, (node, source) in scope.selected_sources.items():
                holder = _holder(node)
                identifier = holder.args["alias"].this if holder.alias else node.this
                # A source may have no name, or one that sqlglot made up.
                if not name or "start" not in getattr(identifier, "meta", ()):
                    continue
                unique = f"gqt_{len(targets)}"
                # sqlglot takes a table in brackets for a subquery.
                alone = node.key == "table" and holder is not node and not node.args.get("joins")
                stored = isinstance(source, sqlglot.exp.Table) or (
                    alone and node.name not in scope.cte_sources
                )
                table = schema.folded.get(node.name.lower()) if stored else None
                if stored and node.name.lower().startswith("sqlite_"):
                    table = node.name.lower()
                binding = table if table and not holder.alias else name
                derived = node.name if isinstance(node, sqlglot.exp.Table) else name
                targets[unique] = {Target(table, binding, "" if table else derived.lower())}
                edits.update(
                    {s: t for s, t in _renames(scope, node, name, unique) if s not in edits}
                )
    except (sqlglot.errors.SqlglotError, KeyError, RecursionError):
        return None
    for (start, end), text in sorted(edits.items(), reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql, targets


def _holder(node: "Expr") -> "Expr":
    """What has the alias that counts: the source itself, or the outermost brackets with one."""
    holder = node
    while node.parent and node.parent.key == "subquery" and node.arg_key == "this":
        node = node.parent
        holder = node if node.alias else holder
    return holder


def _renames(
    scope: "Scope", node: "Expr", name: str, unique: str
) -> Iterator[tuple[tuple[int, int], str]]:
    def span(identifier: "Expr") -> tuple[int, int]:
        return identifier.meta["start"], identifier.meta["end"] + 1

    holder = _holder(node)
    if holder.alias:
        yield span(holder.args["alias"].this), unique
    else:
        end = span(node.this)[1]
        yield (end, end), f" AS {unique}"
    for column in (*scope.columns, *scope.stars):
        if column.key == "column" and column.text("table").lower() == name.lower():
            yield span(column.args["table"]), unique
