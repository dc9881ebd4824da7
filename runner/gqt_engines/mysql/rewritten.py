"""The statement as the optimizer rewrote it, which EXPLAIN leaves in a note.

A plan gives aliases only. This text has the table of each, with views opened and names in full.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gqt_engines.mysql.schema import Schema
from gqt_engines.mysql.text import NAME, STRING, unquoted

_TABLE = rf"(?P<database>{NAME})\.(?P<table>{NAME})(?!\.)"
_TOKEN = re.compile(
    rf"""{STRING}
    | /\*\ select\#(?P<select>\d+)\ \*/
    | {_TABLE} (?:\ PARTITION\ \([^)]*\))? (?:\ FOR\ SYSTEM_TIME\ [^`]*?)? (?:\ (?P<alias>{NAME}))?
    | (?P<name>{NAME}) | (?P<word>(?:left|semi|anti)\ join|order\ by|\w+) | [(),]""",
    re.VERBOSE | re.DOTALL,
)
_BEFORE_A_TABLE = ("from", "join", "straight_join", "update", "using", "into", "ignore")


@dataclass(eq=False, frozen=True, slots=True)
class Mention:
    """One place where the statement reads or writes a table."""

    table: str
    """With its database, if that is not the connection's."""
    alias: str
    select: int | None = None
    join_type: str = ""
    inserted_into: bool = False


@dataclass(slots=True)
class _Bracket:
    select: int | None
    join_type: str = ""
    """That of the tables directly within it."""
    function: str = ""
    has_union: bool = False


class Rewritten:
    def __init__(self, text: str, schema: Schema) -> None:
        self._schema = schema
        self.mentions: list[Mention] = []
        self.views: set[str] = set()
        self.functions: set[str] = set()
        """The stored functions that it calls."""
        self.sorts_a_union = self.sorts_in_an_aggregate = False
        self.conditions = ""
        """All of the text, with no quotes, strings or databases."""
        self._read(text, 1)

    def _read(self, text: str, select: int | None) -> None:
        plain = re.sub(STRING, "''", text, flags=re.DOTALL)
        self.conditions += " " + re.sub(rf"{NAME}\.(?={NAME}\.)", "", plain).replace("`", "")
        for mention in list(self._mentions(text, select)):
            if mention.table not in self._schema.views:
                self.mentions.append(mention)
            elif mention.table not in self.views:
                # The note has a view that is merged into the query opened, and any other not.
                self.views.add(mention.table)
                self._read(self._schema.views[mention.table], None)

    def _mentions(self, text: str, select: int | None) -> Iterator[Mention]:
        brackets, previous, join_type = [_Bracket(select)], "", ""
        for token in _TOKEN.finditer(text):
            inner, word = brackets[-1], (token["word"] or "").lower()
            if (name := token["table"] or token["name"]) and text.startswith("(", token.end()):
                self.functions |= {unquoted(name).lower()}.intersection(self._schema.functions)
            if token[0] == "(":
                brackets.append(_Bracket(inner.select, join_type or inner.join_type, previous))
                join_type = ""
                continue
            if token[0] == ")":
                del brackets[max(len(brackets) - 1, 1) :]
            elif token["select"] or word == "select":
                inner.select = int(token["select"] or 0) or inner.select
                inner.join_type = inner.function = ""
            elif word in ("union", "intersect", "except"):
                inner.has_union = True
            elif word == "order by":
                self.sorts_a_union |= inner.has_union
                self.sorts_in_an_aggregate |= inner.function in ("group_concat", "json_arrayagg")
            elif token["table"] and previous in _BEFORE_A_TABLE and inner.function != "extract":
                database, table = unquoted(token["database"]), unquoted(token["table"])
                yield Mention(
                    table if database == self._schema.database else f"{database}.{table}",
                    unquoted(token["alias"] or token["table"]),
                    inner.select,
                    join_type or inner.join_type,
                    previous == "into",
                )
            join_type, _, previous = word.rpartition(" ")
            join_type = join_type if previous == "join" else ""
