"""One spelling of the expressions in a plan, so that an engine's way of printing does not matter.

`dialect` is sqlglot's name for it. Text that sqlglot cannot read stays as the engine wrote it.
"""

from __future__ import annotations  # sqlglot has no `Expr` before version 30.

import re
from collections import defaultdict
from functools import cache, lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from gqt.plan import Predicate
from gqt.sql import tokens

# A value that sqlglot hands on as it is, alone or compared with a column: a whole number, or
# printable ASCII with no quote or backslash, of a plain type.
_ONE_PLAIN_VALUE = re.compile(
    r"(?:[\w.]+ [<>=]+ (?:ANY \()?)?(?:(?P<number>[0-9]+)|(?P<string>'[ -&(-\[\]-~]*')"
    r"::(?:text|character varying|integer|bigint|uuid|date|timestamp[a-z ]*)(?:\(\d+\))?(?:\[]\))?)"
)
# A column as an ORM names it, as in `shop_order.day` or `u0.id`. Few keywords look like that.
_ORM_COLUMN = re.compile(r"(?<![\w.:$])([a-z]+[_\d][a-z_\d]*)\.([a-z][a-z_\d]*)(?![\w.($])")
_TEXT_TYPES = ("text", "varchar", "bpchar")
# Operators from the loosest to the tightest. Any other operator keeps its parentheses.
_LEVELS: tuple[type | tuple[type, ...], ...] = (
    exp.Connector,
    (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ),
    (exp.Add, exp.Sub),
    (exp.Mul, exp.Div, exp.Mod),
)

_Reading = tuple[str, tuple[tuple[str, str], ...] | None]
"""The spelling of an expression and the columns that it reads, if it can be parsed."""


def spell(text: str, dialect: str) -> str:
    """An expression with one spacing, and no needless parentheses or quotes."""
    return _read(text, dialect)[0]


def sort_key(text: str, dialect: str) -> str:
    """An expression with its direction: `o.day desc`. Ascending goes without saying."""
    text, order = text.strip(), []
    for suffix in (" NULLS FIRST", " NULLS LAST", " DESC", " ASC"):
        if text.upper().endswith(suffix):
            text = text[: -len(suffix)]
            order.append(suffix.lower())
    return spell(text, dialect) + "".join(word for word in reversed(order) if word != " asc")


def predicates(text: str, dialect: str, binding: str | None = None) -> list[Predicate]:
    """The conjuncts of a condition, as plan predicates.

    A column with no table belongs to `binding`. A conjunct that cannot be parsed has no `reads`.
    """
    found = []
    for part in split(text):
        spelled, columns = _read(part, dialect)
        predicate: Predicate = {"kind": "sql", "text": spelled}
        if columns is not None:
            reads = dict.fromkeys((table or binding, name) for table, name in columns)
            predicate["reads"] = [{"binding": table, "property": name} for table, name in reads]
        found.append(predicate)
    return found


def conjunction(parts: list[str]) -> str:
    """Conditions as one text."""
    if len(parts) == 1:
        return parts[0]
    return " AND ".join(f"({part})" if _cut(part, "OR")[1:] else part for part in parts)


def split(text: str) -> list[str]:
    """The parts of a condition that AND joins, unparsed and without their outer parentheses."""
    return list(_split(text))


@lru_cache(maxsize=4096)
def _split(text: str) -> tuple[str, ...]:
    text = _unwrapped(text)
    parts = _cut(text, "AND")
    if len(parts) == 1 or _cut(text, "OR")[1:]:
        return (text,)
    return tuple(inner for part in parts for inner in _split(part))


def equality_sides(text: str) -> list[str]:
    """The two sides of `a = b` or `a <=> b`, unparsed. Any other condition has none."""
    text = _unwrapped(text.replace("<=>", "="))
    sides = _cut(text, "=")
    unequal = sides[0].endswith(("<", ">", "!"))
    return sides if len(sides) == 2 and not unequal and not _cut(text, "OR")[1:] else []


def table_aliases(sql: str, dialect: str) -> dict[str, str]:
    """For each table that the statement reads under one name only, that name.

    The keys are casefolded and have no schema. A table with no alias maps to its own name. The
    statement's text does not show what a view reads: that is for the caller to rule out.
    """
    return {table: names[0] for table, names in table_names(sql, dialect).items() if not names[1:]}


def table_names(sql: str, dialect: str) -> dict[str, list[str]]:
    """For each table or view in the statement, casefolded, the names under which it is read."""
    try:
        statement = sqlglot.parse_one(sql, dialect=dialect)
        common = {
            id(table)
            for scope in traverse_scope(statement)
            for table in scope.tables
            if not table.db and table.name.casefold() in map(str.casefold, scope.cte_sources)
        }
    except (SqlglotError, RecursionError):
        return {}
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for table in statement.find_all(exp.Table):
        if table.name and id(table) not in common:
            names[table.name.casefold()][table.alias_or_name] = None
    return {table: list(aliases) for table, aliases in names.items()}


def _unwrapped(text: str) -> str:
    text = text.strip()
    while text.startswith("(") and _closes_at(text) == len(text):
        inner = text[1:-1].strip()
        if _cut(inner, ",")[1:] or inner[:7].upper() == "SELECT ":
            break
        text = inner
    return text


