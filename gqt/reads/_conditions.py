"""Conditions, and the tests of one table's columns that they hold."""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from gqt.plan import Predicate

Operator = Literal["=", "range", "<>", "like", "is null", "is not null", "boolean", "other"]
"""`=` includes `IN`, and `range` is `<`, `<=`, `>`, `>=` or `BETWEEN`."""
ColumnName = tuple[str, str]
"""A binding in lower case, and a column."""

_OPERATORS: list[tuple[tuple[type[exp.Expr], ...], Operator]] = [
    ((exp.EQ, exp.NullSafeEQ, exp.In, exp.Is), "="),
    ((exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between), "range"),
    ((exp.NEQ, exp.NullSafeNEQ), "<>"),
    ((exp.Like, exp.ILike, exp.Glob), "like"),
]
_NEGATED: dict[Operator, Operator] = {
    "=": "<>",
    "<>": "=",
    "like": "other",
    "is null": "is not null",
    "is not null": "is null",
}
_GQ_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\$(\w+)(?:\.(@?\w+))?|\b(contains|starts_with)\b')


@dataclass(frozen=True, slots=True)
class ColumnTest:
    """One comparison, as it concerns one table."""

    column: str
    operator: Operator
    condition: str
    """The whole condition that it is a part of."""
    wrapper: Literal["", "cast", "function", "expression"] = ""
    """What stands around the column, and keeps a plain index on it from serving."""
    operand: str = ""
    """The column with its wrapper, and without its table."""
    in_or: bool = False
    joins: bool = False
    """Whether the column is compared with one of another table."""


@dataclass(frozen=True, eq=False)
class Condition:
    """One of the parts that AND joins."""

    text: str
    tree: exp.Expr | None
    """None if the text cannot be read. A column's table is its binding, where that is known."""
    inherited: bool = False
    """Whether it was written outside the subquery or view whose table it tests."""

    @cached_property
    def column_bindings(self) -> list[str]:
        """For each mention of a column, its binding in lower case."""
        columns = self.tree.find_all(exp.Column) if self.tree else ()
        return [column.table.lower() for column in columns if column.table]

    @cached_property
    def bindings(self) -> set[str]:
        return set(self.column_bindings)

    def tests(self, binding: str) -> list[ColumnTest]:
        atoms = _atoms(self.tree, negated=False, in_or=False) if self.tree else ()
        return [test for atom in atoms for test in self._tests(binding.lower(), *atom)]

    @cached_property
    def equated(self) -> tuple[ColumnName, ColumnName | str] | None:
        """For `column = column` the two, and for `column = value` the column and the value."""
        if not isinstance(self.tree, exp.EQ):
            return None
        sides = [_uncast(self.tree.left), _uncast(self.tree.right)]
        one, other = sorted(sides, key=lambda side: not isinstance(side, exp.Column))
        if not isinstance(one, exp.Column):
            return None
        if isinstance(other, exp.Column):
            return _name(one), _name(other)
        return None if _bindings(other) else (_name(one), other.sql())

    def _tests(
        self, binding: str, atom: exp.Expr, negated: bool, in_or: bool
    ) -> Iterator[ColumnTest]:
        operator, sides = _comparison(atom)
        if negated != bool(atom.args.get("negate")):
            operator = _NEGATED.get(operator, operator)
        joins = bool(_bindings(atom) - {binding})
        own = [side for side in sides if binding in _bindings(side)]
        # No index can look a column up by another column of the same row.
        operands = [atom] if len(own) > 1 else own
        if len(own) == 1 and isinstance(own[0], exp.Tuple):
            operands = own[0].expressions
        for operand in operands:
            columns = (c.name for c in operand.find_all(exp.Column) if c.table.lower() == binding)
            for column in dict.fromkeys(columns):
                spelled = unqualified(operand)
                yield ColumnTest(
                    column, operator, self.text, _wrapper(operand), spelled, in_or, joins
                )


def shown_condition(predicate: Predicate, dialect: str, owner: str | None = None) -> Condition:
    """A plan's predicate. A column with no table is `owner`'s, or else whose `reads` says."""
    text = predicate.get("text", "")
    tree = parsed(_GQ_WORD.sub(_gq_as_sql, text) if predicate["kind"] == "gq" else text, dialect)
    owners = {read["property"]: read["binding"] for read in predicate.get("reads", ())}
    for column in tree.find_all(exp.Column) if tree else ():
        if not column.table and (binding := owner or owners.get(column.name)):
            column.set("table", exp.to_identifier(binding))
    return Condition(text, tree)


