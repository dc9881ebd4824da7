"""The expressions of one plan, without the names and numbers that the planner made up."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gqt.plan import Predicate
from gqt.sql import tokens
from gqt_engines.sql import expressions

if TYPE_CHECKING:
    from gqt_engines.postgres.catalog import Relation

DIALECT = "postgres"
_TEXT_TYPES = ("character varying", "text")

# Literals and quoted names come early, so that nothing inside them is taken for anything else.
_MADE_UP = re.compile(
    r"""
      '(?P<number>-?\d+(?:\.\d+)?)'::(?:smallint|integer|bigint|numeric)\b(?![(\[])
    | '(?:[^']|'')*'
    | (?<![\w"])\((?P<cast>(?:\w+\.)?(?P<column>\w+))\)::text\b(?!\[)
    | (?P<alias>"(?:[^"]|"")*"|\b[^\W\d][\w$]*)(?=\.)
    | "(?:[^"]|"")*"
    | \((?P<subplan>(?:hashed\ )?(?:Sub|Init)Plan)\ \d+\)(?:\.col\d+)?
    | (?<![\w$])(?P<result>\$\d+)
    """,
    re.VERBOSE,
)
_TWO_COLUMNS = re.compile(r"([a-z_]\w*\.\w+) = ([a-z_]\w*\.\w+)")
_NUMBERED = re.compile(r"(.+)_\d+")


class Wording:
    def __init__(self, sql: str, relations: Sequence["Relation"], *, generic: bool = False) -> None:
        """A `generic` plan prints the statement's parameters, where any other has their values."""
        self._parameters = set(re.findall(r"\$\d+", sql)) if generic else set()
        tables = {relation.relname for relation in relations if relation.name == relation.root}
        columns = [column for relation in relations for column in relation.columns.items()]
        self._varchars = {name for name, kind in columns if kind == "character varying"}
        self._varchars -= {name for name, kind in columns if kind not in _TEXT_TYPES}
        self._sql, self._tables = sql, tables

    @cached_property
    def _written(self) -> set[str]:
        names = (token[0] for token in tokens(self._sql) if token.lastgroup in ("word", "quoted"))
        return set(map(unquoted, names)) | self._tables

    def binding(self, alias: str) -> str:
        """EXPLAIN numbers an alias that it meets again: `nation_1`, and `e_2` for a partition."""
        numbered = _NUMBERED.fullmatch(alias)
        return numbered[1] if numbered and alias not in self._written else alias

    def spell(self, text: str) -> str:
        return expressions.spell(self._plain(text), DIALECT)

    def sort_key(self, text: str) -> str:
        return expressions.sort_key(self._plain(text), DIALECT)

    def predicates(self, text: str | None, binding: str | None = None) -> list[Predicate]:
        found = expressions.predicates(self._plain(text), DIALECT, binding) if text else []
        for predicate in found:
            # Which side of a join's equality comes first changes between versions.
            if sides := _TWO_COLUMNS.fullmatch(predicate["text"]):
                predicate["text"] = " = ".join(sorted(sides.groups()))
            # The plan does not show which columns a subquery is given.
            if "subplan()" in predicate["text"]:
                predicate.pop("reads", None)
        return found

    def _plain(self, text: str) -> str:
        return _MADE_UP.sub(self._replacement, text)

    def _replacement(self, found: re.Match[str]) -> str:
        # Every use of a varchar column is cast to text. Any other cast may cost an index.
        if cast := found["cast"]:
            plain = self._plain(cast)
            return plain if found["column"] in self._varchars else f"({plain})::text"
        if alias := found["alias"]:
            quote = '"' * alias.startswith('"')
            return quote + self.binding(unquoted(alias)).replace('"', '""') + quote
        if found["subplan"]:
            return found["subplan"].lower().replace(" ", "_") + "()"
        if found["result"] in self._parameters:
            return found[0]
        # Before version 17, what an InitPlan gives is printed as a parameter.
        return "initplan()" if found["result"] else found["number"] or found[0]


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()