def _closes_at(text: str) -> int:
    depth = 0
    for token in tokens(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            return token.end()
    return 0


def _cut(text: str, separator: str) -> list[str]:
    """The text cut at each separator that is outside parentheses, CASE and BETWEEN."""
    parts, start, depth, between = [], 0, 0, False
    for token in tokens(text):
        word = token[0].upper()
        depth += (word in ("(", "[", "CASE")) - (word in (")", "]", "END"))
        if depth:
            continue
        if word == "BETWEEN" or (between and word == "AND"):
            between = not between
        elif word == separator:
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]]


@lru_cache(maxsize=4096)
def _read(text: str, dialect: str) -> _Reading:
    text = _unwrapped(text)
    # Most conditions differ from an earlier one only in such a value, and sqlglot is slow.
    if found := _ONE_PLAIN_VALUE.fullmatch(text):
        kind, stand_in = ("number", "0") if found["number"] else ("string", "''")
        if found[kind] != stand_in:
            start, end = found.span(kind)
            spelled, names = _read(text[:start] + stand_in + text[end:], dialect)
            return found[kind].join(spelled.rsplit(stand_in, 1)), names
    # Or only in their columns. Other dialects quote a column by its name.
    if dialect == "postgres" and not re.search("[\"']", text.replace("''", "")):
        return _read_with_any_columns(text, dialect)
    return _parse(text, dialect)


def _read_with_any_columns(text: str, dialect: str) -> _Reading:
    real: dict[tuple[str, str], tuple[str, str]] = {}

    def stand_in(found: re.Match[str]) -> str:
        if not _special_words(dialect).isdisjoint(found.groups()):
            return found[0]
        name = f"gqt_{len(real)}"
        real[name, "c"] = found[1], found[2]
        return f"{name}.c"

    spelled, columns = _parse(_ORM_COLUMN.sub(stand_in, text), dialect)
    spelled = _ORM_COLUMN.sub(lambda m: ".".join(real.get((m[1], m[2]), m.groups())), spelled)
    return spelled, columns and tuple(real.get(column, column) for column in columns)


@cache
def _special_words(dialect: str) -> set[str]:
    known = sqlglot.Dialect.get_or_raise(dialect)
    words = [*known.tokenizer_class.KEYWORDS, *known.parser_class.NO_PAREN_FUNCTION_PARSERS]
    return set(map(str.lower, words))


@lru_cache(maxsize=4096)
def _parse(text: str, dialect: str) -> _Reading:
    try:
        tree = sqlglot.parse_one(f"({text})", dialect=dialect, into=exp.Condition)
        # sqlglot takes a word that it does not know, after an expression, for an alias.
        if tree.find(exp.Alias, exp.Aliases):
            return text, None
        columns = tuple((c.table, c.name) for c in tree.find_all(exp.Column, bfs=False))
        spelled = _tidied(tree).sql(
            dialect, copy=False, normalize_functions="lower", unsupported_level=ErrorLevel.RAISE
        )
    except (SqlglotError, RecursionError):
        return text, None
    # sqlglot rewrites some literals, such as formats, intervals and JSON paths.
    return spelled if _strings(spelled) == _strings(text) else text, columns


def _strings(text: str) -> list[str]:
    return sorted(token[0] for token in tokens(text) if token.lastgroup == "string")


def _tidied(tree: exp.Expr) -> exp.Expr:
    root = exp.Tuple(expressions=[tree])
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Identifier) and node.name.isidentifier() and node.name.islower():
            node.set("quoted", False)
        elif _is_text_cast(node) or (isinstance(node, exp.Paren) and _needless(node)):
            node.replace(node.this)
        elif isinstance(node, exp.Not) and _is_null_test(test := node.this.unnest()):
            # Most dialects would print `NOT x IS NULL`.
            node.replace(exp.Is(this=test.this, expression=exp.Not(this=exp.Null())))
    return next(root.iter_expressions())


def _is_null_test(node: exp.Expr) -> bool:
    is_null = isinstance(node, exp.Is) and isinstance(node.expression, exp.Null)
    return is_null and not node.args.get("negate")


def _is_text_cast(node: exp.Expr) -> bool:
    return (
        isinstance(node, exp.Cast) and node.this.is_string and node.to.sql().lower() in _TEXT_TYPES
    )


def _needless(paren: exp.Paren) -> bool:
    inner, outer = paren.this, paren.parent
    if isinstance(outer, exp.Dot | exp.Bracket | exp.Any | exp.All):
        return False
    if _is_atom(inner) or _is_atom(outer):
        return True
    if isinstance(outer, exp.Connector):
        return not isinstance(inner, exp.Connector) or type(inner) is type(outer)
    inside, outside = _level(inner), _level(outer)
    if not inside or not outside:
        return False
    return inside > outside or (inside == outside > 1 and paren.arg_key == "this")


def _is_atom(node: exp.Expr | None) -> bool:
    """Whether no operator beside it can take it apart, or reach into it."""
    if isinstance(node, exp.Func):
        return not isinstance(node, exp.Binary | exp.Predicate | exp.AtTimeZone)
    return isinstance(node, exp.Column | exp.Literal | exp.Paren | exp.Tuple)


def _level(node: exp.Expr | None) -> int:
    return next((level for level, kinds in enumerate(_LEVELS) if isinstance(node, kinds)), 0)