def conditions_in(text: str, dialect: str, owner: str | None = None) -> list[Condition]:
    """The parts of a text that AND may join, such as a join's condition."""
    whole = shown_condition({"kind": "sql", "text": text}, dialect, owner)
    if whole.tree is None:
        return [whole]
    return [Condition(part.sql(dialect), part) for part in conjuncts_of(whole.tree)]


def conjuncts_of(tree: exp.Expr) -> list[exp.Expr]:
    tree = _unwrapped(tree)
    if not isinstance(tree, exp.And):
        return [tree]
    return [part for side in tree.flatten(unnest=False) for part in conjuncts_of(side)]


def parsed(text: str, dialect: str) -> exp.Expr | None:
    tree = _parsed(text, dialect)
    return tree.copy() if tree else None


@lru_cache(maxsize=1024)
def _parsed(text: str, dialect: str) -> exp.Expr | None:
    try:
        tree = sqlglot.parse_one(f"({text})", dialect=dialect, into=exp.Condition)
    except (SqlglotError, RecursionError):
        return None
    # An alias is a word that sqlglot does not know, and DuckDB's `#1` does not name its column.
    return None if tree.find(exp.Alias, exp.Aliases, exp.PositionalColumn) else _unwrapped(tree)


def unqualified(tree: exp.Expr) -> str:
    """An expression without the tables of its columns."""
    if isinstance(tree := _unwrapped(tree), exp.Column):
        return tree.name
    bare = tree.transform(lambda n: exp.column(n.name) if isinstance(n, exp.Column) else n)
    return bare.sql(normalize_functions="lower")


def comparable(expression: str) -> str:
    """What two spellings of an index's key or condition have in common."""
    return re.sub(r'[\s()"]', "", expression.lower())


def _gq_as_sql(found: re.Match[str]) -> str:
    if found[2]:
        return f'"{found[1]}"."{found[2]}"'
    return "LIKE" if found[3] else "?"


def _atoms(tree: exp.Expr, *, negated: bool, in_or: bool) -> Iterator[tuple[exp.Expr, bool, bool]]:
    tree = _unwrapped(tree)
    if isinstance(tree, exp.Not):
        yield from _atoms(tree.this, negated=not negated, in_or=in_or)
    elif isinstance(tree, exp.And | exp.Or):
        either = in_or or isinstance(tree, exp.Or) != negated
        for part in tree.flatten(unnest=False):
            yield from _atoms(part, negated=negated, in_or=either)
    else:
        yield tree.this if isinstance(tree, exp.Escape) else tree, negated, in_or


def _comparison(atom: exp.Expr) -> tuple[Operator, list[exp.Expr]]:
    operator = next((name for kinds, name in _OPERATORS if isinstance(atom, kinds)), None)
    sides = list(map(_unwrapped, atom.iter_expressions()))
    if operator is None and isinstance(atom, exp.Binary):
        return "other", sides
    if operator is None:
        return "boolean" if isinstance(atom, exp.Column) else "other", [atom]
    if isinstance(atom, exp.Is) and any(side.find(exp.Null) for side in sides[1:]):
        return "is not null" if isinstance(atom.expression, exp.Not) else "is null", sides
    if isinstance(atom, exp.Binary) and any(isinstance(side, exp.Boolean) for side in sides):
        return "boolean", sides
    return operator, sides


def _wrapper(operand: exp.Expr) -> Literal["", "cast", "function", "expression"]:
    if isinstance(operand := _unwrapped(operand), exp.Column):
        return ""
    if isinstance(operand, exp.Cast) and isinstance(_uncast(operand), exp.Column):
        return "cast"
    is_call = isinstance(operand, exp.Func) and not isinstance(operand, exp.Binary)
    return "function" if is_call else "expression"


def _unwrapped(tree: exp.Expr) -> exp.Expr:
    while isinstance(tree, exp.Paren):
        tree = tree.this
    return tree


def _uncast(tree: exp.Expr) -> exp.Expr:
    while isinstance(tree, exp.Paren | exp.Cast):
        tree = tree.this
    return tree


def _bindings(tree: exp.Expr) -> set[str]:
    return {column.table.lower() for column in tree.find_all(exp.Column) if column.table}


def _name(column: exp.Column) -> ColumnName:
    return column.table.lower(), column.name.lower()


def equal_columns(conditions: list[Condition]) -> list[set[ColumnName]]:
    """The groups of columns that the conditions make equal, directly or through one another."""
    groups: list[set[ColumnName]] = []
    for pair in filter(None, (condition.equated for condition in conditions)):
        if not isinstance(pair[1], str):
            group = {pair[0], pair[1]}
            touching = [other for other in groups if other & group]
            groups = [*(other for other in groups if not other & group), group.union(*touching)]
    return groups
